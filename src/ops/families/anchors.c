#include "ops/anchors.gen.h"

#include "base/vec.h"
#include "ops/families/detection.h"
#include "ops/families/image.h"

/* The boxes of one cell, around its centre. */
typedef PT_VEC(pt_centred_box) pattern;

typedef struct extent {
    double width, height;
} extent;

static extent extent_of(const pt_tensor *image) {
    return (extent){(double)image->shape.dims[3], (double)image->shape.dims[2]};
}

static bool shape_outputs(pt_call *call, const anchors_args *a, int64_t per_cell) {
    if (!pt_expect_rank(call, a->input, 4, 4) || !pt_expect_rank(call, a->image, 4, 4))
        return false;
    if (a->variances.count != PT_BOX_NUMBERS)
        return pt_call_fail(call, "variances has %zu numbers, but should have 4", a->variances.count);
    pt_shape shape = PT_SHAPE(a->input->shape.dims[2], a->input->shape.dims[3], per_cell, PT_BOX_NUMBERS);
    a->boxes->shape = a->flatten_to_2d ? PT_SHAPE(pt_shape_span(&shape, 0, 3), PT_BOX_NUMBERS) : shape;
    a->box_variances->shape = a->boxes->shape;
    return true;
}

/* Repeats the pattern in each cell, and gives coordinates in units of `unit`. */
static void lay_out(const anchors_args *a, pattern cell, extent step, extent unit) {
    const double *variances = a->variances.at;
    int64_t index = 0;
    for (int64_t row = 0; cell.count && row < a->input->shape.dims[2]; row++)
        for (int64_t column = 0; column < a->input->shape.dims[3]; column++)
            PT_EACH(own, cell) {
                pt_centred_box placed = {(own->x + ((double)column + a->offset) * step.width) / unit.width,
                                         (own->y + ((double)row + a->offset) * step.height) / unit.height,
                                         own->width / unit.width, own->height / unit.height};
                pt_box box = pt_box_corners(placed, 0);
                pt_put_box(a->boxes, index, a->clip ? pt_box_clipped(box, 1, 1) : box);
                pt_put_box(a->box_variances, index++, (pt_box){variances[0], variances[1], variances[2], variances[3]});
            }
}

static extent step_of(const anchors_args *a) {
    extent image = extent_of(a->image), cells = extent_of(a->input);
    if (a->step_w != 0 && a->step_h != 0)
        return (extent){a->step_w, a->step_h};
    return (extent){image.width / cells.width, image.height / cells.height};
}

static pt_centred_box of_ratio(double size, double ratio) {
    return (pt_centred_box){.width = size * sqrt(ratio), .height = size / sqrt(ratio)};
}

/* 1, and then each new ratio, followed by its inverse if they are flipped. */
static pt_floats distinct_ratios(pt_call *call, const anchors_args *a) {
    double *ratios = PT_ARRAY(call->scratch, double, 2 * a->aspect_ratios.count + 1);
    size_t count = 0;
    ratios[count++] = 1;
    PT_EACH(ratio, a->aspect_ratios) {
        size_t seen = 0;
        while (seen < count && !(fabs(*ratio - ratios[seen]) < 1e-6))
            seen++;
        if (seen < count)
            continue;
        ratios[count++] = *ratio;
        if (a->flip)
            ratios[count++] = 1 / *ratio;
    }
    return (pt_floats){ratios, count};
}

static bool infer_prior_box(pt_call *call, const anchors_args *a) {
    if (a->max_sizes.count && a->max_sizes.count != a->min_sizes.count)
        return pt_call_fail(call, "there are %zu max_sizes for %zu min_sizes", a->max_sizes.count, a->min_sizes.count);
    return shape_outputs(call, a, (int64_t)(distinct_ratios(call, a).count * a->min_sizes.count + a->max_sizes.count));
}

static bool run_prior_box(pt_call *call, const anchors_args *a) {
    pattern cell = {0};
    pt_floats ratios = distinct_ratios(call, a);
    size_t before_largest = a->min_max_aspect_ratios_order ? 0 : ratios.count - 1;
    for (size_t size = 0; size < a->min_sizes.count; size++)
        for (size_t ratio = 0; ratio < ratios.count; ratio++) {
            PT_PUSH(call->scratch, &cell, of_ratio(a->min_sizes.at[size], ratios.at[ratio]));
            if (a->max_sizes.count && ratio == before_largest)
                PT_PUSH(call->scratch, &cell, of_ratio(sqrt(a->min_sizes.at[size] * a->max_sizes.at[size]), 1));
        }
    lay_out(a, cell, step_of(a), extent_of(a->image));
    return true;
}

static bool infer_density_prior_box(pt_call *call, const anchors_args *a) {
    if (!pt_expect_per_axis(call, "densities", a->densities, (int)a->fixed_sizes.count, 1))
        return false;
    int64_t places = 0;
    PT_EACH(density, a->densities)
        places = pt_dim_add(places, pt_dim_mul(*density, *density));
    return shape_outputs(call, a, pt_dim_mul(places, (int64_t)a->fixed_ratios.count));
}

static bool run_density_prior_box(pt_call *call, const anchors_args *a) {
    pattern cell = {0};
    extent step = step_of(a);
    double side = trunc((step.width + step.height) / 2);
    int64_t count = pt_tensor_count(a->boxes) / PT_BOX_NUMBERS;
    for (size_t size = 0; count && size < a->fixed_sizes.count; size++) {
        int64_t density = a->densities.at[size];
        double shift = trunc(side / (double)density);
        PT_EACH(ratio, a->fixed_ratios)
            for (int64_t place = 0; place < density * density; place++) {
                int64_t row = place / density, column = place % density;
                pt_centred_box box = of_ratio(a->fixed_sizes.at[size], *ratio);
                box.x = ((double)column + 0.5) * shift - side / 2;
                box.y = ((double)row + 0.5) * shift - side / 2;
                PT_PUSH(call->scratch, &cell, box);
            }
    }
    lay_out(a, cell, step, extent_of(a->image));
    for (int64_t index = 0; index < count; index++) { /* these never jut out, even without `clip` */
        pt_box box = pt_box_at(a->boxes, index);
        pt_put_box(a->boxes, index,
                   (pt_box){fmax(box.left, 0), fmax(box.top, 0), fmin(box.right, 1), fmin(box.bottom, 1)});
    }
    return true;
}

static bool infer_anchor_generator(pt_call *call, const anchors_args *a) {
    if (a->stride.count != 2)
        return pt_call_fail(call, "stride has %zu numbers, but should have 2", a->stride.count);
    return shape_outputs(call, a, (int64_t)(a->aspect_ratios.count * a->anchor_sizes.count));
}

/* Corners are the first and the last pixel, and the ratios are those of boxes of whole pixels about a cell in area. */
static bool run_anchor_generator(pt_call *call, const anchors_args *a) {
    pattern cell = {0};
    extent step = {a->stride.at[0], a->stride.at[1]};
    PT_EACH(ratio, a->aspect_ratios) {
        double width = round(sqrt(step.width * step.height / *ratio)), height = roundf((float)(width * *ratio));
        PT_EACH(size, a->anchor_sizes)
            PT_PUSH(call->scratch, &cell,
                    (pt_centred_box){-a->offset, -a->offset, *size / step.width * width - 1,
                                     *size / step.height * height - 1});
    }
    lay_out(a, cell, step, (extent){1, 1});
    return true;
}
