/* What the ops on images share: layouts, and the attributes that place a sliding window. */
#ifndef PT_OPS_FAMILIES_IMAGE_H
#define PT_OPS_FAMILIES_IMAGE_H

#include "kernels/window.h"
#include "ops/call.h"

typedef struct pt_image {
    int axes; /* of one plane */
    bool channels_last;
    int64_t batch, channels;
    int64_t sizes[PT_PLANE_AXES]; /* the last `axes` of them count, and the others are 1 */
} pt_image;

/* `layout` is Paddle's "NCHW", "NHWC" and so on. */
bool pt_image_of(pt_call *call, const pt_tensor *tensor, int axes, const char *layout, pt_image *image);
pt_shape pt_image_shape(const pt_image *image);
/* The shape of an image like this one that has an element for each position of the window. */
pt_shape pt_window_shape(const pt_window *window, pt_image image);

/* For a slot flagged `pixels`: tells whether the image's channels come last in the data, be it by the op's layout or
 * because another op left them so. */
bool pt_find_pixels(pt_call *call, pt_tensor *input, bool channels_last, bool *is_pixels);
/* An input's data with channels first, or NULL if there is no memory. */
void *pt_planes_of(pt_call *call, pt_tensor *input, bool channels_last);
/* Puts an output that was written with channels first into its own layout. */
bool pt_restore_layout(pt_call *call, pt_tensor *output, bool channels_last);
/* Room for one line for each thread. */
double *pt_line_workspace(pt_call *call, int64_t length);

/* In the order of the records' padding_algorithm. */
typedef enum pt_padding_rule { PT_PADDING_EXPLICIT, PT_PADDING_SAME, PT_PADDING_VALID } pt_padding_rule;

typedef struct pt_sliding {
    pt_ints taps, strides;
    pt_ints paddings;  /* one for each axis, or a pair for each */
    pt_ints dilations; /* none means 1 */
    pt_padding_rule rule;
} pt_sliding;

/* Checks that an attribute has a number for each axis, and that none is below `least` or beyond an int32. */
bool pt_expect_per_axis(pt_call *call, const char *name, pt_ints values, int axes, int64_t least);
/* Fills in all but the positions. The caller has checked the taps, which may be unknown. */
bool pt_window_over(pt_call *call, const pt_image *image, const pt_sliding *sliding, pt_window *window);
/* `round_up` also counts a last position at which the window juts out. */
bool pt_window_count_positions(pt_call *call, pt_window *window, bool round_up);
/* From the first tap to the last. */
int64_t pt_window_extent(const pt_window_axis *axis);

#endif
