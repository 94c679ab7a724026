#include "passes/fuse/match.h"

#include "ops/call.h"

#include <math.h>

/* The attribute as the op has it, or else as its record does. */
static const pt_attr *setting(const pt_op *op, const char *name) {
    const pt_attr *attr = pt_op_attr(op, name);
    return attr ? attr : &pt_attr_def_find(op->def, name)->fallback;
}

double pt_match_number(const pt_op *op, const char *name) {
    const pt_attr *attr = setting(op, name);
    return attr->count == 1 && pt_attr_is_numeric(attr) ? pt_attr_double(attr, 0) : NAN;
}

bool pt_match_list(const pt_op *op, const char *name, pt_ints expected) {
    const pt_attr *attr = setting(op, name);
    bool is_equal = attr->count == expected.count && pt_attr_is_numeric(attr);
    for (size_t i = 0; is_equal && i < expected.count; i++)
        is_equal = pt_attr_integer(attr, i) == expected.at[i];
    return is_equal;
}

bool pt_is_near(double value, double expected) {
    return fabs(value - expected) <= 3e-7 * fabs(expected);
}

bool pt_same_dims(const pt_var *a, const pt_var *b) {
    return a->dims.count && a->dims.count == b->dims.count &&
           memcmp(a->dims.at, b->dims.at, a->dims.count * sizeof *a->dims.at) == 0;
}

/* No attribute comes from a tensor. */
static bool is_plain(const pt_item *item) {
    static const char *const slots[] = {"X", "Y", "Input", "Condition"};
    size_t operands = 0;
    for (size_t i = 0; i < PT_COUNT(slots); i++) {
        const pt_slot *slot = pt_slots_find(&item->op->inputs, slots[i]);
        operands += slot ? slot->count : 0;
    }
    pt_error ignored;
    return !item->is_dropped && item->reads.count == operands && pt_op_is_runnable(item->op, &ignored);
}

const pt_op *pt_match_op(pt_match *m, const pt_var *var, const pt_op_def *def) {
    if (!var || !pt_is_written_once(m->outline, var) || m->count == PT_MATCH_ITEMS)
        return NULL;
    pt_item *item = &m->outline->items.at[pt_uses_of(m->outline, var)->usage.last_write];
    if (item->op->def != def || !is_plain(item) || var == pt_op_output(item->op, "XShape") ||
        var == pt_op_output(item->op, "Mask"))
        return NULL;
    m->items[m->count++] = item;
    return item->op;
}

pt_var *pt_match_x_if(pt_match *m, const pt_op *op, bool fits) {
    m->count -= op && !fits;
    return op && fits ? pt_op_input(op, "X") : NULL;
}

pt_var *pt_match_unary(pt_match *m, const pt_var *var, const pt_op_def *def) {
    return pt_match_x_if(m, pt_match_op(m, var, def), true);
}

bool pt_match_binary(pt_match *m, const pt_var *var, const pt_op_def *def, bool swapped, pt_var *operands[2]) {
    const pt_op *op = pt_match_op(m, var, def);
    operands[swapped] =
        pt_match_x_if(m, op, op && pt_match_number(op, "axis") == -1 && pt_op_input(op, "X") && pt_op_input(op, "Y"));
    operands[!swapped] = operands[swapped] ? pt_op_input(op, "Y") : NULL;
    return operands[swapped] != NULL;
}

double pt_match_filling(pt_match *m, const pt_var *var, const pt_op_def *def) {
    const pt_op *op = pt_match_op(m, var, def);
    pt_interval range = {NAN, NAN};
    pt_error ignored;
    pt_call call;
    if (op && pt_call_bind(&call, op, m->outline->arena, &ignored)) {
        call.scratch = m->outline->arena;
        def->range(&call, &range);
    }
    return range.low;
}

pt_var *pt_match_affine(pt_match *m, pt_var *var, double *factor, double *term) {
    const pt_op *op = pt_match_op(m, var, PT_DEF(scale));
    *factor = op ? pt_match_number(op, "scale") : 1;
    *term = op ? pt_match_number(op, "bias") * (pt_match_number(op, "bias_after_scale") == 0 ? *factor : 1) : 0;
    return op ? pt_op_input(op, "X") : var;
}

pt_var *pt_match_square(pt_match *m, const pt_var *var) {
    pt_var *factors[2];
    if (pt_match_binary(m, var, PT_DEF(elementwise_mul), false, factors))
        return pt_match_x_if(m, m->items[m->count - 1]->op, factors[0] == factors[1]);
    const pt_op *power = pt_match_op(m, var, PT_DEF(pow));
    return power ? pt_match_x_if(m, power, pt_match_number(power, "factor") == 2)
                 : pt_match_unary(m, var, PT_DEF(square));
}

pt_var *pt_match_row_mean(pt_match *m, const pt_var *var) {
    const pt_op *op = pt_match_op(m, var, PT_DEF(reduce_mean));
    if (!op)
        return NULL;
    bool is_last = pt_match_number(op, "dim") == -1 || pt_match_number(op, "dim") == (double)var->dims.count - 1;
    return pt_match_x_if(m, op,
                         is_last && pt_match_number(op, "keep_dim") == 1 && pt_match_number(op, "reduce_all") == 0);
}

pt_var *pt_match_transpose(pt_match *m, const pt_var *var, pt_ints axes) {
    const pt_op *op = pt_match_op(m, var, PT_DEF(transpose2));
    return pt_match_x_if(m, op, op && pt_match_list(op, "axis", axes));
}

bool pt_match_either_way(pt_match *m, const pt_var *var, const pt_op_def *def, pt_pair_pattern *rest, pt_found *found) {
    size_t mark = m->count;
    pt_var *pair[2];
    for (int swapped = 0; swapped < 2; swapped++) {
        if (pt_match_binary(m, var, def, swapped, pair) && rest(m, pair, found))
            return true;
        m->count = mark;
    }
    return false;
}

static uint32_t reads_within(const pt_match *m, const pt_var *var) {
    uint32_t reads = 0;
    for (size_t i = 0; i < m->count; i++) {
        bool is_repeat = false;
        for (size_t earlier = 0; earlier < i; earlier++)
            is_repeat |= m->items[earlier] == m->items[i];
        PT_EACH(read, m->items[i]->reads)
            reads += !is_repeat && *read == var;
    }
    return reads;
}

bool pt_is_steady(const pt_outline *outline, const pt_var *var) {
    return !pt_uses_of(outline, var)->usage.writes || pt_is_written_once(outline, var);
}

/* What a loop carries is overwritten once, after the expressions that read it. */
static bool holds_until(const pt_outline *outline, const pt_var *var, const pt_var *result) {
    const pt_var_uses *uses = pt_uses_of(outline, var);
    return pt_is_steady(outline, var) ||
           (uses->usage.writes == 1 && uses->usage.last_write > pt_uses_of(outline, result)->usage.last_write);
}

static bool stops_gradient(const pt_item *item, const pt_var *written) {
    if (!pt_var_is(written, PT_STOP_GRADIENT) || !(item->op->def->grad || item->op->def->gradient))
        return false;
    PT_EACH(read, item->reads)
        if (pt_dtype_is_float((*read)->dtype) && !pt_var_is(*read, PT_STOP_GRADIENT))
            return true;
    return false;
}

static bool can_vanish(const pt_match *m, const pt_item *item, const pt_var *written, const pt_var *result) {
    uint32_t reads = pt_uses_of(m->outline, written)->usage.reads;
    bool carries_gradient = reads && pt_dtype_is_float(written->dtype) && !pt_var_is(result, PT_STOP_GRADIENT);
    return pt_is_replaceable(m->outline, written) && reads == reads_within(m, written) &&
           !(carries_gradient && stops_gradient(item, written));
}

bool pt_match_is_closed(const pt_match *m, const pt_var *result) {
    for (size_t i = 0; i < m->count; i++) {
        PT_EACH(written, m->items[i]->writes)
            if (*written != result && !can_vanish(m, m->items[i], *written, result))
                return false;
        PT_EACH(read, m->items[i]->reads)
            if (((*read)->dtype != result->dtype && (*read)->dtype != PT_BOOL) ||
                !holds_until(m->outline, *read, result))
                return false;
    }
    return true;
}
