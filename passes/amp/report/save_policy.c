/* Writing the decisions that a program alone does not imply, as a policy that settings.c reads. */
#include "io/json.h"
#include "passes/amp/report/parts.h"

typedef struct policy {
    pt_text lists[PT_OVERRIDE_COUNT];
    bool *listed; /* by variable */
} policy;

static void add_string(pt_text *text, const char *string) {
    pt_text_add_json(text, pt_json_string(string));
}

/* One line an entry, so that a person can delete it. */
static void add_entry(policy *p, pt_override override, const pt_var *var, const char *what, const char *why) {
    pt_text *list = &p->lists[override];
    if (p->listed[var->id])
        return;
    p->listed[var->id] = true;
    pt_text_add(list, list->count ? ",\n    {\"match\": " : "    {\"match\": ");
    add_string(list, var->name);
    pt_text_add(list, ", \"why\": ");
    add_string(list, pt_format(list->arena, "%s: %s", what, why));
    pt_text_add(list, "}");
}

static void add_op(policy *p, const pt_constraints *constraints, size_t index) {
    const pt_step *step = &constraints->graph->flow.steps.at[index];
    pt_amp_reason pin = pt_pin_of(constraints, &constraints->ops[index]);
    bool is_kept = pin == PT_REASON_KEPT || pin == PT_REASON_ALREADY_MIXED || pin == PT_REASON_OVERFLOWED ||
                   pin == PT_REASON_UNDERFLOWED || pin == PT_REASON_TOLERANCE;
    if (step->outputs.count && (is_kept || pt_is_lowered_on_request(&constraints->ops[index])))
        add_entry(p, is_kept ? PT_OVERRIDE_KEEP : PT_OVERRIDE_LOW, *step->outputs.at[0].place, step->op->type,
                  pt_amp_reason_words(is_kept ? pin : PT_REASON_LOWERED));
}

const char *pt_draft_policy(const pt_assignment *assignment) {
    const pt_amp_graph *graph = assignment->graph;
    pt_arena *arena = graph->arena;
    policy p = {{{.arena = arena}, {.arena = arena}, {.arena = arena}}, PT_ARRAY(arena, bool, graph->var_count)};
    for (size_t index = 0; index < graph->flow.steps.count; index++)
        add_op(&p, assignment->constraints, index);
    for (size_t id = 0; id < graph->var_count; id++)
        if (graph->vars[id].is_constant && pt_is_forced_low(&assignment->constraints->vars[id]))
            add_entry(&p, PT_OVERRIDE_STORE_LOW, graph->program->vars.at[id], "weight",
                      "stored in 16 bits whatever reads it");

    pt_text text = {.arena = arena};
    pt_text_add(&text, "{\n");
    pt_amp_print_settings(&text, graph->settings);
    for (int override = 0; override <= PT_OVERRIDE_STORE_LOW; override++)
        pt_text_printf(&text, ",\n  \"%s\": [%s%s%s]", pt_override_keys[override], p.lists[override].count ? "\n" : "",
                       pt_text_string(&p.lists[override]), p.lists[override].count ? "\n  " : "");
    pt_text_add(&text, "\n}\n");
    return text.at;
}
