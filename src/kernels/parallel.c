#include "kernels/parallel.h"

#include <omp.h>

/* Below this many operations, waking another thread costs more than it saves. */
static const double work_per_thread = 8192;

void pt_parallel_for(int64_t count, int64_t cost, pt_loop_part *part, void *context) {
    if (count <= 0)
        return;
    double worth = (double)count * (double)cost / work_per_thread;
    int threads = worth < 2 || omp_in_parallel() ? 1 : pt_thread_count();
    threads = worth < threads ? (int)worth : threads;
    threads = count < threads ? (int)count : threads;
    if (threads <= 1) {
        part(context, 0, count, 0);
        return;
    }
#pragma omp parallel num_threads(threads)
    {
        int64_t worker = omp_get_thread_num(), workers = omp_get_num_threads();
        part(context, count * worker / workers, count * (worker + 1) / workers, (int)worker);
    }
}

int pt_thread_count(void) {
    return omp_get_max_threads();
}

void pt_set_thread_count(int count) {
    omp_set_num_threads(count);
}
