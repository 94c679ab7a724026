#include "ops/create.gen.h"

#include "base/text.h"
#include "kernels/convert.h"
#include "ops/moves.h"

static bool infer_shape(pt_call *call, const measuring_args *a) {
    a->out->shape = PT_SHAPE(a->input->shape.rank);
    return true;
}

static bool run_shape(pt_call *call, const measuring_args *a) {
    const pt_shape *shape = &a->input->shape;
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] > INT32_MAX)
            return pt_call_fail(call, "the shape %s does not fit int32", pt_shape_text(shape).text);
    pt_convert(a->out->dtype, a->out->data, PT_INT64, shape->dims, shape->rank);
    return true;
}

static bool infer_size(pt_call *call, const measuring_args *a) {
    a->out->shape = (pt_shape){0};
    return true;
}

static bool run_size(pt_call *call, const measuring_args *a) {
    *(int64_t *)a->out->data = pt_tensor_count(a->input);
    return true;
}

static bool run_is_empty(pt_call *call, const measuring_args *a) {
    pt_fill_tensor(a->out, pt_tensor_count(a->input) == 0);
    return true;
}

/* The text has the digits that the float attribute lost. */
static bool filling_value(const filling_args *a, double *value) {
    *value = a->value;
    return !a->str_value || !*a->str_value || pt_parse_real(a->str_value, value);
}

static void range_of_filling(pt_call *call, const filling_args *a, pt_interval *range) {
    double value;
    if (filling_value(a, &value))
        *range = (pt_interval){value, value};
}

static bool run_filling(pt_call *call, const filling_args *a) {
    double value;
    if (!filling_value(a, &value))
        return pt_call_fail(call, "str_value \"%s\" is not a number", a->str_value);
    if (value != 0 && !pt_dtype_is_number(a->out->dtype))
        return pt_call_fail(call, "%s has no kernel for %s", call->def->type, pt_dtype_name(a->out->dtype));
    pt_fill_tensor(a->out, value);
    return true;
}

static bool infer_empty(pt_call *call, const filling_args *a) {
    return pt_shape_from(&a->out->shape, a->shape, call->error);
}

static bool infer_batch_filling(pt_call *call, const filling_args *a) {
    size_t levels = pt_tensor_lod_levels(a->x);
    if (!pt_infer_batch_like(call, a->out, a->shape, a->output_dim_idx, a->x, a->input_dim_idx))
        return false;
    if (a->input_dim_idx == 0 && (call->running ? levels > 0 : call->inputs.at[0].var->lod_level > 0))
        a->out->shape.dims[a->output_dim_idx] =
            levels ? (int64_t)pt_tensor_lod(a->x, levels - 1).count - 1 : PT_UNKNOWN;
    return true;
}

static bool infer_eye(pt_call *call, const eye_args *a) {
    if (a->num_rows < 0 || a->num_columns < -1)
        return pt_call_fail(call, "num_rows or num_columns is negative");
    a->out->shape = PT_SHAPE(a->num_rows, a->num_columns == -1 ? a->num_rows : a->num_columns);
    return true;
}

static bool run_eye(pt_call *call, const eye_args *a) {
    int64_t rows = a->out->shape.dims[0], columns = a->out->shape.dims[1];
    pt_tensor_zero(a->out);
    for (int64_t i = 0; i < PT_MIN(rows, columns); i++)
        pt_doubles(a->out)[i * columns + i] = 1;
    return true;
}

static bool infer_range(pt_call *call, const range_args *a) {
    a->out->shape = PT_SHAPE(PT_UNKNOWN);
    return pt_expect_count(call, a->start, 1) && pt_expect_count(call, a->end, 1) && pt_expect_count(call, a->step, 1);
}

static double number_in(const pt_tensor *scalar) {
    return pt_load_double(scalar->dtype, scalar->data, 0);
}

/* Counted in the op's own type, whose rounding decides whether the last step falls short of End. */
static double range_length(const range_args *a) {
    double start = number_in(a->start), end = number_in(a->end), step = number_in(a->step);
    if (a->start->dtype != PT_INT64)
        return ceil(a->start->dtype == PT_FP32 ? ((float)end - (float)start) / (float)step : (end - start) / step);
    __extension__ __int128 span = (__int128)*(const int64_t *)a->end->data - *(const int64_t *)a->start->data;
    int64_t stride = *(const int64_t *)a->step->data;
    span = (span + stride - (stride > 0 ? 1 : -1)) / stride;
    return (double)span;
}

static bool run_range(pt_call *call, const range_args *a) {
    double start = number_in(a->start), step = number_in(a->step), length = step != 0 ? range_length(a) : NAN;
    if (!(length <= (double)PT_MAX_ELEMENTS))
        return pt_call_fail(call, "steps of %g from %g do not reach %g", step, start, number_in(a->end));
    int64_t count = length > 0 ? (int64_t)length : 0;
    if (!pt_call_allocate(call, a->out, PT_SHAPE(count)))
        return false;
    for (int64_t i = 0; i < count; i++) {
        if (call->dtype == PT_INT64)
            ((int64_t *)a->out->data)[i] = *(const int64_t *)a->start->data + i * *(const int64_t *)a->step->data;
        else if (call->dtype == PT_FP32)
            ((float *)a->out->data)[i] = (float)(start + (double)i * step);
        else
            pt_doubles(a->out)[i] = start + (double)i * step;
    }
    return true;
}

static bool infer_linspace(pt_call *call, const linspace_args *a) {
    a->out->shape = PT_SHAPE(PT_UNKNOWN);
    return pt_expect_count(call, a->start, 1) && pt_expect_count(call, a->stop, 1) && pt_expect_count(call, a->num, 1);
}

static bool run_linspace(pt_call *call, const linspace_args *a) {
    if (!pt_dtype_is_real(a->start->dtype) || !pt_dtype_is_real(a->stop->dtype))
        return pt_call_fail(call, "Start and Stop must be real numbers");
    double start = number_in(a->start), stop = number_in(a->stop);
    if (pt_dtype_is_integer(a->dtype))
        start = trunc(start), stop = trunc(stop);
    int64_t count = *(const int64_t *)a->num->data;
    if (count < 0)
        return pt_call_fail(call, "Num is %lld", (long long)count);
    if (!pt_call_allocate(call, a->out, PT_SHAPE(count)))
        return false;
    double *out = a->out->data, step = count > 1 ? (stop - start) / (double)(count - 1) : 0;
    for (int64_t i = 0; i < count; i++) /* from the nearer end, so that both are exact */
        out[i] = i == 0 || i < count / 2 ? start + step * (double)i : stop - step * (double)(count - 1 - i);
    return true;
}
