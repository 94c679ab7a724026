/* Keeps the part of a program between chosen variables. A name stands for the variable's final value. */
#include "ops/interface.h"
#include "passes/cut/reshape.h"
#include "passes/support/cleanup.h"

static const pt_option_def options[] = {
    {"input", "NAME", "a variable to feed instead of computing it; may repeat, as may all below"},
    {"output", "NAME", "a variable to fetch, in place of the present outputs"},
    {"add-output", "NAME", "a variable to fetch as well"},
    {"drop", "NAME", "an input or output to leave out"},
    {"rename", "OLD=NEW", "a new name for a variable"},
    {"shape", "NAME=DIMS", "a shape for an input, such as ?x3x224x224; the others are inferred again"},
    {"inference", NULL,
     "put dropout, batch_norm and the like in test mode, as happens when a backward pass is cut off"},
    {0},
};

typedef struct cutter {
    pt_pass_run *run;
    pt_outline outline;
    pt_var_list old_inputs, new_inputs, dropped;
    pt_var_list inputs, outputs; /* of the result */
} cutter;

static bool is_among(pt_var_list vars, const pt_var *var) {
    PT_EACH(other, vars)
        if (*other == var)
            return true;
    return false;
}

static bool add_named(const pt_pass_run *run, const char *key, pt_var_list *vars) {
    pt_name_list names = pt_option_all(run, key);
    PT_EACH(name, names) {
        pt_var *var = pt_named_var(run, *name);
        if (!var)
            return false;
        if (var->kind != PT_VAR_TENSOR)
            return pt_fail(run->error, "\"%s\" is no tensor", var->name);
        if (!is_among(*vars, var))
            PT_PUSH(run->scratch, vars, var);
    }
    return true;
}

static bool choose_outputs(cutter *c) {
    const pt_pass_run *run = c->run;
    pt_var_list wanted = {0}, old = pt_program_outputs(run->scratch, run->program);
    if (!add_named(run, "output", &wanted))
        return false;
    wanted = wanted.count ? wanted : old;
    if (!add_named(run, "add-output", &wanted))
        return false;
    PT_EACH(var, c->dropped)
        if (!is_among(old, *var) && !is_among(c->old_inputs, *var))
            return pt_fail(run->error, "\"%s\" is no input or output, so it cannot be dropped", (*var)->name);
    PT_EACH(var, wanted)
        if (!is_among(c->dropped, *var))
            PT_PUSH(run->scratch, &c->outputs, *var);
    return c->outputs.count || pt_fail(run->error, "the result would have no output; name one with --output");
}

/* The feed op will supply the final value, so no op that stays may want an earlier one, or overwrite it. */
static bool detach_new_inputs(cutter *c, pt_item *item) {
    size_t index = (size_t)(item - c->outline.items.at);
    PT_EACH(var, item->reads) {
        const pt_var_uses *uses = pt_uses_of(&c->outline, *var);
        if (uses->is_given && uses->usage.writes && index <= uses->usage.last_write) {
            pt_error_set(c->run->error, PT_FAILED, "it is needed, and reads \"%s\" before that has its final value",
                         (*var)->name);
            return pt_failed_in_op(c->run->error, item->op);
        }
    }
    PT_EACH(var, item->writes) {
        if (item->is_compound && pt_uses_of(&c->outline, *var)->is_given) {
            pt_error_set(c->run->error, PT_FAILED, "it is needed, and its block writes \"%s\"", (*var)->name);
            return pt_failed_in_op(c->run->error, item->op);
        }
    }
    PT_EACH(slot, item->op->outputs)
        PT_EACH(var, *slot)
            if (pt_uses_of(&c->outline, *var)->is_given)
                *var = pt_var_new(item->op->block, (*var)->name, (*var)->dtype, *var);
    return true;
}

static bool choose_ops(cutter *c) {
    const pt_pass_run *run = c->run;
    PT_EACH(var, c->outputs)
        pt_uses_of(&c->outline, *var)->is_observed = true;
    PT_EACH(var, c->new_inputs)
        pt_uses_of(&c->outline, *var)->is_given = !is_among(c->old_inputs, *var);
    PT_EACH(item, c->outline.items)
        item->is_dropped = pt_op_has(item->op, PT_TRAIT_FEED | PT_TRAIT_FETCH);
    const bool *needed = pt_outline_drop_dead(&c->outline, false);
    PT_EACH(var, c->old_inputs) {
        if (needed[(*var)->id] && is_among(c->dropped, *var))
            return pt_fail(run->error, "the outputs depend on \"%s\", so it cannot be dropped", (*var)->name);
        if (needed[(*var)->id] && !is_among(c->new_inputs, *var))
            PT_PUSH(run->scratch, &c->inputs, *var);
    }
    PT_EACH(var, c->new_inputs) {
        if (!needed[(*var)->id])
            return pt_fail(run->error, "no output depends on the input \"%s\"", (*var)->name);
        PT_PUSH(run->scratch, &c->inputs, *var);
    }
    PT_EACH(item, c->outline.items)
        if (!item->is_dropped && !detach_new_inputs(c, item))
            return false;
    return true;
}

static void declare_as_input(pt_var *var) {
    int checked = var->dims.count ? PT_NEED_CHECK_FEED : 0; /* no dimensions may mean that nobody inferred them */
    var->weight = NULL;
    for (; var; var = var->twin)
        var->flags = (uint8_t)((var->flags & PT_STOP_GRADIENT) | checked);
}

static void add_ports(cutter *c) {
    pt_outline *outline = &c->outline;
    pt_item_list body = outline->items;
    outline->items = (pt_item_list){0};
    for (size_t i = 0; i < c->inputs.count; i++) {
        pt_var *var = c->inputs.at[i];
        if (!is_among(c->old_inputs, var))
            declare_as_input(var);
        PT_PUSH(outline->arena, &outline->items, (pt_item){.op = pt_feed_op_new(outline->program, var, i)});
    }
    PT_EACH(item, body)
        PT_PUSH(outline->arena, &outline->items, *item);
    for (size_t i = 0; i < c->outputs.count; i++)
        PT_PUSH(outline->arena, &outline->items,
                (pt_item){.op = pt_fetch_op_new(outline->program, c->outputs.at[i], i)});
}

static bool loses_backward(const pt_outline *outline) {
    PT_EACH(item, outline->items)
        if (!item->is_dropped && pt_op_role(item->op) & (PT_ROLE_BACKWARD | PT_ROLE_OPTIMIZE))
            return false;
    return outline->has_backward;
}

static void enter_test_mode(const pt_pass_run *run) {
    size_t count = 0;
    PT_EACH(block, run->program->blocks) {
        PT_EACH(op, (*block)->ops) {
            bool has_mode = pt_op_attr(*op, "is_test") || pt_attr_def_find((*op)->def, "is_test");
            if (has_mode && !pt_op_int(*op, "is_test", false)) {
                pt_op_set_int(*op, "is_test", PT_ATTR_BOOL, true);
                count++;
            }
        }
    }
    pt_text_add(run->text, "put ");
    pt_text_add_count(run->text, count, "op");
    pt_text_add(run->text, " in test mode\n");
    json_object_set_new(run->json, "put_in_test_mode", json_integer((json_int_t)count));
}

static bool rename_var(const pt_pass_run *run, const char *option) {
    const char *equals = strrchr(option, '='), *name = equals ? equals + 1 : "";
    if (!*name)
        return pt_misuse(run->error, "a renaming reads like OLD=NEW, not \"%s\"", option);
    pt_var *var = pt_named_var(run, pt_string(run->scratch, option, (size_t)(equals - option)));
    if (!var)
        return false;
    if (var->kind != PT_VAR_TENSOR)
        return pt_fail(run->error, "\"%s\" is no tensor", var->name);
    if (pt_var_is_stored(var) && run->program->lacks_weights)
        return pt_fail(run->error, "renaming \"%s\" reorders the weights, which were not found", var->name);
    if (!pt_equal(var->name, name) && !pt_equal(pt_fresh_name(run->program, name), name))
        return pt_fail(run->error, "the name \"%s\" is taken", name);
    pt_var_rename(var, name);
    return true;
}

static void report_vars(const pt_pass_run *run, const char *key, pt_var_list vars) {
    json_t *list = pt_json_list(run->json, key);
    pt_text_printf(run->text, "%s:", key);
    PT_EACH(var, vars) {
        pt_shape shape = pt_var_shape(*var);
        pt_text_add(run->text, var == vars.at ? " " : ", ");
        pt_text_add_shown(run->text, (*var)->name);
        pt_text_printf(run->text, " %s", pt_shape_text(&shape).text);
        json_array_append_new(list, pt_json_string((*var)->name));
    }
    pt_text_add(run->text, vars.count ? "\n" : " none\n");
}

static bool cut(pt_pass_run *run) {
    cutter c = {.run = run,
                .outline = pt_outline_of(run->scratch, run->program),
                .old_inputs = pt_program_inputs(run->scratch, run->program)};
    if (!add_named(run, "input", &c.new_inputs) || !add_named(run, "drop", &c.dropped) || !choose_outputs(&c) ||
        !choose_ops(&c))
        return false;
    bool infers = pt_option_switch(run, "inference") || loses_backward(&c.outline);
    add_ports(&c);
    pt_apply_and_report(run, &c.outline);
    if (infers)
        enter_test_mode(run);
    if (!pt_reshape_inputs(run))
        return false;
    pt_name_list renamings = pt_option_all(run, "rename");
    PT_EACH(option, renamings)
        if (!rename_var(run, *option))
            return false;
    report_vars(run, "inputs", c.inputs);
    report_vars(run, "outputs", c.outputs);
    return true;
}

const pt_pass pt_pass_cut = {"cut", "keep the part between named variables, and edit inputs and outputs", options, cut};
