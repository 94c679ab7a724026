/* The pass `grad`: appends the backward pass of a loss and, if asked, an optimizer. */
#include "io/complete.h"
#include "ops/interface.h"
#include "passes/grad/parts.h"
#include "passes/grad/update.h"
#include "passes/manager/pass.h"

#include <math.h>

enum { NO_OPTIMIZER = -1 };

typedef PT_VEC(pt_var_gradient) gradient_list;

static bool read_setting(const pt_pass_run *run, const char *key, bool may_be_zero, double *value) {
    *value = NAN;
    if (!pt_option_text(run, key, NULL))
        return true;
    if (!pt_option_text(run, "optimizer", NULL))
        return pt_misuse(run->error, "%s needs an optimizer", key);
    if (!pt_option_number(run, key, value))
        return false;
    return *value > 0 || (may_be_zero && *value == 0) || pt_misuse(run->error, "%s must be a positive number", key);
}

static bool read_update(const pt_pass_run *run, pt_update_request *update) {
    update->optimizer = NO_OPTIMIZER;
    return pt_option_choice(run, "optimizer", PT_OPTIMIZER_NAMES, &update->optimizer) &&
           read_setting(run, "learning-rate", false, &update->learning_rate) &&
           read_setting(run, "weight-decay", true, &update->weight_decay) &&
           read_setting(run, "clip-norm", false, &update->clip_norm);
}

static bool read_request(const pt_pass_run *run, pt_backward_request *request) {
    const char *loss = pt_option_text(run, "loss", NULL);
    pt_var_list outputs = pt_program_outputs(run->scratch, run->program), wanted = {0};
    if (!loss && outputs.count != 1)
        return pt_misuse(run->error, "grad needs the name of the loss, as --loss NAME");
    pt_name_list names = pt_option_all(run, "for");
    bool *is_named = PT_ARRAY(run->scratch, bool, run->program->vars.count);
    PT_EACH(name, names) {
        pt_var *var = pt_named_var(run, *name);
        if (!var)
            return false;
        if (!is_named[var->id])
            PT_PUSH(run->scratch, &wanted, var);
        is_named[var->id] = true;
    }
    *request = (pt_backward_request){
        .loss = loss ? pt_named_var(run, loss) : outputs.at[0], .wanted = wanted.at, .wanted_count = wanted.count};
    return request->loss;
}

static void report_name(const pt_pass_run *run, const char *key, const char *before, const pt_var *var) {
    json_array_append_new(pt_json_list(run->json, key), pt_json_string(var->name));
    pt_text_add(run->text, before);
    pt_text_add_shown(run->text, var->name);
}

/* Gives the variables that got a gradient. */
static gradient_list report_gradients(const pt_pass_run *run, const pt_backward_result *result) {
    gradient_list reached = {0};
    pt_json_list(run->json, "unreached");
    pt_json_list(run->json, "constants");
    PT_EACH(pair, result->gradients) {
        if (pair->gradient) {
            PT_PUSH(run->scratch, &reached, *pair);
            json_array_append_new(pt_json_list(run->json, "gradients"), pt_json_string(pair->gradient->name));
        } else {
            report_name(run, "unreached", "no gradient reaches ", pair->var);
            pt_text_add(run->text, "\n");
        }
    }
    PT_EACH(input, result->ignored) {
        report_name(run, "constants", "as in Paddle, ", input->var);
        pt_text_printf(run->text, " is a constant to the gradient of %s\n", input->op->type);
    }
    return reached;
}

static bool check_updatable(gradient_list parameters, pt_error *error) {
    PT_EACH(parameter, parameters) {
        const pt_var *var = parameter->var;
        if (!pt_var_is_stored(var))
            return pt_fail(error, "\"%s\" is not a weight, so an optimizer cannot update it", var->name);
        if (var->weight)
            continue;
        pt_error_set(error, PT_FAILED, "the optimizer's state goes into the weight file, and there is none");
        pt_error_hint(error, "give --params, or make one with `progtool train --startup PROGRAM --steps 0`");
        return false;
    }
    return true;
}

/* Export strips the roles, and the writer leaves an op from a file as it was. */
static void mark_forward_ops(const pt_program *program) {
    PT_EACH(block, program->blocks)
        PT_EACH(op, (*block)->ops)
            if ((*op)->is_verbatim && pt_op_lacks_role(*op))
                pt_op_set_int(*op, "op_role", PT_ATTR_INT, PT_ROLE_FORWARD);
}

static bool decompose_where_needed(const pt_pass_run *run, const pt_backward_request *request) {
    size_t count;
    if (!pt_decompose_for_gradients(run->scratch, run->program, request, &count, run->error))
        return false;
    json_object_set_new(run->json, "ops_decomposed", json_integer((json_int_t)count));
    if (count) {
        pt_text_add(run->text, "decomposed ");
        pt_text_add_count(run->text, count, "op");
        pt_text_add(run->text, " for which Paddle lacks a gradient that is needed\n");
    }
    return true;
}

static bool run_grad(pt_pass_run *run) {
    pt_update_request update;
    pt_backward_request request;
    pt_backward_result result;
    if (!read_update(run, &update) || !read_request(run, &request) || !decompose_where_needed(run, &request))
        return false;
    size_t ops_before = pt_program_op_count(run->program);
    if (!pt_append_backward(run->scratch, run->program, &request, &result, run->error))
        return false;
    gradient_list reached = report_gradients(run, &result);
    if (!reached.count)
        return pt_fail(run->error, "the loss \"%s\" depends on no %s", request.loss->name,
                       request.wanted_count ? "variable that was asked for" : "trainable parameter");
    if (update.optimizer != NO_OPTIMIZER &&
        !(check_updatable(reached, run->error) &&
          pt_append_update(run->scratch, reached.at, reached.count, update, run->error)))
        return false;
    mark_forward_ops(run->program);
    size_t added = pt_program_op_count(run->program) - ops_before;
    json_object_set_new(run->json, "ops_added", json_integer((json_int_t)added));
    pt_text_add(run->text, "added ");
    pt_text_add_count(run->text, added, "op");
    pt_text_add(run->text, " for ");
    pt_text_add_count(run->text, reached.count, "gradient");
    pt_text_add(run->text, "\n");
    return true;
}

static const pt_option_def options[] = {
    {"loss", "NAME", "the number to differentiate (default: the program's only output)"},
    {"for", "NAME", "a variable whose gradient is wanted; may repeat (default: the trainable parameters)"},
    {"optimizer", PT_OPTIMIZER_NAMES, "also append this update and its state"},
    {"learning-rate", "X", "default: 0.01, or 0.001 for adam and adamw"},
    {"weight-decay", "X", "default: 0, or 0.01 for adamw"},
    {"clip-norm", "X", "scale the gradients down to this norm, taken over all of them"},
    {0},
};

const pt_pass pt_pass_grad = {"grad", "append the backward pass of a loss", options, run_grad};
