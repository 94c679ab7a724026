/* The pass `decompose`: its options and its report. */
#include "interp/difference.h"
#include "interp/session.h"
#include "io/npz.h"
#include "io/samples.h"
#include "ops/interface.h"
#include "passes/decompose/expand.h"
#include "passes/manager/pass.h"

static bool apply_patterns(const pt_pass_run *run, pt_target *target, const char *key, bool take) {
    PT_EACH(option, run->options)
        if (pt_equal(option->key, key) && !pt_target_choose(target, option->value, take, run->error))
            return false;
    return true;
}

/* The rules that `only` names apply even to the back end's native ops. */
static pt_target *choose_target(const pt_pass_run *run) {
    pt_target *target = pt_target_load(run->scratch, pt_option_text(run, "backend", "primitive"), run->error);
    if (target && pt_option_text(run, "only", NULL))
        target->taken = target->native = (pt_map){0};
    return target && apply_patterns(run, target, "only", true) && apply_patterns(run, target, "exclude", false) ? target
                                                                                                                : NULL;
}

static void list_rule(const pt_pass_run *run, const pt_target *target, const pt_op_def *def, json_t *rules) {
    const char *verdict = pt_target_takes(target, def->type) ? "decomposed" : "kept";
    pt_dtypes native = pt_target_native_dtypes(target, def);
    pt_text words = {.arena = run->scratch};
    for (pt_dtype dtype = 0; native >> dtype; dtype++)
        if (pt_dtypes_have(native, dtype))
            pt_text_printf(&words, "%s%s", words.count ? ", " : "native in ", pt_dtype_short_name(dtype));
    pt_text_printf(&words, "%s%s", native ? "; else " : "", verdict);
    pt_text_printf(run->text, "  %-34s %s\n", def->type, words.at);
    json_object_set_new(rules, def->type, json_string(words.at));
}

static void list_rules(const pt_pass_run *run, const pt_target *target, json_t *list) {
    json_t *rules = json_object();
    pt_text_add_shown(run->text, pt_format(run->scratch, "%s: %s", target->name, target->about));
    pt_text_add(run->text, target->taken.count ? "\n" : ", which leaves every op whole\n");
    for (size_t i = 0; target->taken.count && i < pt_op_def_count; i++)
        if (pt_rule_name(pt_op_defs[i]) == pt_op_defs[i]->type)
            list_rule(run, target, pt_op_defs[i], rules);
    json_array_append_new(
        list, json_pack("{so,ss,so}", "name", pt_json_string(target->name), "about", target->about, "rules", rules));
}

/* The back end that the options describe or, if they name none, all that ship. */
static bool list_targets(const pt_pass_run *run, const pt_target *chosen) {
    json_t *list = json_array();
    json_object_set_new(run->json, "backends", list);
    if (run->options.count > 1) {
        list_rules(run, chosen, list);
        return true;
    }
    for (size_t i = 0; pt_target_name_at(i); i++) {
        const pt_target *target = pt_target_load(run->scratch, pt_target_name_at(i), run->error);
        if (!target)
            return false;
        list_rules(run, target, list);
    }
    return true;
}

static void report(const pt_pass_run *run, const pt_target *target, pt_outcomes outcomes, size_t ops_before) {
    size_t ops_after = pt_program_op_count(run->program);
    json_t *decomposed = json_object(), *remaining = json_array();
    pt_text_add_shown(run->text, pt_format(run->scratch, "decompose for %s", target->name));
    pt_text_printf(run->text, ": %zu ops became %zu\n", ops_before, ops_after);
    PT_EACH(each, outcomes) {
        if (each->reason)
            continue;
        pt_text_printf(run->text, "  decomposed %zu %s\n", each->count, each->type);
        json_object_set_new(decomposed, each->type, json_integer((json_int_t)each->count));
    }
    PT_EACH(each, outcomes) {
        if (!each->reason)
            continue;
        pt_text_printf(run->text, "  kept %zu %s: %s\n", each->count, each->type, each->reason);
        json_array_append_new(remaining, json_pack("{ss,sI,so}", "type", each->type, "count", (json_int_t)each->count,
                                                   "reason", pt_json_string(each->reason)));
    }
    json_object_update_new(run->json,
                           json_pack("{so,sI,sI,so,so}", "backend", pt_json_string(target->name), "ops_before",
                                     (json_int_t)ops_before, "ops_after", (json_int_t)ops_after, "decomposed",
                                     decomposed, "remaining", remaining));
}

/* Those of the fetch ops or, in a program for training, the loss and the persistable variables that it updates. */
static pt_strings names_to_compare(pt_arena *arena, const pt_program *program) {
    PT_VEC(const char *) names = {0};
    if (pt_program_outputs(arena, program).count)
        return (pt_strings){0};
    PT_EACH(op, program->blocks.at[0]->ops)
        PT_EACH(slot, (*op)->outputs)
            PT_EACH(var, *slot)
                if (pt_var_is_stored(*var) || pt_op_role(*op) == PT_ROLE_LOSS)
                    PT_PUSH(arena, &names, (*var)->name);
    return (pt_strings){names.at, names.count};
}

static bool compare_on(const pt_pass_run *run, pt_session *const sessions[2], const char *path, pt_distance *worst) {
    pt_arena *arena = pt_arena_new(run->scratch);
    pt_named_tensors inputs = {0}, expected, got;
    if (!pt_npz_load(arena, path, &inputs, run->error))
        return false;
    pt_strings names = names_to_compare(arena, run->program);
    pt_run_request request = {inputs.at, inputs.count, .fetch = names.at, .fetch_count = names.count};
    if (!pt_session_run(sessions[0], &request, &expected, run->error) ||
        !pt_session_run(sessions[1], &request, &got, run->error))
        return pt_failed_at(run->error, "%s", path);
    if (!expected.count)
        return pt_fail(run->error, "the program has no outputs to compare");
    for (size_t i = 0; i < expected.count; i++) {
        pt_difference difference = {0};
        pt_difference_add(&difference, &got.at[i].value, &expected.at[i].value);
        *worst = pt_distance_worse(*worst, pt_distance_of(&difference));
    }
    pt_arena_free(arena);
    return true;
}

static bool compare(const pt_pass_run *run, pt_program *original, const char *samples) {
    pt_paths files;
    pt_session *sessions[2];
    if (!pt_sample_files(run->scratch, samples, &files, run->error) ||
        !(sessions[0] = pt_session_new(run->scratch, original, run->error)) ||
        !(sessions[1] = pt_session_new(run->scratch, run->program, run->error)))
        return false;
    pt_distance worst = PT_NO_DISTANCE;
    PT_EACH(path, files)
        if (!compare_on(run, sessions, *path, &worst))
            return false;
    pt_text_printf(run->text, "  over %zu sample%s the outputs differ by at most %.1e (relative L2)\n", files.count,
                   files.count == 1 ? "" : "s", worst.relative_l2);
    json_object_set_new(run->json, "relative_l2", pt_json_number(worst.relative_l2));
    return true;
}

static bool run_decompose(pt_pass_run *run) {
    const pt_target *target = choose_target(run);
    if (!target || pt_option_switch(run, "list"))
        return target && list_targets(run, target);
    const char *samples = pt_option_text(run, "samples", "none");
    pt_program *original = pt_equal(samples, "none") ? NULL : pt_program_clone(run->scratch, run->program);
    size_t ops_before = pt_program_op_count(run->program);
    pt_outcomes outcomes;
    if (!pt_decompose(run->scratch, run->program, target, &outcomes, run->error))
        return false;
    report(run, target, outcomes, ops_before);
    return !original || compare(run, original, samples);
}

const pt_pass pt_pass_decompose = {
    .name = "decompose",
    .summary = "rewrite the ops that a back end lacks into simpler ones",
    .options = (const pt_option_def[]){{"backend", "NAME|FILE", "what has to run the result (primitive)"},
                                       {"only", "PATTERN", "apply just these rules; repeatable"},
                                       {"exclude", "PATTERN", "leave out these rules; repeatable"},
                                       {"list", NULL, "show the rules of each back end, and change nothing"},
                                       {"samples", "NPZ|FOLDER|none", "run both programs and report the difference"},
                                       {0}},
    .run = run_decompose,
};
