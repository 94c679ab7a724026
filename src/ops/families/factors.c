#include "ops/factors.gen.h"

#include "kernels/gemm.h"
#include "kernels/lapack.h"
#include "ops/families/matrices.h"

#include <inttypes.h>
#include <math.h>

static bool refuse_matrix(pt_call *call, int64_t index) {
    return pt_call_fail(call, "matrix %" PRId64 " has an infinity or a NaN, or does not converge", index);
}

/* Singular values */

typedef struct svd_plan {
    int64_t rows, columns, least, u_columns, vh_rows;
    pt_shape batch;
} svd_plan;

static svd_plan plan_svd(const svd_args *a) {
    const pt_shape *x = &a->x->shape;
    int64_t rows = x->dims[x->rank - 2], columns = x->dims[x->rank - 1], least = PT_MIN(rows, columns);
    return (svd_plan){
        rows, columns, least, a->full_matrices ? rows : least, a->full_matrices ? columns : least, pt_batch_of(*x, 2)};
}

static bool infer_svd(pt_call *call, const svd_args *a) {
    if (!pt_expect_rank(call, a->x, 2, PT_MAX_RANK))
        return false;
    svd_plan p = plan_svd(a);
    if (!p.rows || !p.columns)
        return pt_call_fail(call, "the matrices of %s are empty", pt_shape_text(&a->x->shape).text);
    return pt_append_sizes(call, &a->u->shape, p.batch, PT_INTS(p.rows, p.u_columns)) &&
           pt_append_sizes(call, &a->s->shape, p.batch, PT_INTS(p.least)) &&
           pt_append_sizes(call, &a->vh->shape, p.batch, PT_INTS(p.vh_rows, p.columns));
}

static bool run_svd(pt_call *call, const svd_args *a) {
    svd_plan p = plan_svd(a);
    if (!pt_fits_lapack(call, p.rows, PT_MAX(p.columns, p.u_columns)) || !pt_fits_lapack(call, p.vh_rows, p.columns))
        return false;
    pt_svd svd = {p.rows, p.columns, a->full_matrices, a->u->data, a->s->data, a->vh->data};
    double *work = pt_call_workspace(call, pt_svd_workspace(&svd), sizeof *work);
    for (int64_t i = 0, count = pt_shape_count(&p.batch); work && i < count; i++) {
        if (!pt_svd_compute(&svd, pt_doubles(a->x) + i * p.rows * p.columns, work))
            return refuse_matrix(call, i);
        svd.u += p.rows * p.u_columns;
        svd.s += p.least;
        svd.vh += p.vh_rows * p.columns;
    }
    return work;
}

static pt_matrix turned(pt_matrix matrix) {
    matrix.transposed = !matrix.transposed;
    return matrix;
}

static void add_product(double *out, int64_t rows, int64_t columns, int64_t depth, pt_matrix a, pt_matrix b) {
    pt_gemm(&(pt_product){PT_FP64, rows, columns, depth, a, b, out, .alpha = 1, .beta = 1});
}

/* The first `least` singular vectors of one matrix, and their gradients, any of which may be without data. */
typedef struct svd_terms {
    pt_matrix u, vh, u_grad, vh_grad;
    const double *s, *s_grad;
} svd_terms;

static double over(double dividend, double divisor) {
    return dividend == 0 ? 0 : dividend / divisor;
}

/* With J = U' gU and K = V' gV, the gradient is U C V' + gU S^-1 V' + U S^-1 gV'. This gives C. */
static void fill_core(const svd_terms *t, int64_t least, const double *j, const double *k, double *core) {
    for (int64_t row = 0, at = 0; row < least; row++) {
        for (int64_t column = 0; column < least; column++, at++) {
            int64_t mirror = column * least + row;
            double across = t->s[column], down = t->s[row];
            double turning = (j[at] - j[mirror]) * across + (k[at] - k[mirror]) * down;
            core[at] = row != column ? over(turning, across * across - down * down) : t->s_grad ? t->s_grad[row] : 0;
            core[at] -= over(j[at], across) + over(k[mirror], down);
        }
    }
}

static void svd_gradient(const svd_plan *p, const svd_terms *t, double *work, double *x_grad) {
    int64_t n = p->least;
    double *j = work, *k = j + n * n, *core = k + n * n, *left = core + n * n, *right = left + p->rows * n;
    memset(work, 0, (size_t)(n * (3 * n + p->rows + p->columns)) * sizeof *work);
    if (t->u_grad.data)
        add_product(j, n, n, p->rows, turned(t->u), t->u_grad);
    if (t->vh_grad.data)
        add_product(k, n, n, p->columns, t->vh, turned(t->vh_grad));
    fill_core(t, n, j, k, core);
    for (int64_t at = 0; t->u_grad.data && at < p->rows * n; at++)
        left[at] = over(((const double *)t->u_grad.data)[at / n * p->u_columns + at % n], t->s[at % n]);
    for (int64_t at = 0; t->vh_grad.data && at < n * p->columns; at++)
        right[at] = over(((const double *)t->vh_grad.data)[at], t->s[at / p->columns]);
    add_product(left, p->rows, n, n, t->u, (pt_matrix){.data = core});
    add_product(x_grad, p->rows, p->columns, n, (pt_matrix){.data = left}, t->vh);
    add_product(x_grad, p->rows, p->columns, n, t->u, (pt_matrix){.data = right});
}

static const double *item_of(const pt_tensor *batch, int64_t index, int64_t elements) {
    return batch ? pt_doubles(batch) + index * elements : NULL;
}

/* As in Paddle, no gradient flows from the vectors that only complete a basis. */
static bool run_svd_grad(pt_call *call, const svd_args *a) {
    svd_plan p = plan_svd(a);
    int64_t u_size = p.rows * p.u_columns, vh_size = p.vh_rows * p.columns;
    double *work = pt_call_workspace(call, pt_dim_mul(p.least, 3 * p.least + p.rows + p.columns), sizeof *work);
    pt_tensor_zero(a->x_grad);
    for (int64_t i = 0, count = pt_shape_count(&p.batch); work && a->x_grad && i < count; i++) {
        svd_terms terms = {.u = {item_of(a->u, i, u_size), .stride = p.u_columns},
                           .vh = {item_of(a->vh, i, vh_size), .stride = p.columns},
                           .u_grad = {item_of(a->u_grad, i, u_size), .stride = p.u_columns},
                           .vh_grad = {item_of(a->vh_grad, i, vh_size), .stride = p.columns},
                           .s = pt_doubles(a->s) + i * p.least,
                           .s_grad = item_of(a->s_grad, i, p.least)};
        svd_gradient(&p, &terms, work, pt_doubles(a->x_grad) + i * p.rows * p.columns);
    }
    return work;
}

/* Symmetric matrices, of which only one triangle is read */

enum { READS_LOWER, READS_UPPER };

static bool infer_cholesky(pt_call *call, const cholesky_args *a) {
    a->out->shape = a->x->shape;
    return pt_expect_square(call, a->x);
}

static bool run_cholesky(pt_call *call, const cholesky_args *a) {
    int64_t size = pt_last_size(a->x), count = pt_tensor_count(a->x);
    if (!pt_fits_lapack(call, size, size))
        return false;
    memcpy(a->out->data, a->x->data, pt_tensor_bytes(a->x));
    for (int64_t at = 0; at < count; at += size * size)
        if (!pt_cholesky(pt_doubles(a->out) + at, a->upper, size))
            return pt_call_fail(call, "matrix %" PRId64 " is not positive definite", at / (size * size));
    pt_keep_triangles(a->out->data, (pt_triangle){.is_upper = a->upper}, count, size);
    return true;
}

static bool infer_cholesky_grad(pt_call *call, const cholesky_args *a) {
    return pt_expect_square(call, a->out);
}

/* With P the symmetric matrix that has half the lower triangle of L' gL, the gradient is L'^-1 P L^-1. */
static bool run_cholesky_grad(pt_call *call, const cholesky_args *a) {
    int64_t n = pt_last_size(a->out), count = a->x_grad ? pt_tensor_count(a->out) : 0;
    double *p = pt_fits_lapack(call, n, n) ? pt_call_workspace(call, n * n, sizeof *p) : NULL;
    for (int64_t at = 0; p && at < count; at += n * n) {
        double *grad = memset(pt_doubles(a->x_grad) + at, 0, (size_t)(n * n) * sizeof *grad);
        const double *factor = pt_doubles(a->out) + at;
        add_product(grad, n, n, n, (pt_matrix){factor, .transposed = !a->upper},
                    (pt_matrix){pt_doubles(a->out_grad) + at, .transposed = a->upper});
        for (int64_t i = 0; i < n * n; i++)
            p[i] = grad[PT_MAX(i / n, i % n) * n + PT_MIN(i / n, i % n)] / 2;
        pt_solve_triangle(factor, (pt_triangle){.is_upper = a->upper}, !a->upper, p, n, n);
        for (int64_t i = 0; i < n * n; i++)
            grad[i] = p[i % n * n + i / n];
        pt_solve_triangle(factor, (pt_triangle){.is_upper = a->upper}, !a->upper, grad, n, n);
    }
    return p;
}

static bool infer_eigh(pt_call *call, const eigh_args *a) {
    if (!pt_expect_square(call, a->x))
        return false;
    a->eigenvalues->shape = pt_batch_of(a->x->shape, 1);
    a->eigenvectors->shape = a->x->shape;
    return true;
}

static bool run_eigh(pt_call *call, const eigh_args *a) {
    int64_t n = pt_last_size(a->x), count = pt_tensor_count(a->x);
    double *work = pt_fits_lapack(call, n, n) ? pt_call_workspace(call, pt_eigh_workspace(n), sizeof *work) : NULL;
    for (int64_t at = 0; work && at < count; at += n * n)
        if (!pt_eigh(pt_doubles(a->x) + at, a->uplo == READS_UPPER, n, pt_doubles(a->eigenvalues) + at / n,
                     pt_doubles(a->eigenvectors) + at, work))
            return refuse_matrix(call, at / (n * n));
    return work;
}

static bool infer_eigh_grad(pt_call *call, const eigh_args *a) {
    pt_output_shape(a->x_grad, a->eigenvectors->shape);
    return pt_expect_square(call, a->eigenvectors) &&
           pt_expect_shape(call, a->eigenvalues, pt_batch_of(a->eigenvectors->shape, 1));
}

/* V C V', where C has the values' gradients on its diagonal, and elsewhere the skew part of V' gV over their gaps. */
static bool run_eigh_grad(pt_call *call, const eigh_args *a) {
    int64_t n = pt_last_size(a->eigenvectors), count = a->x_grad ? pt_tensor_count(a->eigenvectors) : 0;
    double *turns = pt_call_workspace(call, pt_dim_mul(3 * n, n), sizeof *turns);
    pt_tensor_zero(a->x_grad);
    for (int64_t at = 0; turns && at < count; at += n * n) {
        double *core = turns + n * n, *half = core + n * n;
        const double *values = pt_doubles(a->eigenvalues) + at / n;
        pt_matrix v = {.data = pt_doubles(a->eigenvectors) + at};
        memset(turns, 0, (size_t)(3 * n * n) * sizeof *turns);
        if (a->eigenvectors_grad)
            add_product(turns, n, n, n, turned(v), (pt_matrix){.data = pt_doubles(a->eigenvectors_grad) + at});
        for (int64_t i = 0; i < n * n; i++)
            core[i] = over(turns[i] - turns[i % n * n + i / n], 2 * (values[i % n] - values[i / n]));
        for (int64_t i = 0; i < n; i++)
            core[i * (n + 1)] = a->eigenvalues_grad ? pt_doubles(a->eigenvalues_grad)[at / n + i] : 0;
        add_product(half, n, n, n, v, (pt_matrix){.data = core});
        add_product(pt_doubles(a->x_grad) + at, n, n, n, (pt_matrix){.data = half}, turned(v));
    }
    return turns;
}
