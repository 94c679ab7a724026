/* Writing the decisions that a program alone does not imply, as a policy that settings.c reads. */
#include "io/file.h"
#include "io/json.h"
#include "passes/amp/plan.h"

typedef struct policy {
    const pt_amp_plan *plan;
    pt_text lists[PT_WISH_COUNT];
    bool *listed; /* by variable */
} policy;

static void add_string(pt_text *text, const char *string) {
    pt_text_add_json(text, pt_json_string(string));
}

/* One line an entry, so that a person can delete it. */
static void add_entry(policy *p, pt_amp_wish wish, const pt_var *var, const char *what, const char *why) {
    pt_text *list = &p->lists[wish];
    if (p->listed[var->id])
        return;
    p->listed[var->id] = true;
    pt_text_add(list, list->count ? ",\n    {\"match\": " : "    {\"match\": ");
    add_string(list, var->name);
    pt_text_add(list, ", \"why\": ");
    add_string(list, pt_format(list->arena, "%s: %s", what, why));
    pt_text_add(list, "}");
}

static void add_op(policy *p, const pt_step *step, const pt_amp_op *op) {
    bool is_kept = op->pin == PT_REASON_KEPT || op->pin == PT_REASON_OVERFLOWED || op->pin == PT_REASON_UNDERFLOWED ||
                   op->pin == PT_REASON_TOLERANCE;
    if (!step->outputs.count || !(is_kept || op->is_forced))
        return;
    add_entry(p, is_kept ? PT_WISH_KEEP : PT_WISH_LOW, *step->outputs.at[0].place, step->op->type,
              is_kept ? pt_amp_reason_words(op->pin) : "lowered on request");
}

bool pt_amp_save_policy(const pt_amp_plan *plan, const char *path, pt_error *error) {
    pt_arena *arena = plan->arena;
    policy p = {plan, {{.arena = arena}, {.arena = arena}, {.arena = arena}}, PT_ARRAY(arena, bool, plan->var_count)};
    for (size_t index = 0; index < plan->flow.steps.count; index++)
        add_op(&p, &plan->flow.steps.at[index], &plan->ops[index]);
    for (size_t id = 0; id < plan->var_count; id++)
        if (plan->vars[id].is_constant && plan->vars[id].is_forced)
            add_entry(&p, PT_WISH_STORE_LOW, plan->program->vars.at[id], "weight",
                      "stored in 16 bits whatever reads it");

    pt_text text = {.arena = arena};
    pt_text_add(&text, "{\n");
    pt_amp_print_settings(&text, &plan->settings);
    for (int wish = 0; wish < PT_WISH_COUNT; wish++)
        pt_text_printf(&text, ",\n  \"%s\": [%s%s%s]", pt_amp_wish_keys[wish], p.lists[wish].count ? "\n" : "",
                       pt_text_string(&p.lists[wish]), p.lists[wish].count ? "\n  " : "");
    pt_text_add(&text, "\n}\n");
    return pt_file_write(arena, path, (pt_bytes){(const uint8_t *)text.at, text.count}, error);
}
