#include "kernels/chain.h"

#include "base/arena.h"
#include "kernels/convert.h"
#include "kernels/extent.h"
#include "kernels/halves.h"
#include "kernels/lanes.h"
#include "kernels/parallel.h"

#include <string.h>

enum { PIECE = 512 /* elements that go through all stages together */, LANES = 8, LEAST_SPAN = 64 };

int pt_chain_link_of(const pt_chain *chain, const void *data) {
    for (int link = chain->length - 1; link >= 0; link--)
        if (data == &chain->links[link])
            return link;
    return PT_NO_LINK;
}

/* From the last axis back, it may be broadcast, advance, be broadcast and advance again. */
static bool describe_input(pt_chain_input *input, const pt_array *array, const pt_shape *shape) {
    enum { REPEATS, COUNT, CYCLES, SPANS, PARTS };
    int64_t sizes[PARTS] = {1, 1, 1, 1};
    for (int back = 1, part = REPEATS; back <= shape->rank; back++) {
        int64_t size = shape->dims[shape->rank - back];
        bool advances = back <= array->shape.rank && array->shape.dims[array->shape.rank - back] != 1;
        part += size != 1 && advances != (part == COUNT || part == SPANS);
        if (part == PARTS)
            return false;
        sizes[part] *= size;
    }
    *input = (pt_chain_input){.data = array->data,
                              .link = PT_NO_LINK,
                              .dtype = array->dtype,
                              .repeats = sizes[COUNT] == 1 ? 1 : sizes[REPEATS],
                              .count = sizes[COUNT],
                              .span = sizes[REPEATS] * sizes[COUNT] * sizes[CYCLES]};
    return pt_chain_takes(array->dtype) && (sizes[SPANS] == 1 || input->span >= LEAST_SPAN);
}

bool pt_chain_add(pt_chain *chain, const pt_stage *stage) {
    int64_t elements = pt_shape_count(&stage->out.shape);
    if (chain->length == PT_CHAIN_STAGES || elements <= 0 || (chain->length && elements != chain->elements) ||
        !pt_chain_takes(stage->out.dtype) || (stage->formula && !stage->formula->fp32))
        return false;
    pt_chain_link *link = &chain->links[chain->length];
    *link = (pt_chain_link){.loop = stage->formula ? stage->formula->fp32[pt_best_isa()] : NULL,
                            .constants = stage->constants,
                            .recipe = stage->recipe,
                            .dtype = stage->out.dtype,
                            .last_reader = chain->length};
    for (int k = 0; k < PT_MAP_INPUTS; k++) {
        link->in[k].link = pt_chain_link_of(chain, stage->in[k].data);
        if (stage->in[k].data && link->in[k].link == PT_NO_LINK &&
            !describe_input(&link->in[k], &stage->in[k], &stage->out.shape))
            return false;
    }
    for (int k = 0; k < PT_MAP_INPUTS; k++)
        if (link->in[k].link != PT_NO_LINK)
            chain->links[link->in[k].link].last_reader = chain->length;
    chain->elements = elements;
    chain->length++;
    return true;
}

/* Where a thread is in one array. */
typedef struct cursor {
    const pt_chain_input *in;
    const char *data; /* of the present span */
    int64_t index, repeats_left, span_left;
    float *room;        /* for a piece that has to be written out */
    bool is_laid_out;   /* a short cycle stands in `room`, over and over, so that a piece can start anywhere in it */
    int64_t uniform;    /* the repeated element that fills all of `room`, or -1 */
    int64_t index_step; /* over a whole piece */
} cursor;

enum { CURSOR_FLOATS = 2 * PIECE + 2 * LANES };

PT_INLINE void lay_out_cycle(cursor *c) {
    const int64_t count = c->in->count, wanted = PT_MIN(PIECE, c->span_left) + count;
    pt_convert_here(PT_FP32, c->room, c->in->dtype, c->data, count);
    for (int64_t done = count; done < wanted; done *= 2)
        memcpy(c->room + done, c->room, (size_t)PT_MIN(done, wanted - done) * sizeof(float));
}

PT_INLINE void seek(cursor *c, int64_t element) {
    const pt_chain_input *in = c->in;
    c->data = (const char *)in->data + (size_t)(element / in->span * in->count) * pt_dtype_size(in->dtype);
    c->index = element / in->repeats % in->count;
    c->repeats_left = in->repeats - element % in->repeats;
    c->span_left = in->span - element % in->span;
    c->is_laid_out = in->repeats == 1 && in->count <= PIECE && in->count < in->span;
    c->uniform = -1;
    c->index_step = PIECE % in->count;
    if (c->is_laid_out)
        lay_out_cycle(c);
}

PT_INLINE const float *next_cycles(cursor *c, int64_t count) {
    const float *piece = c->room + c->index;
    c->index += count == PIECE ? c->index_step : count % c->in->count;
    c->index -= c->index >= c->in->count ? c->in->count : 0;
    return piece;
}

PT_INLINE const float *next_run(cursor *c, int64_t count) {
    const pt_chain_input *in = c->in;
    if (in->dtype == PT_FP32 && c->index + count <= in->count) {
        const float *run = (const float *)c->data + c->index;
        c->index = c->index + count == in->count ? 0 : c->index + count;
        return run;
    }
    for (int64_t done = 0, run; done < count; done += run) {
        run = PT_MIN(count - done, in->count - c->index);
        pt_convert_here(PT_FP32, c->room + done, in->dtype, c->data + (size_t)c->index * pt_dtype_size(in->dtype), run);
        c->index = c->index + run == in->count ? 0 : c->index + run;
    }
    return c->room;
}

PT_INLINE const float *next_repeats(cursor *c, int64_t count) {
    const pt_chain_input *in = c->in;
    for (int64_t done = 0, run; done < count; done += run) {
        run = PT_MIN(count - done, c->repeats_left);
        if (c->uniform != c->index) {
            float x = in->dtype == PT_FP32 ? ((const float *)c->data)[c->index]
                                           : (float)pt_load_double(in->dtype, c->data, c->index);
            for (int64_t i = done; i < done + run; i += LANES)
                *(pt_floats8 *)(c->room + i) = (pt_floats8){x, x, x, x, x, x, x, x};
            c->uniform = run == PIECE ? c->index : -1;
        }
        c->repeats_left -= run;
        if (!c->repeats_left) {
            c->repeats_left = in->repeats;
            c->index = c->index + 1 == in->count ? 0 : c->index + 1;
        }
    }
    return c->room;
}

PT_INLINE const float *next_piece(cursor *c, int64_t count) {
    c->span_left -= count;
    return c->is_laid_out ? next_cycles(c, count) : c->in->repeats == 1 ? next_run(c, count) : next_repeats(c, count);
}

/* A thread's state. */
typedef struct pass {
    const pt_chain *chain;
    cursor cursors[PT_CHAIN_STAGES * PT_MAP_INPUTS], *end_cursor; /* in the order in which they are read */
    float *rooms[PT_CHAIN_STAGES];                                /* for each link's result */
    const float *results[PT_CHAIN_STAGES];
    float peaks[PT_CHAIN_STAGES];
} pass;

/* Returns the next link's first cursor. */
PT_INLINE cursor *apply_link(pass *p, int index, cursor *next, int64_t first, int64_t count) {
    const pt_chain_link *link = &p->chain->links[index];
    const bool is_wide = link->dtype == PT_FP32;
    float *result = is_wide && link->out ? (float *)link->out + first : p->rooms[index];
    const void *in[PT_MAP_INPUTS];
    for (int k = 0; k < PT_MAP_INPUTS; k++)
        in[k] = link->in[k].data                 ? next_piece(next++, count)
                : link->in[k].link != PT_NO_LINK ? p->results[link->in[k].link]
                                                 : result;
    if (link->loop)
        link->loop(count, result, in, link->constants);
    else if (is_wide && !link->out && link->in[0].data && link->last_reader == index + 1)
        result = (float *)in[0];
    else if (is_wide && result != in[0])
        memcpy(result, in[0], (size_t)count * sizeof(float));
    if (!is_wide) {
        const pt_half_loops *loops = pt_half_loops_for(link->dtype);
        const void *exact = link->loop ? result : in[0];
        if (link->out)
            loops->narrow((uint16_t *)link->out + first, exact, count);
        if (link->last_reader != index)
            loops->round(result, exact, count);
    }
    if (link->peak)
        pt_raise_peak_here(&p->peaks[index], result, count);
    p->results[index] = result;
    return next;
}

/* A link takes over the room of the one before if nothing later reads that, so that few are in the cache. */
PT_INLINE void start_pass(pass *p, const pt_chain *chain, float *memory) {
    p->chain = chain;
    p->end_cursor = p->cursors;
    for (int index = chain->first; index < chain->length; index++) {
        bool takes_over = index > chain->first && chain->links[index - 1].last_reader <= index;
        p->rooms[index] = takes_over ? p->rooms[index - 1] : memory;
        p->peaks[index] = 0;
        memory += takes_over ? 0 : PIECE;
        for (const pt_chain_input *in = chain->links[index].in; in < chain->links[index].in + PT_MAP_INPUTS; in++) {
            if (!in->data)
                continue;
            *p->end_cursor++ = (cursor){.in = in, .room = memory};
            memory += PIECE + pt_divide_up(in->count <= PIECE ? in->count : 1, 2 * LANES) * 2 * LANES;
        }
    }
}

PT_VECTORIZED(run_pieces, (void *context, int64_t first, int64_t end, int worker), (context, first, end, worker)) {
    const pt_chain *chain = context;
    _Alignas(64) float memory[PT_CHAIN_STAGES * (PIECE + PT_MAP_INPUTS * CURSOR_FLOATS)];
    pass p;
    start_pass(&p, chain, memory);
    end = PT_MIN(end * PIECE, chain->elements);
    for (int64_t element = first * PIECE, count; element < end; element += count) {
        count = PT_MIN(PIECE, end - element);
        for (cursor *c = p.cursors; c < p.end_cursor; c++) {
            if (!c->span_left)
                seek(c, element);
            count = PT_MIN(count, c->span_left);
        }
        cursor *next = p.cursors;
        for (int index = chain->first; index < chain->length; index++)
            next = apply_link(&p, index, next, element, count);
    }
    for (int index = chain->first; index < chain->length; index++)
        if (chain->links[index].peak)
            pt_raise_shared_peak(chain->links[index].peak, p.peaks[index]);
}

void pt_chain_run(const pt_chain *chain) {
    pt_parallel_for(pt_divide_up(chain->elements, PIECE), (int64_t)PIECE * (chain->length - chain->first),
                    run_pieces[pt_best_isa()], (void *)chain);
}
