/* Many samples, side by side. The ops of a small model are too short to share out well, and a picture is decoded on one
 * thread, so there each thread takes whole samples. They are taken in order, so results are those of a single thread.
 */
#ifndef PT_MEASURE_SEATS_H
#define PT_MEASURE_SEATS_H

#include "ir/buffer.h"
#include "ir/program.h"

/* Where one run after another takes place. */
typedef struct pt_seat {
    pt_arena *arena, *scratch; /* the second lasts until the run has been taken */
    pt_pool *pool;             /* for its sessions */
    pt_error *error;
    bool is_alone; /* no other runs at the same time */
    size_t number; /* of the run */

    /* For the job to set. */
    void *state;
    bool stays_alone; /* as it must once a run has changed what the next one reads */
} pt_seat;

typedef struct pt_sample_job {
    const pt_program *program; /* whose weights each seat will hold */
    size_t count;
    /* On any thread. It changes nothing but the seat, unless that is alone. */
    bool (*run)(const void *context, pt_seat *seat);
    /* On the caller's thread, in order. */
    bool (*take)(void *context, const pt_seat *seat);
    const bool *is_over; /* which `take` may set, or NULL */
    void *context;
} pt_sample_job;

/* The first run is alone, and shows whether the others can be side by side. Ends at the first that fails. */
bool pt_run_in_seats(pt_arena *arena, const pt_sample_job *job, pt_error *error);

#endif
