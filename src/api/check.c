#include "api/api.h"

#include "ops/types.h"
#include "ops/verify.h"
#include "target/target.h"

const pt_option_def *pt_check_options(void) {
    static const pt_option_def options[] = {
        {"all", NULL, "list every oddity, not only the first of each kind"},
        {"strict", NULL, "fail on oddities too"},
        {0},
    };
    return options;
}

static json_t *fault_json(const pt_fault *fault) {
    return json_pack("{s:s,s:s,s:i,s:o?,s:o?,s:o?,s:o}", "severity", fault->rule->is_error ? "error" : "oddity", "rule",
                     fault->rule->name, "block", fault->block, "op",
                     fault->op_type ? json_integer((json_int_t)fault->op_index) : NULL, "op_type",
                     fault->op_type ? pt_json_string(fault->op_type) : NULL, "variable",
                     fault->variable ? pt_json_string(fault->variable) : NULL, "message",
                     pt_json_string(fault->message));
}

static void add_line(pt_text *text, const pt_fault *fault, size_t more) {
    pt_text_add(text, fault->rule->is_error ? "error: " : "oddity: ");
    pt_text_add_fault(text, fault);
    if (more)
        pt_text_printf(text, " [%s, and %zu more]\n", fault->rule->name, more);
    else
        pt_text_printf(text, " [%s]\n", fault->rule->name);
}

/* An old file can have thousands of one oddity, which would bury the rest. */
static void list_oddities(pt_pass_run *run, pt_fault_list faults) {
    bool all = pt_option_switch(run, "all") || pt_option_switch(run, "strict");
    pt_map counts = {0};
    PT_EACH(fault, faults) {
        void **count = pt_map_slot(run->scratch, &counts, 0, fault->rule->name);
        *count = *count ? *count : PT_NEW(run->scratch, size_t);
        ++*(size_t *)*count;
    }
    PT_EACH(fault, faults) {
        size_t *count = pt_map_get(&counts, 0, fault->rule->name);
        if (fault->rule->is_error || !*count)
            continue;
        add_line(run->text, fault, all ? 0 : *count - 1);
        *count = all ? *count : 0;
    }
}

static bool add_missing_kernels(const pt_pass_run *run, pt_fault_list *faults) {
    static const pt_rule rule = {"no-gpu-kernel", false, NULL};
    const pt_target *target = pt_target_load(run->scratch, PT_DEFAULT_TARGET, run->error);
    if (!target)
        return false;
    PT_EACH(block, run->program->blocks) {
        for (size_t i = 0; i < (*block)->ops.count; i++) {
            const pt_op *op = (*block)->ops.at[i];
            if (!pt_target_lacks_kernel(target, op))
                continue;
            const char *message =
                pt_format(run->scratch, "Paddle has no GPU kernel for it in %s", pt_dtype_name(pt_op_precision(op)));
            PT_PUSH(run->scratch, faults, (pt_fault){&rule, (*block)->index, i, op->type, NULL, message, op});
        }
    }
    return true;
}

static bool check(pt_pass_run *run, void *context) {
    pt_fault_list faults = pt_verify(run->scratch, run->program, PT_FIND_ODDITIES_TOO);
    if (!add_missing_kernels(run, &faults))
        return false;
    list_oddities(run, faults);
    size_t errors = 0;
    const char *hint = NULL;
    json_t *list = pt_json_list(run->json, "faults");
    PT_EACH(fault, faults) {
        json_array_append_new(list, fault_json(fault));
        if (!fault->rule->is_error)
            continue;
        errors++;
        hint = hint ? hint : fault->rule->hint;
        add_line(run->text, fault, 0);
    }
    size_t oddities = faults.count - errors;
    json_object_set_new(run->json, "errors", json_integer((json_int_t)errors));
    json_object_set_new(run->json, "oddities", json_integer((json_int_t)oddities));

    pt_text summary = {.arena = run->scratch};
    pt_text_add_count(&summary, errors, "error");
    pt_text_add(&summary, ", ");
    pt_text_add_count(&summary, oddities, "oddity");
    if (!errors && !(oddities && pt_option_switch(run, "strict"))) {
        pt_text_printf(run->text, "%s\n", summary.at);
        return true;
    }
    pt_error_set(run->error, PT_FAILED, "%s", summary.at);
    pt_error_hint(run->error, "%s", hint ? hint : "");
    return false;
}

bool pt_model_check(pt_model *model, const char *const *options, pt_report *report, pt_error *error) {
    pt_job job = {
        .work = check, .model = model, .option_defs = pt_check_options(), .options = options, .report = report};
    return pt_api_do(&job, error);
}
