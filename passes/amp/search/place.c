/* The precision of every op and variable that is not pinned, by the cut that casts the fewest bytes.
 *
 * Ops and variables that must share a precision form a group, which is one node. A value with one reader costs a cast
 * if their nodes part. With several readers, two more nodes stand for "some reader is low" and "some reader is fp32",
 * so that a cast which they share is paid once. */
#include "passes/amp/search/place.h"

#include "ir/weight.h"
#include "passes/amp/search/min_cut.h"

enum {
    ASSUMED_SIZE = 32,      /* of a dimension that is unknown until the program runs */
    BYTES_PER_CAST = 4 + 2, /* for each element */
    LAUNCH_COST = 1 << 12,  /* of any cast, in bytes */
    STORED_BYTE_COST = 8,   /* a byte in the weight file weighs as much as this many that are cast */
    TIE_BREAK = 1,
    /* With prices: */
    PRODUCT_COST = 4,        /* a product in fp32 costs this many casts of its operands */
    SWITCH_COST = 1 << 24,   /* added to any other cast, so that fp32 ops come in a few runs and are not strewn about */
    SWITCHES_EACH = 5,       /* that a low product is worth: its own three casts, and those of its neighbours */
    WIDENING_COST = 1 << 21, /* added to the cast of a stored weight, so that small ones follow their readers */
};

typedef struct group {
    uint32_t parent, node;
    bool must_be_fp32, wants_low;
} group;

typedef struct placement {
    const pt_amp_graph *graph;
    const pt_constraints *constraints;
    const pt_prices *prices;
    group *groups; /* the steps, then the variables */
    pt_cut_graph cut;
    uint32_t *some_reader; /* by value: the node "some reader is low", and the next one for fp32 */
    uint32_t *rounded;     /* by variable, with prices: the node "something rounds it" */
} placement;

static uint32_t var_item(const placement *p, const pt_var *var) {
    return (uint32_t)p->graph->flow.steps.count + var->id;
}

static pt_amp_reason op_pin(const placement *p, size_t step) {
    return pt_pin_of(p->constraints, &p->constraints->ops[step]);
}

static pt_amp_reason var_pin(const placement *p, const pt_var *var) {
    return pt_pin_of(p->constraints, &p->constraints->vars[var->id]);
}

static bool is_forced(const placement *p, const pt_var *var) {
    return pt_is_forced_low(&p->constraints->vars[var->id]);
}

static group *group_of(const placement *p, uint32_t item) {
    while (p->groups[item].parent != item)
        item = p->groups[item].parent = p->groups[p->groups[item].parent].parent;
    return &p->groups[item];
}

static void unite(const placement *p, uint32_t a, uint32_t b) {
    group *first = group_of(p, a), *second = group_of(p, b);
    first->must_be_fp32 |= second->must_be_fp32;
    first->wants_low |= second->wants_low;
    second->parent = first->parent;
}

static bool follows(const placement *p, size_t step, const pt_use *use) {
    return p->graph->ops[step].is_candidate && pt_amp_use_follows(use);
}

/* With one write, a variable is simply what its op produces. If it is fixed, the cast back is one more fp32 reader. */
static bool is_its_writers(const placement *p, const pt_var *var) {
    const pt_usage *flow = &p->graph->flow.vars[var->id];
    return flow->writes == 1 && !flow->starts_with_value && !p->graph->flow.is_joined[var->id] &&
           !p->graph->vars[var->id].primal;
}

/* An `assign` of a tensor can read a cast copy, and so can be where precision changes. */
static bool cannot_be_cast(const placement *p, const pt_step *step, const pt_use *use) {
    const pt_var *var = *use->place;
    bool always_set = var->kind == PT_VAR_TENSOR && step->inputs.count == 1 && !p->graph->flow.is_joined[var->id];
    return pt_use_is_tied(use) && !(always_set && !use->is_output);
}

static void group_step(const placement *p, uint32_t index) {
    const pt_amp_graph *graph = p->graph;
    const pt_step *step = &graph->flow.steps.at[index];
    unite(p, graph->ops[index].leader, index);
    PT_EACH(use, step->uses) {
        const pt_var *var = *use->place;
        const pt_amp_var *facts = &graph->vars[var->id];
        bool is_output = use->is_output;
        if (var->dtype != PT_FP32 || (pt_amp_use_is_free(use) && (!is_output || facts->primal)))
            continue;
        /* A gradient made by an ordinary op, such as a sum of contributions, is computed as it is stored. */
        bool makes_gradient = is_output && facts->primal && graph->ops[index].leader == index && !op_pin(p, index);
        bool is_border = pt_op_has(step->op, PT_TRAIT_FEED | PT_TRAIT_FETCH) && is_forced(p, var);
        bool is_bound = cannot_be_cast(p, step, use) && !is_border;
        if (!is_bound && !makes_gradient && !(is_output && is_its_writers(p, var) && !is_border))
            continue;
        if (follows(p, index, use))
            unite(p, index, var_item(p, var));
        if (follows(p, index, use) ? facts->is_fixed && is_bound : !pt_op_has(step->op, PT_TRAIT_FETCH))
            group_of(p, var_item(p, var))->must_be_fp32 = true;
    }
}

static void form_groups(placement *p) {
    const pt_amp_graph *graph = p->graph;
    for (uint32_t index = 0; index < graph->flow.steps.count; index++) {
        const pt_amp_op *op = &graph->ops[index];
        p->groups[index] = (group){.parent = index,
                                   .must_be_fp32 = op_pin(p, index) || !op->is_candidate,
                                   .wants_low = pt_is_forced_low(&p->constraints->ops[index]) ||
                                                (pt_op_is_product(graph->flow.steps.at[index].op) && !p->prices)};
    }
    for (size_t id = 0; id < graph->var_count; id++) {
        const pt_var *var = graph->program->vars.at[id];
        const pt_amp_var *facts = &graph->vars[id];
        const pt_usage *flow = &graph->flow.vars[id];
        bool is_unused = !flow->writes && !flow->starts_with_value && !facts->primal;
        bool is_stuck = facts->is_fixed && !is_its_writers(p, var);
        p->groups[var_item(p, var)] =
            (group){.parent = var_item(p, var),
                    .must_be_fp32 = var->dtype != PT_FP32 || var_pin(p, var) || is_unused || is_stuck,
                    .wants_low = is_forced(p, var) && !is_its_writers(p, var)};
    }
    for (size_t id = 0; id < graph->var_count; id++) {
        const pt_var *var = graph->program->vars.at[id], *primal = graph->vars[id].primal;
        if (primal && var->dtype == PT_FP32 && primal->dtype == PT_FP32 && !graph->vars[primal->id].is_fixed)
            unite(p, var_item(p, primal), var_item(p, var));
        else if (primal)
            group_of(p, var_item(p, var))->must_be_fp32 = true;
    }
    for (uint32_t index = 0; index < graph->flow.steps.count; index++)
        group_step(p, index);
}

static uint32_t node_of(placement *p, uint32_t item) {
    group *owner = group_of(p, item);
    if (owner->must_be_fp32 || owner->wants_low)
        return owner->must_be_fp32 ? PT_CUT_FP32 : PT_CUT_LOW;
    if (!owner->node)
        owner->node = pt_cut_node(&p->cut);
    return owner->node;
}

static int64_t cast_cost(const pt_var *var) {
    int64_t count = 1;
    PT_EACH(size, var->dims)
        count = pt_dim_mul(count, *size < 0 ? ASSUMED_SIZE : *size);
    return LAUNCH_COST + BYTES_PER_CAST * count;
}

static void charge_if_apart(placement *p, uint32_t a, uint32_t b, int64_t cost) {
    pt_cut_charge(&p->cut, a, b, cost);
    pt_cut_charge(&p->cut, b, a, cost);
}

/* No edge to the two extra nodes needs to cost more than the cast, so none is infinite. */
static void charge_read(placement *p, uint32_t value, uint32_t reader) {
    const pt_flow_value *read = &p->graph->flow.values.at[value];
    uint32_t stored = node_of(p, var_item(p, read->var));
    int64_t cost = cast_cost(read->var) + (p->prices ? SWITCH_COST : 0);
    if (stored == reader)
        return;
    if (read->read_count <= 1 && !p->graph->vars[read->var->id].is_fixed) {
        charge_if_apart(p, stored, reader, cost);
        return;
    }
    if (!p->some_reader[value]) {
        p->some_reader[value] = pt_cut_node(&p->cut);
        pt_cut_charge(&p->cut, p->some_reader[value], stored, cost);
        pt_cut_charge(&p->cut, stored, pt_cut_node(&p->cut), cost);
    }
    pt_cut_charge(&p->cut, reader, p->some_reader[value], cost);
    pt_cut_charge(&p->cut, p->some_reader[value] + 1, reader, cost);
}

/* A weight is stored low only if no reader computes with it in fp32, unless its rounding is priced and the reader is
 * in fp32 for the sake of something else. */
static void charge_weight_read(placement *p, uint32_t index, const pt_use *use, uint32_t reader) {
    const pt_var *var = *use->place;
    uint32_t stored = node_of(p, var_item(p, var));
    pt_amp_reason pin = op_pin(p, index);
    bool may_widen =
        p->prices && follows(p, index, use) && !pt_use_is_tied(use) &&
        (!pin || pin == PT_REASON_OVERFLOWED || pin == PT_REASON_UNDERFLOWED || pin == PT_REASON_NO_KERNEL);
    if (!is_forced(p, var))
        pt_cut_charge(&p->cut, stored, reader, may_widen ? WIDENING_COST + cast_cost(var) : PT_CUT_HIGHEST_COST);
    if (p->graph->flow.values.at[use->value].read_count > 1)
        charge_read(p, use->value, reader);
}

static bool is_stored_weight(const pt_amp_graph *graph, const pt_var *var) {
    return graph->vars[var->id].is_constant && !graph->vars[var->id].is_fixed;
}

/* A cast takes any type. But one that widens hints that bits matter: it breaks ties, and keeps a weight as it is. */
static void charge_free_read(placement *p, const pt_step *step, const pt_use *use) {
    bool is_cast = pt_amp_use_is_free(use) && use->slot->role == PT_SLOT_OWN;
    if (!is_cast || !step->outputs.count || (*step->outputs.at[0].place)->dtype == p->graph->settings->dtype)
        return;
    int64_t cost = is_stored_weight(p->graph, *use->place) ? PT_CUT_HIGHEST_COST : TIE_BREAK;
    pt_cut_charge(&p->cut, node_of(p, var_item(p, *use->place)), PT_CUT_FP32, cost);
}

static void charge_step(placement *p, uint32_t index) {
    const pt_step *step = &p->graph->flow.steps.at[index];
    PT_EACH(use, step->uses) {
        const pt_var *var = *use->place;
        const pt_amp_var *facts = &p->graph->vars[var->id];
        if (var->dtype != PT_FP32)
            continue;
        uint32_t user = follows(p, index, use) ? node_of(p, index) : PT_CUT_FP32;
        if (is_forced(p, var) && pt_op_has(step->op, PT_TRAIT_FEED | PT_TRAIT_FETCH))
            user = PT_CUT_LOW;
        if (!use->is_output && pt_amp_use_is_free(use))
            charge_free_read(p, step, use);
        else if (!use->is_output && is_stored_weight(p->graph, var))
            charge_weight_read(p, index, use, user);
        else if (!use->is_output)
            charge_read(p, use->value, user);
        else if (facts->is_fixed && is_its_writers(p, var))
            charge_read(p, use->value, PT_CUT_FP32);
        else if (!pt_amp_use_is_free(use) || !facts->primal)
            charge_if_apart(p, user, node_of(p, var_item(p, var)), cast_cost(var));
    }
}

static void charge_rounding(placement *p, const pt_var *var, uint32_t rounder) {
    uint32_t shared = p->prices->roundings[var->id];
    int64_t cost = p->prices->costs[shared];
    if (!p->rounded[shared]) {
        p->rounded[shared] = pt_cut_node(&p->cut);
        pt_cut_charge(&p->cut, p->rounded[shared], PT_CUT_FP32, cost);
    }
    pt_cut_charge(&p->cut, rounder, p->rounded[shared], cost);
}

static void charge_roundings(placement *p, uint32_t index) {
    const pt_step *step = &p->graph->flow.steps.at[index];
    PT_EACH(use, step->uses) {
        const pt_var *var = *use->place;
        if (var->dtype == PT_FP32)
            charge_rounding(p, var, node_of(p, var_item(p, var)));
        if (follows(p, index, use))
            charge_rounding(p, var, node_of(p, index));
    }
}

static int64_t product_cost(const placement *p, uint32_t index) {
    const pt_step *step = &p->graph->flow.steps.at[index];
    int64_t cost = 0;
    PT_EACH(use, step->uses)
        if (pt_op_is_product(step->op) && follows(p, index, use))
            cost += PRODUCT_COST * PT_MIN(cast_cost(*use->place), PT_CUT_HIGHEST_COST);
    return cost;
}

/* Sizes are partly guesses, so each product also costs as much as the average one. */
static void charge_prices(placement *p) {
    double total = 0, products = 0;
    for (uint32_t index = 0; index < p->graph->flow.steps.count; index++) {
        total += (double)product_cost(p, index);
        products += product_cost(p, index) > 0;
    }
    for (uint32_t index = 0; index < p->graph->flow.steps.count; index++) {
        int64_t cost = product_cost(p, index);
        if (cost > 0)
            pt_cut_charge(&p->cut, PT_CUT_LOW, node_of(p, index),
                          cost + (int64_t)(total / products) + (int64_t)SWITCHES_EACH * SWITCH_COST);
        charge_roundings(p, index);
    }
}

static int64_t cost_of_storing_fp32(const placement *p, const pt_var *weight) {
    int64_t byte_cost = p->prices ? PT_PRICED_BYTE_COST : STORED_BYTE_COST;
    return PT_MIN((int64_t)pt_weight_bytes(weight->weight) / 2 * byte_cost, PT_CUT_HIGHEST_COST / 4);
}

static void charge_stored_bytes(placement *p) {
    for (size_t id = 0; id < p->graph->var_count; id++) {
        const pt_var *var = p->graph->program->vars.at[id];
        if (is_stored_weight(p->graph, var))
            pt_cut_charge(&p->cut, PT_CUT_LOW, node_of(p, var_item(p, var)), cost_of_storing_fp32(p, var));
    }
}

static void read_off(placement *p, const bool *is_low, pt_assignment *out) {
    const pt_amp_graph *graph = p->graph;
    pt_number_format narrow = graph->settings->format;
    for (uint32_t index = 0; index < graph->flow.steps.count; index++) {
        uint32_t node = node_of(p, index);
        pt_amp_reason reason = op_pin(p, index) ? op_pin(p, index) : op_pin(p, graph->ops[index].leader);
        if (graph->ops[index].is_candidate && !is_low[node] && !reason)
            reason = node == PT_CUT_FP32 ? PT_REASON_TIED : PT_REASON_CHEAPER;
        out->ops[index] = is_low[node] ? narrow : PT_FORMAT_FP32;
        out->reasons[index] = reason;
    }
    for (size_t id = 0; id < graph->var_count; id++) {
        const pt_var *var = graph->program->vars.at[id];
        bool is_asked_for =
            is_forced(p, var) && !var_pin(p, var) && var->dtype == PT_FP32 && var->kind == PT_VAR_TENSOR;
        if (!graph->vars[id].is_fixed && (is_asked_for || is_low[node_of(p, var_item(p, var))]))
            out->vars[id] = narrow;
    }
}

static void place_by_cut(placement *p, pt_assignment *out) {
    const pt_amp_graph *graph = p->graph;
    pt_arena *scratch = pt_arena_new(graph->arena);
    size_t items = graph->flow.steps.count + graph->var_count;
    p->groups = PT_ARRAY(scratch, group, items);
    p->cut = pt_cut_graph_new(scratch);
    p->some_reader = PT_ARRAY(scratch, uint32_t, graph->flow.values.count);
    p->rounded = PT_ARRAY(scratch, uint32_t, p->prices ? graph->var_count : 0);
    form_groups(p);
    for (uint32_t item = 0; item < items; item++)
        node_of(p, item);
    for (uint32_t index = 0; index < graph->flow.steps.count; index++)
        charge_step(p, index);
    if (p->prices)
        charge_prices(p);
    charge_stored_bytes(p);
    read_off(p, pt_cut_solve(&p->cut), out);
    pt_arena_free(scratch);
}

pt_assignment *pt_place(pt_arena *arena, const pt_constraints *constraints, const pt_prices *prices) {
    const pt_amp_graph *graph = constraints->graph;
    pt_assignment *out = PT_NEW(arena, pt_assignment);
    *out = (pt_assignment){.graph = graph,
                           .constraints = constraints,
                           .ops = PT_ARRAY(arena, pt_number_format, graph->flow.steps.count),
                           .vars = PT_ARRAY(arena, pt_number_format, graph->var_count),
                           .reasons = PT_ARRAY(arena, pt_amp_reason, graph->flow.steps.count)};
    placement p = {.graph = graph, .constraints = constraints, .prices = prices};
    if (graph->settings->target->only_stores)
        pt_place_weights(constraints, prices, out);
    else
        place_by_cut(&p, out);
    return out;
}
