#include "ops/einsum.gen.h"

#include "base/text.h"
#include "kernels/real.h"
#include "ops/families/contraction.h"
#include "ops/gradient.h"

static bool infer_einsum(pt_call *call, const einsum_args *a) {
    if (a->inner_cache.count > a->operands.count || a->x_shape.count > a->operands.count)
        return pt_call_fail(call, "InnerCache or XShape has more variables than there are operands");
    return pt_contraction_shape(call, (pt_contraction){a->equation, a->operands}, &a->out->shape);
}

static bool keep_operands(pt_call *call, pt_tensors kept, pt_tensors operands) {
    for (size_t index = 0; index < kept.count; index++) {
        kept.at[index].shape = operands.at[index].shape;
        if (kept.at[index].kind == PT_VALUE_TENSOR && !pt_call_view(call, &kept.at[index], &operands.at[index]))
            return false;
    }
    return true;
}

static bool run_einsum(pt_call *call, const einsum_args *a) {
    return pt_contraction_run(call, (pt_contraction){a->equation, a->operands}, a->out) &&
           keep_operands(call, a->inner_cache, a->operands) && keep_operands(call, a->x_shape, a->operands);
}

/* Paddle's kernel works from the operands themselves when it finds no cache. */
static bool differentiate_einsum(pt_gradient *gradient, const einsum_args *a) {
    pt_slot operands = *pt_slots_find(&gradient->op->inputs, "Operands");
    pt_var **gradients = PT_ARRAY(gradient->op->block->program->arena, pt_var *, operands.count);
    for (size_t index = 0; index < operands.count; index++) {
        pt_var *wanted = pt_input_grad(gradient, "Operands", index);
        gradients[index] = wanted ? wanted : pt_block_resolve(gradient->builder->block, PT_EMPTY_NAME);
    }
    PT_BUILD(gradient->builder, einsum_grad, PT_IN("Out@GRAD", pt_output_grad(gradient, "Out", 0)),
             PT_INS("x_shape", operands.at, operands.count), PT_OUTS("Operands@GRAD", gradients, operands.count),
             PT_STRING("equation", a->equation));
    return !gradient->builder->failed;
}

static bool infer_gradients(pt_call *call, pt_contraction contraction, const pt_tensor *out_grad,
                            pt_tensors gradients) {
    if (gradients.count > contraction.operands.count)
        return pt_call_fail(call, "there are more gradients than operands");
    for (size_t index = 0; index < gradients.count; index++)
        gradients.at[index].shape = contraction.operands.at[index].shape;
    pt_shape shape;
    return pt_contraction_shape(call, contraction, &shape) && pt_expect_shape(call, out_grad, shape);
}

static bool write_gradients(pt_call *call, pt_contraction contraction, const pt_tensor *out_grad,
                            pt_tensors gradients) {
    for (size_t index = 0; index < gradients.count; index++)
        if (!pt_contraction_gradient(call, contraction, out_grad, index, &gradients.at[index]))
            return false;
    return true;
}

static bool infer_einsum_grad(pt_call *call, const einsum_grad_args *a) {
    return infer_gradients(call, (pt_contraction){a->equation, a->x_shape}, a->out_grad, a->operands_grad);
}

static bool run_einsum_grad(pt_call *call, const einsum_grad_args *a) {
    return write_gradients(call, (pt_contraction){a->equation, a->x_shape}, a->out_grad, a->operands_grad);
}

/* "ab,bc,cd->ad" and so on, with letters used in turn. A vector at either end lacks the outer letter. */
static pt_contraction chain(pt_call *call, pt_tensors factors) {
    size_t last = factors.count - 1;
    const char *rows = factors.at[0].shape.rank == 1 ? "" : "A", *columns = factors.at[last].shape.rank == 1 ? "" : "B";
    pt_text text = {.arena = call->scratch};
    pt_text_add(&text, rows);
    for (size_t link = 0; link < last; link++)
        pt_text_printf(&text, "%c,%c", (int)('a' + link), (int)('a' + link));
    pt_text_printf(&text, "%s->%s%s", columns, rows, columns);
    return (pt_contraction){pt_text_string(&text), factors};
}

static bool infer_multi_dot(pt_call *call, const multi_dot_args *a) {
    const size_t most = 'z' - 'a' + 2;
    if (a->x.count < 2 || a->x.count > most)
        return pt_call_fail(call, "X has %zu factors, but should have 2 to %zu", a->x.count, most);
    if (!pt_contraction_shape(call, chain(call, a->x), &a->out->shape))
        return false;
    for (size_t index = 1; index < a->x.count; index++) { /* an equation alone would broadcast a size of 1 */
        pt_shape left = a->x.at[index - 1].shape, right = a->x.at[index].shape;
        right.dims[0] = left.dims[left.rank - 1];
        if (!pt_expect_shape(call, &a->x.at[index], right))
            return false;
    }
    return true;
}

static bool run_multi_dot(pt_call *call, const multi_dot_args *a) {
    return pt_contraction_run(call, chain(call, a->x), a->out);
}

static bool infer_multi_dot_grad(pt_call *call, const multi_dot_args *a) {
    return infer_gradients(call, chain(call, a->x), a->out_grad, a->x_grad);
}

static bool run_multi_dot_grad(pt_call *call, const multi_dot_args *a) {
    return write_gradients(call, chain(call, a->x), a->out_grad, a->x_grad);
}

static const char bilinear_form[] = "bi,kij,bj->bk";

static bool infer_bilinear(pt_call *call, const bilinear_tensor_product_args *a) {
    const int64_t *weight = a->weight->shape.dims, batch = a->x->shape.dims[0];
    a->out->shape = PT_SHAPE(batch, weight[0]);
    return pt_expect_rank(call, a->weight, 3, 3) && pt_expect_shape(call, a->x, PT_SHAPE(batch, weight[1])) &&
           pt_expect_shape(call, a->y, PT_SHAPE(batch, weight[2])) &&
           pt_expect_shape(call, a->bias, PT_SHAPE(1, weight[0]));
}

static bool run_bilinear(pt_call *call, const bilinear_tensor_product_args *a) {
    if (!pt_contraction_run(call, (pt_contraction){bilinear_form, {(pt_tensor[]){*a->x, *a->weight, *a->y}, 3}},
                            a->out))
        return false;
    for (int64_t at = 0, count = pt_tensor_count(a->out); a->bias && at < count; at++)
        pt_real_add(call->dtype, a->out->data, at, pt_real_get(call->dtype, a->bias->data, at % a->out->shape.dims[1]));
    return true;
}

static bool infer_bilinear_grad(pt_call *call, const bilinear_tensor_product_args *a) {
    pt_output_shape(a->bias_grad, PT_SHAPE(1, a->weight->shape.dims[0]));
    return true;
}

static bool run_bilinear_grad(pt_call *call, const bilinear_tensor_product_args *a) {
    pt_contraction form = {bilinear_form, {(pt_tensor[]){*a->x, *a->weight, *a->y}, 3}};
    pt_tensor *gradients[] = {a->x_grad, a->weight_grad, a->y_grad};
    for (size_t index = 0; index < PT_COUNT(gradients); index++)
        if (!pt_contraction_gradient(call, form, a->out_grad, index, gradients[index]))
            return false;
    return !a->bias_grad || pt_contraction_run(call, (pt_contraction){"bk->k", {a->out_grad, 1}}, a->bias_grad);
}
