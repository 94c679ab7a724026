#include "io/model_files.h"
#include "io/npz.h"
#include "support/command.h"
#include "support/programs.h"

#include <jansson.h>

static const char stale_cast[] =
    "progtool 1; input h: fp16[2]; cast(h) -> y {in_dtype=fp32, out_dtype=fp32} verbatim; output y";

/* prog.pb computes relu(x w) with all weights 0.5, and x.npz is an input for it. */
static test_folder folder_with_model(pt_arena *arena) {
    test_folder folder = make_test_folder(arena);
    pt_program *program =
        parse_program(arena, "input x: fp32[?, 2]; weight w: fp32[2, 3]; matmul_v2(x, w) -> t; relu(t) -> y; output y");
    give_weight(program, "w", VALUES(0.5));
    pt_named_tensors inputs = {0};
    set_input(&inputs, program, "x", VALUES(1, 2, -3, -4));
    pt_error error;
    assert_done(pt_model_save(program, path_in(folder, "prog.pb"), NULL, &error), error);
    assert_done(pt_npz_save(arena, path_in(folder, "x.npz"), inputs.at, inputs.count, &error), error);
    return folder;
}

static void amp_then_run(void **state) {
    test_folder folder = folder_with_model(*state);
    assert_contains(progtool_output(folder, "amp --in prog.pb --dtype=bf16"),
                    "wrote prog.amp.pb and prog.amp.pdiparams");
    assert_contains(progtool_output(folder, "info --in prog.amp.pb"), "weights     1 in bfloat16, 12 B");
    assert_contains(
        progtool_output(folder, "run --in prog.amp.pb --inputs x.npz --outputs y.npz --fetch y --fetch x --repeat 3"),
        "y: float32 [2, 3], from 0 to 1.5\nx: float32 [2, 2], from -4 to 2\n3 runs: first");
    pt_named_tensors outputs = {0};
    pt_error error;
    assert_done(pt_npz_load(*state, path_in(folder, "y.npz"), &outputs, &error), error);
    assert_true(outputs.count == 2 && element_at(&outputs.at[0].value, 0) == 1.5);
}

static void text_converts_back_to_the_same_files(void **state) {
    test_folder folder = folder_with_model(*state);
    progtool_output(folder, "convert --in prog.pb --out a.ptxt");
    progtool_output(folder, "convert --in a.ptxt --out b.pdmodel");
    assert_same_bytes(get_file(folder, "b.pdmodel"), get_file(folder, "prog.pb"));
    assert_same_bytes(get_file(folder, "b.pdiparams"), get_file(folder, "prog.pdiparams"));
    const char *printed = progtool_output(folder, "print --in prog.pb");
    assert_same_bytes(get_file(folder, "a.ptxt"), (pt_bytes){(const uint8_t *)printed, strlen(printed)});
}

static void check_fails_until_fix(void **state) {
    test_folder folder = make_test_folder(*state);
    put_file(folder, "a.ptxt", BYTES(stale_cast));
    outcome result = run_progtool(folder, "check --in a.ptxt");
    assert_int_equal(result.status, 1);
    assert_contains(result.out, "error: block 0, op 1 (cast): in_dtype is float32, but its input \"h\" is float16");
    assert_string_equal(result.err, "progtool: a.ptxt: 1 error, 1 oddity\n  run `progtool fix` to repair it\n");
    progtool_output(folder, "fix --in a.ptxt");
    assert_contains(progtool_output(folder, "check --in a.fix.ptxt"), "0 errors");
    assert_int_equal(run_progtool(folder, "check --in a.fix.ptxt --strict").status, 1);
}

static void assert_json(const char *text, const char *format, const char *key) {
    json_t *json = json_loads(text, 0, NULL);
    assert_int_equal(json_unpack_ex(json, NULL, JSON_VALIDATE_ONLY, format, key), 0);
    json_decref(json);
}

static void reports_are_json_on_request(void **state) {
    test_folder folder = folder_with_model(*state);
    put_file(folder, "bad.ptxt", BYTES(stale_cast));
    put_file(folder, "odd.ptxt", BYTES("progtool 1; \"\\xff\\x1b\"()"));
    assert_json(progtool_output(folder, "info --in prog.pb --json"), "{s:[{}]}", "inputs");
    assert_json(progtool_output(folder, "info --in odd.ptxt --json"), "{s:[{}]}", "cannot_run");
    assert_json(progtool_output(folder, "run --in prog.pb --inputs x.npz --json"), "{s:[{}]}", "outputs");
    assert_json(progtool_output(folder, "opt --in prog.pb --passes widen,dead-code --json"), "{s:[{}{}!]}", "passes");
    assert_json(run_progtool(folder, "check --in bad.ptxt --json").out, "{s:[{}]}", "faults");
    assert_null(strchr(progtool_output(folder, "info --in odd.ptxt"), '\x1b'));
}

static void failures_say_why_and_write_nothing(void **state) {
    static const struct {
        const char *words;
        int status;
        const char *message;
    } cases[] = {
        {"", 2, "no command was given"},
        {"ampp --in prog.pb", 2, "did you mean \"amp\"?"},
        {"amp", 2, "amp needs --in PATH"},
        {"amp prog.pb", 2, "the program goes after --in"},
        {"amp --in absent.pb --in prog.pb", 2, "only one --in"},
        {"amp --in prog.pb --dtpe fp16", 2, "did you mean --dtype?"},
        {"amp --in prog.pb --dtype fp8", 2, "fp8"},
        {"amp --in prog.pb --dtype --json", 2, "--dtype needs a value"},
        {"info --in prog.pb --json=yes", 2, "takes no value"},
        {"info --in prog.pb --out x", 2, "info has no flag --out"},
        {"opt --in prog.pb", 2, "needs --passes"},
        {"opt --in prog.pb --passes widen{", 2, "column 7 of the pipeline"},
        {"run --in prog.pb --inputs x.npz --threads 0", 2, "threads is a whole number"},
        {"amp --in absent.pb", 1, "absent.pb"},
        {"amp --in x.npz", 1, "x.npz"},
        {"cut --in prog.pb --output tt", 1,
         "prog.pb: cut: there is no variable \"tt\" in block 0\n  did you mean \"t\"?"},
        {"run --in prog.pb --outputs y.npz", 1, "prog.pb: the input \"x\" (float32 [?, 2]) is missing"},
    };
    test_folder folder = folder_with_model(*state);
    for (size_t i = 0; i < PT_COUNT(cases); i++) {
        outcome result = run_progtool(folder, cases[i].words);
        assert_contains(result.err, cases[i].message);
        assert_int_equal(result.status, cases[i].status);
        assert_string_equal(result.out, "");
    }
    assert_string_equal(list_files(folder), "prog.pb prog.pdiparams x.npz");
}

static void help_lists_commands_flags_and_passes(void **state) {
    test_folder folder = make_test_folder(*state);
    assert_contains(progtool_output(folder, "--help"), "\n  amp ");
    assert_contains(progtool_output(folder, "amp --in x --help"), "--dtype fp16|bf16");
    assert_contains(progtool_output(folder, "help opt"), "preserve=NAME");
    assert_contains(progtool_output(folder, "--version"), "progtool ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(amp_then_run),
        TEST(text_converts_back_to_the_same_files),
        TEST(check_fails_until_fix),
        TEST(reports_are_json_on_request),
        TEST(failures_say_why_and_write_nothing),
        TEST(help_lists_commands_flags_and_passes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
