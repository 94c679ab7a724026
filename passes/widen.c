#include "passes/manager/pass.h"
#include "passes/support/widening.h"

static bool widen(pt_pass_run *run) {
    pt_widened counts = {0};
    if (!pt_widen(run->program, PT_DTYPES(PT_FP16) | PT_DTYPES(PT_BF16), &counts, run->error))
        return false;
    pt_text_add(run->text, "widened ");
    pt_text_add_count(run->text, counts.variables, "variable");
    pt_text_printf(run->text, " to float32, %zu of them stored\n", counts.weights);
    json_object_update_new(run->json, json_pack("{s:I,s:I}", "variables", (json_int_t)counts.variables, "weights",
                                                (json_int_t)counts.weights));
    return true;
}

const pt_pass pt_pass_widen = {"widen", "return a 16-bit program and its weights to fp32", NULL, widen};
