/* Brings a startup program up to date with the training program that `amp` has rewritten: it initializes the loss scale
 * and its counters. */
#include "io/model_files.h"
#include "ir/weight.h"
#include "ops/builder.h"
#include "passes/amp/apply.h"

static pt_var *declare_like(pt_block *block, const pt_var *var) {
    pt_var fields = {.name = var->name, .kind = var->kind, .dtype = var->dtype, .dims = var->dims, .flags = var->flags};
    return pt_var_declare(block, &fields);
}

static size_t fill_if_missing(pt_builder *builder, const pt_var *var, double value) {
    if (!var || !pt_var_is(var, PT_PERSISTABLE) || pt_block_find(builder->block, var->name))
        return 0;
    PT_BUILD(builder, fill_constant, PT_OUT("Out", declare_like(builder->block, var)), PT_INT_LIST("shape", var->dims),
             PT_INT("dtype", var->dtype), PT_FLOAT("value", value));
    return 1;
}

static size_t follow_op(pt_builder *builder, const pt_op *op) {
    const pt_attr *scale = pt_op_attr(op, PT_INITIAL_SCALE_ATTR);
    size_t added = fill_if_missing(builder, pt_op_input(op, "InGoodSteps"), 0);
    added += fill_if_missing(builder, pt_op_input(op, "InBadSteps"), 0);
    if (scale && scale->count && pt_attr_is_numeric(scale))
        added += fill_if_missing(builder, pt_op_input(op, "Scale"), pt_attr_double(scale, 0));
    return added;
}

static bool run_startup(pt_pass_run *run) {
    const char *path = pt_option_text(run, "main", NULL);
    if (!path)
        return pt_misuse(run->error, "startup needs the option main, the path of the training program");
    pt_model_files files;
    const pt_program *training = pt_model_load(run->scratch, path, NULL, &files, run->error);
    if (!training)
        return false;
    pt_builder builder = {.block = run->program->blocks.at[0], .error = run->error};
    size_t added = 0;
    PT_EACH(block, training->blocks)
        PT_EACH(op, (*block)->ops)
            added += follow_op(&builder, *op);
    /* A startup program makes its variables, so any values that lay beside it are not its own. */
    run->program->lacks_weights = true;
    PT_EACH(var, run->program->vars)
        (*var)->weight = NULL;
    pt_text_add(run->text, "the startup program initializes ");
    pt_text_add_count(run->text, added, "more variable");
    pt_text_add(run->text, "\n");
    json_object_set_new(run->json, "variables_added", json_integer((json_int_t)added));
    return !builder.failed;
}

static const pt_option_def options[] = {
    {"main", "PATH", "the training program, as amp wrote it"},
    {NULL, NULL, NULL},
};

const pt_pass pt_pass_startup = {"startup", "make a startup program initialize the state that amp added", options,
                                 run_startup};
