/* The reverse of decomposition: written-out norms and activations become one op, where the back end has it. */
#include "passes/fuse/match.h"
#include "passes/support/backend.h"
#include "passes/support/cleanup.h"

#include <math.h>

/* What a pattern found. Each uses the fields that its op has. */
typedef struct operands {
    pt_var *x, *y, *weight, *bias;
    double epsilon;
} operands;

/* Constants in files are floats, and were often typed with fewer digits than that. */
static bool is_near(double value, double expected) {
    return fabs(value - expected) <= 2e-7 * fabs(expected);
}

/* Tries a pattern on the operands of a commutative op in both orders. */
static bool either_way(pt_match *m, const pt_var *var, const pt_op_def *def,
                       bool (*rest)(pt_match *m, pt_var *const pair[2], operands *found), operands *found) {
    size_t mark = m->count;
    pt_var *pair[2];
    for (int swapped = 0; swapped < 2; swapped++) {
        if (pt_match_binary(m, var, def, swapped, pair) && rest(m, pair, found))
            return true;
        m->count = mark;
    }
    return false;
}

/* mean(x^2) + epsilon */
static bool mean_square(pt_match *m, pt_var *var, pt_var *x, operands *found) {
    double factor;
    pt_var *mean = pt_match_affine(m, var, &factor, &found->epsilon);
    found->x = x;
    return factor == 1 && found->epsilon >= 0 && pt_match_square(m, pt_match_row_mean(m, mean)) == x;
}

static bool times_inverse_root(pt_match *m, pt_var *const pair[2], operands *found) {
    return mean_square(m, pt_match_unary(m, pair[1], PT_DEF(rsqrt)), pair[0], found);
}

/* x over its root mean square */
static bool unit(pt_match *m, const pt_var *var, operands *found) {
    pt_var *pair[2];
    if (pt_match_binary(m, var, PT_DEF(elementwise_div), false, pair))
        return mean_square(m, pt_match_unary(m, pair[1], PT_DEF(sqrt)), pair[0], found);
    return either_way(m, var, PT_DEF(elementwise_mul), times_inverse_root, found);
}

static bool is_row_of(const pt_var *row, const pt_var *x) {
    return row->dims.count == 1 && x->dims.count > 1 && row->dims.at[0] > 0 &&
           row->dims.at[0] == x->dims.at[x->dims.count - 1];
}

static bool weighted_unit(pt_match *m, pt_var *const pair[2], operands *found) {
    found->weight = pair[1];
    return unit(m, pair[0], found) && is_row_of(pair[1], found->x);
}

static bool biased_unit(pt_match *m, pt_var *const pair[2], operands *found) {
    found->bias = pair[1];
    return either_way(m, pair[0], PT_DEF(elementwise_mul), weighted_unit, found) && is_row_of(pair[1], found->x);
}

static bool find_rms_norm(pt_match *m, pt_var *result, operands *found) {
    if (either_way(m, result, PT_DEF(elementwise_add), biased_unit, found))
        return true;
    found->bias = NULL;
    return either_way(m, result, PT_DEF(elementwise_mul), weighted_unit, found);
}

/* The same of x - mean(x). In 16 bits the op would need its parameters in fp32. */
static bool find_layer_norm(pt_match *m, pt_var *result, operands *found) {
    pt_var *pair[2];
    if (pt_dtype_is_low(result->dtype) || !find_rms_norm(m, result, found) ||
        !pt_match_binary(m, found->x, PT_DEF(elementwise_sub), false, pair))
        return false;
    found->x = pair[0];
    return pt_match_row_mean(m, pair[1]) == pair[0];
}

static bool gated(pt_match *m, pt_var *const pair[2], operands *found) {
    found->x = pt_match_unary(m, pair[0], PT_DEF(silu));
    found->x = found->x ? found->x : pt_match_unary(m, pair[0], PT_DEF(swish));
    found->y = pair[1];
    pt_ints a = pair[0]->dims, b = pair[1]->dims;
    return found->x && a.count && a.count == b.count && memcmp(a.at, b.at, a.count * sizeof *a.at) == 0;
}

static bool find_swiglu(pt_match *m, pt_var *result, operands *found) {
    return either_way(m, result, PT_DEF(elementwise_mul), gated, found);
}

/* x (1 + erf(x / sqrt 2)) / 2, wherever the half stands. `outer` is what the product is multiplied by. */
static bool erf_gated(pt_match *m, pt_var *const pair[2], double outer, operands *found) {
    double gain, offset, inner, inner_term, factor = 1, term = 0;
    pt_var *argument = pt_match_unary(m, pt_match_affine(m, pair[1], &gain, &offset), PT_DEF(erf));
    found->x = pt_match_affine(m, argument, &inner, &inner_term);
    if (!found->x || (pair[0] != found->x && pt_match_affine(m, pair[0], &factor, &term) != found->x))
        return false;
    return is_near(inner, M_SQRT1_2) && inner_term == 0 && term == 0 && gain == offset && outer * factor * gain == 0.5;
}

static bool find_gelu(pt_match *m, pt_var *result, operands *found) {
    double outer, term;
    pt_var *product = pt_match_affine(m, result, &outer, &term), *pair[2];
    size_t mark = m->count;
    for (int swapped = 0; term == 0 && swapped < 2; swapped++) {
        if (pt_match_binary(m, product, PT_DEF(elementwise_mul), swapped, pair) && erf_gated(m, pair, outer, found))
            return true;
        m->count = mark;
    }
    return false;
}

static int64_t last_axis(const pt_var *x) {
    return (int64_t)x->dims.count - 1;
}

static void build_layer_norm(pt_builder *builder, const operands *o, pt_var *result) {
    PT_BUILD(builder, layer_norm, PT_IN("X", o->x), PT_IN("Scale", o->weight), PT_IN("Bias", o->bias),
             PT_OUT("Y", result), PT_FLOAT("epsilon", o->epsilon), PT_INT("begin_norm_axis", last_axis(o->x)));
}

static void build_rms_norm(pt_builder *builder, const operands *o, pt_var *result) {
    PT_BUILD(builder, rms_norm, PT_IN("x", o->x), PT_IN("norm_weight", o->weight), PT_IN("norm_bias", o->bias),
             PT_OUT("out", result), PT_FLOAT("epsilon", o->epsilon), PT_INT("begin_norm_axis", last_axis(o->x)));
}

static void build_swiglu(pt_builder *builder, const operands *o, pt_var *result) {
    PT_BUILD(builder, swiglu, PT_IN("x", o->x), PT_IN("y", o->y), PT_OUT("out", result));
}

static void build_gelu(pt_builder *builder, const operands *o, pt_var *result) {
    PT_BUILD(builder, gelu, PT_IN("X", o->x), PT_OUT("Out", result));
}

/* A pattern stands before those that it contains. */
static const struct {
    const char *type;
    bool (*find)(pt_match *m, pt_var *result, operands *found);
    void (*build)(pt_builder *builder, const operands *found, pt_var *result);
} patterns[] = {{"layer_norm", find_layer_norm, build_layer_norm},
                {"rms_norm", find_rms_norm, build_rms_norm},
                {"swiglu", find_swiglu, build_swiglu},
                {"gelu", find_gelu, build_gelu}};

static bool has_op(const pt_backend *backend, const char *type, pt_dtype dtype) {
    return !backend || !pt_backend_takes(backend, type) ||
           pt_dtypes_have(pt_backend_native_dtypes(backend, pt_op_def_find(type)), dtype);
}

static bool fuse_at(pt_outline *outline, pt_item *last, const pt_backend *backend, size_t *counts, pt_error *error) {
    pt_var *result = last->writes.at[0];
    for (size_t i = 0; i < PT_COUNT(patterns); i++) {
        pt_match m = {.outline = outline};
        operands found = {0};
        if (!has_op(backend, patterns[i].type, result->dtype) || !patterns[i].find(&m, result, &found) ||
            !pt_match_is_closed(&m, result))
            continue;
        pt_builder builder = {last->op->block, &(pt_op_list){0}, .role = pt_op_role(last->op), .error = error};
        patterns[i].build(&builder, &found, result);
        if (builder.failed)
            return pt_failed_in_op(error, last->op);
        for (size_t taken = 0; taken < m.count; taken++)
            m.items[taken]->is_dropped = m.items[taken] != last;
        last->op = builder.last;
        counts[i]++;
        break;
    }
    return true;
}

static bool run_fuse(pt_pass_run *run) {
    const char *name = pt_option_text(run, "backend", NULL);
    const pt_backend *backend = name ? pt_backend_load(run->scratch, name, run->error) : NULL;
    pt_outline outline;
    if ((name && !backend) || !pt_cleanup_begin(run, &outline))
        return false;
    size_t counts[PT_COUNT(patterns)] = {0};
    /* From the end, so that an expression is seen whole before its parts are. */
    for (size_t i = outline.items.count; i-- > 0;) {
        pt_item *item = &outline.items.at[i];
        bool may_end = !item->is_dropped && item->writes.count == 1 && pt_dtype_is_float(item->writes.at[0]->dtype);
        if (may_end && !fuse_at(&outline, item, backend, counts, run->error))
            return false;
    }
    pt_text_add(run->text, "fused");
    for (size_t i = 0; i < PT_COUNT(patterns); i++) {
        pt_text_printf(run->text, "%s %zu %s", i ? "," : "", counts[i], patterns[i].type);
        json_object_set_new(run->json, patterns[i].type, json_integer((json_int_t)counts[i]));
    }
    pt_text_add(run->text, ": ");
    pt_apply_and_report(run, &outline);
    return true;
}

const pt_pass pt_pass_fuse = {
    .name = "fuse",
    .summary = "replace written-out norms and activations by single ops",
    .options = (const pt_option_def[]){{"backend", "NAME|FILE", "only ops that it has (default: all)"},
                                       {"preserve", "NAME", "a variable that must stay; may repeat"},
                                       {0}},
    .run = run_fuse,
};
