#include "measure/seats.h"

#include "ir/weight.h"
#include "kernels/parallel.h"

/* No more runs than this share one seat, so that beyond it memory does not depend on their number. */
enum { MOST_SEATS = 8 };
/* Each seat packs the weights for itself. A larger model keeps all threads busy with one sample. */
enum { MOST_WEIGHT_BYTES = 32 << 20, MOST_RUN_BYTES = 128 << 20 };

typedef struct place {
    pt_seat seat;
    const pt_sample_job *job;
    pt_error error;
    bool is_done;
} place;

typedef struct row {
    pt_arena *arena;
    place *places;
    size_t count;
} row;

static void free_root(void *arena) {
    pt_arena_free(arena);
}

/* A tree of arenas unwinds on one thread, so each seat has a tree. */
static row new_row(pt_arena *parent, const pt_sample_job *job, size_t count) {
    pt_arena *arena = pt_arena_new(parent);
    place *places = PT_ARRAY(arena, place, count);
    for (place *p = places; p < places + count; p++) {
        *p = (place){{pt_arena_root(), .error = &p->error, .is_alone = count == 1}, .job = job};
        if (!p->seat.arena)
            pt_exhausted(arena);
        pt_defer(arena, free_root, p->seat.arena);
    }
    return (row){arena, places, count};
}

static size_t count_seats(const pt_sample_job *job, const pt_seat *first) {
    if (job->count <= MOST_SEATS || first->stays_alone || pt_pool_peak_bytes(first->pool) > MOST_RUN_BYTES ||
        pt_program_weight_bytes(job->program) > MOST_WEIGHT_BYTES)
        return 1;
    return (size_t)PT_MIN(pt_thread_count(), MOST_SEATS);
}

static bool run_guarded(void *context, pt_error *error) {
    place *p = context;
    if (!p->seat.pool) {
        p->seat.scratch = pt_arena_new(p->seat.arena);
        p->seat.pool = pt_pool_new(p->seat.arena);
    }
    pt_arena_clear(p->seat.scratch);
    return p->job->run(p->job->context, &p->seat);
}

static void run_places(void *places, int64_t first, int64_t end, int worker) {
    const int threads = pt_thread_count();
    for (place *p = (place *)places + first; p < (place *)places + end; p++) {
        pt_set_thread_count(p->seat.is_alone ? threads : 1);
        p->is_done = pt_guarded(p->seat.arena, run_guarded, p, &p->error);
    }
    pt_set_thread_count(threads);
}

static bool is_over(const pt_sample_job *job) {
    return job->is_over && *job->is_over;
}

static bool run_turn(row seats, size_t first, pt_error *error) {
    const pt_sample_job *job = seats.places->job;
    const size_t count = PT_MIN(seats.count, job->count - first);
    for (size_t i = 0; i < count; i++)
        seats.places[i].seat.number = first + i;
    pt_parallel_for((int64_t)count, INT32_MAX, run_places, seats.places);
    for (const place *p = seats.places; p < seats.places + count && !is_over(job); p++) {
        if (!p->is_done)
            *error = p->error;
        if (!p->is_done || !job->take(job->context, &p->seat))
            return false;
    }
    return true;
}

bool pt_run_in_seats(pt_arena *arena, const pt_sample_job *job, pt_error *error) {
    row seats = new_row(arena, job, 1);
    bool done = !job->count || run_turn(seats, 0, error);
    const size_t count = done && !is_over(job) ? count_seats(job, &seats.places->seat) : 1;
    if (count > 1) {
        pt_arena_free(seats.arena);
        seats = new_row(arena, job, count);
    }
    for (size_t first = 1; done && first < job->count && !is_over(job); first += count)
        done = run_turn(seats, first, error);
    pt_arena_free(seats.arena);
    return done;
}
