/* Pictures are read and resized as OpenCV does it (record_pictures.py), and prepared as the toolkits do. */
#include "io/file.h"
#include "io/npz.h"
#include "io/picture/prepare.h"
#include "ops/interface.h"
#include "support/command.h"
#include "support/programs.h"

#include <math.h>
#include <stdlib.h>

static pt_bytes fixture(pt_arena *arena, const char *name) {
    return get_file((test_folder){arena, SOURCE_DIR "/tests/io/pictures"}, name);
}

static pt_picture decoded(pt_arena *arena, const char *name) {
    pt_picture picture;
    pt_error error;
    assert_done(pt_picture_decode(arena, fixture(arena, name), &picture, &error), error);
    return picture;
}

static void pictures_are_those_of_opencv(void **state) {
    pt_named_tensors expected = {0};
    pt_error error;
    assert_done(pt_npz_parse(*state, fixture(*state, "expected.npz"), &expected, &error), error);
    assert_int_equal(expected.count, 53);
    PT_EACH(each, expected) {
        const int64_t *dims = each->value.shape.dims;
        const char *factor = strchr(each->name, ' '); /* a resizing is named "SAMPLING FACTOR" */
        pt_picture picture = decoded(*state, factor ? "RGB.png" : each->name);
        if (factor) {
            pt_resizing how = {(double)dims[0], (double)dims[1], each->name[0] - '0', strtod(factor, NULL),
                               strtod(factor, NULL)};
            assert_done(pt_picture_resize(*state, &picture, how, &error), error);
        }
        if (picture.height != dims[0] || picture.width != dims[1])
            fail_msg("%s has another size", each->name);
        for (int64_t i = 0; i < pt_tensor_count(&each->value); i++)
            if (fabs(picture.bytes[i] - element_at(&each->value, i)) > (factor ? 1 : 0))
                fail_msg("%s: element %d is %d, not %g", each->name, (int)i, picture.bytes[i],
                         element_at(&each->value, i));
    }
}

static void a_picture_that_is_cut_short_is_refused(void **state) {
    static const char *const names[] = {"RGB.png", "RGB.bmp", "RGB.jpg", "progressive.jpg"};
    for (size_t i = 0; i < PT_COUNT(names); i++) {
        pt_bytes bytes = fixture(*state, names[i]);
        pt_error error;
        bytes.count -= 20;
        assert_refused(pt_picture_decode(*state, bytes, &(pt_picture){0}, &error), error, "cannot be read");
    }
}

static void a_huge_or_foreign_picture_is_refused(void **state) {
    enum { AT_WIDTH = 18 };
    pt_bytes small = fixture(*state, "RGB.bmp");
    uint8_t *huge = pt_duplicate(*state, small.at, small.count, 1);
    memcpy(huge + AT_WIDTH, (const int32_t[]){20000, 10000}, 2 * sizeof(int32_t));
    pt_error error;
    assert_refused(pt_picture_decode(*state, (pt_bytes){huge, small.count}, &(pt_picture){0}, &error), error,
                   "20000x10000 is beyond the limit");
    assert_refused(pt_picture_decode(*state, BYTES("RIFF1234WEBPVP8 "), &(pt_picture){0}, &error), error, "in WebP");
}

/* On a picture of that size, whose pixels are all (255, 51, 0). */
static bool prepare(pt_arena *arena, const char *yaml, const char *inputs, int height, int width,
                    pt_named_tensors *feeds, pt_error *error) {
    pt_picture picture;
    assert_done(pt_picture_new(arena, height, width, true, &picture, error), *error);
    for (int64_t i = 0; i < (int64_t)height * width; i++)
        memcpy(picture.bytes + i * PT_CHANNELS, "\xff\x33\0", PT_CHANNELS);
    const pt_config *config = pt_config_parse(arena, "c.yml", (pt_bytes){(const uint8_t *)yaml, strlen(yaml)}, error);
    *feeds = (pt_named_tensors){0};
    return config && pt_prepare_picture(arena, config, picture, pt_program_inputs(arena, parse_program(arena, inputs)),
                                        feeds, &(pt_view){0}, error);
}

#define IMAGE "input image: fp32[?, 3, ?, ?]"
#define PADDLEX(steps) "PreProcess: {transform_ops: [" steps "]}\n"
#define PAGE_STEPS PADDLEX("DetResizeForTest: {resize_long: 96}, ToCHWImage: null")

static void steps_give_the_sizes_and_values_of_their_toolkits(void **state) {
    static const struct {
        const char *yaml;
        int height, width;
        const char *shape;
        double first, last;
    } cases[] = {
        {PADDLEX("ResizeImage: {size: [6, 4]}"), 9, 9, "[1, 4, 6, 3]", 255, 0},
        {PADDLEX("ResizeImage: {resize_short: 5}, ToCHWImage"), 10, 25, "[1, 3, 5, 12]", 255, 0}, /* 12.5 is even */
        {PADDLEX("DecodeImage: {img_mode: BGR}, CropImage: {size: 4}, "
                 "NormalizeImage: {scale: 1./255., mean: [0.5, 0, 0], std: [0.25, 1, 2], order: ''}"),
         9, 9, "[1, 4, 4, 3]", -2, 0.5},
        {PAGE_STEPS "Global: {model_name: PP-OCRv4_mobile_det}", 100, 200, "[1, 3, 64, 96]", 255, 0},
        {PAGE_STEPS, 48, 200, "[1, 3, 96, 384]", 255, 0},
        {PADDLEX("CTCLabelEncode: null, RecResizeImg: {image_shape: [3, 8, 32]}"), 16, 16, "[1, 3, 8, 32]", 1, 0},
        {PADDLEX("RecResizeImg: {image_shape: [3, 8, 32]}"), 16, 100, "[1, 3, 8, 50]", 1, -1},
        {"Preprocess: [{type: Resize, target_size: [6, 4]}, {type: Pad, size: [8, 8]}]", 9, 9, "[1, 8, 8, 3]", 255,
         114},
        {"Preprocess: [{type: NormalizeImage, norm_type: none}, {type: Permute, to_bgr: true}]", 2, 3, "[1, 3, 2, 3]",
         0, 1},
        {"\xef\xbb\xbf"
         "size: &s [6, 4]\r\nDeploy:\r\n  transforms:\r\n  - {type: Resize, target_size: *s}\r\n"
         "  - type: Normalize\r\n",
         9, 9, "[1, 3, 4, 6]", 1, -1},
    };
    for (size_t i = 0; i < PT_COUNT(cases); i++) {
        pt_named_tensors feeds;
        pt_error error;
        assert_done(prepare(*state, cases[i].yaml, IMAGE, cases[i].height, cases[i].width, &feeds, &error), error);
        const pt_tensor *image = &feeds.at[0].value;
        assert_string_equal(pt_shape_text(&image->shape).text, cases[i].shape);
        assert_float_equal(element_at(image, 0), cases[i].first, 1e-5);
        assert_float_equal(element_at(image, pt_tensor_count(image) - 1), cases[i].last, 1e-5);
    }
}

static void detectors_get_their_other_inputs(void **state) {
    pt_named_tensors feeds;
    pt_error error;
    assert_done(prepare(*state,
                        "Preprocess: [{type: Resize, target_size: [30, 50], keep_ratio: true}, {type: Permute}, "
                        "{type: PadStride, stride: 16}]",
                        "input im_shape: fp32[?, 2]; input scale_factor: fp32[?, 2]; input im_size: int32[?, 2];" IMAGE,
                        41, 100, &feeds, &error),
                error);
    static const double expected[][2] = {{20, 50}, {0.5, 0.5}, {41, 100}};
    for (size_t i = 0; i < PT_COUNT(expected); i++)
        assert_true(element_at(&feeds.at[i].value, 0) == expected[i][0] &&
                    element_at(&feeds.at[i].value, 1) == expected[i][1]);
    assert_int_equal(feeds.at[2].value.dtype, PT_INT32);
    assert_string_equal(pt_shape_text(&feeds.at[3].value.shape).text, "[1, 3, 32, 64]");
    assert_refused(prepare(*state, "Preprocess: []", IMAGE "; input mask: fp32[1]", 1, 1, &feeds, &error), error,
                   "no value for the program's input \"mask\"");
}

static void what_is_not_understood_is_named(void **state) {
    static const char *const slips[][2] = {
        {"Preprocess:\n- type: Permute\n- type: WarpAffine",
         "c.yml: line 3: progtool does not know the step \"WarpAffine\""},
        {"Preprocess: [{type: Resize, target_size: 8, blur: 1}]",
         "Resize: progtool does not know its argument \"blur\""},
        {"Preprocess: [{type: Resize}]", "it needs target_size"},
        {"Preprocess: [{type: Resize, target_size: [1, 2, 3]}]", "one number or 2"},
        {"Preprocess: [{type: Resize, target_size: 100000}]", "beyond the limit"},
        {PADDLEX("ResizeImage: {size: 8, backend: pil}"), "only backend: cv2, not pil"},
        {PADDLEX("CropImage: {size: 10}"), "only 9x9 pixels"},
        {"a: 1\n\tb: 2", "line 2: it is not YAML"},
        {"a: *b", "no anchor"},
        {"name: caf\xe9!!", "not UTF-8"},
        {"mode: paddle", "no steps under"},
        {"", "empty"},
    };
    pt_named_tensors feeds;
    pt_error error;
    for (size_t i = 0; i < PT_COUNT(slips); i++)
        assert_refused(prepare(*state, slips[i][0], IMAGE, 9, 9, &feeds, &error), error, slips[i][1]);
    char *deep = memset(pt_allocate(*state, 1 << 20, 1), '[', (1 << 20) - 1);
    assert_refused(prepare(*state, deep, IMAGE, 9, 9, &feeds, &error), error, "more than 64 deep");
}

static void the_command_takes_a_folder_as_people_have_it(void **state) {
    test_folder folder = make_test_folder(*state);
    put_file(folder, "m/model.ptxt", BYTES("progtool 1\ninput x: fp32[?, 3, 4, 6]; relu(x) -> y; output y"));
    put_file(folder, "photos/cats/IMG_1.JPG", fixture(*state, "RGB.jpg"));
    put_file(folder, "photos/dogs/scan", fixture(*state, "RGB.png"));
    put_file(folder, "photos/labels.txt", BYTES("BMW 320"));
    const char *hint = strstr(run_progtool(folder, "run --in m --inputs photos/dogs/scan").err, "Preprocess:");
    assert_non_null(hint);
    put_file(folder, "m/infer_cfg.yml", (pt_bytes){(const uint8_t *)hint, strlen(hint)});
    assert_contains(progtool_output(folder, "samples --in m --samples photos --out arrays"), "prepared 2 samples");
    assert_string_equal(progtool_output(folder, "run --in m --inputs arrays/cats/IMG_1.JPG.npz"),
                        progtool_output(folder, "run --in m --inputs photos/cats/IMG_1.JPG"));
    put_file(folder, "photos/dogs/torn.png", BYTES("<html>"));
    assert_contains(run_progtool(folder, "samples --in m --samples photos --out more").err,
                    "torn.png: it is not a JPEG");
    assert_contains(run_progtool(folder, "run --in m --inputs more/cats/IMG_1.JPG.npz").err, "No such file");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(pictures_are_those_of_opencv),
        TEST(a_picture_that_is_cut_short_is_refused),
        TEST(a_huge_or_foreign_picture_is_refused),
        TEST(steps_give_the_sizes_and_values_of_their_toolkits),
        TEST(detectors_get_their_other_inputs),
        TEST(what_is_not_understood_is_named),
        TEST(the_command_takes_a_folder_as_people_have_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
