/* Each layer includes only itself and earlier ones. */
#include "base/text.h"
#include "io/file.h"
#include "support/testing.h"

#include <glob.h>

static const struct layer {
    const char *folder, *prefix;
} layers[] = {
    {"src/base", "base/"},       {"src/kernels", "kernels/"}, {"src/ir", "ir/"},         {"src/ops", "ops/"},
    {"src/io", "io/"},           {"src/target", "target/"},   {"src/interp", "interp/"}, {"src/measure", "measure/"},
    {"src/inspect", "inspect/"}, {"passes", "passes/"},       {"src/api", "api/"},
};

static size_t layer_of_header(const char *header) {
    if (pt_starts_with(header, "progtool/"))
        return pt_equal(header, "progtool/types.h") ? 0 : PT_COUNT(layers) - 1;
    if (pt_starts_with(header, "proto/"))
        header = "io/";
    if (pt_equal(header, "passes.gen.h"))
        header = "passes/";
    size_t layer = 0;
    while (layer < PT_COUNT(layers) && !pt_starts_with(header, layers[layer].prefix))
        layer++;
    return layer;
}

static bool suits_layer(const char *header, size_t layer) {
    return pt_starts_with(header, "embedded/") || layer_of_header(header) <= layer; /* embedded files are data */
}

static bool suits_command(const char *header, size_t layer) {
    return pt_starts_with(header, "progtool/") || pt_starts_with(header, "base/") || !strchr(header, '/');
}

static void check_folder(pt_arena *arena, const char *folder, bool (*suits)(const char *, size_t), size_t layer) {
    static const char directive[] = "#include \"";
    glob_t found;
    int status = glob(pt_format(arena, SOURCE_DIR "/%s/{,*/,*/*/}*.[ch]", folder), GLOB_BRACE, NULL, &found);
    assert_int_equal(status, 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        pt_bytes bytes;
        pt_error error;
        assert_done(pt_file_read(arena, found.gl_pathv[i], &bytes, &error), error);
        for (const char *at = pt_string(arena, (const char *)bytes.at, bytes.count); (at = strstr(at, directive));) {
            at += strlen(directive);
            const char *header = pt_string(arena, at, strcspn(at, "\""));
            if (!suits(header, layer))
                fail_msg("%s may not include %s", found.gl_pathv[i], header);
        }
    }
    globfree(&found);
}

static void layers_include_only_earlier_ones(void **state) {
    for (size_t layer = 0; layer < PT_COUNT(layers); layer++)
        check_folder(*state, layers[layer].folder, suits_layer, layer);
}

static void every_folder_is_a_layer(void **state) {
    glob_t found;
    assert_int_equal(glob(SOURCE_DIR "/src/*/", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        assert_true(layer_of_header(found.gl_pathv[i] + strlen(SOURCE_DIR "/src/")) < PT_COUNT(layers));
    globfree(&found);
}

static void the_command_reaches_programs_only_through_the_api(void **state) {
    check_folder(*state, "tools/progtool", suits_command, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(layers_include_only_earlier_ones), TEST(every_folder_is_a_layer),
                                       TEST(the_command_reaches_programs_only_through_the_api)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
