#include "kernels/chain.h"

#include "base/arena.h"
#include "kernels/convert.h"
#include "kernels/lanes.h"
#include "kernels/parallel.h"

enum { PIECE = 512 /* elements that go through all stages together */, LANES = 8 };

static bool describe_input(pt_chain_input *input, const pt_array *array, const pt_shape *shape) {
    *input = (pt_chain_input){array->data, array->dtype, .repeats = 1, .count = 1};
    bool has_ended = false;
    for (int back = 1; array->data && back <= shape->rank; back++) {
        int64_t size = shape->dims[shape->rank - back];
        bool advances = back <= array->shape.rank && array->shape.dims[array->shape.rank - back] != 1;
        if (advances && has_ended)
            return false;
        if (advances)
            input->count *= size;
        else if (input->count == 1)
            input->repeats *= size;
        else
            has_ended |= size != 1;
    }
    return !array->data || pt_chain_takes(array->dtype);
}

bool pt_chain_add(pt_chain *chain, const pt_stage *stage) {
    int64_t elements = pt_shape_count(&stage->out.shape);
    if (chain->length == PT_CHAIN_STAGES || elements <= 0 || (chain->length && elements != chain->elements) ||
        !pt_chain_takes(stage->out.dtype) || (stage->formula && !stage->formula->fp32))
        return false;
    pt_chain_link *link = &chain->links[chain->length];
    link->loop = stage->formula ? stage->formula->fp32[pt_best_isa()] : NULL;
    link->constants = stage->constants;
    link->dtype = stage->out.dtype;
    for (int k = 0; k < PT_MAP_INPUTS; k++)
        if (!describe_input(&link->in[k], &stage->in[k], &stage->out.shape))
            return false;
    chain->elements = elements;
    chain->length++;
    return true;
}

/* Where a thread is in one input, and that input's part of the current piece if it had to be written out. */
typedef struct cursor {
    _Alignas(64) float piece[PIECE + LANES];
    int64_t index, repeats_left;
    int64_t uniform; /* the element that fills all of `piece`, or -1 */
} cursor;

PT_INLINE const float *next_run(const pt_chain_input *in, cursor *c, int64_t count) {
    if (in->dtype == PT_FP32 && c->index + count <= in->count) {
        const float *run = (const float *)in->data + c->index;
        c->index = c->index + count == in->count ? 0 : c->index + count;
        return run;
    }
    for (int64_t done = 0, run; done < count; done += run) {
        run = PT_MIN(count - done, in->count - c->index);
        pt_convert_here(PT_FP32, c->piece + done, in->dtype,
                        (const char *)in->data + (size_t)c->index * pt_dtype_size(in->dtype), run);
        c->index = c->index + run == in->count ? 0 : c->index + run;
    }
    return c->piece;
}

PT_INLINE const float *next_repeats(const pt_chain_input *in, cursor *c, int64_t count) {
    for (int64_t done = 0, run; done < count; done += run) {
        run = PT_MIN(count - done, c->repeats_left);
        if (c->uniform != c->index) {
            float x = in->dtype == PT_FP32 ? ((const float *)in->data)[c->index]
                                           : (float)pt_load_double(in->dtype, in->data, c->index);
            for (int64_t i = done; i < done + run; i += LANES)
                *(pt_floats8 *)(c->piece + i) = (pt_floats8){x, x, x, x, x, x, x, x};
            c->uniform = run == PIECE ? c->index : -1;
        }
        c->repeats_left -= run;
        if (!c->repeats_left) {
            c->repeats_left = in->repeats;
            c->index = c->index + 1 == in->count ? 0 : c->index + 1;
        }
    }
    return c->piece;
}

/* Returns where the result is: in `out`, unless there is no formula. */
PT_INLINE const float *apply_link(const pt_chain *chain, const pt_chain_link *link, cursor *cursors, const float *sofar,
                                  float *out, int64_t count) {
    const void *in[PT_MAP_INPUTS];
    for (int k = 0; k < PT_MAP_INPUTS; k++) {
        const pt_chain_input *input = &link->in[k];
        in[k] = !input->data || input->data == chain ? sofar
                : input->repeats == 1                ? next_run(input, &cursors[k], count)
                                                     : next_repeats(input, &cursors[k], count);
    }
    if (!link->loop)
        return in[0];
    link->loop(count, out, in, link->constants);
    return out;
}

typedef struct chain_job {
    const pt_chain *chain;
    void *out;
} chain_job;

PT_INLINE void run_piece(const chain_job *job, cursor cursors[][PT_MAP_INPUTS], float *wide, int64_t first,
                         int64_t count) {
    _Alignas(64) uint16_t narrow[PIECE];
    const float *sofar = wide;
    int stage = 0;
    for (; stage + 1 < job->chain->length; stage++) {
        const pt_chain_link *link = &job->chain->links[stage];
        sofar = apply_link(job->chain, link, cursors[stage], sofar, wide, count);
        if (link->dtype != PT_FP32) {
            pt_convert_here(link->dtype, narrow, PT_FP32, sofar, count);
            pt_convert_here(PT_FP32, wide, link->dtype, narrow, count);
            sofar = wide;
        }
    }
    const pt_chain_link *last = &job->chain->links[stage];
    void *out = (char *)job->out + (size_t)first * pt_dtype_size(last->dtype);
    sofar = apply_link(job->chain, last, cursors[stage], sofar, last->dtype == PT_FP32 ? out : wide, count);
    if (sofar != out)
        pt_convert_here(last->dtype, out, PT_FP32, sofar, count);
}

PT_VECTORIZED(run_pieces, (void *context, int64_t first, int64_t end, int worker), (context, first, end, worker)) {
    const chain_job *job = context;
    const pt_chain *chain = job->chain;
    _Alignas(64) float wide[PIECE] = {0};
    cursor cursors[PT_CHAIN_STAGES][PT_MAP_INPUTS];
    first *= PIECE;
    end = PT_MIN(end * PIECE, chain->elements);
    for (int stage = 0; stage < PT_MAX(chain->length, 1); stage++)
        for (int k = 0; k < PT_MAP_INPUTS; k++) {
            const pt_chain_input *in = &chain->links[stage].in[k];
            cursors[stage][k].index = first / in->repeats % in->count;
            cursors[stage][k].repeats_left = in->repeats - first % in->repeats;
            cursors[stage][k].uniform = -1;
        }
    for (; first < end; first += PIECE)
        run_piece(job, cursors, wide, first, PT_MIN(PIECE, end - first));
}

void pt_chain_run(const pt_chain *chain, void *out) {
    pt_parallel_for(pt_divide_up(chain->elements, PIECE), (int64_t)PIECE * chain->length, run_pieces[pt_best_isa()],
                    &(chain_job){chain, out});
}
