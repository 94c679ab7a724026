#include "passes/fuse/match.h"

#include "ops/call.h"

/* The attribute as the op has it, or else as its record does. */
static const pt_attr *setting(const pt_op *op, const char *name) {
    const pt_attr *attr = pt_op_attr(op, name);
    return attr ? attr : &pt_attr_def_find(op->def, name)->fallback;
}

/* NaN, which equals nothing, unless it is one number. */
static double number(const pt_op *op, const char *name) {
    const pt_attr *attr = setting(op, name);
    return attr->count == 1 && pt_attr_is_numeric(attr) ? pt_attr_double(attr, 0) : NAN;
}

static bool is_plain(const pt_item *item) {
    size_t operands = (pt_op_input(item->op, "X") != NULL) + (pt_op_input(item->op, "Y") != NULL);
    pt_error ignored;
    return !item->is_dropped && item->reads.count == operands && item->writes.count == 1 &&
           pt_op_is_runnable(item->op, &ignored);
}

const pt_op *pt_match_op(pt_match *m, const pt_var *var, const pt_op_def *def) {
    if (!var || !pt_is_written_once(m->outline, var) || m->count == PT_MATCH_ITEMS)
        return NULL;
    pt_item *item = &m->outline->items.at[pt_uses_of(m->outline, var)->last_write];
    if (item->op->def != def || !is_plain(item))
        return NULL;
    m->items[m->count++] = item;
    return item->op;
}

/* Gives back the op that was taken last, unless it fits. */
static pt_var *x_if(pt_match *m, const pt_op *op, bool fits) {
    m->count -= op && !fits;
    return op && fits ? pt_op_input(op, "X") : NULL;
}

pt_var *pt_match_unary(pt_match *m, const pt_var *var, const pt_op_def *def) {
    return x_if(m, pt_match_op(m, var, def), true);
}

bool pt_match_binary(pt_match *m, const pt_var *var, const pt_op_def *def, bool swapped, pt_var *operands[2]) {
    const pt_op *op = pt_match_op(m, var, def);
    operands[swapped] = x_if(m, op, op && number(op, "axis") == -1 && pt_op_input(op, "X") && pt_op_input(op, "Y"));
    operands[!swapped] = operands[swapped] ? pt_op_input(op, "Y") : NULL;
    return operands[swapped] != NULL;
}

pt_var *pt_match_affine(pt_match *m, pt_var *var, double *factor, double *term) {
    const pt_op *op = pt_match_op(m, var, PT_DEF(scale));
    *factor = op ? number(op, "scale") : 1;
    *term = op ? number(op, "bias") * (number(op, "bias_after_scale") == 0 ? *factor : 1) : 0;
    return op ? pt_op_input(op, "X") : var;
}

pt_var *pt_match_square(pt_match *m, const pt_var *var) {
    pt_var *factors[2];
    if (pt_match_binary(m, var, PT_DEF(elementwise_mul), false, factors))
        return x_if(m, m->items[m->count - 1]->op, factors[0] == factors[1]);
    const pt_op *power = pt_match_op(m, var, PT_DEF(pow));
    return power ? x_if(m, power, number(power, "factor") == 2) : pt_match_unary(m, var, PT_DEF(square));
}

pt_var *pt_match_row_mean(pt_match *m, const pt_var *var) {
    const pt_op *op = pt_match_op(m, var, PT_DEF(reduce_mean));
    if (!op)
        return NULL;
    bool is_last = number(op, "dim") == -1 || number(op, "dim") == (double)var->dims.count - 1;
    return x_if(m, op, is_last && number(op, "keep_dim") == 1 && number(op, "reduce_all") == 0);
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

bool pt_match_is_closed(const pt_match *m, const pt_var *result) {
    for (size_t i = 0; i < m->count; i++) {
        const pt_var *written = m->items[i]->writes.at[0];
        if (written != result && (!pt_is_replaceable(m->outline, written) ||
                                  pt_uses_of(m->outline, written)->reads != reads_within(m, written)))
            return false;
        PT_EACH(read, m->items[i]->reads)
            if ((*read)->dtype != result->dtype ||
                (pt_uses_of(m->outline, *read)->writes && !pt_is_written_once(m->outline, *read)))
                return false;
    }
    return true;
}
