/* Follows the backward pass from its seed, to learn which variable each value is the gradient of. What stays unknown
 * keeps its name, which only costs casts: no pass retypes such a value. */
#include "io/pir/backward.h"

#include "io/pir/spelling.h"
#include "ops/all.gen.h"

/* How the ops that come later use a variable, directly or through those that pass gradients on. */
enum { AS_GRADIENT = 1, AS_EITHER = 2, AS_VALUE = 4, AMONG_RANKS = 8 };

typedef struct tracer {
    pt_arena *arena;
    pt_pir_pairs pairs;
    const uint8_t *uses; /* by variable, for those of the file */
    const pt_map *output_names;
    pt_builder builder;
} tracer;

bool pt_pir_is_gradient_op(const pt_op *op) {
    return op->def ? pt_pir_forward_def(op->def) != NULL : pt_ends_with(op->type, "_grad");
}

bool pt_pir_passes_gradients(const pt_op *op) {
    return op->def && !pt_pir_forward_def(op->def) && op->def->precision != PT_CLASS_LOW &&
           (op->def->gradient || op->def->values == PT_VALUES_MOVES);
}

bool pt_pir_is_collective(const pt_op *op) {
    const pt_attr *kept = op->def ? NULL : pt_op_attr(op, PT_PIR_OPAQUE_ATTRS);
    return kept ? strstr(kept->strings[0], "\"ring_id\"") != NULL : pt_op_has(op, PT_TRAIT_COLLECTIVE);
}

static bool is_gradient_slot(const pt_op *op, const pt_slot_def *slot) {
    return slot &&
           ((slot->flags & PT_SLOT_GRADIENT) || (pt_op_has(op, PT_TRAIT_OPTIMIZER) && pt_equal(slot->name, "Grad")));
}

static const uint8_t *find_uses(pt_arena *arena, const pt_program *program, const pt_flow *flow) {
    uint8_t *uses = PT_ARRAY(arena, uint8_t, program->vars.count);
    for (size_t index = flow->steps.count; index-- > 0;) {
        const pt_step *step = &flow->steps.at[index];
        uint8_t passed = 0, otherwise = !step->op->def && pt_pir_is_gradient_op(step->op) ? AS_EITHER : AS_VALUE;
        PT_EACH(use, step->outputs)
            passed |= uses[(*use->place)->id];
        PT_EACH(use, step->inputs) {
            uses[(*use->place)->id] |= pt_pir_is_collective(step->op) ? AMONG_RANKS : 0;
            bool passes = pt_pir_passes_gradients(step->op) && use->slot && !use->slot->overridden &&
                          use->slot->role != PT_SLOT_INDEX;
            uses[(*use->place)->id] |= passes                                  ? passed
                                       : is_gradient_slot(step->op, use->slot) ? AS_GRADIENT
                                                                               : otherwise;
        }
    }
    return uses;
}

static pt_var *primal_of(tracer *t, const pt_var *var) {
    return var ? pt_pir_lineage_of(&t->pairs, var)->primal : NULL;
}

static void set_primal(tracer *t, const pt_var *var, pt_var *primal) {
    if (var && !pt_var_is(var, PT_PERSISTABLE))
        pt_pir_lineage_of(&t->pairs, var)->primal = primal;
}

static bool sees(const pt_block *block, const pt_var *var) {
    return pt_block_find(block, var->name) == var;
}

static bool keeps_name(const tracer *t, const pt_var *var) {
    return (var->flags & (PT_PERSISTABLE | PT_NEED_CHECK_FEED)) || pt_map_get(t->output_names, 0, var->name);
}

static bool have_one_type(const pt_var *a, const pt_var *b) {
    pt_shape first = pt_var_shape(a), second = pt_var_shape(b);
    return a->kind == b->kind && a->dtype == b->dtype && pt_shapes_agree(&first, &second);
}

/* Paddle 2 starts from a fill_constant, and reads the loss's sizes only where they are not known. */
static pt_op *seed_for(tracer *t, const pt_op *fill) {
    pt_builder b = t->builder;
    pt_var *loss = pt_op_input(fill, "X"), *seed = pt_op_output(fill, "Out");
    pt_shape shape = pt_var_shape(loss);
    pt_op *maker = pt_pir_lineage_of(&t->pairs, loss)->writer;
    if (maker && !maker->role)
        pt_op_set_int(maker, "op_role", PT_ATTR_INT, PT_ROLE_LOSS);
    if (!keeps_name(t, loss)) /* so that a user can ask for it */
        pt_var_rename(loss, pt_fresh_name(loss->block->program, "loss"));
    b.role = PT_ROLE_BACKWARD;
    pt_var *sizes = pt_shape_count(&shape) < 0 ? PT_BUILD(&b, shape, PT_IN("Input", loss)) : NULL;
    b.role = PT_ROLE_BACKWARD | PT_ROLE_LOSS;
    PT_BUILD(&b, fill_constant, PT_IN("ShapeTensor", sizes), PT_OUT("Out", seed), PT_INT("dtype", seed->dtype),
             PT_INT(PT_PIR_OWN_SEED_ATTR, true), PT_INT_LIST("shape", sizes ? (pt_ints){0} : loss->dims),
             pt_pir_passed_on(pt_pir_numbers(fill, "value"), "value"));
    t->builder.failed |= b.failed;
    return b.last;
}

/* A gradient is made like its variable: of ones to start from, or of zeros where nothing contributes. */
static bool fills_gradient(const tracer *t, const pt_op *op) {
    const pt_var *out = op->def == &pt_op_fill_any_like ? pt_op_output(op, "Out") : NULL;
    return out && pt_pir_numbers(op, "value") && ((t->uses[out->id] & AS_GRADIENT) || t->uses[out->id] == AS_EITHER);
}

/* The one input of an op whose gradient is no gradient op, but one like `op`: a scale, a cast, a concat for a split. */
static pt_var *undone_input(const pt_op *forward, const pt_op *op) {
    const pt_slot *input =
        forward && forward->def && forward->def->gradient ? pt_slots_find(&forward->inputs, "X") : NULL;
    const pt_slot *parts = input ? pt_slots_find(&forward->outputs, "Out") : NULL;
    if (!parts || input->count != 1)
        return NULL;
    return forward->def == op->def || (pt_output_def(forward->def, "Out")->flags & PT_SLOT_LIST) ? input->at[0] : NULL;
}

/* A scale of a weight's gradient belongs to the update, unless the ranks have yet to share the result. */
static void trace_passing_op(tracer *t, const pt_op *op) {
    const pt_slot *inputs = pt_slots_find(&op->inputs, "X");
    const pt_var *out = op->def->outputs.count ? pt_op_output(op, op->def->outputs.at[0].name) : NULL;
    pt_var *primal = NULL;
    bool is_one_primal = true;
    for (size_t i = 0; inputs && i < inputs->count; i++) {
        const pt_pir_lineage *input = pt_pir_lineage_of(&t->pairs, inputs->at[i]);
        primal = primal ? primal : input->primal;
        is_one_primal &=
            input->primal ? input->primal == primal : input->follows_gradient; /* not so a weight's decay */
    }
    if (!primal || !out)
        return;
    bool is_choice = op->def == &pt_op_select_input || (op->def == &pt_op_assign && out->block != op->block);
    pt_var *undone = is_choice ? NULL : undone_input(pt_pir_lineage_of(&t->pairs, primal)->writer, op);
    if (undone && op->def != &pt_op_sum && have_one_type(out, undone))
        set_primal(t, out, undone);
    else if (is_choice || (op->def == &pt_op_sum && is_one_primal) || op->def == &pt_op_cast ||
             pt_pir_is_collective(op) ||
             (op->def == &pt_op_scale && (!pt_var_is(primal, PT_PERSISTABLE) || (t->uses[out->id] & AMONG_RANKS))))
        set_primal(t, out, primal);
}

/* Passes find the forward op by the name of this gradient, so it is copied if it needs another name too. */
static void tie_to_result(tracer *t, pt_var **gradient, pt_var *result) {
    const pt_var *known = primal_of(t, *gradient);
    if (!sees(t->builder.block, result) || !have_one_type(*gradient, result))
        return;
    if ((known && known != result) || keeps_name(t, *gradient) || !sees((*gradient)->block, result)) {
        pt_var *copy = pt_var_new(t->builder.block, "gradient", result->dtype, *gradient);
        PT_BUILD(&t->builder, assign, PT_IN("X", *gradient), PT_OUT("Out", copy));
        *gradient = copy;
    }
    set_primal(t, *gradient, result);
}

static void take_from_forward(tracer *t, pt_op *op, const pt_op *forward) {
    PT_EACH(def, op->def->inputs) {
        pt_slot theirs = pt_pir_forward_slot(t->arena, forward, def), *own = pt_slots_find(&op->inputs, def->name);
        for (size_t i = 0; own && (def->flags & PT_SLOT_GRADIENT) && i < PT_MIN(own->count, theirs.count); i++)
            tie_to_result(t, &own->at[i], theirs.at[i]);
        bool is_wanted = !(def->flags & (PT_SLOT_GRADIENT | PT_SLOT_OVERRIDE));
        if (!own && is_wanted && theirs.count && sees(op->block, theirs.at[0]))
            pt_op_set_slot(op, &op->inputs, def->name, theirs.at, theirs.count);
    }
    PT_EACH(attr, forward->attrs)
        if (!pt_op_attr(op, attr->name) && !pt_attr_holds_vars(attr) && pt_attr_def_find(op->def, attr->name))
            pt_op_set_attr(op, attr);
}

static void trace_results(tracer *t, const pt_op *op, const pt_op *forward) {
    PT_EACH(slot, op->outputs) {
        const pt_slot_def *def = pt_output_def(op->def, slot->name);
        pt_slot primals = pt_pir_forward_slot(t->arena, op, def); /* it mostly has the forward inputs itself */
        if (!primals.count && forward)
            primals = pt_pir_forward_slot(t->arena, forward, def);
        for (size_t i = 0; (def->flags & PT_SLOT_GRADIENT) && i < PT_MIN(slot->count, primals.count); i++)
            set_primal(t, slot->at[i], primals.at[i]);
    }
}

/* Operands that only PIR has are dropped, and attributes that it lacks get their defaults. */
static void fit_to_record(pt_op *op) {
    size_t kept = 0;
    PT_EACH(slot, op->inputs)
        if (pt_input_def(op->def, slot->name))
            op->inputs.at[kept++] = *slot;
    op->inputs.count = kept;
    PT_EACH(def, op->def->attrs)
        if (!pt_op_attr(op, def->fallback.name) && !(def->flags & (PT_ATTR_EXTRA | PT_ATTR_CONSTANT)))
            pt_op_set_attr(op, &def->fallback);
}

static bool trace_gradient_op(tracer *t, pt_op *op) {
    const pt_pir_irregular *irregular = pt_pir_irregular_of(op);
    pt_op *forward = pt_pir_find_forward(&t->pairs, op);
    if (forward)
        take_from_forward(t, op, forward);
    trace_results(t, op, forward);
    if (irregular && irregular->pair && irregular->pair(&t->builder, op, forward))
        return true;
    fit_to_record(op);
    return false;
}

static void note_descent(tracer *t, const pt_step *step) {
    bool follows = pt_pir_is_gradient_op(step->op);
    PT_EACH(use, step->inputs)
        follows |= primal_of(t, *use->place) || pt_pir_lineage_of(&t->pairs, *use->place)->follows_gradient;
    PT_EACH(use, step->outputs)
        pt_pir_lineage_of(&t->pairs, *use->place)->follows_gradient =
            follows && !pt_var_is(*use->place, PT_PERSISTABLE);
}

static void trace(tracer *t, pt_op *op) {
    bool is_replaced = false;
    if (op->def && pt_pir_is_gradient_op(op)) {
        is_replaced = trace_gradient_op(t, op);
    } else if (fills_gradient(t, op)) {
        set_primal(t, pt_op_output(op, "Out"), pt_op_input(op, "X"));
        is_replaced = !op->block->index && pt_attr_double(pt_pir_numbers(op, "value"), 0) != 0 && seed_for(t, op);
    } else if (pt_pir_passes_gradients(op)) {
        trace_passing_op(t, op);
    }
    if (!is_replaced)
        pt_builder_emit(&t->builder, op);
    pt_pir_note_op(&t->pairs, op);
}

/* From the last op to the first, so that what is summed or passed on is known to be a term. A variable has one whole
 * gradient, which is that of its first backward pass. */
static void give_names(tracer *t, pt_program *program) {
    pt_flow flow = pt_flow_of(t->arena, program);
    bool *is_term = PT_ARRAY(t->arena, bool, program->vars.count);
    pt_var_list named = {0};
    for (size_t index = flow.steps.count; index-- > 0;) {
        const pt_step *step = &flow.steps.at[index];
        PT_EACH(output, step->outputs) {
            pt_var *var = *output->place, *primal = primal_of(t, var);
            bool is_named = primal && sees(var->block, primal) && have_one_type(var, primal) && !keeps_name(t, var);
            if (is_named)
                PT_PUSH(t->arena, &named, var);
            PT_EACH(input, step->inputs)
                is_term[(*input->place)->id] |=
                    (is_named || is_term[var->id]) && *input->place != var && primal_of(t, *input->place) == primal;
        }
    }
    for (size_t i = named.count; i-- > 0;) {
        pt_var *var = named.at[i];
        const char *whole = pt_format(t->arena, "%s" PT_GRAD_SUFFIX, primal_of(t, var)->name);
        if (var->gradient)
            continue;
        if (is_term[var->id] || pt_fresh_name(program, whole) != whole)
            whole = pt_format(t->arena, "%s@RENAME@block%d@%u", whole, var->block->index, var->id);
        pt_var_rename(var, pt_fresh_name(program, whole));
    }
}

bool pt_pir_name_gradients(pt_arena *arena, pt_program *program, const pt_map *output_names, pt_error *error) {
    pt_flow flow = pt_flow_of(arena, program);
    pt_op_list *lists = PT_ARRAY(arena, pt_op_list, program->blocks.count);
    tracer t = {arena,
                {.arena = arena},
                find_uses(arena, program, &flow),
                output_names,
                {.role = PT_ROLE_BACKWARD, .error = error}};
    PT_EACH(step, flow.steps) {
        t.builder.block = step->op->block;
        t.builder.ops = &lists[step->op->block->index];
        note_descent(&t, step);
        trace(&t, step->op);
        if (t.builder.failed)
            return pt_failed_in_op(error, step->op);
    }
    PT_EACH(block, program->blocks)
        (*block)->ops = lists[(*block)->index];
    give_names(&t, program);
    return true;
}
