#include "ops/matmul.gen.h"

#include "base/text.h"
#include "kernels/blocked.h"
#include "kernels/gemm.h"
#include "kernels/real.h"
#include "kernels/strided.h"
#include "ops/dispatch.h"
#include "ops/gradient.h"
#include "ops/rewrite.h"
#include "ops/stored.h"

#include <inttypes.h>

/* A tensor seen as a batch of matrices, of the given sizes once they are transposed. */
typedef struct factor {
    pt_shape batch;
    int64_t rows, columns;
    pt_matrix matrix;
} factor;

typedef struct product_plan {
    factor x, y;
    pt_shape batch, shape;
} product_plan;

static factor transposed(factor f) {
    return (factor){f.batch, f.columns, f.rows, {.data = f.matrix.data, .transposed = !f.matrix.transposed}};
}

static factor flattened(const pt_tensor *tensor, int row_axes) {
    const pt_shape *shape = &tensor->shape;
    return (factor){.rows = pt_shape_span(shape, 0, row_axes),
                    .columns = pt_shape_span(shape, row_axes, shape->rank),
                    .matrix.data = tensor->data};
}

/* A vector is a row on the left and a column on the right. */
static factor stacked(const product_args *a, const pt_tensor *tensor, bool on_left, bool transpose) {
    int rank = tensor->shape.rank;
    factor f = flattened(tensor, on_left ? 0 : 1);
    if (rank > 1) {
        f = (factor){tensor->shape, tensor->shape.dims[rank - 2], tensor->shape.dims[rank - 1], f.matrix};
        f.batch.rank -= 2;
    }
    return transpose && (rank > 1 || a->transposes_vectors) ? transposed(f) : f;
}

static bool plan_stacked(pt_call *call, const product_args *a, product_plan *plan) {
    plan->x = stacked(a, a->x, true, a->trans_x);
    plan->y = stacked(a, a->y, false, a->trans_y);
    if (!pt_shape_broadcast(&plan->batch, &plan->x.batch, &plan->y.batch, call->error))
        return false;
    plan->shape = plan->batch;
    if (a->x->shape.rank > 1 || plan->x.rows != 1)
        plan->shape.dims[plan->shape.rank++] = plan->x.rows;
    if (a->y->shape.rank > 1 || plan->y.columns != 1)
        plan->shape.dims[plan->shape.rank++] = plan->y.columns;
    return true;
}

static bool expect_split(pt_call *call, const char *name, int64_t row_axes, const pt_tensor *tensor) {
    return (row_axes >= 1 && row_axes < tensor->shape.rank) ||
           pt_call_fail(call, "%s is %" PRId64 ", which does not split the shape %s in two", name, row_axes,
                        pt_shape_text(&tensor->shape).text);
}

static bool plan_flattened(pt_call *call, const product_args *a, product_plan *plan) {
    if (!expect_split(call, "x_num_col_dims", a->x_num_col_dims, a->x) ||
        !expect_split(call, "y_num_col_dims", a->y_num_col_dims, a->y))
        return false;
    *plan = (product_plan){flattened(a->x, (int)a->x_num_col_dims), flattened(a->y, (int)a->y_num_col_dims),
                           .shape = a->x->shape};
    plan->shape.rank = (int)a->x_num_col_dims;
    for (int64_t axis = a->y_num_col_dims; axis < a->y->shape.rank; axis++)
        if (!pt_shape_insert(&plan->shape, plan->shape.rank, a->y->shape.dims[axis], call->error))
            return false;
    return true;
}

static bool plan_row_by_row(pt_call *call, const product_args *a, product_plan *plan) {
    pt_shape batch = a->x->shape;
    int64_t depth = batch.dims[--batch.rank];
    *plan =
        (product_plan){{batch, 1, depth, {.data = a->x->data}}, {batch, depth, 1, {.data = a->y->data}}, batch, batch};
    return pt_expect_shape(call, a->y, a->x->shape);
}

static bool expect_same_depth(pt_call *call, int64_t columns, int64_t rows, const pt_tensor *x, const pt_tensor *y) {
    return pt_dims_agree(columns, rows) ||
           pt_call_fail(call, "cannot multiply %s by %s: %" PRId64 " columns meet %" PRId64 " rows",
                        pt_shape_text(&x->shape).text, pt_shape_text(&y->shape).text, columns, rows);
}

static bool plan_product(pt_call *call, const product_args *a, product_plan *plan) {
    return pt_expect_rank(call, a->x, 1, PT_MAX_RANK) && pt_expect_rank(call, a->y, 1, PT_MAX_RANK) &&
           (a->flattens     ? plan_flattened
            : a->row_by_row ? plan_row_by_row
                            : plan_stacked)(call, a, plan) &&
           expect_same_depth(call, plan->x.columns, plan->y.rows, a->x, a->y);
}

static bool infer_product(pt_call *call, const product_args *a) {
    product_plan plan;
    if (!plan_product(call, a, &plan))
        return false;
    a->out->shape = plan.shape;
    return true;
}

static void multiply(factor left, factor right, double alpha, const pt_shape *batch, pt_tensor *out) {
    pt_product product = {out->dtype,  left.rows,    right.columns, left.columns,
                          left.matrix, right.matrix, out->data,     .alpha = alpha};
    pt_gemm_batched(&product, &(pt_batches){left.batch, right.batch, *batch});
}

static pt_packing packing_of(const factor *f) {
    return (pt_packing){
        .matrices = 1, .depth = f->rows, .columns = f->columns, .transposed = f->matrix.transposed, .taps = 1};
}

static bool is_one_matrix(const pt_tensor *tensor, const factor *f) {
    return pt_tensor_count(tensor) == f->rows * f->columns;
}

/* Gives the right factor its data. A constant weight is packed, unless its panels would be mostly padding. */
static bool take_right(pt_call *call, pt_tensor *tensor, factor *f) {
    pt_packing packing = packing_of(f);
    if (pt_is_stored(tensor) && pt_blocks_are_fast() && is_one_matrix(tensor, f) && f->rows && f->columns >= PT_PANEL)
        return pt_stored_panels(call, tensor, &packing, true, &f->matrix);
    if (pt_is_stored(tensor) && !pt_call_widen(call, tensor))
        return false;
    f->matrix.data = tensor->data;
    f->matrix.narrow = tensor->dtype;
    return true;
}

static bool multiply_natively(pt_call *call, const product_args *a, const product_plan *plan) {
    pt_packing packing = packing_of(&plan->y);
    return pt_may_run_natively(a->x, a->y) && is_one_matrix(a->y, &plan->y) && !plan->x.matrix.transposed &&
           a->alpha == 1 && pt_multiply_natively(call, a->x, a->y, &packing, a->out->data);
}

static bool multiply_integers(pt_call *call, const product_args *a, const product_plan *plan) {
    const pt_packing packing = packing_of(&plan->y);
    return pt_is_on_grid(call, a->x) && is_one_matrix(a->y, &plan->y) && !plan->x.matrix.transposed && a->alpha == 1 &&
           pt_multiply_integers(call, a->x, a->y, &packing, a->out->data);
}

static bool run_product(pt_call *call, const product_args *a) {
    product_plan plan;
    if (!plan_product(call, a, &plan))
        return false;
    if (multiply_natively(call, a, &plan) || multiply_integers(call, a, &plan))
        return true;
    if (!pt_call_widen(call, a->x) || !take_right(call, a->y, &plan.y))
        return false;
    plan.x.matrix.data = a->x->data;
    if (plan.y.matrix.is_packed && !plan.x.matrix.transposed)
        return pt_multiply_layer(call, &(pt_product){PT_FP32, pt_tensor_count(a->x) / plan.y.rows, plan.y.columns,
                                                     plan.y.rows, plan.x.matrix, plan.y.matrix, a->out->data,
                                                     .alpha = a->alpha});
    multiply(plan.x, plan.y, a->alpha, &plan.batch, a->out);
    return true;
}

/* The factor's gradient is left * right, which has to be stored the way that the factor is. */
static void write_gradient(const factor *of, factor left, factor right, double alpha, pt_tensor *gradient) {
    if (gradient && of->matrix.transposed)
        multiply(transposed(right), transposed(left), alpha, &of->batch, gradient);
    else if (gradient)
        multiply(left, right, alpha, &of->batch, gradient);
}

static bool run_product_grad(pt_call *call, const product_args *a) {
    product_plan plan;
    if (!plan_product(call, a, &plan))
        return false;
    factor out_grad = {plan.batch, plan.x.rows, plan.y.columns, {.data = a->out_grad->data}};
    write_gradient(&plan.x, out_grad, transposed(plan.y), a->alpha, a->x_grad);
    write_gradient(&plan.y, transposed(plan.x), out_grad, a->alpha, a->y_grad);
    return true;
}

static bool run_nested_product(pt_call *call, const product_args *a) {
    return pt_run_nested_rows(call, a->x, a->x->shape.rank > (a->trans_x ? 2 : 1) && a->y->shape.rank <= 2);
}

static bool infer_biased_product(pt_call *call, const product_args *a, int most_bias_axes) {
    if (!pt_expect_rank(call, a->y, 2, 2) || !pt_expect_rank(call, a->input, 0, most_bias_axes) ||
        !infer_product(call, a))
        return false;
    pt_shape expected = a->input->shape;
    for (int axis = 0; axis < expected.rank; axis++)
        if (expected.dims[axis] != 1)
            expected.dims[axis] = a->out->shape.dims[axis + a->out->shape.rank - expected.rank];
    return pt_expect_shape(call, a->input, expected);
}

static bool infer_addmm(pt_call *call, const product_args *a) {
    return pt_expect_rank(call, a->x, 2, 2) && infer_biased_product(call, a, 2);
}

static bool infer_linear(pt_call *call, const product_args *a) {
    return infer_biased_product(call, a, 1);
}

static bool run_biased_product(pt_call *call, const product_args *a) {
    factor y = stacked(a, a->y, false, a->trans_y);
    if (!pt_call_widen(call, a->x) || !take_right(call, a->y, &y))
        return false;
    factor x = flattened(a->x, a->x->shape.rank - 1);
    pt_view bias = pt_view_broadcast(&a->input->shape, &a->out->shape);
    pt_view_read(pt_dtype_size(call->dtype), a->out->data, a->input->data, &bias);
    return pt_multiply_layer(call, &(pt_product){call->dtype, x.rows, y.columns, x.columns, x.matrix, y.matrix,
                                                 a->out->data, .alpha = a->alpha, .beta = a->beta});
}

static bool run_biased_product_grad(pt_call *call, const product_args *a) {
    if (a->input_grad) {
        factor sums = {.rows = flattened(a->x, a->x->shape.rank - 1).rows,
                       .columns = stacked(a, a->y, false, a->trans_y).columns};
        pt_view bias = pt_view_broadcast(&a->input->shape, &PT_SHAPE(sums.rows, sums.columns));
        pt_tensor_zero(a->input_grad);
        for (int64_t row = 0; row < sums.rows; row++)
            for (int64_t column = 0; column < sums.columns; column++)
                pt_real_add(call->dtype, a->input_grad->data, row * bias.axes[0].stride + column * bias.axes[1].stride,
                            a->beta * pt_real_get(call->dtype, a->out_grad->data, row * sums.columns + column));
    }
    return run_product_grad(call, a);
}

/* With padding_weights, W has four more rows and columns than it uses. */
static int64_t weight_size(const fc_args *a, int axis) {
    int64_t size = a->w->shape.dims[axis];
    return a->padding_weights && size >= 0 ? PT_MAX(size - 4, 0) : size;
}

static bool infer_fc(pt_call *call, const fc_args *a) {
    if (*a->activation_type && !pt_equal(a->activation_type, "relu"))
        return pt_call_fail(call, "activation_type is \"%s\", but should be relu or empty", a->activation_type);
    if (!pt_expect_rank(call, a->w, 2, 2) || !expect_split(call, "in_num_col_dims", a->in_num_col_dims, a->input))
        return false;
    int row_axes = (int)a->in_num_col_dims;
    a->out->shape = a->input->shape;
    a->out->shape.rank = row_axes + 1;
    a->out->shape.dims[row_axes] = weight_size(a, 1);
    return expect_same_depth(call, flattened(a->input, row_axes).columns, weight_size(a, 0), a->input, a->w) &&
           pt_expect_count(call, a->bias, weight_size(a, 1));
}

static bool run_fc(pt_call *call, const fc_args *a) {
    factor input = flattened(a->input, (int)a->in_num_col_dims);
    int64_t columns = weight_size(a, 1);
    factor w = {.rows = input.columns, .columns = columns, .matrix.stride = a->w->shape.dims[1]};
    if (!take_right(call, a->w, &w))
        return false;
    for (int64_t row = 0; a->bias && row < input.rows; row++)
        memcpy(pt_real_at(call->dtype, a->out->data, row * columns), a->bias->data, pt_tensor_bytes(a->bias));
    pt_gemm(&(pt_product){call->dtype, input.rows, columns, input.columns, input.matrix, w.matrix, a->out->data,
                          .alpha = 1, .beta = a->bias ? 1 : 0});
    for (int64_t at = 0; *a->activation_type && at < input.rows * columns; at++)
        if (pt_real_get(call->dtype, a->out->data, at) < 0)
            pt_real_put(call->dtype, a->out->data, at, 0);
    return true;
}

static bool run_nested_fc(pt_call *call, const fc_args *a) {
    return pt_run_nested_rows(call, a->input, a->in_num_col_dims > 0);
}

/* Paddle has no fc_grad, so this is the gradient of the ops that fc fuses. */
static bool differentiate_fc(pt_gradient *gradient, const fc_args *a) {
    pt_builder *builder = gradient->builder;
    const pt_op *op = gradient->op;
    if (a->padding_weights)
        return pt_fail(builder->error, "an fc with padded weights has no gradient");
    pt_var *sum_grad = pt_output_grad(gradient, "Out", 0);
    if (*a->activation_type)
        sum_grad = PT_BUILD(builder, relu_grad, PT_IN("Out", pt_op_output(op, "Out")), PT_IN("Out@GRAD", sum_grad),
                            PT_NEW_OUTS("X@GRAD", 1));
    pt_var *input_grad = pt_input_grad(gradient, "Input", 0), *w_grad = pt_input_grad(gradient, "W", 0);
    if (input_grad || w_grad)
        PT_BUILD(builder, mul_grad, PT_IN("X", pt_op_input(op, "Input")), PT_IN("Y", pt_op_input(op, "W")),
                 PT_IN("Out@GRAD", sum_grad), PT_OUT("X@GRAD", input_grad), PT_OUT("Y@GRAD", w_grad),
                 PT_INT("x_num_col_dims", a->in_num_col_dims));
    pt_var *bias_grad = a->bias ? pt_input_grad(gradient, "Bias", 0) : NULL;
    if (bias_grad)
        PT_BUILD(builder, elementwise_add_grad, PT_IN("X", pt_op_output(op, "Out")),
                 PT_IN("Y", pt_op_input(op, "Bias")), PT_IN("Out@GRAD", sum_grad), PT_OUT("Y@GRAD", bias_grad));
    return !builder->failed;
}

static bool decompose_addmm(pt_rewrite *r, const product_args *a) {
    pt_var *x = pt_take(r, a->x), *y = pt_take(r, a->y);
    pt_var *product = pt_affine(r, pt_product_of(r, x, false, y, false), a->alpha, 0);
    return pt_give(r, a->out,
                   pt_plus(r, product, a->beta == 0 ? NULL : pt_affine(r, pt_take(r, a->input), a->beta, 0)));
}

static bool decompose_addmm_grad(pt_rewrite *r, const product_args *a) {
    pt_var *grad = pt_take(r, a->out_grad), *scaled = pt_affine(r, grad, a->alpha, 0), *input = pt_take(r, a->input);
    pt_give(r, a->x_grad, pt_product_of(r, scaled, false, pt_take(r, a->y), true));
    pt_give(r, a->y_grad, pt_product_of(r, pt_take(r, a->x), true, scaled, false));
    /* Which axes of Input were broadcast may be known only in a run, and this op finds them. */
    pt_var *folded = PT_BUILD(&r->builder, elementwise_add_grad, PT_IN("X", grad), PT_IN("Y", input),
                              PT_IN("Out@GRAD", grad), PT_NEW_OUTS("Y@GRAD", 1));
    return pt_give(r, a->input_grad, pt_affine(r, folded, a->beta, 0));
}

/* These two keep the op's own precision, so that a product that was lowered stays so. */

static bool decompose_linear(pt_rewrite *r, const product_args *a) {
    pt_var *product = pt_product_of(r, pt_operand_var(r, a->x), false, pt_operand_var(r, a->y), a->trans_y);
    return pt_give(r, a->out, pt_plus(r, product, pt_operand_var(r, a->input)));
}

static bool decompose_linear_grad(pt_rewrite *r, const product_args *a) {
    pt_var *grad = pt_operand_var(r, a->out_grad);
    if (a->x_grad || a->y_grad) {
        PT_BUILD(&r->builder, matmul_v2_grad, PT_IN("X", pt_operand_var(r, a->x)), PT_IN("Y", pt_operand_var(r, a->y)),
                 PT_IN("Out@GRAD", grad), PT_INT("trans_y", a->trans_y), PT_NEW_OUTS("X@GRAD", a->x_grad != NULL),
                 PT_NEW_OUTS("Y@GRAD", a->y_grad != NULL));
        if (r->builder.failed)
            return true;
        pt_give(r, a->x_grad, pt_op_output(r->builder.last, "X@GRAD"));
        pt_give(r, a->y_grad, pt_op_output(r->builder.last, "Y@GRAD"));
    }
    return pt_give(r, a->input_grad,
                   PT_BUILD(&r->builder, elementwise_add_grad, PT_IN("X", grad),
                            PT_IN("Y", pt_operand_var(r, a->input)), PT_IN("Out@GRAD", grad),
                            PT_NEW_OUTS("Y@GRAD", 1)));
}

static bool decompose_fc(pt_rewrite *r, const fc_args *a) {
    if (a->padding_weights)
        return pt_decline(r, "its weight is padded");
    pt_var *rows = pt_merge_axes(r, pt_take(r, a->input), (int)a->in_num_col_dims, a->input->shape.rank - 1);
    pt_var *product = pt_product_of(r, rows, false, pt_take(r, a->w), false);
    pt_var *sum = pt_plus(r, product, pt_reshaped(r, pt_take(r, a->bias), PT_INTS(-1)));
    return pt_give(r, a->out, *a->activation_type ? PT_APPLY(r, relu, sum) : sum);
}
