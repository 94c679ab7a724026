#include "kernels/map.h"

#include "base/arena.h"
#include "kernels/parallel.h"

#include <string.h>

/* The output's axes without those of size 1, innermost first, and merged where every input allows it. */
typedef struct map_job {
    pt_map_loop *loop;
    const void *constants;
    char *out;
    const char *in[PT_MAP_INPUTS];
    int64_t out_size, in_size; /* bytes of an element */
    int rank;
    int64_t dims[PT_MAX_RANK];
    int64_t strides[PT_MAP_INPUTS][PT_MAX_RANK]; /* in bytes; 0 along an axis that is broadcast */
} map_job;

static void merge_axes(map_job *job, const pt_shape *shape, const pt_array *const in[PT_MAP_INPUTS]) {
    int64_t spans[PT_MAP_INPUTS] = {job->in_size, job->in_size, job->in_size};
    unsigned previous = ~0U;
    for (int back = 1; back <= shape->rank; back++) {
        int64_t size = shape->dims[shape->rank - back];
        unsigned advancing = 0;
        if (size == 1)
            continue;
        for (int k = 0; k < PT_MAP_INPUTS; k++)
            if (back <= in[k]->shape.rank && in[k]->shape.dims[in[k]->shape.rank - back] != 1)
                advancing |= 1U << k;
        if (advancing != previous) {
            for (int k = 0; k < PT_MAP_INPUTS; k++)
                job->strides[k][job->rank] = advancing >> k & 1 ? spans[k] : 0;
            job->dims[job->rank++] = 1;
        }
        job->dims[job->rank - 1] *= size;
        for (int k = 0; k < PT_MAP_INPUTS; k++)
            spans[k] *= advancing >> k & 1 ? size : 1;
        previous = advancing;
    }
    if (job->rank == 0) {
        job->dims[job->rank++] = 1;
        for (int k = 0; k < PT_MAP_INPUTS; k++)
            job->strides[k][0] = job->in_size;
    }
}

enum { REPEATED_BYTES = 1024, BLOCK_BYTES = 32 };

/* Fills at least `bytes` of `run` with copies of an element. */
static void repeat(char *run, const char *element, int64_t size, int64_t bytes) {
    uint64_t word = 0;
    if (size == sizeof(uint64_t)) {
        memcpy(&word, element, sizeof word);
    } else if (size == sizeof(uint32_t)) {
        uint32_t half;
        memcpy(&half, element, sizeof half);
        word = half * 0x100000001U;
    } else {
        word = (uint8_t)*element * 0x101010101010101U;
    }
    const uint64_t block[BLOCK_BYTES / sizeof word] = {word, word, word, word};
    for (int64_t done = 0; done < bytes; done += BLOCK_BYTES)
        memcpy(run + done, block, sizeof block);
}

static void map_row(const map_job *job, char *out, const int64_t offsets[PT_MAP_INPUTS], int64_t column,
                    int64_t count) {
    _Alignas(64) char repeated[PT_MAP_INPUTS][REPEATED_BYTES];
    int64_t step = count;
    for (int k = 0; k < PT_MAP_INPUTS; k++)
        if (job->strides[k][0] == 0) {
            step = PT_MIN(count, REPEATED_BYTES / job->in_size);
            repeat(repeated[k], job->in[k] + offsets[k], job->in_size, step * job->in_size);
        }
    for (int64_t done = 0; done < count; done += step) {
        const void *in[PT_MAP_INPUTS];
        for (int k = 0; k < PT_MAP_INPUTS; k++)
            in[k] = job->strides[k][0] ? job->in[k] + offsets[k] + (column + done) * job->in_size : repeated[k];
        job->loop(PT_MIN(step, count - done), out + done * job->out_size, in, job->constants);
    }
}

static void move_along(const map_job *job, int axis, int64_t steps, int64_t *index, int64_t offsets[PT_MAP_INPUTS]) {
    index[axis] += steps;
    for (int k = 0; k < PT_MAP_INPUTS; k++)
        offsets[k] += steps * job->strides[k][axis];
}

static void map_part(void *context, int64_t first, int64_t end, int worker) {
    const map_job *job = context;
    int64_t index[PT_MAX_RANK] = {0}, offsets[PT_MAP_INPUTS] = {0};
    int64_t column = first % job->dims[0], row = first / job->dims[0];
    for (int axis = 1; axis < job->rank; row /= job->dims[axis++])
        move_along(job, axis, row % job->dims[axis], index, offsets);
    for (; first < end; column = 0) {
        int64_t count = PT_MIN(job->dims[0] - column, end - first);
        map_row(job, job->out + first * job->out_size, offsets, column, count);
        first += count;
        for (int axis = 1; axis < job->rank; axis++) {
            bool wraps = index[axis] + 1 == job->dims[axis];
            move_along(job, axis, wraps ? -index[axis] : 1, index, offsets);
            if (!wraps)
                break;
        }
    }
}

static pt_map_loop *loop_for(const pt_formula *formula, pt_dtype dtype) {
    switch (dtype) {
    case PT_FP32: return formula->fp32[pt_best_isa()];
    case PT_FP64: return formula->fp64;
    case PT_INT64: return formula->int64;
    default: return formula->boolean;
    }
}

void pt_apply(const pt_formula *formula, const pt_array *out, const pt_array in[PT_MAP_INPUTS], const void *constants) {
    int64_t count = pt_shape_count(&out->shape);
    if (count == 0)
        return;
    /* An input that is not read is given another's data, so that loops need no tests. */
    const pt_array *present = in[0].data ? &in[0] : in[1].data ? &in[1] : &in[2], *operands[PT_MAP_INPUTS];
    map_job job = {.loop = loop_for(formula, present->dtype),
                   .constants = constants,
                   .out = out->data,
                   .out_size = (int64_t)pt_dtype_size(out->dtype),
                   .in_size = (int64_t)pt_dtype_size(present->dtype)};
    for (int k = 0; k < PT_MAP_INPUTS; k++) {
        operands[k] = in[k].data ? &in[k] : present;
        job.in[k] = operands[k]->data;
    }
    merge_axes(&job, &out->shape, operands);
    pt_parallel_for(count, 2, map_part, &job);
}
