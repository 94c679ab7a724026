/* Products, and the inverse. */
#include "io/onnx/forms.gen.h"

#include "io/onnx/bodies.h"
#include "io/onnx/forms/shared.h"

static pt_edge *transposed(pt_edge *x, bool wanted) {
    return wanted && x->shape.rank > 1 ? pt_onnx_move_axis(x, x->shape.rank - 1, x->shape.rank - 2) : x;
}

/* Gemm reads a transposed weight as it is, which keeps a tied one from being copied when the model is loaded. */
static pt_edge *product_of(pt_edge *x, bool transpose_x, pt_edge *y, bool transpose_y) {
    if (x->shape.rank == 2 && y->shape.rank == 2 && (transpose_x || transpose_y) && pt_dtype_is_float(x->dtype))
        return NODE_WITH(Gemm, (PT_INT("transA", transpose_x), PT_INT("transB", transpose_y)), x, y);
    /* ONNX Runtime fuses a Transpose into its product, and then gets that with a vector wrong. */
    if (transpose_x && x->shape.rank > 1 && y->shape.rank == 1)
        return pt_onnx_squeeze(pt_onnx_matmul(transposed(x, true), pt_onnx_unsqueeze(y, PT_INTS(1))),
                               PT_INTS(x->shape.rank - 1));
    if (transpose_y && y->shape.rank > 1 && x->shape.rank == 1)
        return pt_onnx_squeeze(pt_onnx_matmul(pt_onnx_unsqueeze(x, PT_INTS(0)), transposed(y, true)),
                               PT_INTS(y->shape.rank - 2));
    return pt_onnx_matmul(transposed(x, transpose_x), transposed(y, transpose_y));
}

/* The axes of X from `rows` on, times those of Y before `depth`. */
static pt_edge *flat_product(pt_edge *x, int rows, pt_edge *y, int depth) {
    pt_edge *product = pt_onnx_matmul(pt_onnx_merge_axes(x, rows, x->shape.rank), pt_onnx_as_matrix(y, depth));
    if (y->shape.rank == depth + 1)
        return product;
    return pt_onnx_replace_axes(product, rows, rows + 1, pt_onnx_dims_between(y, depth, y->shape.rank));
}

bool pt_onnx_form_product(pt_export *e, const product_args *a) {
    pt_edge *x = pt_onnx_take(e, a->x), *y = pt_onnx_take(e, a->y);
    if (a->flattens)
        return pt_onnx_give(e, a->out, flat_product(x, (int)a->x_num_col_dims, y, (int)a->y_num_col_dims));
    if (a->row_by_row)
        return pt_onnx_give(e, a->out,
                            pt_onnx_reduce(PT_ONNX_ReduceSum, NODE(Mul, x, y), PT_INTS(x->shape.rank - 1), false));
    if (a->transposes_vectors && a->trans_x && x->shape.rank == 1 && x->shape.dims[0] != 1)
        x = pt_onnx_unsqueeze(x, PT_INTS(0));
    if (a->transposes_vectors && a->trans_y && y->shape.rank == 1 && y->shape.dims[0] != 1)
        y = pt_onnx_unsqueeze(y, PT_INTS(1));
    pt_edge *product = pt_onnx_shaped(product_of(x, a->trans_x, y, a->trans_y), a->out->shape);
    return pt_onnx_give(e, a->out, pt_onnx_affine(product, a->alpha, 0));
}

bool pt_onnx_form_einsum(pt_export *e, const einsum_args *a) {
    pt_edges operands = pt_onnx_take_all(e, a->operands);
    return pt_onnx_give(e, a->out,
                        pt_onnx_node_of(PT_ONNX_Einsum, ATTRS(PT_STRING("equation", a->equation)), operands));
}

bool pt_onnx_form_multi_dot(pt_export *e, const multi_dot_args *a) {
    pt_edge *product = pt_onnx_take(e, a->x.at);
    for (size_t i = 1; i < a->x.count; i++)
        product = NODE(MatMul, product, pt_onnx_take(e, &a->x.at[i]));
    return (a->x.at[0].shape.rank + a->x.at[a->x.count - 1].shape.rank > 2 ? pt_onnx_give
                                                                           : pt_onnx_give_reshaped)(e, a->out, product);
}

bool pt_onnx_form_bilinear(pt_export *e, const bilinear_tensor_product_args *a) {
    pt_edge *product = NODE_WITH(Einsum, (PT_STRING("equation", "bi,oij,bj->bo")), pt_onnx_take(e, a->x),
                                 pt_onnx_take(e, a->weight), pt_onnx_take(e, a->y));
    return pt_onnx_give(e, a->out, a->bias ? NODE(Add, product, pt_onnx_take(e, a->bias)) : product);
}

/* One step of Gauss-Jordan elimination on [A | I]. Rows are not exchanged: `order` has a 1 for each pivot instead. */
static pt_edges eliminate(pt_edge *rows, pt_edge *order, pt_edge *step) {
    pt_onnx *onnx = rows->onnx;
    int last = rows->shape.rank - 1;
    pt_size size = pt_onnx_dim(rows, last - 1);
    pt_edge *column = pt_onnx_gather(rows, last, step);
    pt_edge *is_used = pt_onnx_reduce(PT_ONNX_ReduceSum, order, PT_INTS(last - 1), false);
    pt_edge *worth = pt_onnx_unless(NODE(Less, is_used, pt_onnx_number(rows, 0.5)), NODE(Abs, column), -1);
    pt_edge *is_pivot = pt_onnx_one_hot(pt_onnx_arg(PT_ONNX_ArgMax, worth, last - 1, false), size);
    pt_edge *chosen = pt_onnx_unsqueeze(pt_onnx_cast(is_pivot, rows->dtype), PT_INTS(last - 1));
    column = pt_onnx_unsqueeze(column, PT_INTS(last));
    pt_edge *pivot_row = NODE(Div, pt_onnx_matmul(chosen, rows), pt_onnx_matmul(chosen, column));
    pt_edge *cleared = NODE(Sub, rows, NODE(Mul, column, pivot_row));
    pt_edge *place = pt_onnx_along(pt_onnx_cast(pt_onnx_one_hot(step, size), rows->dtype), 0, 2);
    pt_edges next = {0};
    PT_PUSH(onnx->arena, &next, NODE(Where, pt_onnx_unsqueeze(is_pivot, PT_INTS(last)), pivot_row, cleared));
    PT_PUSH(onnx->arena, &next, NODE(Add, order, NODE(Mul, place, chosen)));
    return next;
}

bool pt_onnx_form_inverse(pt_export *e, const inverse_args *a) {
    pt_edge *x = pt_onnx_take_wide(e, a->input);
    int last = x->shape.rank - 1;
    pt_size size = pt_onnx_dim(x, last);
    pt_edge *identity = pt_onnx_cast(pt_onnx_one_hot(pt_onnx_range(e->onnx, size, PT_INT64), size), x->dtype);
    pt_edges initial = EDGES(pt_onnx_concat(EDGES(x, pt_onnx_expand(identity, pt_onnx_dims(x))), last),
                             pt_onnx_filled(pt_onnx_number(x, 0), pt_onnx_dims(x)));
    pt_onnx_loop loop = {.count = pt_onnx_value_of(e->onnx, size, PT_INT64), .initial = initial};
    pt_onnx_graph *body = pt_onnx_loop_begin(e->onnx, initial);
    loop.next = eliminate(pt_onnx_carried(body, 0), pt_onnx_carried(body, 1), pt_onnx_step(body));
    pt_edges done = pt_onnx_loop_end(body, &loop);
    return pt_onnx_give(e, a->output,
                        NODE(MatMul, done.at[1], pt_onnx_slice(done.at[0], last, size, KNOWN(INT64_MAX))));
}
