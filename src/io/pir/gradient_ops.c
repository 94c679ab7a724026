/* Gradient ops that the two releases spell or compute differently. */
#include "io/pir/irregular.h"

#include "ops/all.gen.h"

/* On the reduce_amax or reduce_amin, and its gradient op, that stands for PIR's `max` or `min`. */
#define SHARES_TIES_ATTR "stands_for_extreme"

static void change_record(pt_op *op, const pt_op_def *def) {
    op->def = def;
    op->type = def->type;
    if (pt_pir_numbers(op, "dim"))
        pt_op_set_registered(op, &(pt_attr[]){*pt_op_attr(op, "dim")}[0]);
}

/* Paddle 3 shares the gradient of an extreme among ties, which in Paddle 2 only these other ops do. */
static bool pair_extreme(pt_builder *builder, pt_op *op, pt_op *forward) {
    const pt_op_def *sharing = op->def == &pt_op_reduce_max_grad ? &pt_op_reduce_amax : &pt_op_reduce_amin;
    pt_op *pair[] = {op, forward};
    for (size_t i = 0; i < PT_COUNT(pair) && pair[i]; i++) {
        change_record(pair[i], i ? sharing : sharing->grad);
        pt_op_set_int(pair[i], SHARES_TIES_ATTR, PT_ATTR_BOOL, true);
    }
    return false;
}

static bool lower_shared_extreme(pt_builder *builder, pt_op *op) {
    const pt_op_def *own = op->def->forward ? op->def->forward : op->def;
    const pt_op_def *plain = own == &pt_op_reduce_amax ? &pt_op_reduce_max : &pt_op_reduce_min;
    if (pt_op_attr(op, SHARES_TIES_ATTR))
        change_record(op, op->def->forward ? plain->grad : plain);
    return pt_pir_via_reduction.lower(builder, op);
}

static pt_var *with_reduced_axes(pt_builder *builder, const pt_op *op, pt_var *reduced) {
    const pt_attr *dims =
        pt_op_attr(op, "dim") ? pt_pir_numbers(op, "dim") : &pt_attr_def_find(op->def, "dim")->fallback;
    if (!dims || pt_op_int(op, "reduce_all", false) || pt_op_int(op, "keep_dim", false))
        return reduced;
    int64_t axes[PT_MAX_RANK], rank = pt_pir_rank(pt_op_input(op, "X"));
    size_t count = 0;
    for (int64_t axis = 0; axis < rank; axis++) {
        bool is_reduced = false;
        for (size_t i = 0; i < dims->count; i++)
            is_reduced |= pt_attr_integer(dims, i) == axis || pt_attr_integer(dims, i) == axis - rank;
        if (is_reduced)
            axes[count++] = axis;
    }
    if ((int64_t)count == rank)
        return reduced;
    return PT_BUILD(builder, unsqueeze2, PT_IN("X", reduced), PT_INT_LIST("axes", ((pt_ints){axes, count})));
}

/* Paddle 2 gives each tie the whole gradient. */
static bool lower_extreme_gradient(pt_builder *builder, pt_op *op) {
    pt_var *x = pt_op_input(op, "X"), *x_grad = pt_op_output(op, "X@GRAD");
    if (pt_op_attr(op, "dim") && pt_attr_holds_vars(pt_op_attr(op, "dim")))
        return pt_fail(builder->error, "dim comes from a tensor");
    pt_var *extreme = with_reduced_axes(builder, op, pt_op_input(op, "Out"));
    pt_var *gradient = with_reduced_axes(builder, op, pt_op_input(op, "Out@GRAD"));
    pt_var *is_extreme = PT_BUILD(builder, equal, PT_IN("X", x), PT_IN("Y", extreme));
    pt_var *mask =
        PT_BUILD(builder, cast, PT_IN("X", is_extreme), PT_INT("in_dtype", PT_BOOL), PT_INT("out_dtype", x->dtype));
    return !x_grad || PT_BUILD(builder, elementwise_mul, PT_IN("X", mask), PT_IN("Y", gradient), PT_OUT("Out", x_grad));
}

/* Without the forward op's XShape, as in a branch, the gradient is moved back by an ordinary op. */
static bool pair_reshaping(pt_builder *builder, pt_op *op, pt_op *forward) {
    pt_var *x = pt_op_input(op, "X"), *x_grad = pt_op_output(op, "X@GRAD");
    if (pt_op_input(op, "XShape") || !x_grad)
        return false;
    pt_var *sizes = x->dims.count ? PT_BUILD(builder, shape, PT_IN("Input", x)) : NULL;
    return PT_BUILD(builder, reshape2, PT_IN("X", pt_op_input(op, "Out@GRAD")), PT_IN("Shape", sizes),
                    PT_OUT("Out", x_grad));
}

static bool pair_transpose(pt_builder *builder, pt_op *op, pt_op *forward) {
    const pt_attr *order = pt_pir_numbers(op, "axis");
    pt_var *x_grad = pt_op_output(op, "X@GRAD");
    if (pt_op_input(op, "XShape") || !x_grad || !order || order->count > PT_MAX_RANK)
        return false;
    int64_t inverse[PT_MAX_RANK] = {0}, rank = order->count;
    for (int64_t i = 0; i < rank; i++)
        inverse[(pt_attr_integer(order, (size_t)i) % rank + rank) % rank] = i;
    return PT_BUILD(builder, transpose2, PT_IN("X", pt_op_input(op, "Out@GRAD")), PT_OUT("Out", x_grad),
                    PT_INT_LIST("axis", ((pt_ints){inverse, order->count})));
}

/* The old matmul scales its result, and so its gradients. */
static bool lower_matmul_gradient(pt_builder *builder, pt_op *op) {
    const pt_attr *alpha = pt_pir_numbers(op, "alpha");
    if (alpha && pt_attr_double(alpha, 0) != 1)
        pt_op_set_input(
            op, "Out@GRAD",
            PT_BUILD(builder, scale, PT_IN("X", pt_op_input(op, "Out@GRAD")), pt_pir_passed_on(alpha, "scale")));
    return pt_pir_keep(builder, op);
}

/* Paddle 3's kernel reads what the forward op has cached. */
static bool lower_einsum_gradient(pt_builder *builder, pt_op *op) {
    return pt_op_input(op, "InnerCache") ? pt_pir_keep(builder, op)
                                         : pt_fail(builder->error, "its forward op cannot be found");
}

const pt_pir_irregular pt_pir_via_einsum_gradient = {.lower = lower_einsum_gradient};
const pt_pir_irregular pt_pir_via_extreme_gradient = {.lower = lower_extreme_gradient, .pair = pair_extreme};
const pt_pir_irregular pt_pir_via_matmul_gradient = {.lower = lower_matmul_gradient};
const pt_pir_irregular pt_pir_via_reshaping = {.pair = pair_reshaping};
const pt_pir_irregular pt_pir_via_shared_extreme = {.lower = lower_shared_extreme, .serves_gradient = true};
const pt_pir_irregular pt_pir_via_transpose = {.pair = pair_transpose};
