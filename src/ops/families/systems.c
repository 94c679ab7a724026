#include "ops/systems.gen.h"

#include "kernels/gemm.h"
#include "kernels/lapack.h"
#include "ops/families/matrices.h"
#include "ops/moves.h"

#include <inttypes.h>

typedef struct systems {
    pt_batches batches;
    int64_t size, columns;
    bool has_vectors;
    const pt_triangle *triangle; /* NULL if all of each matrix counts */
} systems;

static bool plan_systems(pt_call *call, const system_args *a, systems *s) {
    if (!pt_expect_square(call, a->x) || !pt_expect_rank(call, a->y, a->is_triangular ? 2 : 1, PT_MAX_RANK))
        return false;
    const pt_shape *y = &a->y->shape, rows = pt_batch_of(a->x->shape, 1);
    s->has_vectors = !a->is_triangular && (y->rank == 1 || pt_shapes_agree(y, &rows));
    s->triangle = a->is_triangular
                      ? pt_duplicate(call->scratch, &(pt_triangle){a->upper, a->unitriangular}, 1, sizeof(pt_triangle))
                      : NULL;
    s->size = rows.dims[rows.rank - 1];
    s->columns = s->has_vectors ? 1 : y->dims[y->rank - 1];
    s->batches.a = pt_batch_of(a->x->shape, 2);
    s->batches.b = pt_batch_of(*y, s->has_vectors ? 1 : 2);
    if (!pt_dims_agree(y->dims[s->batches.b.rank], s->size))
        return pt_call_fail(call, "cannot solve %s for %s", pt_shape_text(&a->x->shape).text, pt_shape_text(y).text);
    return pt_shape_broadcast(&s->batches.out, &s->batches.a, &s->batches.b, call->error);
}

static bool infer_solve(pt_call *call, const system_args *a) {
    systems s;
    if (!plan_systems(call, a, &s))
        return false;
    if (s.has_vectors && a->y->shape.rank > 1 && !call->running &&
        !(pt_shape_is_known(&a->x->shape) && pt_shape_is_known(&a->y->shape)))
        return true; /* only a run tells vectors from matrices */
    return pt_append_sizes(call, &a->out->shape, s.batches.out,
                           s.has_vectors ? PT_INTS(s.size) : PT_INTS(s.size, s.columns));
}

/* The matrices of a batch, in the order of a wider one. */
static pt_view broadcast_matrices(const pt_shape *batch, const pt_shape *wider, int64_t elements) {
    pt_view view = pt_view_broadcast(batch, wider);
    for (int axis = 0; axis < view.rank; axis++)
        view.axes[axis].stride *= elements;
    view.axes[view.rank++] = (struct pt_view_axis){elements, 1};
    return view;
}

static bool solve_in_place(pt_call *call, const systems *s, const pt_tensor *x, bool transposed, double *sides) {
    int64_t count = s->size && s->columns ? pt_shape_count(&s->batches.out) : 0, position[PT_MAX_RANK + 1] = {0};
    if (!pt_fits_lapack(call, s->size, PT_MAX(s->size, s->columns)))
        return false;
    double *work = pt_call_workspace(call, pt_solve_workspace(s->size, s->columns), sizeof *work);
    pt_view matrices = broadcast_matrices(&s->batches.a, &s->batches.out, s->size * s->size);
    for (int64_t i = 0; work && i < count; i++, pt_next_position(position, &s->batches.out)) {
        const double *matrix = pt_doubles(x) + pt_view_element(&matrices, position);
        double *side = sides + i * s->size * s->columns;
        if (s->triangle)
            pt_solve_triangle(matrix, *s->triangle, transposed, side, s->size, s->columns);
        else if (!pt_solve(matrix, transposed, side, s->size, s->columns, work))
            return pt_call_fail(call, "matrix %" PRId64 " is singular", i);
    }
    return work;
}

static bool run_solve(pt_call *call, const system_args *a) {
    systems s;
    if (!plan_systems(call, a, &s))
        return false;
    pt_view sides = broadcast_matrices(&s.batches.b, &s.batches.out, s.size * s.columns);
    pt_view_read(sizeof(double), a->out->data, a->y->data, &sides);
    return solve_in_place(call, &s, a->x, a->transpose, a->out->data);
}

/* With H the solution of X' H = G, Y gets H and X gets -H Z'. */
static bool run_solve_grad(pt_call *call, const system_args *a) {
    systems s;
    double *h = pt_call_workspace(call, pt_tensor_count(a->out_grad), sizeof *h);
    if (!h || !plan_systems(call, a, &s))
        return false;
    memcpy(h, a->out_grad->data, pt_tensor_bytes(a->out_grad));
    if (!solve_in_place(call, &s, a->x, !a->transpose, h))
        return false;
    pt_view sides = broadcast_matrices(&s.batches.b, &s.batches.out, s.size * s.columns);
    pt_tensor_zero(a->y_grad);
    if (a->y_grad)
        pt_view_add(a->y_grad->data, &sides, h);
    if (!a->x_grad)
        return true;
    pt_matrix left = {.data = a->transpose ? a->out->data : h},
              right = {a->transpose ? h : a->out->data, .transposed = true};
    pt_gemm_batched(&(pt_product){PT_FP64, s.size, s.size, s.columns, left, right, a->x_grad->data, .alpha = -1},
                    &(pt_batches){s.batches.out, s.batches.out, s.batches.a});
    if (s.triangle)
        pt_keep_triangles(a->x_grad->data, *s.triangle, pt_tensor_count(a->x_grad), s.size);
    return true;
}

static bool infer_inverse(pt_call *call, const inverse_args *a) {
    a->output->shape = a->input->shape;
    return pt_expect_square(call, a->input);
}

static bool run_inverse(pt_call *call, const inverse_args *a) {
    pt_shape batch = pt_batch_of(a->input->shape, 2);
    int64_t size = a->input->shape.dims[batch.rank];
    for (int64_t at = 0, count = pt_tensor_count(a->output); at < count; at++)
        pt_doubles(a->output)[at] = at % size == at / size % size;
    return solve_in_place(call, &(systems){{batch, batch, batch}, size, .columns = size}, a->input, false,
                          a->output->data);
}

static bool infer_inverse_grad(pt_call *call, const inverse_args *a) {
    return pt_expect_square(call, a->output);
}

/* -Y' G Y', for the inverse Y and its gradient G. */
static bool run_inverse_grad(pt_call *call, const inverse_args *a) {
    pt_shape batch = a->output->shape;
    int64_t size = batch.dims[batch.rank - 1];
    batch.rank -= 2;
    double *half = pt_call_workspace(call, pt_tensor_count(a->output), sizeof(double));
    if (!half || !a->input_grad)
        return half;
    pt_batches batches = {batch, batch, batch};
    pt_matrix turned = {a->output->data, .transposed = true};
    pt_gemm_batched(&(pt_product){PT_FP64, size, size, size, turned, {.data = a->output_grad->data}, half, .alpha = -1},
                    &batches);
    pt_gemm_batched(&(pt_product){PT_FP64, size, size, size, {.data = half}, turned, a->input_grad->data, .alpha = 1},
                    &batches);
    return true;
}

/* Determinants */

static bool infer_determinant(pt_call *call, const volume_args *a) {
    if (!pt_expect_square(call, a->input))
        return false;
    a->out->shape = pt_batch_of(a->input->shape, 2);
    return !a->takes_logarithm || pt_shape_insert(&a->out->shape, 0, 2, call->error);
}

static bool run_determinant(pt_call *call, const volume_args *a) {
    int64_t size = pt_last_size(a->input), count = pt_shape_span(&a->input->shape, 0, a->input->shape.rank - 2);
    double *work =
        pt_fits_lapack(call, size, size) ? pt_call_workspace(call, pt_solve_workspace(size, 0), sizeof *work) : NULL;
    for (int64_t i = 0; work && i < count; i++) {
        pt_determinant found =
            size ? pt_determinant_of(pt_doubles(a->input) + i * size * size, size, work) : (pt_determinant){1, 0};
        pt_doubles(a->out)[i] = a->takes_logarithm ? found.sign : found.sign * exp(found.logarithm);
        if (a->takes_logarithm)
            pt_doubles(a->out)[count + i] = found.logarithm;
    }
    return work;
}

/* The logarithm's is the transposed inverse. As in Paddle, a singular matrix gets zeros, or NaN from the logarithm. */
static bool run_determinant_grad(pt_call *call, const volume_args *a) {
    int64_t size = pt_last_size(a->input), count = pt_shape_span(&a->input->shape, 0, a->input->shape.rank - 2);
    double *work =
        pt_fits_lapack(call, size, size) ? pt_call_workspace(call, pt_solve_workspace(size, size), sizeof *work) : NULL;
    for (int64_t i = 0; work && a->input_grad && size && i < count; i++) {
        double *grad = pt_doubles(a->input_grad) + i * size * size;
        const double *out_grad = a->out_grad->data;
        double factor = a->takes_logarithm ? out_grad[count + i] : out_grad[i] * pt_doubles(a->out)[i];
        for (int64_t at = 0; at < size * size; at++)
            grad[at] = at % (size + 1) ? 0 : factor;
        bool is_regular = pt_solve(pt_doubles(a->input) + i * size * size, true, grad, size, size, work);
        for (int64_t at = 0; !is_regular && at < size * size; at++)
            grad[at] = a->takes_logarithm ? NAN : 0;
    }
    return work;
}
