/* --low, --keep and --store-low. A pattern names an op by its type, by a variable that it writes, or by a weight or
 * input that it reads. A variable's exact name outranks a type or a glob, and between equals --keep wins. */
#include "passes/amp/constrain/sources.h"
#include "passes/amp/layers.h"

#include <fnmatch.h>

typedef struct pattern {
    pt_amp_pattern given;
    bool matched;
} pattern;

typedef struct matcher {
    const pt_amp_graph *graph;
    pt_map by_text; /* within the scope of each override: a saved plan has thousands */
    PT_VEC(pattern *) globs;
    const pt_var **originals; /* by id: what a cast's copy stands for, so that a second run finds the same ops */
    bool *names_readers;      /* by value */
} matcher;

typedef enum strength { UNMATCHED, LOOSE, BY_NAME } strength;

static strength match(const matcher *m, pt_override override, const char *text, strength when_equal) {
    strength found = UNMATCHED;
    PT_EACH(glob, m->globs) {
        if ((*glob)->given.override == override && fnmatch((*glob)->given.text, text, FNM_NOESCAPE) == 0) {
            (*glob)->matched = true;
            found = LOOSE;
        }
    }
    pattern *equal = pt_map_get(&m->by_text, (int) override, text);
    if (equal)
        equal->matched = true;
    return equal ? when_equal : found;
}

/* What was folded away has been computed in fp32 for good, so a pattern that names it has had its way. */
static void match_folded(const matcher *m) {
    const pt_program *unfolded = m->graph->preparation->unfolded;
    PT_EACH(var, unfolded->vars) {
        const pt_var *now = m->graph->program->vars.at[(*var)->id];
        if (!pt_equal(now->name, (*var)->name))
            m->originals[now->id] = *var;
        for (int override = 0; (*var)->block && !now->block && override < PT_OVERRIDE_COUNT; override++)
            match(m, (pt_override) override, (*var)->name, BY_NAME);
    }
    PT_EACH(op, unfolded->blocks.at[0]->ops) {
        match(m, PT_OVERRIDE_KEEP, (*op)->type, LOOSE);
        match(m, PT_OVERRIDE_LOW, (*op)->type, LOOSE);
    }
}

static void find_copies(const matcher *m) {
    for (uint32_t value = 0; value < m->graph->flow.values.count; value++)
        m->names_readers[value] = pt_amp_is_given(m->graph, value);
    PT_EACH(step, m->graph->flow.steps) {
        if (!pt_op_has(step->op, PT_TRAIT_CAST) || step->uses.count != 2)
            continue;
        const pt_use *from = &step->uses.at[0], *to = &step->uses.at[1];
        if (pt_amp_is_copy_of(*from->place, *to->place))
            m->originals[(*from->place)->id] = *to->place;
        if (pt_amp_is_copy_of(*to->place, *from->place)) {
            m->originals[(*to->place)->id] = *from->place;
            m->names_readers[to->value] = m->names_readers[from->value];
        }
    }
}

static strength match_op(const matcher *m, pt_override override, const pt_step *step) {
    strength found = match(m, override, step->op->type, LOOSE);
    PT_EACH(use, step->uses) {
        const pt_var *names[] = {*use->place, m->originals[(*use->place)->id]};
        for (size_t i = 0; i < PT_COUNT(names) && names[i] && (use->is_output || m->names_readers[use->value]); i++) {
            strength by_var = match(m, override, names[i]->name, BY_NAME);
            found = PT_MAX(found, by_var);
        }
    }
    return found;
}

static void override_ops(const matcher *m, pt_constraints *constraints) {
    for (size_t index = 0; index < m->graph->flow.steps.count; index++) {
        const pt_step *step = &m->graph->flow.steps.at[index];
        strength keep = match_op(m, PT_OVERRIDE_KEEP, step), low = match_op(m, PT_OVERRIDE_LOW, step);
        if (keep && keep >= low)
            pt_pin_op(constraints, index, PT_REASON_KEPT);
        else if (low && m->graph->ops[index].is_candidate)
            pt_exclude(&constraints->ops[index], PT_FORMAT_FP32, PT_REASON_LOWERED);
    }
}

static void override_weights(const matcher *m, pt_constraints *constraints) {
    for (size_t id = 0; id < m->graph->var_count; id++) {
        const pt_var *var = m->graph->program->vars.at[id];
        bool is_constant = m->graph->vars[id].is_constant;
        bool is_done = var->weight && var->dtype == pt_format_dtype(m->graph->settings->format);
        if ((is_constant || is_done) && match(m, PT_OVERRIDE_STORE_LOW, var->name, BY_NAME) && is_constant)
            pt_exclude(&constraints->vars[id], PT_FORMAT_FP32, PT_REASON_LOWERED);
    }
}

/* Of two formats that are asked for one weight, that of its exact name wins, and then the larger. */
static void override_formats(const matcher *m, pt_constraints *constraints, const pt_var *weight) {
    const pt_var *original = m->originals[weight->id];
    pt_number_format chosen = PT_FORMAT_COUNT;
    strength best = LOOSE;
    for (pt_override override = PT_OVERRIDE_INT4; override <= PT_OVERRIDE_FP32; override++) {
        strength own = match(m, override, weight->name, BY_NAME);
        strength earlier = original ? match(m, override, original->name, BY_NAME) : UNMATCHED;
        if (PT_MAX(own, earlier) >= best) {
            best = PT_MAX(own, earlier);
            chosen = pt_format_of_override(override);
        }
    }
    if (chosen != PT_FORMAT_COUNT && !pt_weight_takes(m->graph, weight, chosen))
        chosen = PT_FORMAT_INT8;
    for (pt_number_format format = PT_FORMAT_FP32; chosen != PT_FORMAT_COUNT && format < PT_FORMAT_COUNT; format++)
        if (format != chosen)
            pt_exclude(&constraints->vars[weight->id], format,
                       chosen == PT_FORMAT_FP32 ? PT_REASON_KEPT : PT_REASON_LOWERED);
}

static void override_quantization(const matcher *m, pt_constraints *constraints) {
    for (size_t id = 0; id < m->graph->var_count; id++)
        if (m->graph->vars[id].is_constant)
            override_formats(m, constraints, m->graph->program->vars.at[id]);
    for (size_t index = 0; index < m->graph->flow.steps.count; index++)
        if (match_op(m, PT_OVERRIDE_FLOAT_INPUTS, &m->graph->flow.steps.at[index]))
            pt_exclude(&constraints->ops[index], PT_FORMAT_A8, PT_REASON_KEPT);
}

static bool refuse(const pt_amp_graph *graph, const pt_amp_pattern *unmatched, pt_error *error) {
    pt_suggestion suggestion = {.word = unmatched->text};
    PT_EACH(step, graph->flow.steps)
        pt_suggestion_offer(&suggestion, step->op->type);
    PT_EACH(value, graph->flow.values)
        pt_suggestion_offer(&suggestion, value->var->name);
    bool names_weights = unmatched->override >= PT_OVERRIDE_STORE_LOW && unmatched->override <= PT_OVERRIDE_FP32;
    pt_error_set(error, PT_FAILED, "\"%s\" matches no %s", unmatched->text,
                 names_weights ? "constant fp32 weight" : "op type and no variable");
    pt_error_hint(error, "`progtool info` lists the op types, and `progtool print` the variables");
    pt_suggestion_hint(&suggestion, error);
    return false;
}

bool pt_add_overrides(pt_constraints *constraints, pt_error *error) {
    const pt_amp_graph *graph = constraints->graph;
    size_t count = graph->settings->patterns.count;
    if (!count)
        return true;
    matcher m = {.graph = graph,
                 .originals = PT_ARRAY(graph->arena, const pt_var *, graph->var_count),
                 .names_readers = PT_ARRAY(graph->arena, bool, graph->flow.values.count)};
    pattern *patterns = PT_ARRAY(graph->arena, pattern, count);
    for (size_t i = 0; i < count; i++) {
        pt_amp_pattern given = graph->settings->patterns.at[i];
        void **held = pt_map_slot(graph->arena, &m.by_text, (int)given.override, given.text);
        patterns[i] = (pattern){given, .matched = *held != NULL}; /* a repeat */
        if (!*held && strpbrk(given.text, "*?["))
            PT_PUSH(graph->arena, &m.globs, &patterns[i]);
        *held = *held ? *held : &patterns[i];
    }
    match_folded(&m);
    find_copies(&m);
    override_ops(&m, constraints);
    (graph->settings->scheme ? override_quantization : override_weights)(&m, constraints);
    for (size_t i = 0; i < count; i++)
        if (!patterns[i].matched)
            return refuse(graph, &patterns[i].given, error);
    return true;
}
