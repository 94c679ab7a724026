/* numpy.npz was written by NumPy, with a = arange(24).reshape(2, 3, 4):
 *
 *     savez_compressed("numpy.npz", fortran=asfortranarray(a.astype("f4")), big=a.astype(">i4"), scalar=float64(2.5),
 *                      empty=zeros((0, 3), "?"), **{"dir/x": a[0].astype("f2"), "dir/x.lod0": int32([0, 1, 3])}) */
#include "base/text.h"
#include "io/file.h"
#include "io/npz.h"
#include "kernels/convert.h"
#include "support/folder.h"
#include "support/testing.h"

#define SAMPLE SOURCE_DIR "/tests/io/numpy.npz"

static pt_named_tensors load(pt_arena *arena, const char *path) {
    pt_named_tensors tensors = {0};
    pt_error error;
    assert_done(pt_npz_load(arena, path, &tensors, &error), error);
    return tensors;
}

static void assert_sample(pt_arena *arena, pt_named_tensors tensors) {
    pt_text summary = {.arena = arena};
    PT_EACH(tensor, tensors) {
        const pt_tensor *value = &tensor->value;
        pt_text_printf(&summary, "%s %s%s; ", tensor->name, pt_dtype_name(value->dtype),
                       pt_shape_text(&value->shape).text);
        for (int64_t i = 0; i < pt_tensor_count(value); i++)
            assert_true(pt_load_double(value->dtype, value->data, i) == (value->shape.rank ? (double)i : 2.5));
    }
    assert_string_equal(pt_text_string(&summary), "fortran float32[2, 3, 4]; big int32[2, 3, 4]; scalar float64[]; "
                                                  "empty bool[0, 3]; dir/x float16[3, 4]; ");
    pt_ints lod = pt_tensor_lod(&tensors.at[4].value, 0);
    assert_true(lod.count == 3 && lod.at[1] == 1 && lod.at[2] == 3);
}

static void reads_what_numpy_wrote_and_writes_it_again(void **state) {
    test_folder folder = make_test_folder(*state);
    pt_named_tensors tensors = load(*state, SAMPLE);
    assert_sample(*state, tensors);
    pt_named_tensor repeat = tensors.at[4];
    PT_PUSH(*state, &tensors, repeat);
    pt_error error;
    assert_done(pt_npz_save(*state, path_in(folder, "a.npz"), tensors.at, tensors.count, &error), error);
    assert_sample(*state, load(*state, path_in(folder, "a.npz")));
    assert_done(pt_npz_save(*state, path_in(folder, "a.npz"), NULL, 0, &error), error);
    assert_int_equal(load(*state, path_in(folder, "a.npz")).count, 0);
    assert_refused(pt_npz_save(*state, path_in(folder, "a.npy"), tensors.at, 2, &error), error, "just one dense array");
}

static void writes_bf16_as_float32(void **state) {
    test_folder folder = make_test_folder(*state);
    pt_named_tensor tensor = {
        "x", {.kind = PT_VALUE_TENSOR, .dtype = PT_BF16, .shape = PT_SHAPE(1), .data = &(uint16_t){0xc020}}};
    pt_error error;
    assert_done(pt_npz_save(*state, path_in(folder, "x.npy"), &tensor, 1, &error), error);
    const pt_named_tensor *read = load(*state, path_in(folder, "x.npy")).at;
    assert_true(!*read->name && read->value.dtype == PT_FP32 && *(float *)read->value.data == -2.5F);
}

static void refuses_bad_arrays(void **state) {
    const char *cases[][2] = {
        {"{'descr': '|O', 'shape': ()}", "pickled Python objects"},
        {"{'descr': '<U5', 'shape': ()}", "element type \"U5\""},
        {"{'descr': [('a', '<f4')], 'shape': ()}", "not a plain array"},
        {"{'descr': '<f4', 'shape': (-1,)}", "header is damaged"},
        {"{'descr': '<f4', 'shape': (99999999999999999999, 4611686018427387904)}", "0 bytes of data"},
    };
    pt_error error;
    for (size_t i = 0; i < PT_COUNT(cases); i++) {
        pt_text file = {.arena = *state};
        pt_text_printf(&file, "\x93NUMPY\1%c%c%c%s", 0, (int)strlen(cases[i][0]), 0, cases[i][0]);
        assert_refused(pt_npz_parse(*state, (pt_bytes){(uint8_t *)file.at, file.count}, &(pt_named_tensors){0}, &error),
                       error, cases[i][1]);
    }
    assert_refused(pt_npz_parse(*state, BYTES("\x80\4\x95"), &(pt_named_tensors){0}, &error), error, "pickle");
}

static void refuses_offsets_that_miss_the_rows(void **state) {
    test_folder folder = make_test_folder(*state);
    pt_tensor values = {.kind = PT_VALUE_TENSOR, .dtype = PT_INT64, .shape = PT_SHAPE(2), .data = (int64_t[]){0, 5}};
    pt_named_tensor tensors[] = {{"x", values}, {"x.lod0", values}};
    pt_error error;
    assert_done(pt_npz_save(*state, path_in(folder, "a.npz"), tensors, 2, &error), error);
    assert_refused(pt_npz_load(*state, path_in(folder, "a.npz"), &(pt_named_tensors){0}, &error), error,
                   "array \"x\": the offsets of level 0 do not rise from 0 to 2");
}

static void notices_damage(void **state) {
    pt_bytes sample;
    pt_error error;
    assert_done(pt_file_read(*state, SAMPLE, &sample, &error), error);
    assert_refused(pt_npz_parse(*state, (pt_bytes){sample.at, sample.count / 2}, &(pt_named_tensors){0}, &error), error,
                   "cut short");
    ((uint8_t *)sample.at)[150] ^= 1; /* within the first array's compressed data */
    assert_refused(pt_npz_parse(*state, sample, &(pt_named_tensors){0}, &error), error, "\"fortran\": it is damaged");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(reads_what_numpy_wrote_and_writes_it_again), TEST(writes_bf16_as_float32), TEST(refuses_bad_arrays),
        TEST(refuses_offsets_that_miss_the_rows),         TEST(notices_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
