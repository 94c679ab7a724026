#include "ops/grid.gen.h"

#include "kernels/sample.h"
#include "ops/families/image.h"

enum { BILINEAR, NEAREST };
enum { ZEROS, BORDER, REFLECTION };

static bool infer_grid_sampler(pt_call *call, const grid_sampler_args *a) {
    int rank = a->x->shape.rank;
    if (!pt_expect_rank(call, a->x, 4, 5) || !pt_expect_rank(call, a->grid, rank, rank))
        return false;
    pt_shape grid = a->grid->shape;
    a->output->shape = a->x->shape;
    for (int axis = 2; axis < rank; axis++)
        a->output->shape.dims[axis] = grid.dims[axis - 1];
    grid.dims[0] = a->x->shape.dims[0];
    grid.dims[rank - 1] = rank - 2;
    return pt_expect_shape(call, a->grid, grid);
}

typedef struct coordinate {
    double value; /* in elements */
    double slope; /* by the grid's coordinate */
} coordinate;

static coordinate reflected(coordinate c, double low, double span) {
    if (span <= 0)
        return (coordinate){0};
    double folded = fmod(fabs(c.value - low), 2 * span);
    bool reversed = (c.value < low) != (folded > span);
    return (coordinate){low + (folded > span ? 2 * span - folded : folded), reversed ? -c.slope : c.slope};
}

static coordinate in_elements(const grid_sampler_args *a, double value, int64_t size) {
    double last = (double)size - 1, low = a->align_corners ? 0 : -0.5, span = last - 2 * low;
    coordinate c = {low + (value + 1) * span / 2, span / 2};
    if (a->padding_mode == REFLECTION)
        c = reflected(c, low, span);
    if (a->padding_mode != ZEROS && (c.value <= 0 || c.value >= last))
        c = (coordinate){.value = c.value <= 0 ? 0 : last};
    return a->mode == NEAREST ? (coordinate){.value = round(c.value)} : c;
}

/* One point of the grid, and where its channels are in the input and the output. */
typedef struct grid_point {
    pt_sample sample;
    double slopes[PT_PLANE_AXES];
    int64_t in, in_stride, out, out_stride;
} grid_point;

static void locate(const grid_sampler_args *a, const pt_image *image, int64_t index, grid_point *p) {
    double point[PT_PLANE_AXES] = {0};
    for (int own = 0; own < image->axes; own++) {
        int axis = PT_WIDTH - own;
        coordinate c = in_elements(a, pt_doubles(a->grid)[index * image->axes + own], image->sizes[axis]);
        point[axis] = c.value;
        p->slopes[axis] = c.slope;
    }
    pt_sample_locate(&p->sample, image->sizes, point);
    p->in_stride = image->sizes[PT_DEPTH] * image->sizes[PT_HEIGHT] * image->sizes[PT_WIDTH];
    p->out_stride = pt_shape_span(&a->grid->shape, 1, image->axes + 1);
    p->in = index / p->out_stride * image->channels * p->in_stride;
    p->out = index / p->out_stride * image->channels * p->out_stride + index % p->out_stride;
}

static bool run_grid_sampler(pt_call *call, const grid_sampler_args *a) {
    pt_image image;
    if (!pt_image_of(call, a->x, a->x->shape.rank - 2, "NCHW", &image))
        return false;
    for (int64_t index = 0, count = pt_tensor_count(a->grid) / image.axes; index < count; index++) {
        grid_point p;
        locate(a, &image, index, &p);
        for (int64_t channel = 0; channel < image.channels; channel++)
            pt_doubles(a->output)[p.out + channel * p.out_stride] =
                pt_sample_read(&p.sample, pt_doubles(a->x) + p.in + channel * p.in_stride);
    }
    return true;
}

static bool run_grid_sampler_grad(pt_call *call, const grid_sampler_args *a) {
    pt_image image;
    if (!pt_image_of(call, a->x, a->x->shape.rank - 2, "NCHW", &image))
        return false;
    pt_tensor_zero(a->x_grad);
    pt_tensor_zero(a->grid_grad);
    for (int64_t index = 0, count = pt_tensor_count(a->grid) / image.axes; index < count; index++) {
        grid_point p;
        locate(a, &image, index, &p);
        for (int64_t channel = 0; channel < image.channels; channel++) {
            int64_t plane = p.in + channel * p.in_stride;
            double gradient = pt_doubles(a->output_grad)[p.out + channel * p.out_stride];
            if (a->x_grad)
                pt_sample_spread(&p.sample, pt_doubles(a->x_grad) + plane, gradient);
            for (int own = 0; a->grid_grad && own < image.axes; own++)
                pt_doubles(a->grid_grad)[index * image.axes + own] +=
                    gradient * p.slopes[PT_WIDTH - own] *
                    pt_sample_slope(&p.sample, pt_doubles(a->x) + plane, PT_WIDTH - own);
        }
    }
    return true;
}

static bool infer_affine_grid(pt_call *call, const affine_grid_args *a) {
    int axes = (int)PT_MIN(a->output_shape.count, PT_MAX_RANK) - 2;
    if (axes != 2 && axes != 3)
        return pt_call_fail(call, "output_shape has %zu numbers, but should have 4 or 5", a->output_shape.count);
    if (!pt_expect_shape(call, a->theta, PT_SHAPE(PT_UNKNOWN, axes, axes + 1)) ||
        !pt_expect_per_axis(call, "output_shape", (pt_ints){a->output_shape.at + 2, (size_t)axes}, axes, 1))
        return false;
    a->output->shape = (pt_shape){axes + 2, {a->theta->shape.dims[0]}};
    for (int axis = 1; axis <= axes; axis++)
        a->output->shape.dims[axis] = a->output_shape.at[axis + 1];
    a->output->shape.dims[axes + 1] = axes;
    return true;
}

/* The point (x, y, 1) or (x, y, z, 1) that one of the grid's numbers comes from. Returns where its row of Theta is. */
static int64_t source_point(const affine_grid_args *a, const pt_shape *grid, int64_t index,
                            double point[PT_PLANE_AXES + 1]) {
    int axes = grid->rank - 2;
    int64_t rest = index / axes;
    for (int own = 0; own < axes; own++) {
        int64_t size = grid->dims[axes - own];
        point[own] = (double)(2 * (rest % size) - (size - 1)) / (double)(a->align_corners ? PT_MAX(size - 1, 1) : size);
        rest /= size;
    }
    point[axes] = 1;
    return (rest * axes + index % axes) * (axes + 1);
}

static bool run_affine_grid(pt_call *call, const affine_grid_args *a) {
    for (int64_t index = 0, count = pt_tensor_count(a->output); index < count; index++) {
        double point[PT_PLANE_AXES + 1] = {0}, sum = 0;
        const double *row = pt_doubles(a->theta) + source_point(a, &a->output->shape, index, point);
        for (int column = 0; column < a->output->shape.rank - 1; column++)
            sum += row[column] * point[column];
        pt_doubles(a->output)[index] = sum;
    }
    return true;
}

static bool run_affine_grid_grad(pt_call *call, const affine_grid_args *a) {
    pt_tensor_zero(a->theta_grad);
    for (int64_t index = 0, count = pt_tensor_count(a->output_grad); a->theta_grad && index < count; index++) {
        double point[PT_PLANE_AXES + 1] = {0};
        double *row = pt_doubles(a->theta_grad) + source_point(a, &a->output_grad->shape, index, point);
        for (int column = 0; column < a->output_grad->shape.rank - 1; column++)
            row[column] += pt_doubles(a->output_grad)[index] * point[column];
    }
    return true;
}
