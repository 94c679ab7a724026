/* The run is played through with the sizes alone. Whenever the budget is passed, the value goes that frees the most
 * bytes for the longest time at the least cost. That cost includes the absent values next to it, which would have to be
 * made with it or from it. So the values that stay are spread evenly, and chains of cheap ops go first. */
#include "passes/support/recompute.h"

#include "ir/usage.h"
#include "ops/def.h"

#include <math.h>

enum { LEAST_BYTES = 4096 /* of a value that counts */, MOST_CANDIDATES = 256, DEEPEST = 512 };
/* Beside a simple op, for each byte of the result. */
enum { PRODUCT_COST = 8 };

typedef PT_VEC(uint32_t) numbers;

/* Absent values that are next to each other, as a forest. */
typedef struct gap {
    uint32_t parent;
    double cost;
} gap;

typedef struct value {
    int64_t bytes;
    double cost;     /* of making it again, or 0 if that cannot be done */
    uint32_t writer; /* if it can */
    numbers reads;   /* places, in order */
    numbers results; /* of repeatable ops that read it */
} value;

typedef struct state {
    uint32_t next_read, locks;
    uint32_t gap; /* while it is absent and wanted; else 0 */
    bool is_held;
    uint32_t index; /* then, among those that can be made again, or PT_NO_PLACE */
} state;

typedef struct play {
    pt_arena *arena;
    const value *values;
    const numbers *inputs, *outputs; /* by place */
    int64_t budget, used;
    double cost_left;
    uint32_t now;
    state *states;
    numbers held, schedule;
    PT_VEC(gap) gaps;
} play;

static bool counts(const play *p, uint32_t id) {
    return p->values[id].bytes >= LEAST_BYTES;
}

static bool is_wanted(const play *p, uint32_t id) {
    return p->states[id].next_read < p->values[id].reads.count;
}

static uint32_t root_of(const play *p, uint32_t node) {
    gap *gaps = p->gaps.at;
    for (; gaps[node].parent != node; node = gaps[node].parent)
        gaps[node].parent = gaps[gaps[node].parent].parent;
    return node;
}

/* With `into`, the gaps beside the value also become part of that one. */
static double cost_with_neighbours(const play *p, uint32_t id, uint32_t into) {
    const value *v = &p->values[id];
    const numbers sides[] = {p->inputs[v->writer], v->results};
    double cost = v->cost;
    uint32_t last = 0;
    for (size_t side = 0; side < PT_COUNT(sides); side++)
        PT_EACH(other, sides[side]) {
            const uint32_t root = root_of(p, p->states[*other].gap);
            if (!root || root == last || root == into)
                continue;
            cost += p->gaps.at[root].cost;
            p->gaps.at[root].parent = into ? into : root;
            last = root;
        }
    return cost;
}

static void let_go(play *p, uint32_t id) {
    const uint32_t node = (uint32_t)p->gaps.count, index = p->states[id].index;
    p->states[id].is_held = false;
    p->used -= p->values[id].bytes;
    if (index == PT_NO_PLACE || !p->held.count)
        return;
    p->held.at[index] = p->held.at[--p->held.count];
    p->states[p->held.at[index]].index = index;
    if (!is_wanted(p, id))
        return;
    PT_PUSH(p->arena, &p->gaps, (gap){node, 0});
    p->gaps.at[node].cost = cost_with_neighbours(p, id, node);
    p->states[id].gap = node;
}

static void let_go_if_spent(play *p, numbers ids) {
    PT_EACH(id, ids)
        if (p->states[*id].is_held && !p->states[*id].locks && !is_wanted(p, *id))
            let_go(p, *id);
}

/* Of many values it looks at some, so that each choice takes a bounded time. */
static void make_room(play *p, int64_t bytes) {
    while (p->used + bytes > p->budget) {
        const size_t step = p->held.count / MOST_CANDIDATES + 1;
        uint32_t best = 0;
        double most = 0;
        for (size_t index = p->gaps.count % step; index < p->held.count; index += step) {
            const uint32_t id = p->held.at[index];
            const value *v = &p->values[id];
            if (p->states[id].locks)
                continue;
            const double idle =
                is_wanted(p, id) ? (double)(v->reads.at[p->states[id].next_read] - p->now) + 1 : INFINITY;
            const double gain = (double)v->bytes * idle / cost_with_neighbours(p, id, 0);
            best = gain > most ? id : best;
            most = fmax(most, gain);
        }
        if (most == 0)
            return;
        let_go(p, best);
    }
}

static void hold(play *p, uint32_t id) {
    state *s = &p->states[id];
    if (s->is_held || !counts(p, id))
        return;
    p->gaps.at[root_of(p, s->gap)].cost -= p->values[id].cost;
    *s = (state){s->next_read, s->locks, .is_held = true,
                 .index = p->values[id].cost > 0 ? (uint32_t)p->held.count : PT_NO_PLACE};
    p->used += p->values[id].bytes;
    if (p->values[id].cost > 0)
        PT_PUSH(p->arena, &p->held, id);
}

/* False if that takes too many repeats. */
static bool run_op(play *p, uint32_t place, int depth) {
    int64_t bytes = 0;
    PT_EACH(id, p->inputs[place])
        p->states[*id].locks++;
    PT_EACH(id, p->inputs[place]) {
        const value *v = &p->values[*id];
        if (p->states[*id].is_held || !counts(p, *id) || v->cost == 0)
            continue;
        p->cost_left -= v->cost;
        if (p->cost_left < 0 || depth == DEEPEST || !run_op(p, v->writer, depth + 1))
            return false;
    }
    PT_EACH(id, p->outputs[place])
        bytes += counts(p, *id) ? p->values[*id].bytes : 0;
    make_room(p, bytes);
    PT_EACH(id, p->outputs[place])
        hold(p, *id);
    PT_EACH(id, p->inputs[place])
        p->states[*id].locks--;
    let_go_if_spent(p, p->inputs[place]);
    PT_PUSH(p->arena, &p->schedule, place);
    return true;
}

static bool play_through(play *p, uint32_t op_count) {
    PT_PUSH(p->arena, &p->gaps, (gap){0});
    for (p->now = 0; p->now < op_count; p->now++) {
        if (!run_op(p, p->now, 0))
            return false;
        PT_EACH(id, p->inputs[p->now])
            p->states[*id].next_read++;
        let_go_if_spent(p, p->inputs[p->now]);
        let_go_if_spent(p, p->outputs[p->now]);
    }
    return true;
}

static numbers ids_in(pt_arena *arena, pt_slot_list slots) {
    numbers ids = {0};
    PT_EACH(slot, slots)
        PT_EACH(var, *slot)
            PT_PUSH(arena, &ids, (*var)->id);
    return ids;
}

/* Whether running it again, at any later time, gives the same and changes nothing else. */
static bool is_repeatable(const pt_op *op, const pt_usage *usage) {
    bool repeats = op->def && !op->def->forward && !pt_op_has(op, PT_TRAITS_IMPURE | PT_TRAIT_CONTROL) &&
                   !(pt_op_role(op) & ~PT_ROLE_LOSS);
    PT_EACH(attr, op->attrs)
        repeats &= !pt_attr_holds_vars(attr);
    PT_EACH(slot, op->inputs)
        PT_EACH(var, *slot)
            repeats &= usage[(*var)->id].writes + usage[(*var)->id].starts_with_value <= 1;
    PT_EACH(slot, op->outputs)
        PT_EACH(var, *slot)
            repeats &= usage[(*var)->id].writes == 1 && !usage[(*var)->id].starts_with_value &&
                       (*var)->kind == PT_VAR_TENSOR && !pt_var_is(*var, PT_PERSISTABLE);
    return repeats;
}

/* Blocks and attributes go on naming the first variable, and so keep it. */
static void keep_for_other_readers(const pt_block *block, const pt_usage *usage, value *values) {
    PT_EACH(op, block->ops)
        PT_EACH(slot, (*op)->inputs)
            PT_EACH(var, *slot)
                if (pt_op_has(*op, PT_TRAIT_CONTROL | PT_TRAIT_FETCH) ||
                    usage[(*var)->id].reads != values[(*var)->id].reads.count)
                    values[(*var)->id].cost = 0;
}

/* Returns the cost of all that can be repeated. */
static double describe(pt_arena *arena, const pt_program *program, const int64_t *bytes, value *values, numbers *inputs,
                       numbers *outputs) {
    const pt_block *block = program->blocks.at[0];
    const pt_usage *usage = pt_usage_of(arena, program).vars;
    double total = 0;
    for (uint32_t place = 0; place < block->ops.count; place++) {
        const pt_op *op = block->ops.at[place];
        const bool repeats = is_repeatable(op, usage);
        inputs[place] = ids_in(arena, op->inputs);
        outputs[place] = ids_in(arena, op->outputs);
        PT_EACH(id, inputs[place]) {
            PT_PUSH(arena, &values[*id].reads, place);
            if (repeats && outputs[place].count)
                PT_PUSH(arena, &values[*id].results, outputs[place].at[0]);
        }
        PT_EACH(id, outputs[place]) {
            const double cost = !repeats ? 0 : op->def->values == PT_VALUES_PRODUCT ? PRODUCT_COST : 1;
            values[*id].bytes = bytes[*id];
            values[*id].writer = place;
            total += values[*id].cost = cost * (double)bytes[*id];
        }
    }
    keep_for_other_readers(block, usage, values);
    return total;
}

static void rewrite(pt_arena *arena, pt_program *program, const play *p) {
    pt_block *block = program->blocks.at[0];
    pt_op **ops = pt_duplicate(arena, block->ops.at, block->ops.count, sizeof(pt_op *));
    pt_var **latest = pt_duplicate(arena, program->vars.at, program->vars.count, sizeof(pt_var *));
    uint32_t next = 0;
    block->ops.count = 0;
    PT_EACH(place, p->schedule) {
        const bool is_repeat = *place != next;
        pt_op *op = pt_op_copy(block, ops[*place]);
        next += !is_repeat;
        PT_EACH(slot, op->inputs)
            PT_EACH(var, *slot)
                *var = latest[(*var)->id];
        PT_EACH(slot, op->outputs)
            for (pt_var **var = slot->at; is_repeat && var < slot->at + slot->count; var++) {
                const uint32_t id = (*var)->id;
                *var = pt_var_new(block, "again", (*var)->dtype, *var);
                latest[id] = p->values[id].cost > 0 ? *var : latest[id];
            }
        pt_block_append(block, op);
    }
}

int64_t pt_recompute(pt_arena *arena, pt_program *program, const int64_t *bytes, int64_t budget) {
    const uint32_t op_count = (uint32_t)program->blocks.at[0]->ops.count;
    pt_arena *scratch = pt_arena_new(arena), *attempt = pt_arena_new(scratch);
    value *values = PT_ARRAY(scratch, value, program->vars.count);
    numbers *inputs = PT_ARRAY(scratch, numbers, op_count), *outputs = PT_ARRAY(scratch, numbers, op_count);
    const double forward_cost = describe(scratch, program, bytes, values, inputs, outputs);
    play p;
    do {
        pt_arena_clear(attempt);
        p = (play){attempt,
                   values,
                   inputs,
                   outputs,
                   budget,
                   .cost_left = 3 * forward_cost,
                   .states = PT_ARRAY(attempt, state, program->vars.count)};
        budget += budget / 4 + 1;
    } while (!play_through(&p, op_count));
    if (p.schedule.count > op_count)
        rewrite(scratch, program, &p);
    pt_arena_free(scratch);
    return p.budget;
}
