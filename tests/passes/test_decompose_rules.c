/* Every rule against its op's kernel, on the op's recorded cases: values and gradients, in four precisions. */
#include "base/text.h"
#include "passes/decompose/expand.h"
#include "support/op_checks.h"
#include "support/op_program.h"
#include "support/programs.h"

#include <stdlib.h>

/* In 16 bits a gradient rule may start from a rounded result. */
static const struct {
    pt_dtype dtype;
    double tolerance;
} precisions[] = {{PT_FP64, 1e-11}, {PT_FP32, 2e-5}, {PT_FP16, 2e-3}, {PT_BF16, 2e-2}};

typedef struct trial {
    const op_case *source;
    pt_target *target;
    pt_map *applied; /* the types of the ops that were decomposed, in a scope for each precision */
    pt_error error;
} trial;

static bool decompose(trial *t, pt_program *program, pt_dtype dtype) {
    pt_outcomes outcomes;
    bool had_grad = t->source->def->grad && count_ops(program, t->source->def->grad->type);
    if (!pt_decompose(program->arena, program, t->target, &outcomes, &t->error))
        return false;
    PT_EACH(each, outcomes) {
        bool is_own = each->type == t->source->def->type || (had_grad && each->type == t->source->def->grad->type);
        if (is_own && !each->reason)
            *pt_map_slot(t->target->arena, t->applied, dtype, each->type) = t;
        if (each->reason && pt_starts_with(each->reason, "building"))
            return pt_fail(&t->error, "%s", each->reason);
    }
    return !*program_errors(program) || pt_fail(&t->error, "%s", program_errors(program));
}

/* Outputs that only a gradient op reads go with their op, unless something fetches them. */
static void fetch_checked_outputs(const op_case *variant, pt_program *program) {
    pt_block *block = program->blocks.at[0];
    PT_EACH(output, variant->outputs)
        if (output->value.kind != PT_VALUE_NONE)
            pt_block_find(block, output->name)->flags |= PT_PERSISTABLE;
}

static bool agrees(trial *t, const op_case *variant, op_program_options options, double tolerance, pt_dtype dtype) {
    op_case expected, got;
    pt_program *program = op_case_program(variant->arena, variant, options, &t->error);
    if (!program || !op_case_run_program(variant, program, options.backward, &expected, &t->error))
        return false;
    fetch_checked_outputs(variant, program);
    if (!decompose(t, program, dtype) || !op_case_run_program(variant, program, options.backward, &got, &t->error))
        return false;
    expected.tolerance = tolerance;
    return op_case_compare(&expected, &got, options.backward, &t->error);
}

static int count_failures(trial *t) {
    int failures = 0;
    pt_rng rng = {1};
    for (size_t i = 0; i < PT_COUNT(precisions); i++) {
        op_case variant = op_case_in_precision(t->source, precisions[i].dtype);
        for (int unknown = 0; unknown <= 2; unknown++) {
            op_program_options options = {t->source->has_gradient, unknown / 2.0, &rng};
            if (agrees(t, &variant, options, precisions[i].tolerance, precisions[i].dtype))
                continue;
            print_error("%s (%s) in %s, with %d%% of sizes unknown: %s\n", t->source->def->type, t->source->name,
                        pt_dtype_name(precisions[i].dtype), 50 * unknown, t->error.message);
            failures++;
            break;
        }
    }
    return failures;
}

static bool has_rule(const pt_op_def *def) {
    return def->decompose || (def->grad && def->grad->decompose);
}

/* PROGTOOL_CASES names a file of more cases, such as tests/conformance/run.py writes. */
static op_cases cases_with_rules(pt_arena *arena) {
    op_cases cases = {0};
    pt_map loaded = {0};
    pt_error error;
    if (getenv("PROGTOOL_CASES"))
        assert_done(op_cases_load(arena, getenv("PROGTOOL_CASES"), &cases, &error), error);
    for (size_t i = 0; i < pt_op_def_count; i++) {
        const char *family = pt_op_defs[i]->family;
        if (!has_rule(pt_op_defs[i]) || pt_map_get(&loaded, 0, family))
            continue;
        *pt_map_slot(arena, &loaded, 0, family) = arena;
        const char *path = pt_format(arena, SOURCE_DIR "/tests/ops/cases/%s.jsonl", family);
        assert_done(op_cases_load(arena, path, &cases, &error), error);
    }
    return cases;
}

static void every_rule_agrees_with_its_kernel(void **state) {
    pt_map applied = {0};
    trial t = {.target = pt_target_load(*state, "primitive", &t.error), .applied = &applied};
    op_cases cases = cases_with_rules(*state);
    int failures = 0;
    PT_EACH(each, cases) {
        t.source = each;
        if (!each->covered_by && has_rule(each->def))
            failures += count_failures(&t);
    }
    pt_text untried = {.arena = *state};
    for (size_t i = 0; i < pt_op_def_count; i++)
        for (size_t p = 0; pt_op_defs[i]->decompose && p < PT_COUNT(precisions); p++)
            if (!pt_map_get(&applied, precisions[p].dtype, pt_op_defs[i]->type))
                pt_text_printf(&untried, " %s in %s", pt_op_defs[i]->type, pt_dtype_name(precisions[p].dtype));
    assert_string_equal(pt_text_string(&untried), "");
    assert_int_equal(failures, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(every_rule_agrees_with_its_kernel)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
