/* Makes each cast tell the truth about what Paddle does with it: in_dtype follows the input, the output variable
 * follows out_dtype, and so do the declarations downstream of it. */
#include "ops/mirror.h"
#include "ops/types.h"
#include "passes/manager/changes.h"

typedef struct fixer {
    const pt_pass_run *run;
    const pt_step *step;
    const pt_flow *flow;
    bool *retyped; /* by variable id */
} fixer;

static void retype(const fixer *f, const pt_step *writer, pt_var *var, pt_dtype dtype) {
    pt_changes_add(f->run, writer->op, writer->position, "\"%s\" is now declared %s, not %s", var->name,
                   pt_dtype_name(dtype), pt_dtype_name(var->dtype));
    pt_var_set_dtype(var, dtype);
    f->retyped[var->id] = true;
}

static void restate(const fixer *f, const pt_use *use, pt_dtype stated) {
    const pt_var *var = *use->place;
    pt_changes_add(f->run, f->step->op, f->step->position, "%s is now %s like \"%s\", not %s", use->slot->type_attr,
                   pt_dtype_name(var->dtype), var->name, pt_dtype_name(stated));
    pt_op_set_int(f->step->op, use->slot->type_attr, PT_ATTR_INT, var->dtype);
}

static pt_dtype written_dtype(const pt_step *writer, const pt_var *var) {
    PT_EACH(use, writer->outputs)
        if (*use->place == var && use->slot)
            return pt_output_dtype(writer->op, use->slot, pt_op_precision(writer->op));
    return PT_NO_DTYPE;
}

/* Where the input's writer agrees with the attribute, it is the declaration that is false. */
static void fix_input(const fixer *f, const pt_use *use) {
    pt_var *var = *use->place;
    pt_dtype stated = pt_stated_dtype(f->step->op, use->slot);
    if (stated == var->dtype || var->dtype == PT_NO_DTYPE || (stated == PT_NO_DTYPE && use->slot->role != PT_SLOT_OWN))
        return;
    uint32_t writer = f->flow->values.at[use->value].writer;
    if (writer != PT_NO_STEP && stated != PT_NO_DTYPE && f->flow->vars[var->id].writes == 1 && !var->weight &&
        !pt_var_primal(var) && written_dtype(&f->flow->steps.at[writer], var) == stated)
        retype(f, &f->flow->steps.at[writer], var, stated);
    else
        restate(f, use, stated);
}

/* A gradient has its variable's type, and a weight that of its file, so there the attribute gives way. */
static void fix_output(const fixer *f, const pt_use *use) {
    pt_var *var = *use->place;
    pt_dtype written = pt_output_dtype(f->step->op, use->slot, pt_op_precision(f->step->op));
    if (written == var->dtype || !pt_dtype_size(written) || var->dtype == PT_NO_DTYPE)
        return;
    const pt_var *primal = pt_var_primal(var);
    bool is_settled = var->weight || (primal && primal->dtype == var->dtype);
    if (!is_settled)
        retype(f, f->step, var, written);
    else if (use->slot->type_attr && primal)
        restate(f, use, written);
}

static void fix_step(const fixer *f) {
    bool is_cast = pt_op_has(f->step->op, PT_TRAIT_CAST), is_affected = is_cast;
    PT_EACH(use, f->step->inputs) {
        is_affected |= f->retyped[(*use->place)->id];
        if (is_cast && use->slot && use->slot->type_attr)
            fix_input(f, use);
    }
    PT_EACH(use, f->step->outputs)
        if (is_affected && use->slot)
            fix_output(f, use);
}

static bool disagrees(const pt_op *cast, const pt_slot_list *slots, pt_slot_defs defs) {
    PT_EACH(def, defs) {
        const pt_slot *slot = pt_slots_find(slots, def->name);
        if (slot && slot->count && slot->at[0]->dtype != pt_stated_dtype(cast, def))
            return true;
    }
    return false;
}

/* Nearly every program has none, and is then spared the analysis. */
static bool has_stale_cast(const pt_program *program) {
    PT_EACH(block, program->blocks)
        PT_EACH(op, (*block)->ops)
            if (pt_op_has(*op, PT_TRAIT_CAST) && (disagrees(*op, &(*op)->inputs, (*op)->def->inputs) ||
                                                  disagrees(*op, &(*op)->outputs, (*op)->def->outputs)))
                return true;
    return false;
}

static bool run_fix_casts(pt_pass_run *run) {
    pt_changes_begin(run);
    if (!has_stale_cast(run->program))
        return true;
    pt_flow flow = pt_flow_of(run->scratch, run->program);
    fixer f = {.run = run, .flow = &flow, .retyped = PT_ARRAY(run->scratch, bool, run->program->vars.count)};
    PT_EACH(step, flow.steps) {
        f.step = step;
        fix_step(&f);
    }
    return true;
}

const pt_pass pt_pass_fix_casts = {"fix-casts", "make each cast's types agree with its variables", NULL, run_fix_casts};
