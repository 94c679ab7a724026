/* Loading a weight gives the pages of its file back, which must lose nothing. */
#include "io/params.h"
#include "support/folder.h"
#include "support/programs.h"

static void a_weight_loads_twice_whether_mapped_or_read(void **state) {
    static const int sizes[] = {5000, 50000}; /* a file of the first size is not mapped */
    for (size_t i = 0; i < PT_COUNT(sizes); i++) {
        pt_error error;
        const char *text = pt_format(*state, "weight w: fp32[%d]; relu(w) -> y; output y", sizes[i]);
        pt_program *saved = parse_program(*state, text), *loaded = parse_program(*state, text);
        pt_text bytes = {.arena = *state};
        give_random_weights(saved, 1);
        assert_done(pt_params_write(saved, pt_text_sink(&bytes), &error), error);
        const char *path = put_file(make_test_folder(*state), "w", (pt_bytes){(const uint8_t *)bytes.at, bytes.count});
        assert_done(pt_params_load(loaded, path, &error), error);
        for (int session = 0; session < 2; session++)
            assert_true(relative_error(run_program(loaded, NO_INPUTS, NULL), run_program(saved, NO_INPUTS, NULL)) == 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(a_weight_loads_twice_whether_mapped_or_read)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
