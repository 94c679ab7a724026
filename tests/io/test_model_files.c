#include "io/model_save.h"
#include "io/params.h"
#include "io/path.h"
#include "ir/weight.h"
#include "support/folder.h"
#include "support/testing.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Records as Paddle writes them: float32 [1, -2.5], the same as float16, and int8 [1, 1] = 7. */
#define NO_LOD "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
#define FP32_RECORD NO_LOD "\4\0\0\0\x08\x05\x10\2\0\0\x80\x3f\0\0\x20\xc0"
#define FP16_RECORD NO_LOD "\4\0\0\0\x08\x04\x10\2\0\x3c\0\xc1"
#define INT8_RECORD NO_LOD "\6\0\0\0\x08\x15\x10\1\x10\1\7"
#define BOTH_RECORDS INT8_RECORD FP32_RECORD

static pt_var *declare(pt_block *block, const char *name, pt_dtype dtype, pt_ints dims) {
    return pt_var_declare(
        block, &(pt_var){.name = name, .kind = PT_VAR_TENSOR, .dtype = dtype, .dims = dims, .flags = PT_PERSISTABLE});
}

/* "B" sorts before `name`, though it is declared after it. */
static pt_program *two_weights(pt_arena *arena, const char *name) {
    pt_program *program = pt_program_new(arena);
    pt_block *block = pt_block_new(program, -1);
    declare(block, name, PT_FP32, PT_INTS(2));
    declare(block, "B", PT_INT8, PT_INTS(1, 1));
    return program;
}

static const char *put_program(test_folder folder, const char *name, const pt_program *program) {
    pt_error error;
    pt_bytes bytes;
    assert_done(pt_model_print(folder.arena, program, PT_FORMAT_PROGRAM_DESC, &bytes, &error), error);
    return put_file(folder, name, bytes);
}

static pt_program *load(test_folder folder, const char *name, pt_model_files *found) {
    pt_error error;
    pt_program *program = pt_model_load(folder.arena, path_in(folder, name), NULL, found, &error);
    assert_done(program, error);
    return program;
}

/* Makes a folder that holds m.pdmodel and m.pdiparams, and loads them. */
static pt_program *usual_model(pt_arena *arena, test_folder *folder) {
    *folder = make_test_folder(arena);
    put_program(*folder, "m.pdmodel", two_weights(arena, "a/w"));
    put_file(*folder, "m.pdiparams", BYTES(BOTH_RECORDS));
    return load(*folder, "m", NULL);
}

static void finds_files_by_each_convention(void **state) {
    const struct {
        const char *program, *combined, *per_variable, *asked;
    } layouts[] = {
        {"m.pdmodel", "m.pdiparams", NULL, "m.pdmodel"},
        {"m.v2.pdmodel", "m.v2.pdiparams", NULL, "m.v2"},
        {"any.bin", "any.pdiparams", NULL, ""},
        {"__model__", "__params__", NULL, ""},
        {"model", "params", NULL, "model"},
        {"m.pdmodel", "m.pdparams", NULL, "m"},
        {"__model__", NULL, "", ""},
        {"model.pdmodel", NULL, "params/", ""},
    };
    for (size_t i = 0; i < PT_COUNT(layouts); i++) {
        test_folder folder = make_test_folder(*state);
        put_program(folder, layouts[i].program, two_weights(*state, "a/w"));
        put_file(folder, "model.json", BYTES("{\"labels\": []}"));
        if (layouts[i].combined) {
            put_file(folder, layouts[i].combined, BYTES(BOTH_RECORDS));
        } else {
            put_file(folder, pt_format(*state, "%sa/w", layouts[i].per_variable), BYTES(FP32_RECORD));
            put_file(folder, pt_format(*state, "%sB", layouts[i].per_variable), BYTES(INT8_RECORD));
        }
        pt_model_files found;
        const pt_program *program = load(folder, layouts[i].asked, &found);
        assert_string_equal(pt_path_name(found.program), layouts[i].program);
        pt_error error;
        assert_done(pt_model_save(program, path_in(folder, "new/out.pb"), NULL, &error), error);
        assert_same_bytes(get_file(folder, "new/out.pdiparams"), BYTES(BOTH_RECORDS));
    }
}

static void says_when_no_single_program_is_meant(void **state) {
    test_folder folder = make_test_folder(*state);
    pt_error error;
    assert_refused(pt_model_load(*state, folder.path, NULL, NULL, &error), error, "holds no program");
    assert_refused(pt_model_load(*state, path_in(folder, "a"), NULL, NULL, &error), error, "/a: No such file");
    put_program(folder, "a.pdmodel", two_weights(*state, "w"));
    put_program(folder, "b.pb", two_weights(*state, "w"));
    assert_refused(pt_model_load(*state, folder.path, NULL, NULL, &error), error, "such as a.pdmodel and b.pb");
}

static void names_what_a_wrong_file_is(void **state) {
    const struct {
        pt_bytes bytes;
        const char *words;
    } slips[] = {
        {BYTES("version https://git-lfs.github.com/spec/v1\noid sha256:0\n"), "Git LFS pointer"},
        {BYTES("\x80\4\x95\0"), "pickle"},
        {BYTES("\x08\x07\x12\7pytorch"), "ONNX"},
        {BYTES("\x40\0\0\0\0\0\0\0{\"w\":"), "safetensors"},
        {BYTES("\n<!DOCTYPE html>"), "web page"},
        {BYTES(""), "empty"},
    };
    pt_error error;
    for (size_t i = 0; i < PT_COUNT(slips); i++) {
        assert_refused(pt_model_parse(*state, slips[i].bytes, NULL, &error), error, slips[i].words);
        assert_refused(pt_params_parse(two_weights(*state, "w"), slips[i].bytes, &error), error, slips[i].words);
    }
    assert_refused(pt_model_parse(*state, BYTES(FP32_RECORD), NULL, &error), error, "a file of weights");
}

/* The mark of a tar archive lies at byte 257. */
static void a_word_in_a_program_does_not_make_it_an_archive(void **state) {
    pt_error error;
    const char *text = pt_format(*state, "%-250s%s", "progtool 1\n", "input mustard: fp32[1]\n");
    assert_memory_equal(text + 257, "ustar", 5);
    assert_done(pt_model_parse(*state, (pt_bytes){(const uint8_t *)text, strlen(text)}, NULL, &error), error);
    static const char posix_and_gnu[][8] = {{'u', 's', 't', 'a', 'r', 0, '0', '0'}, "ustar  "};
    for (size_t i = 0; i < PT_COUNT(posix_and_gnu); i++) {
        uint8_t header[512] = "model/";
        memcpy(header + 257, posix_and_gnu[i], sizeof posix_and_gnu[i]);
        assert_refused(pt_model_parse(*state, (pt_bytes){header, sizeof header}, NULL, &error), error, "tar archive");
    }
}

static void checks_weights_against_declarations(void **state) {
    pt_program *program = two_weights(*state, "w");
    pt_error error;
    assert_refused(pt_params_parse(program, BYTES(INT8_RECORD FP16_RECORD), &error), error,
                   "weight \"w\": the program declares float32 [2], but the file holds float16 [2]");
    assert_refused(pt_params_parse(program, BYTES(INT8_RECORD), &error), error, "1 of the program's 2 weights");
    assert_refused(pt_params_parse(program, BYTES(BOTH_RECORDS FP16_RECORD), &error), error, "28 bytes are left over");
    pt_bytes cut = BYTES(BOTH_RECORDS);
    while (--cut.count > BYTES(INT8_RECORD).count)
        assert_refused(pt_params_parse(program, cut, &error), error, "weight \"w\": the file is cut short");
    pt_var_set_shape(program->vars.at[0], &PT_SHAPE(3));
    assert_refused(pt_params_parse(program, BYTES(BOTH_RECORDS), &error), error, "declares float32 [3]");
}

static void keeps_the_offsets_of_a_retyped_weight(void **state) {
#define LOD "\0\0\0\0\1\0\0\0\0\0\0\0\x10\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0\0\0\0\0"
    pt_program *program = two_weights(*state, "w");
    pt_text out = {.arena = *state};
    pt_error error;
    assert_done(
        pt_params_parse(program, BYTES(INT8_RECORD LOD "\4\0\0\0\x08\x05\x10\2\0\0\x80\x3f\0\0\x20\xc0"), &error),
        error);
    pt_weight_retype(program->vars.at[0], PT_BF16);
    assert_done(pt_params_write(program, pt_text_sink(&out), &error), error);
    assert_same_bytes((pt_bytes){(uint8_t *)out.at, out.count},
                      BYTES(INT8_RECORD LOD "\4\0\0\0\x08\x16\x10\2\x80\x3f\x20\xc0"));
}

static void converts_a_weight_of_many_chunks(void **state) {
    enum { COUNT = 300001 };
    test_folder folder = make_test_folder(*state);
    float *values = PT_ARRAY(*state, float, COUNT);
    for (int i = 0; i < COUNT; i++)
        values[i] = (float)i;
    pt_program *program = pt_program_new(*state);
    pt_var *var = declare(pt_block_new(program, -1), "w", PT_FP32, PT_INTS(COUNT));
    var->weight = pt_weight_new(program, &(pt_tensor){.dtype = PT_FP32, .shape = PT_SHAPE(COUNT), .data = values});
    pt_weight_retype(var, PT_FP64);
    pt_error error;
    assert_done(pt_model_save(program, path_in(folder, "m.pdmodel"), NULL, &error), error);
    double *read = PT_ARRAY(*state, double, COUNT);
    pt_weight_read(load(folder, "m", NULL)->vars.at[0]->weight, 0, COUNT, read);
    for (int i = 0; i < COUNT; i++)
        assert_true(read[i] == i);
}

static void reads_past_four_gibibytes(void **state) {
    static const char large_header[] = NO_LOD "\x08\0\0\0\x08\x15\x10\x80\x80\x80\x80\x14";
    const int64_t size = (int64_t)5 << 30;
    test_folder folder = make_test_folder(*state);
    const char *path = put_file(folder, "sparse", BYTES(large_header));
    int file = open(path, O_WRONLY);
    pt_bytes last = BYTES(FP32_RECORD);
    assert_int_equal(pwrite(file, last.at, last.count, (off_t)BYTES(large_header).count + size), last.count);
    close(file);
    pt_program *program = two_weights(*state, "w");
    pt_var_set_shape(program->vars.at[1], &PT_SHAPE(size));
    pt_error error;
    assert_done(pt_params_load(program, path, &error), error);
    float value;
    pt_weight_read(program->vars.at[0]->weight, 1, 1, &value);
    assert_true(value == -2.5F);
}

static void names_stay_inside_the_folder(void **state) {
    test_folder folder = make_test_folder(*state);
    const char *outside = put_file(folder, "w", BYTES(FP32_RECORD));
    put_file(folder, "model/B", BYTES(INT8_RECORD));
    const char *names[] = {"../w", "B/../../w", outside};
    pt_error error;
    for (size_t i = 0; i < PT_COUNT(names); i++)
        assert_refused(pt_params_load(two_weights(*state, names[i]), path_in(folder, "model"), &error), error,
                       "leads out of this folder");
    assert_refused(pt_params_load(two_weights(*state, "a..b"), path_in(folder, "model"), &error), error,
                   "no file for weight \"a..b\"");
}

static void rewrites_in_place(void **state) {
    test_folder folder;
    pt_program *program = usual_model(*state, &folder);
    chmod(path_in(folder, "m.pdiparams"), 0600);
    pt_weight_retype(program->vars.at[0], PT_FP16);
    pt_error error;
    assert_done(pt_model_save(program, path_in(folder, "m.pdmodel"), NULL, &error), error);
    assert_same_bytes(get_file(folder, "m.pdiparams"), BYTES(INT8_RECORD FP16_RECORD));
    assert_string_equal(list_files(folder), "m.pdiparams m.pdmodel");
    struct stat status;
    assert_true(stat(path_in(folder, "m.pdiparams"), &status) == 0 && (status.st_mode & ACCESSPERMS) == 0600);
}

static void protects_weights_that_another_program_uses(void **state) {
    test_folder folder;
    pt_program *program = usual_model(*state, &folder);
    pt_error error;
    assert_done(pt_model_save(program, path_in(folder, "m.pb"), NULL, &error), error);
    pt_weight_retype(program->vars.at[0], PT_FP16);
    assert_refused(pt_model_save(program, path_in(folder, "m.pb"), NULL, &error), error, "would change the weights of");
    assert_same_bytes(get_file(folder, "m.pdiparams"), BYTES(BOTH_RECORDS));
    assert_int_equal(rename(path_in(folder, "m.pdiparams"), path_in(folder, "params")), 0); /* it would be hidden */
    assert_refused(pt_model_save(program, path_in(folder, "m.pb"), NULL, &error), error, "would change the weights of");
    assert_string_equal(list_files(folder), "m.pb m.pdmodel params");
}

static void keeps_a_bare_program_from_old_weights(void **state) {
    test_folder folder;
    usual_model(*state, &folder);
    put_program(folder, "bare.pdmodel", two_weights(*state, "w"));
    const pt_program *bare = load(folder, "bare", NULL);
    assert_true(bare->lacks_weights);
    pt_error error;
    assert_refused(pt_model_save(bare, path_in(folder, "m.pdmodel"), NULL, &error), error,
                   "would be taken for its own");
    assert_done(pt_model_save(bare, path_in(folder, "n.pdmodel"), NULL, &error), error);
    assert_string_equal(list_files(folder), "bare.pdmodel m.pdiparams m.pdmodel n.pdmodel");
}

static void a_failed_write_leaves_the_old_files(void **state) {
    test_folder folder;
    pt_program *program = usual_model(*state, &folder);
    pt_bytes before = get_file(folder, "m.pdmodel");
    pt_var *large = declare(program->blocks.at[0], "large", PT_INT8, PT_INTS(9000));
    pt_tensor zeros = {.dtype = PT_INT8, .shape = PT_SHAPE(9000), .data = pt_allocate(*state, 9000, 1)};
    large->weight = pt_weight_new(program, &zeros);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, usual.rlim_max}); /* stands for a full disk */
    pt_error error;
    bool saved = pt_model_save(program, path_in(folder, "m.pdmodel"), NULL, &error);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_refused(saved, error, "m.pdiparams: File too large");
    assert_same_bytes(get_file(folder, "m.pdmodel"), before);
    assert_same_bytes(get_file(folder, "m.pdiparams"), BYTES(BOTH_RECORDS));
    assert_string_equal(list_files(folder), "m.pdiparams m.pdmodel");
}

static void refuses_to_leave_old_weights_beside_a_new_program(void **state) {
    test_folder folder = make_test_folder(*state);
    const char *path = put_program(folder, "__model__", two_weights(*state, "w"));
    put_file(folder, "__params__", BYTES(BOTH_RECORDS));
    pt_program *program = load(folder, "", NULL);
    pt_weight_retype(program->vars.at[0], PT_FP16);
    pt_error error;
    assert_refused(pt_model_save(program, path, NULL, &error), error, "they would stay beside it");
    assert_string_equal(list_files(folder), "__model__ __params__");
}

static bool save_from(const pt_program *program, const pt_model_files *source, const char *path, pt_error *error) {
    pt_saving saving = {program, source, .outbox = pt_outbox_new(program->arena), program->arena, error};
    return pt_model_protect(saving.outbox, program->arena, source, error) && pt_model_draft(&saving, path) &&
           pt_outbox_commit(saving.outbox, error);
}

static void a_folder_keeps_the_names_of_each_convention(void **state) {
    static const char *const layouts[][3] = {{"inference.pdmodel", "inference.pdiparams"},
                                             {"__model__", "__params__"},
                                             {"__model__", "B", "a/w"},
                                             {"model.pdmodel", "params/B", "params/a/w"}};
    for (size_t i = 0; i < PT_COUNT(layouts); i++) {
        const char *const *names = layouts[i];
        test_folder folder = make_test_folder(*state);
        put_program(folder, names[0], two_weights(*state, "a/w"));
        put_file(folder, names[1], names[2] ? BYTES(INT8_RECORD) : BYTES(BOTH_RECORDS));
        if (names[2])
            put_file(folder, names[2], BYTES(FP32_RECORD));
        put_file(folder, "words/keys.txt", BYTES("side"));
        pt_model_files source;
        pt_program *program = load(folder, "", &source);
        pt_weight_retype(program->vars.at[0], PT_FP16);
        test_folder copy = {*state, path_in(folder, "low/")};
        pt_error error;
        assert_done(save_from(program, &source, copy.path, &error), error);
        assert_string_equal(list_files(copy), list_files(folder));
        assert_same_bytes(get_file(copy, "words/keys.txt"), BYTES("side"));
        assert_same_bytes(get_file(copy, names[names[2] ? 2 : 1]),
                          names[2] ? BYTES(FP16_RECORD) : BYTES(INT8_RECORD FP16_RECORD));
        assert_done(save_from(program, &source, folder.path, &error), error);
        assert_int_equal(load(folder, "", NULL)->vars.at[0]->weight->dtype, PT_FP16);
    }
}

static void protects_input_weights_of_any_name(void **state) {
    test_folder folder = make_test_folder(*state);
    const char *path = put_program(folder, "a.pdmodel", two_weights(*state, "w"));
    const char *params = put_file(folder, "b.pdiparams", BYTES(BOTH_RECORDS)), *out = path_in(folder, "./b.pdmodel");
    pt_error error;
    pt_model_files source;
    pt_program *program = pt_model_load(*state, path, params, &source, &error);
    assert_done(program, error);
    pt_weight_retype(program->vars.at[0], PT_FP16);
    assert_refused(save_from(program, &source, out, &error), error, "would change the weights of");
    assert_int_equal(symlink("b.pdiparams", path_in(folder, "c.pdiparams")), 0);
    assert_done(save_from(program, &source, path_in(folder, "c.pdmodel"), &error), error);
    assert_same_bytes(get_file(folder, "b.pdiparams"), BYTES(BOTH_RECORDS));
}

static void tags_output_names(void **state) {
    const char *names[][2] = {{"a.b/prog.pb", "a.b/prog.amp.pb"},
                              {"a.b/__model__", "a.b/__model__.amp.pdmodel"},
                              {"misnamed.json", "misnamed.amp.pdmodel"}};
    for (size_t i = 0; i < PT_COUNT(names); i++)
        assert_string_equal(pt_model_tagged_path(*state, &(pt_model_files){.program = names[i][0]}, "amp"),
                            names[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(finds_files_by_each_convention),
        TEST(says_when_no_single_program_is_meant),
        TEST(names_what_a_wrong_file_is),
        TEST(a_word_in_a_program_does_not_make_it_an_archive),
        TEST(checks_weights_against_declarations),
        TEST(keeps_the_offsets_of_a_retyped_weight),
        TEST(converts_a_weight_of_many_chunks),
        TEST(reads_past_four_gibibytes),
        TEST(names_stay_inside_the_folder),
        TEST(rewrites_in_place),
        TEST(protects_weights_that_another_program_uses),
        TEST(keeps_a_bare_program_from_old_weights),
        TEST(a_failed_write_leaves_the_old_files),
        TEST(refuses_to_leave_old_weights_beside_a_new_program),
        TEST(protects_input_weights_of_any_name),
        TEST(a_folder_keeps_the_names_of_each_convention),
        TEST(tags_output_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
