/* Ops that make a tensor from attributes or shapes. */
#include "io/onnx/forms.gen.h"

#include "base/text.h"
#include "io/onnx/forms/shared.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* The text has the digits that the float attribute lost. */
static pt_edge *stated_value(pt_export *e, const char *text, double value, pt_dtype dtype) {
    char *end;
    errno = 0;
    int64_t whole = text ? strtoll(text, &end, 10) : 0;
    if (text && end != text && !*end && !errno && pt_dtype_is_integer(dtype))
        return pt_onnx_constant(e->onnx, dtype, (pt_shape){0}, PT_INT64, &whole);
    if (text && *text && !pt_parse_real(text, &value))
        pt_onnx_decline(e, "str_value \"%s\" is not a number", text);
    return pt_onnx_scalar(e->onnx, dtype, value);
}

bool pt_onnx_form_fill_constant(pt_export *e, const fill_constant_args *a) {
    pt_edge *value = pt_call_input(&e->call, "ValueTensor") ? pt_onnx_scalar_attr(e, "value", 0, a->out->dtype)
                                                            : stated_value(e, a->str_value, a->value, a->out->dtype);
    return pt_onnx_give(e, a->out, pt_onnx_filled(value, pt_onnx_list_attr(e, "shape", a->shape)));
}

/* It is too large to have been worked out like any other op on constants. */
bool pt_onnx_form_assign_value(pt_export *e, const assign_value_args *a) {
    if (!pt_call_run(&e->call))
        return pt_onnx_decline(e, "%s", e->call.error->message);
    pt_onnx_give(e, a->out, pt_onnx_constant(e->onnx, a->out->dtype, a->out->shape, a->out->dtype, a->out->data));
    pt_call_release(&e->call);
    return true;
}

static bool give_filled(pt_export *e, const filling_args *a, pt_sizes sizes) {
    return pt_onnx_give(e, a->out, pt_onnx_filled(stated_value(e, a->str_value, a->value, a->out->dtype), sizes));
}

bool pt_onnx_form_fill_like(pt_export *e, const filling_args *a) {
    return give_filled(e, a, pt_onnx_dims(pt_onnx_take(e, a->x)));
}

bool pt_onnx_form_fill_batch(pt_export *e, const filling_args *a) {
    pt_sizes sizes = pt_onnx_known(e->onnx, a->shape);
    pt_owners owners = pt_onnx_owners_of(e, a->x);
    bool counts_images = owners.of_rows && a->input_dim_idx == 0;
    sizes.at[a->output_dim_idx] =
        counts_images ? owners.count : pt_onnx_dim(pt_onnx_take(e, a->x), (int)a->input_dim_idx);
    a->out->shape.dims[a->output_dim_idx] = PT_UNKNOWN;
    return give_filled(e, a, sizes);
}

bool pt_onnx_form_empty(pt_export *e, const filling_args *a) {
    return give_filled(e, a, pt_onnx_list_attr(e, "shape", a->shape));
}

bool pt_onnx_form_shape(pt_export *e, const measuring_args *a) {
    pt_edge *x = pt_onnx_take(e, a->input);
    pt_edge *shape = pt_onnx_cast(pt_onnx_shaped(NODE(Shape, x), PT_SHAPE(x->shape.rank)), a->out->dtype);
    return pt_onnx_give(e, a->out, pt_onnx_with_items(shape, pt_onnx_dims(x).at));
}

static pt_edge *count_of(pt_export *e, const measuring_args *a) {
    return pt_onnx_value_of(e->onnx, pt_onnx_span(pt_onnx_take(e, a->input), 0, a->input->shape.rank), PT_INT64);
}

bool pt_onnx_form_size(pt_export *e, const measuring_args *a) {
    return pt_onnx_give_reshaped(e, a->out, count_of(e, a));
}

bool pt_onnx_form_is_empty(pt_export *e, const measuring_args *a) {
    return pt_onnx_give_reshaped(e, a->out, NODE(Equal, count_of(e, a), pt_onnx_integer(e->onnx, 0)));
}

pt_edge *pt_onnx_one_hot(pt_edge *positions, pt_size count) {
    pt_edge *column = pt_onnx_unsqueeze(pt_onnx_cast(positions, PT_INT64), PT_INTS(positions->shape.rank));
    return NODE(Equal, column, pt_onnx_range(positions->onnx, count, PT_INT64));
}

bool pt_onnx_form_eye(pt_export *e, const eye_args *a) {
    pt_edge *rows = pt_onnx_range(e->onnx, pt_onnx_list_attr(e, "num_rows", PT_INTS(a->num_rows)).at[0], PT_INT64);
    pt_size columns = pt_onnx_list_attr(e, "num_columns", PT_INTS(a->num_columns)).at[0];
    return pt_onnx_give(e, a->out, pt_onnx_one_hot(rows, pt_size_is(columns, -1) ? pt_onnx_dim(rows, 0) : columns));
}

static pt_edge *take_scalar(pt_export *e, const pt_tensor *input) {
    pt_edge *x = pt_onnx_take(e, input);
    return pt_onnx_is_list(x) ? pt_onnx_value_of(e->onnx, pt_onnx_item(x), x->dtype) : pt_onnx_as_scalar(x);
}

bool pt_onnx_form_range(pt_export *e, const range_args *a) {
    pt_edge *start = take_scalar(e, a->start), *end = take_scalar(e, a->end), *step = take_scalar(e, a->step);
    pt_edge *span = NODE(Div, pt_onnx_cast(NODE(Sub, end, start), PT_FP64), pt_onnx_cast(step, PT_FP64));
    double count = span->constant ? fmax(ceil(pt_onnx_element(span, 0)), 0) : INFINITY;
    bool is_exact = pt_dtype_is_integer(start->dtype) || pt_onnx_is_all(step, 1);
    if (count > INT32_MAX || !is_exact)
        return pt_onnx_give(e, a->out, NODE(Range, start, end, step));
    pt_edge *steps = pt_onnx_range(e->onnx, KNOWN((int64_t)count), start->dtype);
    return pt_onnx_give(e, a->out, pt_onnx_affine(steps, pt_onnx_element(step, 0), pt_onnx_element(start, 0)));
}

/* From the nearer end, so that both are exact. */
bool pt_onnx_form_linspace(pt_export *e, const linspace_args *a) {
    pt_dtype ends = pt_dtype_is_integer(a->dtype) ? PT_INT64 : PT_FP64;
    pt_edge *start = pt_onnx_cast(pt_onnx_cast(take_scalar(e, a->start), ends), PT_FP64);
    pt_edge *stop = pt_onnx_cast(pt_onnx_cast(take_scalar(e, a->stop), ends), PT_FP64);
    pt_size count = pt_onnx_item(pt_onnx_take(e, a->num));
    pt_edge *at = pt_onnx_range(e->onnx, count, PT_FP64), *total = pt_onnx_value_of(e->onnx, count, PT_FP64);
    pt_edge *one = pt_onnx_number(at, 1), *last = NODE(Sub, total, one);
    pt_edge *step = NODE(Div, NODE(Sub, stop, start), NODE(Max, last, one));
    pt_edge *is_early = NODE(Less, at, NODE(Max, NODE(Floor, pt_onnx_affine(total, 0.5, 0)), one));
    return pt_onnx_give(e, a->out,
                        NODE(Where, is_early, NODE(Add, start, NODE(Mul, step, at)),
                             NODE(Sub, stop, NODE(Mul, step, NODE(Sub, last, at)))));
}

/* The numbers are the runtime's own, whatever the seed. */
static bool give_drawn(pt_export *e, const drawing_args *a, pt_onnx_operator op, pt_onnx_attrs attrs) {
    pt_edge *like = pt_onnx_filled(pt_onnx_scalar(e->onnx, a->out->dtype, 0), pt_onnx_list_attr(e, "shape", a->shape));
    return pt_onnx_give(e, a->out, pt_onnx_shaped(pt_onnx_node_of(op, attrs, EDGES(like)), like->shape));
}

bool pt_onnx_form_uniform(pt_export *e, const drawing_args *a) {
    if (a->diag_num)
        return pt_onnx_decline(e, "it sets a diagonal");
    return give_drawn(e, a, PT_ONNX_RandomUniformLike, ATTRS(PT_FLOAT("low", a->min), PT_FLOAT("high", a->max)));
}

bool pt_onnx_form_gaussian(pt_export *e, const drawing_args *a) {
    return give_drawn(e, a, PT_ONNX_RandomNormalLike, ATTRS(PT_FLOAT("mean", a->mean), PT_FLOAT("scale", a->std)));
}

/* A negative maxlen stands for the longest length. */
bool pt_onnx_form_sequence_mask(pt_export *e, const sequence_mask_args *a) {
    pt_edge *lengths = pt_onnx_take(e, a->x);
    pt_sizes stated = pt_onnx_list_attr(e, "maxlen", PT_INTS(a->maxlen));
    if (stated.count != 1)
        return pt_onnx_decline(e, "its maxlen is not one number");
    pt_size longest = pt_onnx_item(pt_onnx_cast(pt_onnx_reduce_all(PT_ONNX_ReduceMax, lengths), PT_INT64));
    pt_edge *steps = pt_onnx_range(e->onnx, pt_onnx_unless_negative(e->onnx, stated.at[0], longest), lengths->dtype);
    return pt_onnx_give(e, a->y, NODE(Less, steps, pt_onnx_unsqueeze(lengths, PT_INTS(lengths->shape.rank))));
}
