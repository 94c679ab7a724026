/* LAPACK wants columns to be contiguous, so matrices are transposed on the way in and out. Factoring the transpose
 * instead would give the singular vectors other signs than Paddle's. */
#include "kernels/lapack.h"

#include "base/arena.h"
#include "kernels/strided.h"

#include <cblas.h>
#include <math.h>

/* OpenBLAS has no header for these. Fortran passes the length of each string last. */
void dgetrf_(const int *rows, const int *columns, double *a, const int *a_stride, int *pivots, int *info);
void dgetrs_(const char *transpose, const int *size, const int *columns, const double *a, const int *a_stride,
             const int *pivots, double *b, const int *b_stride, int *info, size_t transpose_length);
void dpotrf_(const char *triangle, const int *size, double *a, const int *a_stride, int *info, size_t triangle_length);
void dsyevd_(const char *job, const char *triangle, const int *size, double *a, const int *a_stride, double *values,
             double *work, const int *work_size, int *integer_work, const int *integer_work_size, int *info,
             size_t job_length, size_t triangle_length);
void dgesdd_(const char *job, const int *rows, const int *columns, double *a, const int *a_stride, double *s, double *u,
             const int *u_stride, double *vh, const int *vh_stride, double *work, const int *work_size,
             int *integer_work, int *info, size_t job_length);

static void transpose(double *out, const double *in, int64_t rows, int64_t columns) {
    pt_view_read(sizeof *out, out, in, &(pt_view){.rank = 2, .axes = {{columns, 1}, {rows, columns}}});
}

int64_t pt_solve_workspace(int64_t size, int64_t columns) {
    return size * (size + columns + 1);
}

bool pt_solve(const double *a, bool transposed, double *b, int64_t size, int64_t columns, double *work) {
    double *factors = work, *sides = factors + size * size;
    int *pivots = (int *)(sides + size * columns), n = (int)size, info;
    transpose(factors, a, size, size);
    dgetrf_(&n, &n, factors, &n, pivots, &info);
    if (info)
        return false;
    transpose(sides, b, size, columns);
    dgetrs_(transposed ? "T" : "N", &n, &(int){(int)columns}, factors, &n, pivots, sides, &n, &info, 1);
    transpose(b, sides, columns, size);
    return true;
}

void pt_solve_triangle(const double *a, pt_triangle triangle, bool transposed, double *b, int64_t size,
                       int64_t columns) {
    cblas_dtrsm(CblasRowMajor, CblasLeft, triangle.is_upper ? CblasUpper : CblasLower,
                transposed ? CblasTrans : CblasNoTrans, triangle.is_unit ? CblasUnit : CblasNonUnit, (int)size,
                (int)columns, 1, a, (int)size, b, (int)columns);
}

void pt_keep_triangles(double *matrices, pt_triangle triangle, int64_t count, int64_t size) {
    for (int64_t at = 0; at < count; at++) {
        int64_t above = at % size - at / size % size;
        if ((triangle.is_upper ? above : -above) < triangle.is_unit)
            matrices[at] = 0;
    }
}

pt_determinant pt_determinant_of(const double *a, int64_t size, double *work) {
    int *pivots = (int *)(work + size * size), n = (int)size, info;
    transpose(work, a, size, size);
    dgetrf_(&n, &n, work, &n, pivots, &info);
    pt_determinant result = {.sign = info ? 0 : 1};
    for (int i = 0; i < n; i++) {
        double pivot = work[i * (size + 1)];
        result.sign = !info && (pivot < 0) != (pivots[i] != i + 1) ? -result.sign : result.sign;
        result.logarithm += log(fabs(pivot));
    }
    return result;
}

/* Here the transpose will do, with the other triangle. */
bool pt_cholesky(double *a, bool is_upper, int64_t size) {
    int n = (int)size, info;
    dpotrf_(is_upper ? "L" : "U", &n, a, &n, &info, 1);
    return !info;
}

static bool are_finite(const double *a, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(a[i]))
            return false;
    return true;
}

/* The two sizes are those that dsyevd states. */
static int eigh_work(int n) {
    return 1 + 6 * n + 2 * n * n;
}

static int eigh_integer_work(int n) {
    return 3 + 5 * n;
}

int64_t pt_eigh_workspace(int64_t size) {
    return size * size + eigh_work((int)size) + eigh_integer_work((int)size);
}

bool pt_eigh(const double *a, bool reads_upper, int64_t size, double *values, double *vectors, double *work) {
    int n = (int)size, reals = eigh_work(n), integers = eigh_integer_work(n), info;
    double *rest = work + size * size;
    transpose(work, a, size, size);
    pt_keep_triangles(work, (pt_triangle){.is_upper = !reads_upper}, size * size, size);
    if (!are_finite(work, size * size))
        return false;
    dsyevd_("V", reads_upper ? "U" : "L", &n, work, &n, values, rest, &reals, (int *)(rest + reals), &integers, &info,
            1, 1);
    transpose(vectors, work, size, size);
    return !info;
}

typedef struct svd_sizes {
    int rows, columns, u_columns, vh_rows;
    int work, integer_work;
} svd_sizes;

static int call_gesdd(const pt_svd *svd, const svd_sizes *n, double *a, double *u, double *vh, double *work) {
    int info;
    dgesdd_(svd->is_full ? "A" : "S", &n->rows, &n->columns, a, &n->rows, svd->s, u, &n->rows, vh, &n->vh_rows, work,
            &n->work, (int *)(work + PT_MAX(n->work, 0)), &info, 1);
    return info;
}

static svd_sizes sizes_of(const pt_svd *svd) {
    int rows = (int)svd->rows, columns = (int)svd->columns, least = PT_MIN(rows, columns);
    svd_sizes sizes = {rows, columns, svd->is_full ? rows : least, svd->is_full ? columns : least, -1, 8 * least};
    double wanted = 0; /* a size of -1 asks for the best one */
    call_gesdd(svd, &sizes, NULL, NULL, NULL, &wanted);
    sizes.work = (int)wanted;
    return sizes;
}

int64_t pt_svd_workspace(const pt_svd *svd) {
    svd_sizes n = sizes_of(svd);
    return svd->rows * (svd->columns + n.u_columns) + n.vh_rows * svd->columns + n.work + n.integer_work;
}

bool pt_svd_compute(const pt_svd *svd, const double *a, double *work) {
    svd_sizes n = sizes_of(svd);
    if (!are_finite(a, svd->rows * svd->columns))
        return false;
    double *u = work + svd->rows * svd->columns, *vh = u + svd->rows * n.u_columns;
    transpose(work, a, svd->rows, svd->columns);
    if (call_gesdd(svd, &n, work, u, vh, vh + n.vh_rows * svd->columns))
        return false;
    transpose(svd->u, u, n.u_columns, svd->rows);
    transpose(svd->vh, vh, svd->columns, n.vh_rows);
    return true;
}
