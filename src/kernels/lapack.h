/* LAPACK on one row-major fp64 matrix, which may not be empty. */
#ifndef PT_KERNELS_LAPACK_H
#define PT_KERNELS_LAPACK_H

#include <stdbool.h>
#include <stdint.h>

enum { PT_LAPACK_MOST_ELEMENTS = 1 << 28 }; /* of any one matrix, so that an int can count its workspace */

/* Counted in doubles. */
int64_t pt_solve_workspace(int64_t size, int64_t columns);
/* Replaces `b`, which is size by columns, by the solution of A Z = B or of its transposed system. False if A is
 * singular. */
bool pt_solve(const double *a, bool transposed, double *b, int64_t size, int64_t columns, double *work);

typedef struct pt_triangle {
    bool is_upper;
    bool is_unit; /* its diagonal is taken for ones, and is no part of it */
} pt_triangle;

void pt_solve_triangle(const double *a, pt_triangle triangle, bool transposed, double *b, int64_t size,
                       int64_t columns);
/* Zeroes all else in a batch of square matrices, which have `count` elements together. */
void pt_keep_triangles(double *matrices, pt_triangle triangle, int64_t count, int64_t size);

typedef struct pt_determinant {
    double sign, logarithm;
} pt_determinant;

/* It takes the workspace of a system without columns. */
pt_determinant pt_determinant_of(const double *a, int64_t size, double *work);
/* Replaces one triangle by its factor. False if the matrix is not positive definite. */
bool pt_cholesky(double *a, bool is_upper, int64_t size);

int64_t pt_eigh_workspace(int64_t size);
/* This and pt_svd_compute() are false if an element is not finite, or the iteration does not converge. */
bool pt_eigh(const double *a, bool reads_upper, int64_t size, double *values, double *vectors, double *work);

typedef struct pt_svd {
    int64_t rows, columns;
    bool is_full; /* U and VH are square */
    double *u, *s, *vh;
} pt_svd;

int64_t pt_svd_workspace(const pt_svd *svd);
bool pt_svd_compute(const pt_svd *svd, const double *a, double *work);

#endif
