#include "base/arena.h"
#include "kernels/gemm.h"
#include "kernels/parallel.h"
#include "kernels/real.h"

#include <string.h>

typedef struct batch_job {
    pt_product product;
    const pt_batches *batches;
    pt_shape all;
} batch_job;

static void widen(pt_shape *all, const pt_shape *batch) {
    for (int back = 1; back <= batch->rank; back++)
        if (batch->dims[batch->rank - back] != 1)
            all->dims[all->rank - back] = batch->dims[batch->rank - back];
}

static pt_shape all_batches(const pt_batches *batches) {
    pt_shape all = {.rank = PT_MAX(batches->out.rank, PT_MAX(batches->a.rank, batches->b.rank))};
    for (int axis = 0; axis < all.rank; axis++)
        all.dims[axis] = 1;
    widen(&all, &batches->a);
    widen(&all, &batches->b);
    widen(&all, &batches->out);
    return all;
}

/* Which of an array's matrices takes part in the product at `index`. */
static int64_t matrix_at(const pt_shape *all, const pt_shape *batch, int64_t index) {
    int64_t matrix = 0, stride = 1;
    for (int back = 1; back <= batch->rank; back++) {
        int64_t size = batch->dims[batch->rank - back];
        matrix += index % size * stride;
        stride *= size;
        index /= all->dims[all->rank - back];
    }
    return matrix;
}

static void multiply_part(void *context, int64_t first, int64_t end, int worker) {
    const batch_job *job = context;
    for (int64_t index = first; index < end; index++) {
        pt_product p = job->product;
        p.a.data = pt_real_at(p.dtype, p.a.data, matrix_at(&job->all, &job->batches->a, index) * p.rows * p.depth);
        p.b.data = (const char *)p.b.data + matrix_at(&job->all, &job->batches->b, index) * p.depth * p.columns *
                                                (int64_t)pt_dtype_size(pt_matrix_dtype(&p.b, p.dtype));
        p.out = pt_real_at(p.dtype, p.out, matrix_at(&job->all, &job->batches->out, index) * p.rows * p.columns);
        pt_gemm(&p);
    }
}

void pt_gemm_batched(const pt_product *product, const pt_batches *batches) {
    batch_job job = {*product, batches, all_batches(batches)};
    pt_product *p = &job.product;
    int64_t count = pt_shape_count(&job.all), in_a = pt_shape_count(&batches->a), in_b = pt_shape_count(&batches->b),
            in_out = pt_shape_count(&batches->out);
    if (in_out == 0 || p->rows == 0 || p->columns == 0)
        return;
    if (in_b == 1 && in_a == count && in_out == count && !p->a.transposed) {
        p->rows *= count;
        pt_gemm(p);
    } else if (in_out == 1 && in_a == count && in_b == count && p->a.transposed && !p->b.transposed) {
        p->depth *= count;
        pt_gemm(p);
    } else if (in_out != count) {
        memset(p->out, 0, pt_real_bytes(p->dtype, in_out * p->rows * p->columns));
        p->beta = 1;
        multiply_part(&job, 0, count, 0);
    } else if (count < pt_thread_count()) {
        multiply_part(&job, 0, count, 0);
    } else {
        pt_parallel_for(count, pt_dim_mul(p->rows * p->columns, p->depth), multiply_part, &job);
    }
}
