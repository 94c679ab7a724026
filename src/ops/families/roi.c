/* Each result is a weighted sum of elements, so one walk over the bins serves an op and its gradient. The edges of
 * bins are worked out in fp32, as in Paddle, since rounding decides which elements they take in. */
#include "ops/roi.gen.h"

#include "kernels/sample.h"
#include "ops/families/detection.h"

#include <inttypes.h>

static bool infer_roi(pt_call *call, const roi_args *a) {
    if (a->pooled_height < 1 || a->pooled_width < 1)
        return pt_call_fail(call, "pooled_height and pooled_width should be positive");
    a->out->shape = PT_SHAPE(a->rois->shape.dims[0], a->x->shape.dims[1], a->pooled_height, a->pooled_width);
    pt_output_shape(a->argmax, a->out->shape);
    return pt_expect_rank(call, a->x, 4, 4) && pt_expect_boxes(call, a->rois);
}

static bool infer_psroi_pool(pt_call *call, const roi_args *a) {
    if (a->output_channels < 1)
        return pt_call_fail(call, "output_channels should be positive");
    if (!infer_roi(call, a))
        return false;
    a->out->shape.dims[1] = a->output_channels;
    return pt_expect_shape(call, a->x,
                           PT_SHAPE(PT_UNKNOWN, pt_shape_span(&a->out->shape, 1, 4), PT_UNKNOWN, PT_UNKNOWN));
}

typedef struct bin {
    pt_box region;
    int64_t row, column;
    int64_t channels;
    int64_t in, in_stride, out, out_stride; /* of its first channel, and to the next */
} bin;

typedef bool bin_function(pt_call *call, const roi_args *a, const bin *b);

static bool for_each_bin(pt_call *call, const roi_args *a, bin_function *visit) {
    pt_ints rows;
    const pt_tensor *pooled = a->out_grad ? a->out_grad : a->out;
    if (!pt_image_offsets(call, a->rois, a->rois_num, &rows))
        return false;
    if ((int64_t)rows.count - 1 != a->x->shape.dims[0])
        return pt_call_fail(call, "there are regions for %zu images, but X has %" PRId64, rows.count - 1,
                            a->x->shape.dims[0]);
    pt_tensor_zero(a->out_grad ? a->x_grad : a->out);
    if (!pt_tensor_count(pooled) || (a->out_grad && !a->x_grad))
        return true;
    bin b = {.channels = pooled->shape.dims[1],
             .in_stride = pt_shape_span(&a->x->shape, 2, 4),
             .out_stride = a->pooled_height * a->pooled_width};
    for (size_t image = 0; image + 1 < rows.count; image++)
        for (int64_t at = rows.at[image] * b.out_stride; at < rows.at[image + 1] * b.out_stride; at++) {
            int64_t region = at / b.out_stride, within = at % b.out_stride;
            b.region = pt_box_at(a->rois, region);
            b.row = within / a->pooled_width;
            b.column = within % a->pooled_width;
            b.in = (int64_t)image * a->x->shape.dims[1] * b.in_stride;
            b.out = region * b.channels * b.out_stride + within;
            if (!visit(call, a, &b))
                return false;
        }
    return true;
}

static void connect(const roi_args *a, int64_t in, int64_t out, double weight) {
    if (a->out_grad)
        pt_doubles(a->x_grad)[in] += weight * pt_doubles(a->out_grad)[out];
    else
        pt_doubles(a->out)[out] += weight * pt_doubles(a->x)[in];
}

/* Evenly spaced points along one side of a bin. */
typedef struct side {
    float start, bin_size, bin, count;
} side;

static side sampled_side(const roi_args *a, double low, double high, int64_t bins, int64_t index) {
    float shift = a->aligned ? 0.5F : 0, start = (float)(low * a->spatial_scale) - shift;
    float length = (float)(high * a->spatial_scale) - shift - start;
    float size = (a->aligned ? length : fmaxf(length, 1)) / (float)bins;
    return (side){start, size, (float)index, a->sampling_ratio > 0 ? (float)a->sampling_ratio : ceilf(size)};
}

static float point_on(side s, int index) {
    return s.start + s.bin_size * (s.bin + ((float)index + 0.5F) / s.count);
}

static void sample_point(const roi_args *a, const bin *b, double y, double x, double weight) {
    const int64_t sizes[] = {1, a->x->shape.dims[2], a->x->shape.dims[3]};
    double height = (double)sizes[PT_HEIGHT], width = (double)sizes[PT_WIDTH];
    if (y < -1 || y > height || x < -1 || x > width)
        return;
    pt_sample sample;
    pt_sample_locate(&sample, sizes, (double[]){0, fmin(fmax(y, 0), height - 1), fmin(fmax(x, 0), width - 1)});
    for (int64_t channel = 0; channel < b->channels; channel++)
        for (int corner = 0; corner < sample.count; corner++)
            connect(a, b->in + channel * b->in_stride + sample.corners[corner].element,
                    b->out + channel * b->out_stride, weight * sample.corners[corner].weight);
}

static bool align_bin(pt_call *call, const roi_args *a, const bin *b) {
    const float most_samples = 1 << 14;
    side rows = sampled_side(a, b->region.top, b->region.bottom, a->pooled_height, b->row);
    side columns = sampled_side(a, b->region.left, b->region.right, a->pooled_width, b->column);
    if (!(fabsf(rows.count) <= most_samples && fabsf(columns.count) <= most_samples))
        return pt_call_fail(call, "a bin would need %g by %g samples", rows.count, columns.count);
    for (int row = 0; row < (int)rows.count; row++)
        for (int column = 0; column < (int)columns.count; column++)
            sample_point(a, b, point_on(rows, row), point_on(columns, column), 1.0 / (rows.count * columns.count));
    return true;
}

static bool run_roi_align(pt_call *call, const roi_args *a) {
    return for_each_bin(call, a, align_bin);
}

typedef struct span {
    int64_t first, end;
} span;

static span within(double first, double end, int64_t size) {
    return (span){(int64_t)fmin(fmax(first, 0), (double)size), (int64_t)fmin(fmax(end, 0), (double)size)};
}

static span rounded_span(const roi_args *a, double low, double high, int64_t bins, int64_t index, int64_t size) {
    float start = roundf((float)(low * a->spatial_scale)), last = roundf((float)(high * a->spatial_scale));
    float step = fmaxf(last - start + 1, 1) / (float)bins;
    return within(start + floorf((float)index * step), start + ceilf((float)(index + 1) * step), size);
}

static bool maximum_of_bin(pt_call *call, const roi_args *a, const bin *b) {
    int64_t width = a->x->shape.dims[3];
    span rows = rounded_span(a, b->region.top, b->region.bottom, a->pooled_height, b->row, a->x->shape.dims[2]);
    span columns = rounded_span(a, b->region.left, b->region.right, a->pooled_width, b->column, width);
    for (int64_t channel = 0; channel < b->channels; channel++) {
        int64_t in = b->in + channel * b->in_stride, out = b->out + channel * b->out_stride, best = -1;
        const double *plane = pt_doubles(a->x) + in;
        for (int64_t row = rows.first; row < rows.end; row++)
            for (int64_t at = row * width + columns.first; at < row * width + columns.end; at++)
                best = best < 0 || plane[at] > plane[best] ? at : best;
        if (best >= 0)
            connect(a, in + best, out, 1);
        if (a->argmax && !a->out_grad)
            ((int64_t *)a->argmax->data)[out] = best;
    }
    return true;
}

static bool run_roi_pool(pt_call *call, const roi_args *a) {
    return for_each_bin(call, a, maximum_of_bin);
}

static span scaled_span(const roi_args *a, double low, double high, int64_t bins, int64_t index, int64_t size) {
    float start = (float)(round(low) * a->spatial_scale), end = (float)((round(high) + 1) * a->spatial_scale);
    float step = fmaxf(end - start, 0.1F) / (float)bins;
    return within(floorf((float)index * step + start), ceilf((float)(index + 1) * step + start), size);
}

static bool mean_of_own_channels(pt_call *call, const roi_args *a, const bin *b) {
    int64_t width = a->x->shape.dims[3];
    span rows = scaled_span(a, b->region.top, b->region.bottom, a->pooled_height, b->row, a->x->shape.dims[2]);
    span columns = scaled_span(a, b->region.left, b->region.right, a->pooled_width, b->column, width);
    double area = (double)((rows.end - rows.first) * (columns.end - columns.first));
    for (int64_t channel = 0; channel < b->channels; channel++) {
        int64_t in = b->in + (channel * b->out_stride + b->row * a->pooled_width + b->column) * b->in_stride;
        for (int64_t row = rows.first; row < rows.end; row++)
            for (int64_t column = columns.first; column < columns.end; column++)
                connect(a, in + row * width + column, b->out + channel * b->out_stride, 1 / area);
    }
    return true;
}

static bool run_psroi_pool(pt_call *call, const roi_args *a) {
    return for_each_bin(call, a, mean_of_own_channels);
}
