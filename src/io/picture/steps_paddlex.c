/* PaddleX, which also runs PaddleOCR 3 and PaddleClas. Its sizes are width, then height. */
#include "base/text.h"
#include "io/picture/steps.h"

#include <math.h>

static bool decode_image(pt_preparation *p) {
    bool is_bgr = pt_equal(pt_yaml_text(p->arguments, "img_mode", ""), "BGR") || !pt_step_switch(p, "to_rgb", true);
    if (is_bgr)
        pt_step_swap_red_and_blue(p);
    return (is_bgr || pt_step_expect(p, "img_mode", "RGB")) && pt_step_expect(p, "channel_first", "false");
}

static bool resize_image(pt_preparation *p) {
    const double height = (double)p->picture.height, width = (double)p->picture.width;
    double size[2] = {0}, shorter = 0;
    pt_sampling sampling = PT_LINEAR;
    if (!pt_step_expect(p, "backend", "cv2") || !pt_step_sampling(p, "interpolation", &sampling))
        return false;
    if (!pt_yaml_get(p->arguments, "resize_short"))
        return pt_step_sizes(p, "size", 2, size) &&
               pt_step_resize(p, (pt_resizing){size[1], size[0], .sampling = sampling});
    if (!pt_step_sizes(p, "resize_short", 1, &shorter))
        return false;
    const double factor = shorter / fmin(height, width);
    return pt_step_resize(p, (pt_resizing){rint(height * factor), rint(width * factor), .sampling = sampling});
}

static bool crop_image(pt_preparation *p) {
    const double height = (double)p->picture.height, width = (double)p->picture.width;
    double size[] = {224, 224};
    if (!pt_step_sizes(p, "size", 2, size))
        return false;
    if (size[0] > width || size[1] > height)
        return pt_fail(p->error, "the picture has only %gx%g pixels by then", width, height);
    return pt_step_window(p, floor((height - size[1]) / 2), floor((width - size[0]) / 2), size[1], size[0],
                          PT_TRIPLE(0));
}

enum { TEXT_STRIDE = 32, LONGEST_PAGE = 4000, WIDEST_LINE = 3200 };

static double in_strides(double side) {
    return fmax(TEXT_STRIDE, rint(side / TEXT_STRIDE) * TEXT_STRIDE);
}

static bool resize_to_limit(pt_preparation *p) {
    const char *name = pt_yaml_text(pt_yaml_get(p->config->root, "Global"), "model_name", "");
    const bool is_recent = pt_starts_with(name, "PP-OCRv") && pt_ends_with(name, "_det") && !strstr(name, "seal");
    const char *type = pt_yaml_text(p->arguments, "limit_type", is_recent ? "max" : "min");
    double limit = is_recent ? 960 : 736, height = (double)p->picture.height, width = (double)p->picture.width;
    if (!pt_step_sizes(p, "resize_long", 1, &limit) || !pt_step_sizes(p, "limit_side_len", 1, &limit))
        return false;
    double factor = limit / fmax(height, width);
    if (pt_equal(type, "max"))
        factor = fmin(factor, 1);
    else if (pt_equal(type, "min"))
        factor = fmax(limit / fmin(height, width), 1);
    else if (!pt_equal(type, "resize_long"))
        return pt_fail(p->error, "progtool does not know the limit_type \"%s\"", type);
    height = floor(height * factor);
    width = floor(width * factor);
    factor = fmin(LONGEST_PAGE / fmax(height, width), 1);
    return pt_step_resize(
        p, (pt_resizing){in_strides(floor(height * factor)), in_strides(floor(width * factor)), .sampling = PT_LINEAR});
}

static bool resize_page(pt_preparation *p) {
    const double height = (double)p->picture.height, width = (double)p->picture.width;
    if (height + width < 2 * TEXT_STRIDE &&
        !pt_step_window(p, 0, 0, fmax(height, TEXT_STRIDE), fmax(width, TEXT_STRIDE), PT_TRIPLE(0)))
        return false;
    if (!pt_yaml_get(p->arguments, "image_shape"))
        return resize_to_limit(p);
    double shape[2] = {0};
    if (!pt_step_sizes(p, "image_shape", 2, shape))
        return false;
    if (pt_step_switch(p, "keep_ratio", false))
        shape[1] = ceil((double)p->picture.width * shape[0] / (double)p->picture.height / TEXT_STRIDE) * TEXT_STRIDE;
    return pt_step_resize(p, (pt_resizing){shape[0], shape[1], .sampling = PT_LINEAR});
}

static bool resize_line(pt_preparation *p) {
    double shape[3] = {0};
    if (!pt_step_sizes(p, "image_shape", 3, shape))
        return false;
    if (shape[0] != PT_CHANNELS)
        return pt_fail(p->error, "progtool knows only pictures of %d channels", PT_CHANNELS);
    const double height = shape[1], ratio = (double)p->picture.width / (double)p->picture.height;
    const double canvas = fmin(floor(height * fmax(shape[2] / height, ratio)), WIDEST_LINE);
    p->wants_channels_first = true;
    return pt_step_resize(p, (pt_resizing){height, fmin(ceil(height * ratio), canvas), .sampling = PT_LINEAR}) &&
           pt_step_normalize(p, 1 / 255.0, PT_TRIPLE(0.5), PT_TRIPLE(0.5)) &&
           pt_step_window(p, 0, 0, height, canvas, PT_TRIPLE(0));
}

static bool normalize_image(pt_preparation *p) {
    double scale = 1 / 255.0, mean[] = {0.485, 0.456, 0.406}, std[] = {0.229, 0.224, 0.225};
    return pt_step_numbers(p, "scale", 1, &scale) && pt_step_numbers(p, "mean", PT_CHANNELS, mean) &&
           pt_step_numbers(p, "std", PT_CHANNELS, std) && pt_step_expect(p, "channel_num", "3") &&
           pt_step_normalize(p, scale, mean, std);
}

static bool put_channels_first(pt_preparation *p) {
    p->wants_channels_first = true;
    return true;
}

const pt_picture_step pt_paddlex_steps[] = {
    {"DecodeImage", "img_mode to_rgb channel_first ", decode_image},
    {"ResizeImage", "resize_short size interpolation backend ", resize_image},
    {"CropImage", "size ", crop_image},
    {"DetResizeForTest", "resize_long limit_side_len limit_type image_shape keep_ratio ", resize_page},
    {"RecResizeImg", NULL, resize_line},
    {"NormalizeImage", "scale mean std order channel_num ", normalize_image},
    {"ToCHWImage", "", put_channels_first},
    {"KeepKeys", NULL, NULL},
    {"*LabelEncode", NULL, NULL},
    {0},
};
