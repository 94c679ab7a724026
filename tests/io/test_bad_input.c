/* Under a shell's limits, and with arrays of another type or form than it wants, the command works or says why not. */
#include "io/npz.h"
#include "support/command.h"
#include "support/testing.h"

#include <stdlib.h>
#include <sys/wait.h>

/* Returns the exit status, and leaves the messages in the file "err". A process that spins is ended by a signal. */
static int run_limited(test_folder folder, const char *limit, const char *words) {
    const char *line = pt_format(folder.arena,
                                 "cd '%s' && ulimit -t 20 && ulimit %s && OMP_NUM_THREADS=1 exec '" BINARY_DIR
                                 "/progtool' %s >/dev/null 2>err",
                                 folder.path, limit, words);
    int status = system(line); // NOLINT(cert-env33-c): it is the shell's limits that are tested
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static const char *messages(test_folder folder) {
    pt_bytes bytes = get_file(folder, "err");
    return pt_string(folder.arena, (const char *)bytes.at, bytes.count);
}

static void too_few_addresses_are_an_error(void **state) {
#ifdef __SANITIZE_ADDRESS__
    skip(); /* it reserves terabytes */
#endif
    test_folder folder = make_test_folder(*state);
    put_file(folder, "m.ptxt",
             BYTES("progtool 1; fill_constant() -> x {shape=[300, 300], dtype=fp64, value=1}\n"
                   "matmul_v2(x, x) -> y; output y"));
    int megabytes = 120;
    for (; run_limited(folder, pt_format(*state, "-v %d000", megabytes), "run --in m.ptxt") != 0; megabytes += 60) {
        assert_contains(messages(folder), "out of memory");
        assert_true(megabytes < 2000);
    }
}

static void too_large_a_file_is_an_error(void **state) {
    test_folder folder = make_test_folder(*state);
    assert_int_equal(run_limited(folder, "-f 12", "convert --in '" SOURCE_DIR "/examples/digits/model' --out m.pb"), 1);
    assert_contains(messages(folder), "File too large");
    assert_string_equal(list_files(folder), "err");
}

static outcome run_with(test_folder folder, const char *inputs, const char *file, pt_tensor x) {
    const char *text = pt_format(folder.arena, "progtool 1; %s; scale(x) -> y {scale=2}; output y", inputs);
    put_file(folder, "m.ptxt", (pt_bytes){(const uint8_t *)text, strlen(text)});
    pt_error error;
    assert_done(pt_npz_save(folder.arena, path_in(folder, file), &(pt_named_tensor){"x", x}, 1, &error), error);
    return run_progtool(folder, pt_format(folder.arena, "run --in m.ptxt --inputs %s", file));
}

static pt_tensor pair_of(pt_dtype dtype, void *data) {
    return (pt_tensor){.kind = PT_VALUE_TENSOR, .dtype = dtype, .shape = PT_SHAPE(2), .data = data};
}

static void arrays_take_the_type_of_the_input(void **state) {
    test_folder folder = make_test_folder(*state);
    pt_tensor narrow = pair_of(PT_INT32, (int32_t[]){-3, 4}), wide = pair_of(PT_INT64, (int64_t[]){1, 5000000000});
    pt_tensor real = pair_of(PT_FP64, (double[]){0.25, 4});
    assert_contains(run_with(folder, "input x: int64[2]", "x.npz", narrow).out, "y: int64 [2], from -6 to 8");
    assert_contains(run_with(folder, "input x: fp32[2]", "x.npy", real).out, "y: float32 [2], from 0.5 to 8");
    assert_contains(run_with(folder, "input x: int32[2]", "x.npz", wide).err, "5000000000 does not fit");
    assert_contains(run_with(folder, "input x: int64[2]", "x.npz", real).err, "float64, but the program wants int64");
    assert_contains(run_with(folder, "input x: fp32[2]; input z: fp32[2]", "x.npy", real).err, "with one input");
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(too_few_addresses_are_an_error), TEST(too_large_a_file_is_an_error),
                                       TEST(arrays_take_the_type_of_the_input)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
