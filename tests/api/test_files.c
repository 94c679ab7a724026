/* No command loses a file, and one that fails leaves none. */
#include "base/text.h"
#include "io/path.h"
#include "progtool/progtool.h"
#include "support/command.h"
#include "support/testing.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* The digits model with its inputs, as a folder and under other spellings. */
static test_folder make_work(pt_arena *arena) {
    test_folder folder = make_test_folder(arena), digits = {arena, SOURCE_DIR "/examples/digits"};
    put_file(folder, "m/model.pdmodel", get_file(digits, "model.pdmodel"));
    put_file(folder, "m/model.pdiparams", get_file(digits, "model.pdiparams"));
    put_file(folder, "samples/a.npz", get_file(digits, "inputs.npz"));
    put_file(folder, "policy.json", BYTES("{\"progtool_policy\": 1}"));
    assert_int_equal(symlink("m", path_in(folder, "same")), 0);
    assert_int_equal(symlink("samples/a.npz", path_in(folder, "link.npz")), 0);
    return folder;
}

/* Changes when a file or folder below it comes, goes or is replaced. */
static const char *inventory(test_folder folder) {
    pt_text text = {.arena = folder.arena};
    pt_paths files = pt_files_below(folder.arena, folder.path);
    PT_PUSH(folder.arena, &files, folder.path);
    PT_EACH(file, files) {
        struct stat status;
        assert_int_equal(lstat(*file, &status), 0);
        pt_text_printf(&text, "%s %ld %ld\n", *file, (long)status.st_ino, (long)status.st_nlink);
    }
    return text.at;
}

static void assert_harmless(test_folder folder, const char *words, const char *complaint) {
    const char *before = inventory(folder);
    outcome result = run_progtool(folder, words);
    assert_contains(result.err, complaint);
    assert_int_equal(result.status, 1);
    assert_null(strstr(result.out, "wrote"));
    assert_string_equal(inventory(folder), before);
}

static void no_output_replaces_an_input(void **state) {
    static const char *const commands[] = {
        "run --in m --inputs link.npz --outputs samples/a.npz",
        "run --in m --inputs link.npz --outputs same/model.pdiparams",
        "amp --in m --report new/../m/model.pdmodel",
        "amp --in m --samples samples --out link.npz",
        "amp --in m --policy policy.json --out policy.json",
        "opt --in m --passes amp{samples=samples,save-plan=samples/a.npz}",
        "train --in m --inputs samples --outputs samples/a.npz",
    };
    test_folder folder = make_work(*state);
    for (size_t i = 0; i < PT_COUNT(commands); i++)
        assert_harmless(folder, commands[i], "would destroy the input");
    assert_harmless(folder, "amp --in m --out low.pdmodel --report ./low.pdiparams", "two outputs");
}

static void outputs_are_checked_before_the_work(void **state) {
    test_folder folder = make_work(*state); /* each command has another fault, which only its work would find */
    assert_harmless(folder, "train --in m --loss none --out policy.json/trained.pdmodel", "Not a directory");
    assert_harmless(folder, "run --in m --outputs samples", "Is a directory");
    assert_harmless(folder, "amp --in m --samples absent.npz --report policy.json/page.html", "Not a directory");
}

static void a_failed_command_leaves_nothing(void **state) {
    test_folder folder = make_work(*state);
    put_file(folder, "odd.ptxt",
             BYTES("progtool 1\ninput x: fp32[2]; var y: fp32[2]; mystery(X=x) -> Out=y; output y"));
    assert_harmless(folder, "amp --in odd.ptxt --out new/deeper/low.json --save-plan policy.json --report p.html",
                    "mystery");
}

static void a_folder_is_written_like_its_source(void **state) {
    test_folder folder = make_work(*state), low = {*state, path_in(folder, "low")};
    progtool_output(folder, "convert --in m --out m/model.json");
    put_file(folder, "m/model.pdiparams.info", BYTES("names"));
    put_file(folder, "m/.git/index", BYTES("history"));
    progtool_output(folder, "convert --in m --out m/other/model.pdmodel");
    progtool_output(folder, "amp --in m --out low/");
    assert_string_equal(list_files(low), "model.json model.pdiparams model.pdiparams.info model.pdmodel");
    assert_int_equal(pt_files_below(*state, low.path).count, 4);
    assert_false(pt_path_exists(path_in(low, ".git")));
    assert_contains(progtool_output(low, "info --in model.json"), "in float16");
    progtool_output(folder, "cut --in m --output image --out part/");
    assert_false(pt_path_exists(path_in(folder, "part/model.pdiparams.info")));
    assert_harmless(folder, "amp --in m/model.pdmodel --dtype bf16 --out low/", "might be loaded");
}

static void every_sample_file_counts(void **state) {
    test_folder folder = make_work(*state);
    put_file(folder, "samples/B.NPZ", get_file(folder, "link.npz"));
    put_file(folder, "samples/no-extension", get_file(folder, "link.npz"));
    put_file(folder, "samples/._a.npz", BYTES("\0\5\26\7"));
    put_file(folder, "samples/notes.zip", BYTES("PK\3\4......................\5\0\0\0a.txt"));
    progtool_output(folder, "run --in m --inputs link.npz --fetch pixels --outputs samples/c.npy");
    assert_contains(progtool_output(folder, "amp --in m --samples samples --out low/"), "4 samples");
}

static void weights_that_shrink_give_an_error(void **state) {
    test_folder folder = make_test_folder(*state);
    put_file(folder, "net.ptxt", BYTES("progtool 1\nweight w: fp32[200, 200]; relu(w) -> y; output y"));
    put_file(folder, "startup.ptxt",
             BYTES("progtool 1\nweight w: fp32[200, 200]; fill_constant() -> w {shape=[200, 200], value=1.0}"));
    progtool_output(folder, "train --in net.ptxt --startup startup.ptxt --steps 0 --out m.pdmodel");
    pt_error error;
    pt_model *model = pt_model_open(path_in(folder, "m.pdmodel"), NULL, &error);
    pt_runner *runner = model ? pt_runner_new(model, &error) : NULL;
    assert_done(runner, error);
    assert_int_equal(truncate(path_in(folder, "m.pdiparams"), 0), 0);
    assert_refused(pt_runner_run(runner, NULL, NULL, NULL, &error), error, "m.pdiparams: the file changed");
    assert_refused(pt_model_write(model, path_in(folder, "n.pdmodel"), NULL, &error), error, "the file changed");
    pt_runner_free(runner);
    pt_model_free(model);

    /* The command has the weights open when it waits for its policy, and reads them within the same call. */
    progtool_output(folder, "train --in net.ptxt --startup startup.ptxt --steps 0 --out m2.pdmodel");
    assert_int_equal(mkfifo(path_in(folder, "pipe"), 0600), 0);
    pid_t child = fork();
    if (child == 0) {
        int pipe = open(path_in(folder, "pipe"), O_WRONLY);
        _exit(truncate(path_in(folder, "m2.pdiparams"), 0) != 0 || write(pipe, "{\"progtool_policy\": 1}", 22) != 22);
    }
    assert_harmless(folder, "amp --in m2.pdmodel --policy pipe", "m2.pdiparams: the file shrank");
    assert_int_equal(waitpid(child, NULL, 0), child);
}

static void names_cannot_drive_the_terminal(void **state) {
    test_folder folder = make_test_folder(*state);
    put_file(folder, "m.ptxt", BYTES("progtool 1\ninput \"\\xc2\\x9b\\xff字\": fp32[1]"));
    assert_contains(progtool_output(folder, "info --in m.ptxt"), "\\xc2\\x9b\\xff字");
    assert_contains(progtool_output(folder, "print --dot --in m.ptxt"), "\\\\xc2\\\\x9b\\\\xff字");
    assert_contains(run_progtool(folder, "run --in m.ptxt").err, "\\xc2\\x9b\\xff字");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(no_output_replaces_an_input),     TEST(outputs_are_checked_before_the_work),
        TEST(a_failed_command_leaves_nothing), TEST(a_folder_is_written_like_its_source),
        TEST(every_sample_file_counts),        TEST(weights_that_shrink_give_an_error),
        TEST(names_cannot_drive_the_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
