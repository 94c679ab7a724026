/* PaddleSeg. Its sizes are width, then height. */
#include "io/picture/steps.h"

static bool resize(pt_preparation *p) {
    double size[] = {512, 512};
    pt_sampling sampling = PT_LINEAR;
    return pt_step_sizes(p, "target_size", 2, size) && pt_step_sampling(p, "interp", &sampling) &&
           pt_step_expect(p, "keep_ratio", "false") &&
           pt_step_resize(p, (pt_resizing){size[1], size[0], .sampling = sampling});
}

static bool normalize(pt_preparation *p) {
    double mean[] = {0.5, 0.5, 0.5}, std[] = {0.5, 0.5, 0.5};
    return pt_step_numbers(p, "mean", PT_CHANNELS, mean) && pt_step_numbers(p, "std", PT_CHANNELS, std) &&
           pt_step_normalize(p, 1 / 255.0, mean, std);
}

const pt_picture_step pt_segmentation_steps[] = {
    {"Resize", "target_size interp keep_ratio ", resize},
    {"Normalize", "mean std ", normalize},
    {0},
};
