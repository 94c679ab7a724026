/* Blocks, declarations, and that what is read has been written. */
#include "ir/weight.h"
#include "ops/verify/verifier.h"

static const pt_rule undeclared = {"undeclared", true, NULL};
static const pt_rule unwritten = {"unwritten", true, NULL};
static const pt_rule bad_block = {"bad-block", true, NULL};
static const pt_rule weight_mismatch = {"weight-mismatch", true, NULL};
static const pt_rule conflicting_declarations = {"conflicting-declarations", false, NULL};

void pt_verify_gather_facts(pt_verifier *v) {
    v->usage = pt_usage_of(v->scratch, v->program);
    v->facts = PT_ARRAY(v->scratch, pt_var_facts, v->program->vars.count);
    v->owners = PT_ARRAY(v->scratch, const pt_op *, v->program->blocks.count);
    PT_EACH(block, v->program->blocks)
        PT_EACH(op, (*block)->ops)
            v->names_its_inputs |= pt_op_has(*op, PT_TRAIT_FEED);
}

/* The fault that was just noted is reported at the variable's first use only, which a rewrite may give to another op.
 */
static void blame_variable(pt_verifier *v, const pt_var *var) {
    v->facts[var->id].is_reported = true;
    v->faults.at[v->faults.count - 1].culprit = var;
}

static void verify_declared(pt_verifier *v, const pt_var *var, const char *side, const char *name) {
    if (var->block || pt_var_is_placeholder(var) || v->facts[var->id].is_reported)
        return;
    pt_verifier_note(v, &undeclared, var, "%s %s (\"%s\") is not declared", side, name, var->name);
    blame_variable(v, var);
}

/* A sub-block may run again, so there a write anywhere under the same op of block 0 will do. */
static bool lacks_value(const pt_verifier *v, const pt_var *var) {
    const pt_usage *usage = &v->usage.vars[var->id];
    if (!var->block || var->kind != PT_VAR_TENSOR || pt_var_is(var, PT_PERSISTABLE))
        return false;
    if (usage->writes &&
        (v->block->index ? usage->first_write <= v->usage.places[v->block->index] : usage->first_write < v->op_index))
        return false;
    if (var->block->index > 0) /* an op with a sub-block may set that block's variables itself */
        return false;
    return v->names_its_inputs ||
           (!pt_var_is(var, PT_NEED_CHECK_FEED) && usage->writes && var->gradient != PT_NO_GRADIENT);
}

static bool needs_value(const pt_op *op, const char *slot) {
    const pt_slot_def *def = pt_input_def(op->def, slot);
    return def && def->role != PT_SLOT_LISTED && (!(def->flags & PT_SLOT_TIED) || pt_op_has(op, PT_TRAIT_FETCH));
}

static void verify_read(pt_verifier *v, const pt_var *var, const char *name, bool is_attr) {
    const char *side = is_attr ? "attribute" : "input";
    verify_declared(v, var, side, name);
    if (!lacks_value(v, var) || v->facts[var->id].is_reported || !(is_attr || needs_value(v->op, name)))
        return;
    pt_verifier_note(v, &unwritten, var, "%s %s (\"%s\") is %s", side, name, var->name,
                     v->usage.vars[var->id].writes ? "read before it is written" : "never written");
    blame_variable(v, var);
}

/* Analyses visit a block once, as part of one op. */
static void verify_named_block(pt_verifier *v, const pt_attr *attr, int64_t index) {
    const char *fault = NULL;
    if (!pt_program_block(v->program, index))
        fault = "does not exist";
    else if (index <= v->block->index)
        fault = "does not come after this one";
    else if (v->owners[index] && v->owners[index] != v->op)
        fault = "belongs to an earlier op";
    if (fault)
        pt_verifier_note(v, &bad_block, NULL, "attribute %s names block %lld, which %s", attr->name, (long long)index,
                         fault);
    else
        v->owners[index] = v->op;
}

static void verify_attr_uses(pt_verifier *v, const pt_attr *attr) {
    for (size_t i = 0; pt_attr_holds_vars(attr) && i < attr->count; i++)
        verify_read(v, attr->vars[i], attr->name, true);
    for (size_t i = 0; pt_attr_holds_blocks(attr) && i < attr->count; i++)
        verify_named_block(v, attr, attr->ints[i]);
}

void pt_verify_uses(pt_verifier *v) {
    PT_EACH(slot, v->op->inputs)
        PT_EACH(var, *slot)
            verify_read(v, *var, slot->name, false);
    PT_EACH(attr, v->op->attrs)
        verify_attr_uses(v, attr);
    PT_EACH(slot, v->op->outputs)
        PT_EACH(var, *slot)
            verify_declared(v, *var, "output", slot->name);
}

static void verify_weight(pt_verifier *v, const pt_var *var) {
    const pt_weight *weight = var->weight;
    pt_shape declared = pt_var_shape(var);
    bool counts_agree = pt_dims_agree(pt_shape_count(&declared), pt_shape_count(&weight->shape));
    if (weight->dtype != var->dtype || (declared.rank > 0 && !counts_agree))
        pt_verifier_note(v, &weight_mismatch, var, "\"%s\" is declared as %s %s, but stored as %s %s", var->name,
                         pt_dtype_name(var->dtype), pt_shape_text(&declared).text, pt_dtype_name(weight->dtype),
                         pt_shape_text(&weight->shape).text);
}

void pt_verify_block(pt_verifier *v) {
    const pt_block *block = v->block;
    if (block->forward_index >= 0 && !pt_program_block(v->program, block->forward_index))
        pt_verifier_note(v, &bad_block, NULL, "it differentiates block %d, which does not exist", block->forward_index);
    PT_EACH(each, block->vars) {
        const pt_var *var = *each;
        if (var->weight)
            verify_weight(v, var);
        if (v->usage.vars[var->id].reads || v->usage.vars[var->id].writes)
            pt_verify_declared_type(v, var);
        if (var->twin && var->twin->dtype != var->dtype)
            pt_verifier_note(v, &conflicting_declarations, var, "\"%s\" is declared both as %s and as %s", var->name,
                             pt_dtype_name(var->dtype), pt_dtype_name(var->twin->dtype));
    }
}
