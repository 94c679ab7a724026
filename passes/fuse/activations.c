#include "passes/fuse/patterns.h"

#include <math.h>

static bool gated(pt_match *m, pt_var *const pair[2], pt_found *found) {
    found->x = pt_match_unary(m, pair[0], PT_DEF(silu));
    found->x = found->x ? found->x : pt_match_unary(m, pair[0], PT_DEF(swish));
    found->y = pair[1];
    return found->x && pt_same_dims(pair[0], pair[1]) && pt_shapes_match(m->sizes, pair[0], pair[1]);
}

static bool find_swiglu(pt_match *m, pt_var *result, pt_found *found) {
    return pt_match_either_way(m, result, PT_DEF(elementwise_mul), gated, found);
}

static void build_swiglu(pt_fusing *f, const pt_found *o, pt_var *result) {
    PT_BUILD(&f->builder, swiglu, PT_IN("x", o->x), PT_IN("y", o->y), PT_OUT("out", result));
}

/* The argument of a gate has many spellings, so it is multiplied out. */
enum { TERMS = 4 };
typedef struct cubic {
    double of[TERMS]; /* by power */
} cubic;

static bool multiply(cubic a, cubic b, cubic *product) {
    *product = (cubic){0};
    for (int i = 0; i < TERMS; i++) {
        for (int j = 0; j < TERMS; j++) {
            if (i + j < TERMS)
                product->of[i + j] += a.of[i] * b.of[j];
            else if (a.of[i] * b.of[j] != 0)
                return false;
        }
    }
    return true;
}

static bool is_power_of(pt_match *m, const pt_var *var, const pt_var *x, cubic *result) {
    const pt_op *op = pt_match_op(m, var, PT_DEF(pow));
    double power = op ? pt_match_number(op, "factor") : 2;
    *result = (cubic){{0, 0, power == 2, power == 3}};
    return (op ? pt_op_input(op, "X") : pt_match_unary(m, var, PT_DEF(square))) == x && (power == 2 || power == 3);
}

/* It recurses no deeper than a match has items. */
static bool is_cubic_in(pt_match *m, pt_var *var, const pt_var *x, cubic *result) { // NOLINT(misc-no-recursion)
    pt_var *pair[2];
    cubic a, b;
    double factor, term;
    *result = (cubic){{0, 1}};
    if (!var || var == x)
        return var == x;
    pt_var *scaled = pt_match_affine(m, var, &factor, &term);
    if (scaled != var) {
        bool is_cubic = is_cubic_in(m, scaled, x, &a) && multiply(a, (cubic){{factor}}, result);
        result->of[0] += term;
        return is_cubic;
    }
    bool is_product = pt_match_binary(m, var, PT_DEF(elementwise_mul), false, pair);
    if (!is_product && !pt_match_binary(m, var, PT_DEF(elementwise_add), false, pair))
        return is_power_of(m, var, x, result);
    if (!is_cubic_in(m, pair[0], x, &a) || !is_cubic_in(m, pair[1], x, &b))
        return false;
    for (int i = 0; i < TERMS; i++)
        result->of[i] = a.of[i] + b.of[i];
    return !is_product || multiply(a, b, result);
}

/* Each gate is offset + gain * function(linear * x + cubed * x^3). */
static bool is_gelu_gate(pt_match *m, pt_var *gate, double outer, pt_found *found) {
    const double root = M_2_SQRTPI * M_SQRT1_2, cubed = 0.044715 * root;
    const struct {
        const pt_op_def *function;
        double offset, gain, linear, cubed;
    } gates[] = {{PT_DEF(erf), 0.5, 0.5, M_SQRT1_2, 0},
                 {PT_DEF(tanh), 0.5, 0.5, root, cubed},
                 {PT_DEF(sigmoid), 0, 1, 2 * root, 2 * cubed}};
    double gain, offset;
    pt_var *curve = pt_match_affine(m, gate, &gain, &offset);
    for (size_t i = 0; i < PT_COUNT(gates); i++) {
        pt_var *argument = pt_match_unary(m, curve, gates[i].function);
        cubic c;
        if (!argument)
            continue;
        found->is_approximate = gates[i].cubed != 0;
        return outer * gain == gates[i].gain && outer * offset == gates[i].offset &&
               is_cubic_in(m, argument, found->x, &c) && c.of[0] == 0 && c.of[2] == 0 &&
               pt_is_near(c.of[1], gates[i].linear) && pt_is_near(c.of[3], gates[i].cubed);
    }
    return false;
}

/* The half may stand with the gate, with x, or with their product. */
static bool gelu_gated(pt_match *m, pt_var *const pair[2], pt_found *found) {
    size_t mark = m->count;
    double factor, term;
    found->x = pair[0];
    if (is_gelu_gate(m, pair[1], found->gain, found))
        return true;
    m->count = mark;
    found->x = pt_match_affine(m, pair[0], &factor, &term);
    return found->x && term == 0 && is_gelu_gate(m, pair[1], found->gain * factor, found);
}

static bool find_gelu(pt_match *m, pt_var *result, pt_found *found) {
    double term;
    pt_var *product = pt_match_affine(m, result, &found->gain, &term);
    return term == 0 && pt_match_either_way(m, product, PT_DEF(elementwise_mul), gelu_gated, found);
}

static void build_gelu(pt_fusing *f, const pt_found *o, pt_var *result) {
    PT_BUILD(&f->builder, gelu, PT_IN("X", o->x), PT_OUT("Out", result), PT_INT("approximate", o->is_approximate));
}

const pt_pattern pt_swiglu_pattern = {"swiglu", find_swiglu, build_swiglu};
const pt_pattern pt_gelu_pattern = {"gelu", find_gelu, build_gelu};
