/* Master weights. A weight that the passes only ever read through a cast is stored in 16 bits instead, and the update
 * works on an fp32 master. The fp32 gradient becomes the master's, so unscaling, clipping and decay stay in fp32. */
#include "ir/weight.h"
#include "ops/interface.h"
#include "ops/mirror.h"
#include "passes/amp/apply/steps.h"
#include "passes/amp/updates.h"

typedef struct weight_facts {
    bool is_eligible, is_needed_in_fp32, is_fetched;
    pt_var *copy; /* the result of a cast of it */
    pt_var *master;
} weight_facts;

typedef struct masters {
    const pt_application *run;
    pt_dtype dtype;
    bool keeps_fp32_gradients;
    pt_flow flow;
    const bool *updates; /* by step */
    size_t var_count;
    weight_facts *weights; /* by variable id, as are the next */
    pt_var **replacement;  /* outside the update */
    pt_op_list ops;
    pt_builder builder;
} masters;

static bool is_update(const masters *m, const pt_step *step) {
    return m->updates[step - m->flow.steps.at];
}

static bool is_lowering_cast(const masters *m, const pt_step *step) {
    return pt_op_has(step->op, PT_TRAIT_CAST) && step->inputs.count == 1 && step->outputs.count == 1 &&
           (*step->outputs.at[0].place)->dtype == m->dtype && step->parent == PT_NO_STEP;
}

static bool can_update_low(const masters *m, const pt_amp_settings *settings, const pt_step *step) {
    const pt_op *op = step->op;
    const pt_var *weight = pt_op_input(op, "Param");
    return weight && weight->dtype == PT_FP32 && weight == pt_op_output(op, "ParamOut") && pt_op_input(op, "Grad") &&
           !pt_op_input(op, "MasterParam") && step->parent == PT_NO_STEP && m->flow.vars[weight->id].write_count == 1 &&
           pt_dtypes_have(pt_target_kernel_of(settings->target, op->def, op).dtypes, settings->dtype);
}

/* A copy disappears, so no one but the ops that read it may know its name. */
static void note_read(const masters *m, const pt_step *step, const pt_var *var) {
    weight_facts *facts = &m->weights[var->id];
    pt_var *copy = is_lowering_cast(m, step) ? *step->outputs.at[0].place : NULL;
    if (copy && m->flow.vars[copy->id].write_count == 1 && !pt_var_is(copy, PT_PERSISTABLE) &&
        !m->weights[copy->id].is_fetched && !is_update(m, step))
        facts->copy = copy;
    else if (!is_update(m, step) || step->parent != PT_NO_STEP)
        facts->is_needed_in_fp32 = true;
}

static void survey(const masters *m, const pt_amp_settings *settings, size_t *unsupported) {
    pt_var_list fetched = pt_program_outputs(m->run->scratch, m->run->program);
    PT_EACH(var, fetched)
        m->weights[(*var)->id].is_fetched = true;
    PT_EACH(step, m->flow.steps) {
        if (pt_op_has(step->op, PT_TRAIT_OPTIMIZER) && can_update_low(m, settings, step))
            m->weights[pt_op_input(step->op, "Param")->id].is_eligible = true;
        *unsupported +=
            pt_op_has(step->op, PT_TRAIT_OPTIMIZER) &&
            !pt_dtypes_have(pt_target_kernel_of(settings->target, step->op->def, step->op).dtypes, settings->dtype);
        PT_EACH(use, step->inputs)
            note_read(m, step, *use->place);
    }
}

static void split_weight(const masters *m, pt_var *weight) {
    pt_program *program = m->run->program;
    pt_var fields = *weight;
    fields.name = pt_fresh_name(program, pt_format(m->run->scratch, "%s_fp32_master_0", weight->name));
    fields.flags = PT_PERSISTABLE | PT_STOP_GRADIENT;
    fields.residue = NULL;
    pt_var *master = m->weights[weight->id].master = pt_var_declare(weight->block, &fields);
    master->weight = weight->weight ? pt_duplicate(program->arena, weight->weight, 1, sizeof(pt_weight)) : NULL;
    pt_weight_retype(weight, m->dtype);
}

static void rename_gradient(const masters *m, pt_var *gradient, const pt_var *from, const pt_var *to) {
    const char *name = pt_format(m->run->scratch, "%s%s", to->name, gradient->name + strlen(from->name));
    pt_var_rename(gradient, pt_fresh_name(m->run->program, name));
}

/* The weight's gradients go to its master, which frees their names for those of its copy. */
static void rename_gradients(const masters *m) {
    pt_var **vars = m->run->program->vars.at, **primals = PT_ARRAY(m->run->scratch, pt_var *, m->var_count);
    for (size_t id = 0; id < m->var_count; id++)
        primals[id] = pt_var_primal(vars[id]);
    for (size_t id = 0; id < m->var_count; id++)
        if (primals[id] && m->weights[primals[id]->id].master)
            rename_gradient(m, vars[id], primals[id], m->weights[primals[id]->id].master);
    for (size_t id = 0; id < m->var_count; id++)
        if (primals[id] && m->replacement[primals[id]->id])
            rename_gradient(m, vars[id], primals[id], m->replacement[primals[id]->id]);
}

/* Where nothing happens to the fp32 gradient, the 16-bit one that it was cast from serves as it is. */
static const pt_step *needless_widening(const masters *m, const pt_step *update) {
    PT_EACH(use, update->inputs) {
        const pt_flow_value *value = &m->flow.values.at[use->value];
        if (*use->place != pt_op_input(update->op, "Grad") || value->writer == PT_NO_STEP || value->read_count > 1)
            continue;
        const pt_step *writer = &m->flow.steps.at[value->writer];
        const pt_var *source = pt_op_has(writer->op, PT_TRAIT_CAST) ? pt_op_input(writer->op, "X") : NULL;
        if (source && source->dtype == m->dtype && m->flow.vars[source->id].write_count == 1 &&
            !m->keeps_fp32_gradients)
            return writer;
    }
    return NULL;
}

static pt_var *low_gradient(masters *m, const pt_step *update, const pt_var *weight) {
    const pt_step *widening = needless_widening(m, update);
    if (widening)
        return pt_op_input(widening->op, "X");
    const char *name = pt_format(m->run->scratch, "%s" PT_GRAD_SUFFIX, weight->name);
    pt_var *gradient = pt_block_find(m->builder.block, name);
    if (!gradient)
        gradient = pt_var_new(m->builder.block, name, m->dtype, weight);
    pt_build_cast(&m->builder, pt_op_input(update->op, "Grad"), gradient);
    return gradient;
}

/* An optimizer that cannot take an fp32 gradient for a 16-bit weight updates the master alone, and a cast follows. */
static void rewrite_optimizer(masters *m, const pt_step *step, pt_var *weight, pt_var *master) {
    pt_op *op = step->op;
    if (m->keeps_fp32_gradients && !(pt_input_def(op->def, "Grad")->flags & PT_SLOT_WIDE)) {
        pt_op_set_input(op, "Param", master);
        pt_op_set_output(op, "ParamOut", master);
        pt_builder_emit(&m->builder, op);
        pt_build_cast(&m->builder, master, weight);
        return;
    }
    if (!m->keeps_fp32_gradients)
        pt_op_set_input(op, "Grad", low_gradient(m, step, weight));
    pt_op_set_input(op, "MasterParam", master);
    pt_op_set_output(op, "MasterParamOut", master);
    pt_op_set_int(op, "multi_precision", PT_ATTR_BOOL, true);
    pt_builder_emit(&m->builder, op);
}

static pt_var *master_updated_by(const masters *m, const pt_op *op) {
    const pt_var *weight = pt_op_has(op, PT_TRAIT_OPTIMIZER) ? pt_op_input(op, "Param") : NULL;
    return weight ? m->weights[weight->id].master : NULL;
}

static void redirect_reads(const masters *m, const pt_step *step) {
    PT_EACH(slot, step->op->inputs) {
        PT_EACH(var, *slot) {
            pt_var *master = m->weights[(*var)->id].master;
            if (m->replacement[(*var)->id])
                *var = m->replacement[(*var)->id];
            else if (master && !(master_updated_by(m, step->op) == master && pt_equal(slot->name, "Param")))
                *var = master;
        }
    }
}

static void rewrite_ops(masters *m) {
    bool *is_dropped = PT_ARRAY(m->run->scratch, bool, m->flow.steps.count);
    bool *is_unused = PT_ARRAY(m->run->scratch, bool, m->run->program->vars.count + m->flow.steps.count);
    PT_EACH(step, m->flow.steps) {
        const pt_step *dropped = master_updated_by(m, step->op) ? needless_widening(m, step) : NULL;
        if (is_lowering_cast(m, step) && m->replacement[(*step->outputs.at[0].place)->id])
            dropped = step;
        if (dropped) {
            const pt_var *result = *dropped->outputs.at[0].place;
            is_dropped[dropped - m->flow.steps.at] = true;
            is_unused[result->id] = m->flow.vars[result->id].write_count == 1;
        }
    }
    PT_EACH(step, m->flow.steps) {
        if (is_dropped[step - m->flow.steps.at])
            continue;
        redirect_reads(m, step);
        if (master_updated_by(m, step->op))
            rewrite_optimizer(m, step, pt_op_input(step->op, "Param"), master_updated_by(m, step->op));
        else if (step->parent == PT_NO_STEP)
            pt_builder_emit(&m->builder, step->op);
    }
    m->builder.block->ops = m->ops;
    pt_program_remove_vars(m->run->program, is_unused);
}

bool pt_add_masters(const pt_application *run) {
    const pt_amp_settings *settings = run->settings;
    pt_program *program = run->program;
    if (program->lacks_weights && !settings->has_startup)
        return true;
    masters m = {.run = run,
                 .dtype = settings->dtype,
                 .keeps_fp32_gradients = settings->keeps_fp32_gradients,
                 .flow = pt_flow_of(run->scratch, program),
                 .var_count = program->vars.count,
                 .weights = PT_ARRAY(run->scratch, weight_facts, program->vars.count),
                 .replacement = PT_ARRAY(run->scratch, pt_var *, program->vars.count)};
    m.updates = pt_amp_find_updates(run->scratch, &m.flow, PT_WITHOUT_SCHEDULE);
    m.builder =
        (pt_builder){.block = program->blocks.at[0], .ops = &m.ops, .role = PT_ROLE_OPTIMIZE, .error = run->error};
    size_t unsupported = 0, count = 0;
    survey(&m, settings, &unsupported);
    for (size_t id = 0; id < m.var_count; id++) {
        const weight_facts *facts = &m.weights[id];
        if (facts->is_eligible && facts->copy && !facts->is_needed_in_fp32) {
            split_weight(&m, program->vars.at[id]);
            count++;
        }
    }
    PT_EACH(step, m.flow.steps)
        if (is_lowering_cast(&m, step) && m.weights[(*step->inputs.at[0].place)->id].master && !is_update(&m, step))
            m.replacement[(*step->outputs.at[0].place)->id] = *step->inputs.at[0].place;
    rename_gradients(&m);
    rewrite_ops(&m);
    run->changes->tried_masters = true;
    run->changes->masters = count;
    run->changes->masters_without_kernel = unsupported;
    return !m.builder.failed;
}
