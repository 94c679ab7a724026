/* --low, --keep and --store-low. A pattern names an op by its type, by a variable that it writes, or by a weight or
 * input that it reads. A variable's exact name outranks a type or a glob, and between equals --keep wins. */
#include "passes/amp/plan.h"

#include <fnmatch.h>

typedef struct matcher {
    pt_amp_plan *plan;
    pt_map by_text; /* within the scope of each wish: a saved plan has thousands */
    PT_VEC(pt_amp_pattern *) globs;
} matcher;

typedef enum strength { UNMATCHED, LOOSE, BY_NAME } strength;

static strength match(const matcher *m, pt_amp_wish wish, const char *text, strength when_equal) {
    strength found = UNMATCHED;
    PT_EACH(glob, m->globs) {
        if ((*glob)->wish == wish && fnmatch((*glob)->text, text, FNM_NOESCAPE) == 0) {
            (*glob)->matched = true;
            found = LOOSE;
        }
    }
    pt_amp_pattern *equal = pt_map_get(&m->by_text, (int)wish, text);
    if (equal)
        equal->matched = true;
    return equal ? when_equal : found;
}

static bool names_its_readers(const pt_amp_plan *plan, const pt_use *input) {
    uint32_t writer = plan->flow.values.at[input->value].writer;
    return writer == PT_NO_STEP || pt_op_has(plan->flow.steps.at[writer].op, PT_TRAIT_FEED);
}

static strength match_op(const matcher *m, pt_amp_wish wish, const pt_step *step) {
    strength found = match(m, wish, step->op->type, LOOSE);
    PT_EACH(use, step->uses) {
        bool counts = use->is_output || names_its_readers(m->plan, use);
        strength by_var = counts ? match(m, wish, (*use->place)->name, BY_NAME) : UNMATCHED;
        found = PT_MAX(found, by_var);
    }
    return found;
}

static void apply_to_op(const matcher *m, size_t index) {
    const pt_step *step = &m->plan->flow.steps.at[index];
    strength keep = match_op(m, PT_WISH_KEEP, step), low = match_op(m, PT_WISH_LOW, step);
    if (keep || low)
        pt_amp_override(m->plan, index, keep >= low ? PT_WISH_KEEP : PT_WISH_LOW);
}

static bool refuse(const pt_amp_plan *plan, const pt_amp_pattern *pattern, pt_error *error) {
    pt_suggestion suggestion = {.word = pattern->text};
    PT_EACH(step, plan->flow.steps)
        pt_suggestion_offer(&suggestion, step->op->type);
    PT_EACH(value, plan->flow.values)
        pt_suggestion_offer(&suggestion, value->var->name);
    pt_error_set(error, PT_FAILED, "\"%s\" matches no %s", pattern->text,
                 pattern->wish == PT_WISH_STORE_LOW ? "constant fp32 weight" : "op type and no variable");
    pt_error_hint(error, "`progtool info` lists the op types, and `progtool print` the variables");
    pt_suggestion_hint(&suggestion, error);
    return false;
}

bool pt_amp_apply_patterns(pt_amp_plan *plan, pt_error *error) {
    if (!plan->settings.patterns.count)
        return true;
    matcher m = {.plan = plan};
    PT_EACH(pattern, plan->settings.patterns) {
        void **held = pt_map_slot(plan->arena, &m.by_text, (int)pattern->wish, pattern->text);
        pattern->matched = *held != NULL; /* a repeat */
        if (!*held && strpbrk(pattern->text, "*?["))
            PT_PUSH(plan->arena, &m.globs, pattern);
        *held = *held ? *held : pattern;
    }
    for (size_t index = 0; index < plan->flow.steps.count; index++)
        apply_to_op(&m, index);
    for (size_t id = 0; id < plan->var_count; id++)
        if (plan->vars[id].is_constant && match(&m, PT_WISH_STORE_LOW, plan->program->vars.at[id]->name, BY_NAME))
            plan->vars[id].is_forced = true;
    PT_EACH(pattern, plan->settings.patterns)
        if (!pattern->matched)
            return refuse(plan, pattern, error);
    return true;
}
