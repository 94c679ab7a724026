#include "inspect/compare.h"

enum { HIDING_FACTOR = 100 };

/* The reference's writes of one name. */
typedef struct history {
    PT_VEC(pt_tensor) writes;
    size_t paired;
} history;

/* What a variable of the second program holds now. */
typedef struct standing {
    const pt_tensor *counterpart;
    double error;  /* measured or, without a counterpart, inherited */
    double hidden; /* its inputs' error, if its own is far less: added to a mask, an error only hides for one op */
    bool has_overflowed;
    /* While there is no counterpart, a cast may still give it one, and then its writer is what was measured. */
    pt_op_findings *writer;
} standing;

typedef struct comparer {
    pt_arena *arena;
    pt_comparison *result;
    pt_map histories;
    standing *vars; /* by id */
} comparer;

static bool is_result(const pt_operand *output) {
    return !(output->slot->flags & PT_SLOT_SIDE) && output->slot->role != PT_SLOT_LISTED &&
           pt_is_measurable(output->value);
}

static bool record(void *context, const pt_call *call, pt_error *error) {
    comparer *c = context;
    PT_EACH(output, call->outputs) {
        if (!is_result(output))
            continue;
        void **slot = pt_map_slot(c->arena, &c->histories, 0, output->var->name);
        history *known = *slot = *slot ? *slot : PT_NEW(c->arena, history);
        PT_RESERVE(c->arena, &known->writes, 1);
        pt_tensor_share(&known->writes.at[known->writes.count++], output->value);
    }
    return true;
}

static const pt_tensor *next_write(comparer *c, const pt_var *var) {
    history *known = pt_map_get(&c->histories, 0, var->name);
    return known && known->paired < known->writes.count ? &known->writes.at[known->paired++] : NULL;
}

/* Old programs have [1] where new ones have a scalar. */
static bool have_one_shape(const pt_tensor *a, const pt_tensor *b) {
    return pt_shapes_agree(&a->shape, &b->shape) || (pt_tensor_count(a) == 1 && pt_tensor_count(b) == 1);
}

static pt_distance distance_between(const pt_tensor *value, const pt_tensor *reference) {
    pt_tensor reshaped = *value;
    reshaped.shape = reference->shape;
    pt_difference difference = {0};
    pt_difference_add(&difference, &reshaped, reference);
    return pt_distance_of(&difference);
}

static standing worst_input(const comparer *c, const pt_call *call) {
    standing worst = {0};
    PT_EACH(input, call->inputs) {
        if (input->slot && input->slot->role == PT_SLOT_SHAPE)
            continue;
        worst.error = fmax(worst.error, c->vars[input->var->id].error);
        worst.hidden = fmax(worst.hidden, c->vars[input->var->id].hidden);
        worst.has_overflowed |= c->vars[input->var->id].has_overflowed;
    }
    return worst;
}

/* Notes the result as the op's, and returns how its variable then stands. `stored` is the type that it was rounded to.
 */
static standing measure(pt_op_findings *op, const standing *before, const pt_tensor *value, pt_dtype stored,
                        const pt_tensor *counterpart) {
    double error = distance_between(value, counterpart).relative_l2;
    pt_losses losses = pt_losses_of(value, stored, counterpart);
    if (!op->is_paired || error > op->error) {
        op->error = error;
        op->inherited = fmax(before->error, before->hidden);
    }
    op->is_paired = true;
    op->losses.overflows += before->has_overflowed ? 0 : losses.overflows;
    op->losses.underflows += losses.underflows;
    if (pt_dtype_is_float(value->dtype))
        pt_extent_include(&op->extent, counterpart);
    double hidden = before->error > HIDING_FACTOR * error ? before->error : 0;
    return (standing){counterpart, error, hidden, .has_overflowed = losses.overflows > 0};
}

static standing compare_result(pt_op_findings *op, standing before, const pt_tensor *value,
                               const pt_tensor *counterpart) {
    if (counterpart && have_one_shape(counterpart, value))
        return measure(op, &before, value, value->dtype, counterpart);
    if (pt_dtype_is_float(value->dtype))
        pt_extent_include(&op->extent, value);
    return (standing){NULL, before.error, before.hidden, before.has_overflowed, .writer = op};
}

static standing compare_cast(comparer *c, pt_op_findings *op, const pt_var *source, const pt_tensor *value,
                             const pt_tensor *counterpart) {
    standing *operand = &c->vars[source->id];
    if (!counterpart && pt_dtype_is_float(value->dtype))
        counterpart = operand->counterpart;
    bool widens = pt_dtype_is_low(source->dtype) && pt_dtype_is_float(value->dtype) && !pt_dtype_is_low(value->dtype);
    if (widens && operand->writer && counterpart && have_one_shape(counterpart, value))
        *operand = measure(operand->writer, operand, value, source->dtype, counterpart); /* widening loses nothing */
    standing after = compare_result(op, *operand, value, counterpart);
    after.hidden = operand->hidden;
    return after;
}

static bool has_low_result(const pt_call *call) {
    PT_EACH(output, call->outputs)
        if (is_result(output) && pt_dtype_is_low(output->value->dtype))
            return true;
    return false;
}

static bool check(void *context, const pt_call *call, pt_error *error) {
    comparer *c = context;
    const pt_node *node = pt_graph_find(&c->result->graph, call->op);
    standing before = worst_input(c, call);
    PT_EACH(output, call->outputs) {
        if (!node || !is_result(output))
            continue;
        pt_op_findings *op = &c->result->ops[node - c->result->graph.at];
        const pt_tensor *counterpart = next_write(c, output->var);
        const pt_extent extent = op->extent;
        c->vars[output->var->id] = pt_op_has(call->op, PT_TRAIT_CAST)
                                       ? compare_cast(c, op, call->inputs.at[0].var, output->value, counterpart)
                                       : compare_result(op, before, output->value, counterpart);
        if (!pt_dtype_is_low(output->value->dtype) && has_low_result(call)) /* such as a batch norm's statistics */
            op->extent = extent;
    }
    return true;
}

static bool have_one_nesting(const pt_tensor *a, const pt_tensor *b) {
    bool same = pt_tensor_lod_levels(a) == pt_tensor_lod_levels(b);
    for (size_t level = 0; same && level < pt_tensor_lod_levels(a); level++) {
        pt_ints x = pt_tensor_lod(a, level), y = pt_tensor_lod(b, level);
        same = x.count == y.count && memcmp(x.at, y.at, x.count * sizeof *x.at) == 0;
    }
    return same;
}

pt_output_findings pt_compare_output(const pt_named_tensor *reference, const pt_named_tensor *output) {
    const pt_tensor *wanted = &reference->value, *got = &output->value;
    pt_output_findings found = {output->name, reference->name, got->shape, wanted->shape,
                                .distance = pt_distance_of(&(pt_difference){.shapes_differ = true})};
    found.is_comparable = pt_is_measurable(wanted) && pt_is_measurable(got) && have_one_shape(wanted, got) &&
                          have_one_nesting(wanted, got);
    if (!found.is_comparable)
        return found;
    found.distance = distance_between(got, wanted);
    found.losses = pt_losses_of(got, got->dtype, wanted);
    found.has_rows =
        pt_dtype_is_float(wanted->dtype) && wanted->shape.rank > 0 && wanted->shape.dims[wanted->shape.rank - 1] > 1;
    return found;
}

static void pair_inputs(comparer *c, const pt_program *program, const pt_run_request *request) {
    for (size_t i = 0; i < request->input_count; i++) {
        const pt_var *var = pt_block_find(program->blocks.at[0], request->inputs[i].name);
        if (var && var->dtype == request->inputs[i].value.dtype && pt_is_measurable(&request->inputs[i].value))
            c->vars[var->id].counterpart = &request->inputs[i].value;
    }
}

static bool run_observed(comparer *c, pt_program *program, pt_run_request request, pt_observer *observe,
                         pt_named_tensors *outputs, pt_error *error) {
    request.observe = observe;
    request.observer_context = c;
    pt_session *session = pt_session_new(c->arena, program, error);
    return session && pt_session_run(session, &request, outputs, error);
}

static bool run_both(comparer *c, pt_arena *lasting, pt_program *reference, pt_program *program,
                     const pt_run_request *request, pt_error *error) {
    pt_comparison *result = c->result;
    pt_named_tensors wanted, got;
    if (!run_observed(c, reference, *request, record, &wanted, error))
        return false;
    result->ops = PT_ARRAY(lasting, pt_op_findings, result->graph.count);
    for (size_t i = 0; i < result->graph.count; i++)
        result->ops[i].extent = PT_NO_EXTENT;
    if (!run_observed(c, program, *request, check, &got, error))
        return false;
    if (wanted.count != got.count)
        return pt_fail(error, "it has %zu outputs, but the reference has %zu", got.count, wanted.count);
    for (size_t i = 0; i < got.count; i++)
        PT_PUSH(lasting, &result->outputs, pt_compare_output(&wanted.at[i], &got.at[i]));
    return true;
}

bool pt_compare(pt_arena *arena, pt_program *reference, pt_program *program, const pt_run_request *request,
                pt_comparison *comparison, pt_error *error) {
    *comparison = (pt_comparison){.graph = pt_graph_of(arena, program)};
    comparer c = {.arena = pt_arena_new(arena), .result = comparison};
    c.vars = PT_ARRAY(c.arena, standing, program->vars.count);
    pair_inputs(&c, program, request);
    bool done = run_both(&c, arena, reference, program, request, error);
    pt_arena_free(c.arena);
    return done;
}
