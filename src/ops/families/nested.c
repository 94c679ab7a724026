#include "ops/nested.gen.h"

#include "ir/nested.h"
#include "ops/gradient.h"
#include "ops/sequences.h"

#include <inttypes.h>

static bool expect_ragged_rank(pt_call *call, int64_t ragged_rank, int most) {
    return (ragged_rank >= 1 && ragged_rank <= most) ||
           pt_call_fail(call, "ragged_rank is %" PRId64 ", but should be from 1 to %d", ragged_rank, most);
}

/* The shape with its first `count` dimensions folded into one. */
static pt_shape folded(pt_shape shape, int64_t count, int64_t rows) {
    while (count-- > 1)
        pt_shape_remove(&shape, 0);
    return pt_with_rows(shape, rows);
}

/* The shape with `count` unknown sizes in place of its rows. */
static pt_shape unfolded(pt_call *call, pt_shape shape, int64_t count) {
    shape.dims[0] = PT_UNKNOWN;
    while (count-- > 1)
        pt_shape_insert(&shape, 0, PT_UNKNOWN, call->error);
    return shape;
}

static void copy_data(pt_tensor *to, const void *from) {
    memcpy(to->data, from, pt_tensor_bytes(to));
}

/* From a list */

static bool infer_list(pt_call *call, const nested_list_args *a) {
    if (!a->x.count) {
        a->out->shape = PT_SHAPE(0);
        return expect_ragged_rank(call, a->ragged_rank, PT_MAX_RANK - 1) &&
               (pt_dtype_is_real(a->dtype) || pt_call_fail(call, "an empty list needs the attribute dtype"));
    }
    int rank = a->x.at[0].shape.rank;
    if (!pt_expect_rank(call, &a->x.at[0], 1, PT_MAX_RANK - 1) || !expect_ragged_rank(call, a->ragged_rank, rank))
        return false;
    int64_t rows = 0;
    PT_EACH(component, a->x) {
        if (!pt_expect_rank(call, component, rank, rank))
            return false;
        rows = pt_dim_add(rows, pt_shape_span(&component->shape, 0, (int)a->ragged_rank));
    }
    a->out->shape = folded(a->x.at[0].shape, a->ragged_rank, rows);
    return true;
}

static bool run_list(pt_call *call, const nested_list_args *a) {
    pt_tensor like = a->x.count ? a->x.at[0] : (pt_tensor){.dtype = a->dtype, .shape.rank = (int)a->ragged_rank};
    return pt_nested_join(a->out, call->pool, call->scratch, &like, (int)a->ragged_rank, a->x.at, a->x.count,
                          call->error);
}

static bool run_list_grad(pt_call *call, const nested_list_args *a) {
    int64_t count = 0;
    PT_EACH(component, a->x)
        count = pt_dim_add(count, pt_tensor_count(component));
    if (!pt_expect_count(call, a->out_grad, count))
        return false;
    const char *next = a->out_grad->data;
    for (size_t i = 0; i < PT_MIN(a->x.count, a->x_grad.count); next += pt_tensor_bytes(&a->x.at[i++]))
        if (a->x_grad.at[i].data)
            copy_data(&a->x_grad.at[i], next);
    return true;
}

static bool stop_gradient(pt_gradient *gradient, const nested_list_args *a) {
    pt_output_grad(gradient, "Out", 0);
    for (size_t i = 0; i < a->x.count; i++) {
        pt_var *x = pt_slots_find(&gradient->op->inputs, "X")->at[i], *x_grad = pt_input_grad(gradient, "X", i);
        if (x_grad)
            PT_BUILD(gradient->builder, fill_any_like, PT_IN("X", x), PT_OUT("Out", x_grad));
    }
    return !gradient->builder->failed;
}

/* Of a nested tensor */

static bool expect_nested(pt_call *call, const of_nested_args *a) {
    if (!pt_expect_rank(call, a->x, 1, PT_MAX_RANK - 1) ||
        !expect_ragged_rank(call, a->ragged_rank, PT_MAX_RANK - a->x->shape.rank))
        return false;
    if (!call->running || (a->x->nesting && pt_ragged_rank(a->x) == a->ragged_rank))
        return true;
    return pt_call_fail(call, "ragged_rank is %" PRId64 ", but X has %d ragged dimensions", a->ragged_rank,
                        a->x->nesting ? pt_ragged_rank(a->x) : 0);
}

static bool expect_components(pt_call *call, const pt_tensor *nested, pt_tensors list) {
    return pt_component_count(nested) == (int64_t)list.count ||
           pt_call_fail(call, "X has %" PRId64 " components, but the list has %zu", pt_component_count(nested),
                        list.count);
}

static bool infer_unbind(pt_call *call, const of_nested_args *a) {
    if (!expect_nested(call, a))
        return false;
    PT_EACH(component, a->components)
        component->shape = unfolded(call, a->x->shape, a->ragged_rank);
    return true;
}

static bool run_unbind(pt_call *call, const of_nested_args *a) {
    if (!expect_components(call, a->x, a->components))
        return false;
    for (size_t i = 0; i < a->components.count; i++) {
        pt_tensor component = pt_component(a->x, (int64_t)i), *out = &a->components.at[i];
        if (!pt_call_allocate(call, out, component.shape))
            return false;
        copy_data(out, component.data);
    }
    return true;
}

static bool run_unbind_grad(pt_call *call, const of_nested_args *a) {
    if (!expect_nested(call, a) || !expect_components(call, a->x, a->components_grad))
        return false;
    pt_tensor_zero(a->x_grad);
    for (size_t i = 0; a->x_grad && i < a->components_grad.count; i++) {
        const pt_tensor *grad = &a->components_grad.at[i];
        pt_tensor_share_nesting(a->x_grad, a->x);
        pt_tensor component = pt_component(a->x_grad, (int64_t)i);
        if (grad->data && !pt_expect_shape(call, grad, component.shape))
            return false;
        if (grad->data)
            copy_data(&component, grad->data);
    }
    return true;
}

static bool infer_sizes(pt_call *call, const of_nested_args *a) {
    a->out->shape = PT_SHAPE(PT_UNKNOWN, a->ragged_rank);
    return expect_nested(call, a);
}

static bool run_sizes(pt_call *call, const of_nested_args *a) {
    if (!pt_call_allocate(call, a->out, PT_SHAPE(pt_component_count(a->x), a->ragged_rank)))
        return false;
    for (int64_t i = 0; i < pt_component_count(a->x); i++) {
        pt_shape shape = pt_component(a->x, i).shape;
        memcpy((int64_t *)a->out->data + i * a->ragged_rank, shape.dims, (size_t)a->ragged_rank * sizeof(int64_t));
    }
    return true;
}

static bool infer_size(pt_call *call, const of_nested_args *a) {
    a->out->shape = (pt_shape){0};
    return true;
}

static bool run_size(pt_call *call, const of_nested_args *a) {
    return pt_nested_dimension(a->x, a->dim, a->out->data, call->error);
}

/* Padding */

static bool infer_to_padded(pt_call *call, const of_nested_args *a) {
    if (!expect_nested(call, a))
        return false;
    a->out->shape = call->running ? pt_padded_shape(a->x) : unfolded(call, a->x->shape, a->ragged_rank + 1);
    return true;
}

static bool run_to_padded(pt_call *call, const of_nested_args *a) {
    if (!pt_call_allocate(call, a->out, a->out->shape))
        return false;
    pt_nested_pad(a->out, a->x, a->pad_value);
    return true;
}

static bool run_to_padded_grad(pt_call *call, const of_nested_args *a) {
    if (!pt_expect_shape(call, a->out_grad, pt_padded_shape(a->x)))
        return false;
    if (a->x_grad) {
        pt_tensor_share_nesting(a->x_grad, a->x);
        pt_nested_unpad(a->x_grad, a->out_grad);
    }
    return true;
}

static bool infer_from_padded(pt_call *call, const of_nested_args *a) {
    if (!pt_expect_rank(call, a->x, 2, PT_MAX_RANK) || !expect_ragged_rank(call, a->ragged_rank, a->x->shape.rank - 1))
        return false;
    a->out->shape = folded(a->x->shape, a->ragged_rank + 1, PT_UNKNOWN);
    return pt_expect_shape(call, a->sizes, PT_SHAPE(a->x->shape.dims[0], a->ragged_rank));
}

static bool run_from_padded(pt_call *call, const of_nested_args *a) {
    return pt_nested_from_padded(a->out, call->pool, a->x, pt_size_table_of(a->sizes), call->error);
}

static bool run_from_padded_grad(pt_call *call, const of_nested_args *a) {
    if (!pt_tensor_set_sizes(a->out_grad, call->pool, pt_size_table_of(a->sizes), call->error) ||
        !pt_nested_fits(a->out_grad, &a->x->shape, call->error))
        return false;
    if (a->x_grad)
        pt_nested_pad(a->x_grad, a->out_grad, 0);
    return true;
}
