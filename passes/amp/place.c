/* Stage 3: the precision of every op and variable that is not pinned, by the cut that casts the fewest bytes.
 *
 * Ops and variables that must share a precision form a group, which is one node. A value with one reader costs a cast
 * if their nodes part. With several readers, two more nodes stand for "some reader is low" and "some reader is fp32",
 * so that a cast which they share is paid once. */
#include "ir/weight.h"
#include "passes/amp/min_cut.h"
#include "passes/amp/plan.h"

enum {
    ASSUMED_SIZE = 32,      /* of a dimension that is unknown until the program runs */
    BYTES_PER_CAST = 4 + 2, /* for each element */
    LAUNCH_COST = 1 << 12,  /* of any cast, in bytes */
    STORED_BYTE_COST = 8,   /* a byte in the weight file weighs as much as this many that are cast */
    TIE_BREAK = 1,
    /* With prices: */
    PRODUCT_COST = 4,        /* a product in fp32 costs this many casts of its operands */
    PRICED_BYTE_COST = 48,   /* for a stored byte, which now has products to compete with */
    WIDENING_COST = 1 << 21, /* added to the cast of a stored weight, so that small ones follow their readers */
};

typedef struct group {
    uint32_t parent, node;
    bool must_be_fp32, wants_low;
} group;

typedef struct placement {
    pt_amp_plan *plan;
    group *groups; /* the steps, then the variables */
    pt_cut_graph graph;
    uint32_t *some_reader; /* by value: the node "some reader is low", and the next one for fp32 */
    uint32_t *rounded;     /* by variable, with prices: the node "something rounds it" */
} placement;

static uint32_t var_item(const placement *p, const pt_var *var) {
    return (uint32_t)p->plan->flow.steps.count + var->id;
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

static bool is_tied(const pt_use *use) {
    return (*use->place)->kind != PT_VAR_TENSOR || (use->slot && use->slot->flags & PT_SLOT_TIED);
}

static bool follows(const placement *p, size_t step, const pt_use *use) {
    return p->plan->ops[step].is_candidate && pt_amp_use_follows(use);
}

/* With one write, a variable is simply what its op produces. If it is fixed, the cast back is one more fp32 reader. */
static bool is_its_writers(const placement *p, const pt_var *var) {
    const pt_var_flow *flow = &p->plan->flow.vars[var->id];
    return flow->write_count == 1 && !flow->starts_with_value && !flow->is_joined && !p->plan->vars[var->id].primal;
}

/* An `assign` of a tensor can read a cast copy, and so can be where precision changes. */
static bool cannot_be_cast(const placement *p, const pt_step *step, const pt_use *use) {
    const pt_var *var = *use->place;
    bool always_set = var->kind == PT_VAR_TENSOR && step->inputs.count == 1 && !p->plan->flow.vars[var->id].is_joined;
    return is_tied(use) && !(always_set && !use->is_output);
}

static void group_step(const placement *p, uint32_t index) {
    const pt_amp_plan *plan = p->plan;
    const pt_step *step = &plan->flow.steps.at[index];
    unite(p, plan->ops[index].leader, index);
    PT_EACH(use, step->uses) {
        const pt_var *var = *use->place;
        const pt_amp_var *facts = &plan->vars[var->id];
        bool is_output = use->is_output;
        if (var->dtype != PT_FP32 || (pt_amp_use_is_free(use) && (!is_output || facts->primal)))
            continue;
        /* A gradient made by an ordinary op, such as a sum of contributions, is computed as it is stored. */
        bool makes_gradient = is_output && facts->primal && plan->ops[index].leader == index && !plan->ops[index].pin;
        bool is_border = pt_op_has(step->op, PT_TRAIT_FEED | PT_TRAIT_FETCH) && facts->is_forced;
        bool is_bound = cannot_be_cast(p, step, use) && !is_border;
        if (!is_bound && !makes_gradient && !(is_output && is_its_writers(p, var) && !is_border))
            continue;
        if (follows(p, index, use))
            unite(p, index, var_item(p, var));
        if (follows(p, index, use) ? facts->is_fixed && is_bound : !pt_op_has(step->op, PT_TRAIT_FETCH))
            group_of(p, var_item(p, var))->must_be_fp32 = true;
    }
}

static bool is_product(const pt_step *step) {
    return step->op->def && step->op->def->precision == PT_CLASS_LOW;
}

static void form_groups(placement *p) {
    const pt_amp_plan *plan = p->plan;
    for (uint32_t index = 0; index < plan->flow.steps.count; index++) {
        const pt_amp_op *op = &plan->ops[index];
        p->groups[index] =
            (group){.parent = index,
                    .must_be_fp32 = op->pin || !op->is_candidate,
                    .wants_low = op->is_forced || (is_product(&plan->flow.steps.at[index]) && !plan->prices)};
    }
    for (size_t id = 0; id < plan->var_count; id++) {
        const pt_var *var = plan->program->vars.at[id];
        const pt_amp_var *facts = &plan->vars[id];
        const pt_var_flow *flow = &plan->flow.vars[id];
        bool is_unused = !flow->write_count && !flow->starts_with_value && !facts->primal;
        bool is_stuck = facts->is_fixed && !is_its_writers(p, var);
        p->groups[var_item(p, var)] =
            (group){.parent = var_item(p, var),
                    .must_be_fp32 = var->dtype != PT_FP32 || facts->pin || is_unused || is_stuck,
                    .wants_low = facts->is_forced && !is_its_writers(p, var)};
    }
    for (size_t id = 0; id < plan->var_count; id++) {
        const pt_var *var = plan->program->vars.at[id], *primal = plan->vars[id].primal;
        if (primal && var->dtype == PT_FP32 && primal->dtype == PT_FP32 && !plan->vars[primal->id].is_fixed)
            unite(p, var_item(p, primal), var_item(p, var));
        else if (primal)
            group_of(p, var_item(p, var))->must_be_fp32 = true;
    }
    for (uint32_t index = 0; index < plan->flow.steps.count; index++)
        group_step(p, index);
}

static uint32_t node_of(placement *p, uint32_t item) {
    group *owner = group_of(p, item);
    if (owner->must_be_fp32 || owner->wants_low)
        return owner->must_be_fp32 ? PT_CUT_FP32 : PT_CUT_LOW;
    if (!owner->node)
        owner->node = pt_cut_node(&p->graph);
    return owner->node;
}

static int64_t cast_cost(const pt_var *var) {
    int64_t count = 1;
    PT_EACH(size, var->dims)
        count = pt_dim_mul(count, *size < 0 ? ASSUMED_SIZE : *size);
    return LAUNCH_COST + BYTES_PER_CAST * count;
}

static void charge_if_apart(placement *p, uint32_t a, uint32_t b, int64_t cost) {
    pt_cut_charge(&p->graph, a, b, cost);
    pt_cut_charge(&p->graph, b, a, cost);
}

/* No edge to the two extra nodes needs to cost more than the cast, so none is infinite. */
static void charge_read(placement *p, uint32_t value, uint32_t reader) {
    const pt_flow_value *read = &p->plan->flow.values.at[value];
    uint32_t stored = node_of(p, var_item(p, read->var));
    int64_t cost = cast_cost(read->var);
    if (stored == reader)
        return;
    if (read->read_count <= 1 && !p->plan->vars[read->var->id].is_fixed) {
        charge_if_apart(p, stored, reader, cost);
        return;
    }
    if (!p->some_reader[value]) {
        p->some_reader[value] = pt_cut_node(&p->graph);
        pt_cut_charge(&p->graph, p->some_reader[value], stored, cost);
        pt_cut_charge(&p->graph, stored, pt_cut_node(&p->graph), cost);
    }
    pt_cut_charge(&p->graph, reader, p->some_reader[value], cost);
    pt_cut_charge(&p->graph, p->some_reader[value] + 1, reader, cost);
}

/* A weight is stored low only if no reader computes with it in fp32, unless its rounding is priced and the reader is
 * in fp32 for the sake of something else. */
static void charge_weight_read(placement *p, uint32_t index, const pt_use *use, uint32_t reader) {
    const pt_var *var = *use->place;
    uint32_t stored = node_of(p, var_item(p, var));
    pt_amp_reason pin = p->plan->ops[index].pin;
    bool may_widen =
        p->plan->prices && follows(p, index, use) && !is_tied(use) &&
        (!pin || pin == PT_REASON_OVERFLOWED || pin == PT_REASON_UNDERFLOWED || pin == PT_REASON_NO_KERNEL);
    if (!p->plan->vars[var->id].is_forced)
        pt_cut_charge(&p->graph, stored, reader, may_widen ? WIDENING_COST + cast_cost(var) : PT_CUT_HIGHEST_COST);
    if (p->plan->flow.values.at[use->value].read_count > 1)
        charge_read(p, use->value, reader);
}

static bool is_stored_weight(const pt_amp_plan *plan, const pt_var *var) {
    return plan->vars[var->id].is_constant && !plan->vars[var->id].is_fixed;
}

/* A cast takes any type. But one that widens hints that bits matter: it breaks ties, and keeps a weight as it is. */
static void charge_free_read(placement *p, const pt_step *step, const pt_use *use) {
    bool is_cast = pt_amp_use_is_free(use) && use->slot->role == PT_SLOT_OWN;
    if (!is_cast || !step->outputs.count || (*step->outputs.at[0].place)->dtype == p->plan->settings.dtype)
        return;
    int64_t cost = is_stored_weight(p->plan, *use->place) ? PT_CUT_HIGHEST_COST : TIE_BREAK;
    pt_cut_charge(&p->graph, node_of(p, var_item(p, *use->place)), PT_CUT_FP32, cost);
}

static void charge_step(placement *p, uint32_t index) {
    const pt_step *step = &p->plan->flow.steps.at[index];
    PT_EACH(use, step->uses) {
        const pt_var *var = *use->place;
        const pt_amp_var *facts = &p->plan->vars[var->id];
        if (var->dtype != PT_FP32)
            continue;
        uint32_t user = follows(p, index, use) ? node_of(p, index) : PT_CUT_FP32;
        if (facts->is_forced && pt_op_has(step->op, PT_TRAIT_FEED | PT_TRAIT_FETCH))
            user = PT_CUT_LOW;
        if (!use->is_output && pt_amp_use_is_free(use))
            charge_free_read(p, step, use);
        else if (!use->is_output && is_stored_weight(p->plan, var))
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
    uint32_t shared = p->plan->prices->roundings[var->id];
    int64_t cost = p->plan->prices->costs[shared];
    if (!p->rounded[shared]) {
        p->rounded[shared] = pt_cut_node(&p->graph);
        pt_cut_charge(&p->graph, p->rounded[shared], PT_CUT_FP32, cost);
    }
    pt_cut_charge(&p->graph, rounder, p->rounded[shared], cost);
}

static void charge_roundings(placement *p, uint32_t index) {
    const pt_step *step = &p->plan->flow.steps.at[index];
    PT_EACH(use, step->uses) {
        const pt_var *var = *use->place;
        if (var->dtype == PT_FP32)
            charge_rounding(p, var, node_of(p, var_item(p, var)));
        if (follows(p, index, use))
            charge_rounding(p, var, node_of(p, index));
    }
}

static int64_t product_cost(const placement *p, uint32_t index) {
    const pt_step *step = &p->plan->flow.steps.at[index];
    int64_t cost = 0;
    PT_EACH(use, step->uses)
        if (is_product(step) && follows(p, index, use))
            cost += PRODUCT_COST * PT_MIN(cast_cost(*use->place), PT_CUT_HIGHEST_COST);
    return cost;
}

/* Sizes are partly guesses, so each product also costs as much as the average one. */
static void charge_prices(placement *p) {
    double total = 0, products = 0;
    for (uint32_t index = 0; index < p->plan->flow.steps.count; index++) {
        total += (double)product_cost(p, index);
        products += product_cost(p, index) > 0;
    }
    for (uint32_t index = 0; index < p->plan->flow.steps.count; index++) {
        int64_t cost = product_cost(p, index);
        if (cost > 0)
            pt_cut_charge(&p->graph, PT_CUT_LOW, node_of(p, index), cost + (int64_t)(total / products));
        charge_roundings(p, index);
    }
}

static int64_t cost_of_storing_fp32(const pt_amp_plan *plan, const pt_var *weight) {
    int64_t byte_cost = plan->prices ? PRICED_BYTE_COST : STORED_BYTE_COST;
    return PT_MIN((int64_t)pt_weight_bytes(weight->weight) / 2 * byte_cost, PT_CUT_HIGHEST_COST / 4);
}

static void charge_stored_bytes(placement *p) {
    for (size_t id = 0; id < p->plan->var_count; id++) {
        const pt_var *var = p->plan->program->vars.at[id];
        if (is_stored_weight(p->plan, var))
            pt_cut_charge(&p->graph, PT_CUT_LOW, node_of(p, var_item(p, var)), cost_of_storing_fp32(p->plan, var));
    }
}

static void read_off(placement *p, const bool *is_low) {
    pt_amp_plan *plan = p->plan;
    for (uint32_t index = 0; index < plan->flow.steps.count; index++) {
        pt_amp_op *op = &plan->ops[index];
        uint32_t node = node_of(p, index);
        op->is_low = is_low[node];
        op->reason = op->pin ? op->pin : plan->ops[op->leader].pin;
        if (op->is_candidate && !op->is_low && !op->reason)
            op->reason = node == PT_CUT_FP32 ? PT_REASON_TIED : PT_REASON_CHEAPER;
    }
    for (size_t id = 0; id < plan->var_count; id++) {
        const pt_var *var = plan->program->vars.at[id];
        pt_amp_var *facts = &plan->vars[id];
        bool is_asked_for = facts->is_forced && !facts->pin && var->dtype == PT_FP32 && var->kind == PT_VAR_TENSOR;
        facts->is_low = !facts->is_fixed && (is_asked_for || is_low[node_of(p, var_item(p, var))]);
    }
}

/* Paddle's CPU build computes in fp32. A weight is stored low if each of its readers could have been. */
static void place_weights_only(pt_amp_plan *plan) {
    for (size_t id = 0; id < plan->var_count; id++) {
        const pt_var *var = plan->program->vars.at[id];
        pt_amp_var *facts = &plan->vars[id];
        facts->is_low =
            is_stored_weight(plan, var) && !facts->pin && plan->flow.vars[id].starts_with_value &&
            (!plan->prices || facts->is_forced || plan->prices->costs[id] <= cost_of_storing_fp32(plan, var));
    }
    for (size_t index = 0; index < plan->flow.steps.count; index++) {
        pt_amp_op *op = &plan->ops[index];
        op->is_low = false;
        op->reason = op->pin || !op->is_candidate ? op->pin : PT_REASON_STORAGE_ONLY;
        PT_EACH(use, plan->flow.steps.at[index].inputs) {
            pt_amp_var *var = &plan->vars[(*use->place)->id];
            var->is_low &=
                var->is_forced || (op->reason == PT_REASON_STORAGE_ONLY && pt_amp_use_follows(use) && !is_tied(use));
        }
    }
}

void pt_amp_place(pt_amp_plan *plan) {
    if (plan->settings.target == PT_TARGET_PADDLE_CPU) {
        place_weights_only(plan);
        return;
    }
    pt_arena *arena = pt_arena_new(plan->arena);
    size_t items = plan->flow.steps.count + plan->var_count;
    placement p = {.plan = plan,
                   .groups = PT_ARRAY(arena, group, items),
                   .graph = pt_cut_graph_new(arena),
                   .some_reader = PT_ARRAY(arena, uint32_t, plan->flow.values.count),
                   .rounded = PT_ARRAY(arena, uint32_t, plan->prices ? plan->var_count : 0)};
    form_groups(&p);
    for (uint32_t item = 0; item < items; item++)
        node_of(&p, item);
    for (uint32_t index = 0; index < plan->flow.steps.count; index++)
        charge_step(&p, index);
    if (plan->prices)
        charge_prices(&p);
    charge_stored_bytes(&p);
    read_off(&p, pt_cut_solve(&p.graph));
    pt_arena_free(arena);
}
