/* Choosing a method, and bringing the arrays into the form that it wants. */
#include "kernels/conv.h"

#include "base/arena.h"
#include "kernels/conv_methods.h"
#include "kernels/parallel.h"
#include "kernels/pixels.h"

enum { SLICE = 8, LEAST_SLICED_PLANE = 2048 };

static const pt_conv_method *method_for(const pt_convolution *conv) {
    static const pt_conv_method *const best_first[] = {&pt_depthwise_conv, &pt_winograd_conv, &pt_direct_conv};
    if (conv->dtype != PT_FP32 || !conv->batch || !conv->channels || !conv->features ||
        !pt_window_elements(&conv->window) || !pt_window_positions(&conv->window))
        return NULL;
    if (conv->words != PT_FLOATS)
        return &pt_direct_conv;
    for (size_t i = 0; i < PT_COUNT(best_first); i++)
        if (best_first[i]->suits(conv))
            return best_first[i];
    return NULL;
}

bool pt_conv_takes_pixels(const pt_convolution *conv) {
    return method_for(conv) != NULL;
}

/* Without VNNI, Winograd's method saves more than integers do. */
bool pt_conv_takes_integers(const pt_convolution *conv) {
    return conv->groups == 1 && pt_direct_conv.suits(conv) && (pt_has_vnni() || !pt_winograd_conv.suits(conv));
}

/* The filters of a depthwise convolution are the columns of one matrix. */
pt_packing pt_conv_packing(const pt_convolution *conv) {
    int64_t taps = pt_window_taps(&conv->window);
    bool is_depthwise = pt_depthwise_conv.suits(conv);
    return (pt_packing){.matrices = is_depthwise ? 1 : conv->groups,
                        .depth = conv->channels * taps,
                        .columns = is_depthwise ? conv->groups : conv->features,
                        .transposed = true,
                        .taps = taps};
}

/* A pointwise convolution of planes is a product as it stands, so turning them would be all that a method adds. */
static const pt_conv_method *chosen_method(const pt_convolution *conv) {
    bool is_plain = !conv->image_is_pixels && !conv->response_is_pixels && !conv->packed_filter.data;
    return is_plain && conv->groups == 1 && pt_window_is_pointwise(&conv->window) ? NULL : method_for(conv);
}

/* Where in the workspace the arrays are that have to be made, and then the method's own part. */
typedef struct rooms {
    int64_t image, response, filter, own;
} rooms;

static int64_t after(int64_t start, int64_t elements) {
    return pt_divide_up(pt_dim_add(start, elements), PT_PANEL) * PT_PANEL;
}

static pt_shape image_planes(const pt_convolution *conv) {
    return PT_SHAPE(conv->batch, conv->groups * conv->channels, pt_window_elements(&conv->window));
}

static pt_shape response_planes(const pt_convolution *conv) {
    return PT_SHAPE(conv->batch, conv->groups * conv->features, pt_window_positions(&conv->window));
}

static rooms rooms_for(const pt_convolution *conv) {
    pt_shape image = image_planes(conv), response = response_planes(conv);
    pt_packing packing = pt_conv_packing(conv);
    rooms at = {0};
    at.response = after(at.image, conv->image_is_pixels ? 0 : pt_shape_count(&image));
    at.filter = after(at.response, conv->response_is_pixels ? 0 : pt_shape_count(&response));
    at.own = after(at.filter, conv->packed_filter.data ? 0 : pt_packed_elements(&packing));
    return at;
}

/* The channels of a depthwise convolution of large planes are turned a few at a time, which stay in the cache. */
static bool goes_in_slices(const pt_convolution *conv) {
    return chosen_method(conv) == &pt_depthwise_conv && !conv->image_is_pixels && !conv->response_is_pixels &&
           !conv->packed_filter.data && conv->groups > SLICE && conv->groups % SLICE == 0 &&
           pt_window_elements(&conv->window) >= LEAST_SLICED_PLANE;
}

static pt_convolution slice_at(const pt_convolution *conv, int64_t plane) {
    pt_convolution slice = *conv;
    slice.batch = 1;
    slice.groups = SLICE;
    slice.image = (float *)conv->image + plane * pt_window_elements(&conv->window);
    slice.filter = (float *)conv->filter + plane % conv->groups * pt_window_taps(&conv->window);
    slice.response = (float *)conv->response + plane * pt_window_positions(&conv->window);
    return slice;
}

int64_t pt_conv_response_workspace(const pt_convolution *conv) {
    if (goes_in_slices(conv))
        return pt_conv_response_workspace(&(pt_convolution){.window = conv->window, 1, SLICE, 1, 1, .dtype = PT_FP32});
    const pt_conv_method *method = chosen_method(conv);
    return method ? pt_dim_add(rooms_for(conv).own, method->workspace(conv)) : pt_planar_conv_response_workspace(conv);
}

void pt_conv_response(const pt_convolution *conv) {
    const pt_conv_method *method = chosen_method(conv);
    if (!method) {
        pt_planar_conv_response(conv);
        return;
    }
    if (goes_in_slices(conv)) {
        for (int64_t plane = 0; plane < conv->batch * conv->groups; plane += SLICE) {
            const pt_convolution slice = slice_at(conv, plane);
            pt_conv_response(&slice);
        }
        return;
    }
    const rooms at = rooms_for(conv);
    const pt_shape image = image_planes(conv), response = response_planes(conv);
    float *workspace = conv->workspace;
    pt_convolution ready = *conv;
    ready.workspace = workspace + at.own;
    if (!conv->image_is_pixels) {
        ready.image = workspace + at.image;
        pt_planes_to_pixels(sizeof(float), ready.image, conv->image, &image);
    }
    if (!conv->packed_filter.data) {
        pt_packing packing = pt_conv_packing(conv);
        pt_pack(&packing, PT_FP32, workspace + at.filter, conv->filter);
        ready.packed_filter = (pt_matrix){workspace + at.filter, .is_packed = true};
    }
    if (!conv->response_is_pixels)
        ready.response = workspace + at.response;
    method->respond(&ready);
    if (!conv->response_is_pixels)
        pt_pixels_to_planes(sizeof(float), conv->response, ready.response, &response);
}

static int64_t filter_room(const pt_convolution *conv) {
    return after(0, pt_dim_mul(conv->groups * conv->features, conv->channels * pt_window_taps(&conv->window)));
}

/* Without strides, the image is a convolution of the response with the mirrored filter. True if that one is fast. */
static bool reverse(const pt_convolution *conv, pt_convolution *reversed) {
    *reversed = (pt_convolution){.dtype = conv->dtype,
                                 .window = conv->window,
                                 .batch = conv->batch,
                                 .groups = conv->groups,
                                 .channels = conv->features,
                                 .features = conv->channels,
                                 .image = conv->response,
                                 .response = conv->image};
    for (pt_window_axis *axis = reversed->window.axes; axis < reversed->window.axes + PT_PLANE_AXES; axis++) {
        int64_t padding = (axis->taps - 1) * axis->dilation - axis->padding;
        if (axis->stride != 1 || padding < 0)
            return false;
        *axis = (pt_window_axis){axis->positions, axis->elements, axis->taps, 1, axis->dilation, .padding = padding};
    }
    return chosen_method(reversed) != NULL;
}

int64_t pt_conv_workspace(const pt_convolution *conv) {
    pt_convolution reversed;
    int64_t for_image =
        reverse(conv, &reversed) ? pt_dim_add(filter_room(conv), pt_conv_response_workspace(&reversed)) : 0;
    int64_t for_response = pt_conv_response_workspace(conv), for_planes = pt_planar_conv_gradient_workspace(conv);
    return PT_MAX(for_planes, PT_MAX(for_image, for_response));
}

/* Into the workspace, with features and channels exchanged. */
static void mirror_filters(void *context, int64_t first, int64_t end, int worker) {
    enum { BAND = 16 /* features whose cache lines are used up together */ };
    const pt_convolution *c = context;
    int64_t taps = pt_window_taps(&c->window);
    for (int64_t band = 0; band < c->features; band += BAND)
        for (int64_t plane = first; plane < end; plane++) {
            const float *in = (const float *)c->filter +
                              (plane / c->channels * c->features * c->channels + plane % c->channels) * taps;
            float *out = (float *)c->workspace + plane * c->features * taps;
            for (int64_t feature = band; feature < PT_MIN(band + BAND, c->features); feature++)
                for (int64_t tap = 0; tap < taps; tap++)
                    out[feature * taps + tap] = in[feature * c->channels * taps + taps - 1 - tap];
        }
}

void pt_conv_image(const pt_convolution *conv) {
    pt_convolution reversed;
    if (!reverse(conv, &reversed)) {
        if (pt_conv_is_planewise(conv))
            pt_planewise_conv_gradient(conv, false);
        else
            pt_planar_conv_image(conv);
        return;
    }
    pt_parallel_for(conv->groups * conv->channels, conv->features * pt_window_taps(&conv->window), mirror_filters,
                    (void *)conv);
    reversed.filter = conv->workspace;
    reversed.workspace = (float *)conv->workspace + filter_room(conv);
    pt_conv_response(&reversed);
}

void pt_conv_filter(const pt_convolution *conv) {
    if (pt_conv_is_planewise(conv))
        pt_planewise_conv_gradient(conv, true);
    else
        pt_planar_conv_filter(conv);
}
