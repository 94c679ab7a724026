/* Every op has a recorded case, or else a test that really runs it. */
#include "base/text.h"
#include "io/path.h"
#include "support/command.h"
#include "support/recorded.h"
#include "support/testing.h"

#include <stdlib.h>

/* What the test in that file prints, with support/trace.c at work. It has to pass. */
static const char *trace_of(pt_arena *arena, pt_map *traces, const char *source) {
    void **trace = pt_map_slot(arena, traces, 0, source);
    if (!*trace) {
        setenv("PROGTOOL_TEST_TRACE", "1", true);
        const char *program = pt_format(arena, BINARY_DIR "/tests/%s", pt_path_stem(arena, pt_path_name(source)));
        outcome result = run_executable(make_test_folder(arena), program, "");
        assert_int_equal(result.status, 0);
        *trace = (void *)result.out;
    }
    return *trace;
}

static bool is_run_by(pt_arena *arena, pt_map *traces, const char *source, const char *type) {
    return strstr(trace_of(arena, traces, source), pt_format(arena, "\nran %s\n", type));
}

static bool is_covered(pt_arena *arena, pt_map *traces, const op_cases *cases, const pt_op_def *def) {
    PT_EACH(each, *cases)
        if (each->def == def && (each->covered_by ? is_run_by(arena, traces, each->covered_by, def->type)
                                                  : each->has_gradient || !(def->grad || def->gradient)))
            return true;
    return false;
}

static void every_op_and_gradient_is_tested(void **state) {
    op_cases cases = recorded_cases(*state);
    pt_map traces = {0};
    pt_text missing = {.arena = *state};
    for (size_t i = 0; i < pt_op_def_count; i++) {
        const pt_op_def *def = pt_op_defs[i];
        bool computes = !(def->traits & (PT_TRAIT_FEED | PT_TRAIT_FETCH));
        if (computes && !def->forward && !is_covered(*state, &traces, &cases, def))
            pt_text_printf(&missing, " %s", def->type);
    }
    assert_string_equal(pt_text_string(&missing), "");
}

/* That file has a program with this op, and expects it to be refused. */
static void to_name_an_op_is_not_to_test_it(void **state) {
    assert_false(is_run_by(*state, &(pt_map){0}, "tests/ops/test_image_ops.c", "mul"));
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(every_op_and_gradient_is_tested), TEST(to_name_an_op_is_not_to_test_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
