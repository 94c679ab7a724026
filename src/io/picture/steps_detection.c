/* PaddleDetection, before 2.0 too. Its sizes are height, then width. */
#include "base/text.h"
#include "io/picture/steps.h"

#include <math.h>

static bool resize_within(pt_preparation *p, double shorter, double longer, pt_sampling sampling) {
    const double height = (double)p->picture.height, width = (double)p->picture.width;
    double factor = shorter / fmin(height, width);
    if (rint(factor * fmax(height, width)) > longer)
        factor = longer / fmax(height, width);
    return pt_step_resize(p, (pt_resizing){rint(height * factor), rint(width * factor), sampling, factor, factor});
}

static bool resize(pt_preparation *p) {
    double size[2] = {0}, longest = 0;
    pt_sampling sampling = PT_LINEAR;
    if (!pt_step_sizes(p, "target_size", 2, size) || !pt_step_numbers(p, "max_size", 1, &longest) ||
        !pt_step_sampling(p, "interp", &sampling) || !pt_step_expect(p, "use_cv2", "true"))
        return false;
    if (longest > 0) /* before 2.0, where a fixed image_shape asks for a square of that side */
        return resize_within(p, size[0], longest, sampling) &&
               (!pt_yaml_get(p->arguments, "image_shape") || pt_step_window(p, 0, 0, longest, longest, PT_TRIPLE(0)));
    if (pt_step_switch(p, "keep_ratio", false))
        return resize_within(p, fmin(size[0], size[1]), fmax(size[0], size[1]), sampling);
    return pt_step_resize(p, (pt_resizing){size[0], size[1], .sampling = sampling});
}

static bool normalize(pt_preparation *p) {
    double mean[] = {0.485, 0.456, 0.406}, std[] = {0.229, 0.224, 0.225};
    const double scale = pt_step_switch(p, "is_scale", true) ? 1 / 255.0 : 1;
    if (pt_equal(pt_yaml_text(p->arguments, "norm_type", ""), "none"))
        return pt_step_normalize(p, scale, PT_TRIPLE(0), PT_TRIPLE(1));
    return pt_step_expect(p, "norm_type", "mean_std") && pt_step_numbers(p, "mean", PT_CHANNELS, mean) &&
           pt_step_numbers(p, "std", PT_CHANNELS, std) && pt_step_normalize(p, scale, mean, std);
}

static bool pad(pt_preparation *p) {
    double size[2] = {0}, fill[] = {114, 114, 114};
    if (!pt_step_sizes(p, "size", 2, size) || !pt_step_numbers(p, "fill_value", PT_CHANNELS, fill))
        return false;
    if (size[0] < (double)p->picture.height || size[1] < (double)p->picture.width)
        return pt_fail(p->error, "the picture is larger than that size");
    return pt_step_window(p, 0, 0, size[0], size[1], fill);
}

static bool permute(pt_preparation *p) {
    if (pt_step_switch(p, "to_bgr", false))
        pt_step_swap_red_and_blue(p);
    p->wants_channels_first = pt_step_switch(p, "channel_first", true);
    return true;
}

static bool pad_to_stride(pt_preparation *p) {
    double stride = 0;
    if (!pt_step_numbers(p, "stride", 1, &stride))
        return false;
    return stride < 1 || pt_step_window(p, 0, 0, ceil((double)p->picture.height / stride) * stride,
                                        ceil((double)p->picture.width / stride) * stride, PT_TRIPLE(0));
}

const pt_picture_step pt_detection_steps[] = {
    {"Resize", "target_size keep_ratio interp max_size image_shape use_cv2 ", resize},
    {"NormalizeImage", "mean std is_scale norm_type is_channel_first ", normalize},
    {"Normalize", "mean std is_scale is_channel_first ", normalize},
    {"Pad", "size fill_value ", pad},
    {"Permute", "to_bgr channel_first ", permute},
    {"PadStride", "stride ", pad_to_stride},
    {0},
};
