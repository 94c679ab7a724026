#include "ops/concat.gen.h"

#include "base/vec.h"
#include "kernels/pixels.h"
#include "ops/gradient.h"
#include "ops/moves.h"

/* Paddle leaves out an empty operand whatever its shape, and programs start growing lists from one. */
static bool is_left_out(const joining_args *a, const pt_tensor *part, const pt_shape *model) {
    return !a->stacks && pt_tensor_count(part) == 0 && part->shape.rank != model->rank;
}

static bool joined_shape(pt_call *call, const joining_args *a, pt_tensors parts, pt_shape *whole) {
    const pt_tensor *model = NULL;
    PT_EACH(part, parts)
        if (part->kind != PT_VALUE_NONE && (!model || (pt_tensor_count(model) == 0 && pt_tensor_count(part) != 0)))
            model = part;
    if (!model)
        return pt_call_fail(call, "there is nothing to join");
    *whole = model->shape;
    int axis;
    if ((!a->stacks && !pt_expect_rank(call, model, 1, PT_MAX_RANK)) ||
        !pt_axis(&axis, a->axis, whole->rank + a->stacks, call->error))
        return false;
    int64_t length = 0;
    PT_EACH(part, parts) {
        if (part->kind == PT_VALUE_NONE || is_left_out(a, part, whole))
            continue;
        if (!a->stacks)
            whole->dims[axis] = PT_UNKNOWN;
        if (!pt_expect_shape(call, part, *whole))
            return false;
        for (int i = 0; i < whole->rank; i++)
            whole->dims[i] = PT_MAX(whole->dims[i], part->shape.dims[i]);
        length = pt_dim_add(length, part->shape.dims[axis]);
    }
    if (a->stacks)
        return pt_shape_insert(whole, axis, (int64_t)parts.count, call->error);
    whole->dims[axis] = length;
    return true;
}

/* Copies each part that has data into its place in the whole, or out of it. `sizes` gives the parts' shapes. */
static void move_parts(const joining_args *a, const pt_tensor *whole, pt_tensors parts, pt_tensors sizes, bool joins) {
    int axis = (int)(a->axis + whole->shape.rank) % whole->shape.rank;
    size_t size = pt_dtype_size(whole->dtype);
    int64_t first = 0;
    for (size_t i = 0; i < parts.count; i++) {
        if (is_left_out(a, &sizes.at[i], &whole->shape))
            continue;
        int64_t length = a->stacks ? 1 : sizes.at[i].shape.dims[axis];
        pt_view place = pt_view_of(&whole->shape);
        pt_view_narrow(&place, axis, first, length, 1);
        if (parts.at[i].data && joins)
            pt_view_write(size, whole->data, &place, parts.at[i].data);
        else if (parts.at[i].data)
            pt_view_read(size, parts.at[i].data, whole->data, &place);
        first += length;
    }
}

static bool infer_join(pt_call *call, const joining_args *a) {
    pt_shape whole;
    if (!joined_shape(call, a, a->parts, &whole))
        return false;
    if (a->parts_grad.count && a->parts_grad.count != a->parts.count)
        return pt_call_fail(call, "there are %zu inputs but %zu gradients", a->parts.count, a->parts_grad.count);
    pt_output_shape(a->whole, whole);
    return pt_expect_shape(call, a->whole_grad, whole);
}

static bool run_join(pt_call *call, const joining_args *a) {
    move_parts(a, a->whole, a->parts, a->parts, true);
    return true;
}

/* Joining the rows of nested tensors of one depth joins their lists of components. */
static bool join_nesting(pt_call *call, const joining_args *a) {
    size_t depth = pt_tensor_lod_levels(&a->parts.at[0]);
    PT_EACH(part, a->parts)
        if (depth == 0 || pt_tensor_lod_levels(part) != depth)
            return true;
    pt_ints *levels = PT_ARRAY(call->scratch, pt_ints, depth);
    for (size_t level = 0; level < depth; level++) {
        PT_VEC(int64_t) offsets = {0};
        PT_PUSH(call->scratch, &offsets, 0);
        PT_EACH(part, a->parts) {
            pt_ints own = pt_tensor_lod(part, level);
            int64_t base = offsets.at[offsets.count - 1];
            for (size_t i = 1; i < own.count; i++)
                PT_PUSH(call->scratch, &offsets, base + own.at[i]);
        }
        levels[level] = (pt_ints){offsets.at, offsets.count};
    }
    return pt_tensor_set_lod(a->whole, call->pool, levels, depth, call->error);
}

static bool are_pixels(pt_tensors parts, int rank) {
    bool some = false;
    PT_EACH(part, parts) {
        if (!part->data || part->shape.rank != rank || !(part->is_pixels || pt_planes_are_pixels(&part->shape)))
            return false;
        some |= part->is_pixels;
    }
    return some;
}

/* The same join, along the axis's place among those of the pixels. */
static void join_pixels(pt_call *call, const joining_args *a) {
    const int64_t rank = a->whole->shape.rank, axis = (a->axis + rank) % rank;
    pt_tensors parts = {pt_duplicate(call->scratch, a->parts.at, a->parts.count, sizeof(pt_tensor)), a->parts.count};
    pt_tensor whole = *a->whole;
    PT_EACH(part, parts)
        part->shape = pt_pixels_shape(part->shape);
    whole.shape = pt_pixels_shape(whole.shape);
    move_parts(&(joining_args){.axis = axis == 1 ? rank - 1 : PT_MAX(axis - 1, 0)}, &whole, parts, parts, true);
    pt_tensor_mark_pixels(a->whole);
}

static bool run_concat(pt_call *call, const joining_args *a) {
    if (are_pixels(a->parts, a->whole->shape.rank)) {
        join_pixels(call, a);
    } else {
        PT_EACH(part, a->parts)
            if (!pt_tensor_to_planes(part, call->pool, call->error))
                return false;
        run_join(call, a);
    }
    return a->axis % a->whole->shape.rank != 0 || join_nesting(call, a);
}

static bool run_join_grad(pt_call *call, const joining_args *a) {
    move_parts(a, a->whole_grad, a->parts_grad, a->stacks ? a->parts_grad : a->parts, false);
    return true;
}

static bool axis_of_whole(pt_call *call, const joining_args *a, const pt_tensor *whole, int *axis) {
    return pt_expect_rank(call, whole, 1, PT_MAX_RANK) && pt_axis(axis, a->axis, whole->shape.rank, call->error);
}

static bool infer_layers(pt_call *call, const joining_args *a, const pt_tensor *whole, pt_tensors parts) {
    pt_shape shape = whole->shape;
    int axis;
    if (!axis_of_whole(call, a, whole, &axis))
        return false;
    if (parts.count && !pt_dims_agree(shape.dims[axis], (int64_t)parts.count))
        return pt_call_fail(call, "axis %d of %s does not give %zu outputs", axis, pt_shape_text(&shape).text,
                            parts.count);
    pt_shape_remove(&shape, axis);
    PT_EACH(part, parts)
        part->shape = shape;
    return true;
}

static bool infer_unstack(pt_call *call, const joining_args *a) {
    return infer_layers(call, a, a->whole, a->parts);
}

static bool infer_stack_grad(pt_call *call, const joining_args *a) {
    return infer_layers(call, a, a->whole_grad, a->parts_grad);
}

static bool infer_unstack_grad(pt_call *call, const joining_args *a) {
    return !a->whole_grad || joined_shape(call, a, a->parts_grad, &a->whole_grad->shape);
}

static bool run_unstack_grad(pt_call *call, const joining_args *a) {
    pt_tensor_zero(a->whole_grad);
    if (a->whole_grad)
        move_parts(a, a->whole_grad, a->parts_grad, a->parts_grad, true);
    return true;
}

/* The size of the parts that `sections` does not state: all of them, or the one that is -1. */
static bool open_section(pt_call *call, const joining_args *a, int64_t length, int64_t *size) {
    int64_t count = (int64_t)a->parts.count, stated = 0, open = a->sections.count ? 0 : count;
    if (count != (a->sections.count ? (int64_t)a->sections.count : a->num))
        return pt_call_fail(call, "there are %lld outputs, but num is %lld and there are %zu sections",
                            (long long)count, (long long)a->num, a->sections.count);
    PT_EACH(section, a->sections) {
        open += *section < 0;
        stated = pt_dim_add(stated, PT_MAX(*section, 0));
    }
    if (a->sections.count && open > 1 && call->running)
        return pt_call_fail(call, "only one section may be -1");
    *size = PT_UNKNOWN;
    if (length == PT_UNKNOWN || (a->sections.count && open > 1))
        return true;
    if (stated > length || (open ? (length - stated) % open : length - stated))
        return pt_call_fail(call, "an axis of size %lld cannot be cut into these %lld parts", (long long)length,
                            (long long)count);
    *size = open ? (length - stated) / open : 0;
    return true;
}

static bool infer_split(pt_call *call, const joining_args *a) {
    int axis;
    int64_t open;
    if (!axis_of_whole(call, a, a->whole, &axis) || !open_section(call, a, a->whole->shape.dims[axis], &open))
        return false;
    for (size_t i = 0; i < a->parts.count; i++) {
        a->parts.at[i].shape = a->whole->shape;
        a->parts.at[i].shape.dims[axis] = a->sections.count && a->sections.at[i] >= 0 ? a->sections.at[i] : open;
    }
    return true;
}

static bool run_split(pt_call *call, const joining_args *a) {
    move_parts(a, a->whole, a->parts, a->parts, false);
    return true;
}

static bool join_gradients(pt_gradient *gradient, const joining_args *a, const pt_op_def *join, const char *result) {
    pt_var *x_grad = pt_input_grad(gradient, "X", 0);
    if (!x_grad)
        return true;
    pt_var **parts = PT_ARRAY(gradient->op->block->program->arena, pt_var *, a->parts.count);
    for (size_t i = 0; i < a->parts.count; i++)
        parts[i] = pt_output_grad(gradient, "Out", i);
    const pt_attr *axis = pt_op_attr(gradient->op, "axis"); /* as it is, since it may name a variable */
    pt_var *axis_tensor = pt_op_input(gradient->op, "AxisTensor");
    pt_arg args[] = {PT_INS("X", parts, a->parts.count), PT_OUT(result, x_grad),
                     axis ? (pt_arg){PT_ARG_ATTR, *axis} : (pt_arg)PT_INT("axis", 0), PT_IN("AxisTensor", axis_tensor)};
    pt_build(gradient->builder, join, args, PT_COUNT(args) - !axis_tensor);
    return !gradient->builder->failed;
}

static bool split_gradient(pt_gradient *gradient, const joining_args *a) {
    return join_gradients(gradient, a, &pt_op_concat, "Out");
}

static bool unbind_gradient(pt_gradient *gradient, const joining_args *a) {
    return join_gradients(gradient, a, &pt_op_stack, "Y");
}
