#include "kernels/parallel.h"
#include "measure/seats.h"
#include "support/testing.h"

#include <pthread.h>

enum { THREADS = 3, RUNS = 20, NEVER = 99 };

typedef struct script {
    size_t count, fails_from, exhausts_at, ends_at, run_bytes;
    bool stays_alone;

    pthread_t caller;
    size_t taken, shared, seats;
    bool is_over;
} script;

typedef struct result {
    size_t square, runs;
    int threads;
} result;

static bool run(const void *context, pt_seat *seat) {
    const script *s = context;
    if (!seat->state)
        seat->state = PT_NEW(seat->arena, result);
    if (seat->number >= s->fails_from)
        return pt_fail(seat->error, "run %zu fails", seat->number);
    if (seat->number == s->exhausts_at)
        pt_exhausted(seat->scratch);
    pt_buffer_release(pt_buffer_new(seat->pool, s->run_bytes, seat->error));
    result *r = seat->state;
    *r = (result){seat->number * seat->number, r->runs + 1, pt_thread_count()};
    seat->stays_alone = s->stays_alone;
    return true;
}

static bool take(void *context, const pt_seat *seat) {
    script *s = context;
    const result *r = seat->state;
    assert_true(pthread_equal(pthread_self(), s->caller));
    assert_int_equal(r->square, s->taken * s->taken);
    assert_int_equal(r->threads, seat->is_alone ? THREADS : 1);
    s->shared += !seat->is_alone;
    s->seats += r->runs == 1;
    s->is_over = s->taken++ == s->ends_at;
    return true;
}

static script usual(void) {
    return (script){RUNS, NEVER, NEVER, NEVER, .caller = pthread_self()};
}

static bool play(pt_arena *arena, script *s, pt_error *error) {
    pt_set_thread_count(THREADS);
    const pt_sample_job job = {pt_program_new(arena), s->count, run, take, &s->is_over, s};
    const bool done = pt_run_in_seats(arena, &job, error);
    assert_int_equal(pt_thread_count(), THREADS);
    return done;
}

static void all_but_the_first_share_the_threads(void **state) {
    pt_error error;
    script s = usual();
    assert_done(play(*state, &s, &error), error);
    assert_int_equal(s.taken, RUNS);
    assert_int_equal(s.shared, RUNS - 1);
    assert_int_equal(s.seats, 1 + THREADS);
}

static void few_large_or_dependent_runs_keep_one_seat(void **state) {
    script scripts[] = {usual(), usual(), usual()};
    scripts[0].count = 8;
    scripts[1].run_bytes = 129 << 20;
    scripts[1].count = 9;
    scripts[2].stays_alone = true;
    for (script *s = scripts; s < scripts + PT_COUNT(scripts); s++) {
        pt_error error;
        assert_done(play(*state, s, &error), error);
        assert_int_equal(s->taken, s->count);
        assert_int_equal(s->seats, 1);
    }
}

static void the_first_failure_is_reported_unless_the_job_was_over(void **state) {
    for (size_t at = 0; at <= 2 * (size_t)THREADS; at++) {
        pt_error error;
        script failing = usual(), exhausting = usual(), ending = usual();
        failing.fails_from = exhausting.exhausts_at = ending.ends_at = at;
        ending.fails_from = at + 1;
        assert_refused(play(*state, &failing, &error), error, pt_format(*state, "run %zu fails", at));
        assert_int_equal(failing.taken, at);
        assert_refused(play(*state, &exhausting, &error), error, "out of memory");
        assert_int_equal(exhausting.taken, at);
        assert_done(play(*state, &ending, &error), error);
        assert_int_equal(ending.taken, at + 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(all_but_the_first_share_the_threads),
                                       TEST(few_large_or_dependent_runs_keep_one_seat),
                                       TEST(the_first_failure_is_reported_unless_the_job_was_over)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
