#include "passes/support/cleanup.h"

const pt_option_def pt_cleanup_options[] = {
    {"preserve", "NAME", "a variable that will be fetched by name; may repeat"},
    {0},
};

bool pt_cleanup_begin(pt_pass_run *run, pt_outline *outline) {
    *outline = pt_outline_of(run->scratch, run->program);
    pt_name_list preserved = pt_option_all(run, "preserve");
    bool observes_all = !outline->has_fetches && !preserved.count;
    PT_EACH(var, run->program->vars) {
        pt_var_uses *uses = pt_uses_of(outline, *var);
        uses->is_observed = pt_var_is(*var, PT_PERSISTABLE) ? uses->usage.writes > 0 || observes_all
                                                            : observes_all && (*var)->block && !(*var)->block->index;
    }
    PT_EACH(name, preserved) {
        pt_var *var = pt_named_var(run, *name);
        if (!var)
            return false;
        pt_uses_of(outline, var)->is_observed = true;
    }
    if (observes_all)
        pt_text_add(run->text, "every variable is preserved, since there are no fetch ops; "
                               "name those that matter with preserve=NAME\n");
    return true;
}

void pt_apply_and_report(pt_pass_run *run, const pt_outline *outline) {
    size_t before = outline->op_count;
    pt_outline_apply(outline);
    pt_removed_weights weights = pt_outline_remove_unused(outline);
    size_t after = pt_program_op_count(run->program);
    pt_text_add_count(run->text, before, "op");
    pt_text_printf(run->text, " became %zu", after);
    if (weights.count) {
        pt_text_add(run->text, "; removed ");
        pt_text_add_count(run->text, weights.count, "weight");
    }
    if (weights.bytes) {
        pt_text_add(run->text, " of ");
        pt_text_add_size(run->text, weights.bytes);
    }
    pt_text_add(run->text, "\n");
    if (weights.count && run->program->lacks_weights)
        pt_text_add(run->text, "warning: the weights were not found, and their file no longer fits the program\n");
    json_object_update_new(run->json, json_pack("{s:I,s:I,s:I,s:I}", "ops_before", (json_int_t)before, "ops_after",
                                                (json_int_t)after, "weights_removed", (json_int_t)weights.count,
                                                "bytes_removed", (json_int_t)weights.bytes));
}

void pt_cleanup_finish(pt_pass_run *run, pt_outline *outline, const char *verb, size_t count, const char *noun) {
    if (verb) {
        pt_text_printf(run->text, "%s ", verb);
        pt_text_add_count(run->text, count, noun);
        pt_text_add(run->text, ": ");
        json_object_set_new(run->json, verb, json_integer((json_int_t)count));
    }
    pt_outline_drop_dead(outline, true);
    pt_apply_and_report(run, outline);
}
