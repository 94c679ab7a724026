#include "ops/routing.gen.h"

#include <inttypes.h>

static bool read_mask(pt_call *call, const pt_tensor *mask, size_t count, size_t *index) {
    int64_t position = *(const int64_t *)mask->data;
    *index = (size_t)position;
    return *index < count || pt_call_fail(call, "Mask is %" PRId64 ", but there are %zu choices", position, count);
}

static bool infer_select_input(pt_call *call, const select_input_args *a) {
    return pt_expect_count(call, a->mask, 1);
}

/* Branches may give different types, so the result keeps that of the one that ran. */
static bool run_select_input(pt_call *call, const select_input_args *a) {
    size_t index;
    if (!read_mask(call, a->mask, a->x.count, &index))
        return false;
    pt_tensor_share(a->out, &a->x.at[index]);
    call->outputs.at[0].dtype = a->out->dtype;
    return true;
}

static bool infer_select_output(pt_call *call, const select_output_args *a) {
    return pt_expect_count(call, a->mask, 1);
}

static bool run_select_output(pt_call *call, const select_output_args *a) {
    size_t index;
    if (!read_mask(call, a->mask, a->out.count, &index))
        return false;
    PT_EACH(out, a->out)
        *out = (pt_tensor){0};
    pt_tensor_share(&a->out.at[index], a->x);
    return true;
}

/* An input that is there whichever way the mask points needs a gradient either way. */
static void select_or_zero(pt_gradient *gradient, size_t index, size_t count, pt_var *chosen, pt_var *x_grad) {
    pt_builder *builder = gradient->builder;
    pt_var *x = pt_slots_find(&gradient->op->inputs, "X")->at[index];
    pt_var *zeros = pt_var_new(builder->block, x_grad->name, x->dtype, x);
    zeros->kind = x->kind;
    if (x->kind != PT_VAR_TENSOR_ARRAY)
        PT_BUILD(builder, fill_any_like, PT_IN("X", x), PT_OUT("Out", zeros), PT_INT("dtype", x->dtype));
    pt_var **choices = PT_ARRAY(builder->block->program->arena, pt_var *, count);
    for (size_t i = 0; i < count; i++)
        choices[i] = i == index ? chosen : zeros;
    PT_BUILD(builder, select_input, PT_INS("X", choices, count), PT_IN("Mask", pt_op_input(gradient->op, "Mask")),
             PT_OUT("Out", x_grad));
}

static bool select_input_back(pt_gradient *gradient, const select_input_args *a) {
    pt_builder *builder = gradient->builder;
    pt_var *out_grad = pt_output_grad(gradient, "Out", 0);
    pt_var **routed = PT_ARRAY(builder->block->program->arena, pt_var *, a->x.count);
    bool any_routed = false;
    for (size_t i = 0; i < a->x.count; i++) {
        pt_var *x_grad = pt_input_grad(gradient, "X", i);
        if (x_grad && pt_input_may_be_unset(gradient, "X", i)) {
            routed[i] = x_grad;
            any_routed = true;
        } else if (x_grad) {
            select_or_zero(gradient, i, a->x.count, out_grad, x_grad);
        }
    }
    for (size_t i = 0; any_routed && i < a->x.count; i++) {
        if (!routed[i]) { /* Paddle's select_output takes no placeholder */
            routed[i] = pt_var_new(builder->block, "unselected", out_grad->dtype, out_grad);
            routed[i]->kind = out_grad->kind;
        }
    }
    if (any_routed)
        PT_BUILD(builder, select_output, PT_IN("X", out_grad), PT_IN("Mask", pt_op_input(gradient->op, "Mask")),
                 PT_OUTS("Out", routed, a->x.count));
    return !builder->failed;
}

static bool select_output_back(pt_gradient *gradient, const select_output_args *a) {
    pt_builder *builder = gradient->builder;
    pt_var **choices = PT_ARRAY(builder->block->program->arena, pt_var *, a->out.count);
    for (size_t i = 0; i < a->out.count; i++)
        choices[i] = pt_output_grad(gradient, "Out", i);
    PT_BUILD(builder, select_input, PT_INS("X", choices, a->out.count),
             PT_IN("Mask", pt_op_input(gradient->op, "Mask")), PT_OUT("Out", pt_input_grad(gradient, "X", 0)));
    return !builder->failed;
}
