#include "passes/fuse/patterns.h"

/* Paddle refuses a layer_norm with a larger one. */
static const float largest_epsilon = 0.001F;

/* mean(x^2) + epsilon */
static bool mean_square(pt_match *m, pt_var *var, pt_var *x, pt_found *found) {
    double factor;
    pt_var *mean = pt_match_affine(m, var, &factor, &found->epsilon);
    found->x = x;
    return factor == 1 && found->epsilon >= 0 && pt_match_square(m, pt_match_row_mean(m, mean)) == x;
}

static bool times_inverse_root(pt_match *m, pt_var *const pair[2], pt_found *found) {
    return mean_square(m, pt_match_unary(m, pair[1], PT_DEF(rsqrt)), pair[0], found);
}

/* x over its root mean square */
static bool unit(pt_match *m, const pt_var *var, pt_found *found) {
    pt_var *pair[2];
    if (pt_match_binary(m, var, PT_DEF(elementwise_div), false, pair))
        return mean_square(m, pt_match_unary(m, pair[1], PT_DEF(sqrt)), pair[0], found);
    return pt_match_either_way(m, var, PT_DEF(elementwise_mul), times_inverse_root, found);
}

static bool is_row_of(const pt_var *row, const pt_var *x) {
    return row->dims.count == 1 && x->dims.count > 1 && row->dims.at[0] > 0 &&
           row->dims.at[0] == x->dims.at[x->dims.count - 1];
}

static bool weighted_unit(pt_match *m, pt_var *const pair[2], pt_found *found) {
    found->weight = pair[1];
    return unit(m, pair[0], found) && is_row_of(pair[1], found->x);
}

static bool biased_unit(pt_match *m, pt_var *const pair[2], pt_found *found) {
    found->bias = pair[1];
    return pt_match_either_way(m, pair[0], PT_DEF(elementwise_mul), weighted_unit, found) &&
           is_row_of(pair[1], found->x);
}

static bool find_rms_norm(pt_match *m, pt_var *result, pt_found *found) {
    if (pt_match_either_way(m, result, PT_DEF(elementwise_add), biased_unit, found))
        return true;
    found->bias = NULL;
    return pt_match_either_way(m, result, PT_DEF(elementwise_mul), weighted_unit, found);
}

/* The same of x - mean(x). In 16 bits the op would need its parameters in fp32. */
static bool find_layer_norm(pt_match *m, pt_var *result, pt_found *found) {
    pt_var *pair[2];
    if (pt_dtype_is_low(result->dtype) || !find_rms_norm(m, result, found) || (float)found->epsilon > largest_epsilon ||
        !pt_match_binary(m, found->x, PT_DEF(elementwise_sub), false, pair))
        return false;
    found->x = pair[0];
    return pt_match_row_mean(m, pair[1]) == pair[0];
}

static int64_t last_axis(const pt_var *x) {
    return (int64_t)x->dims.count - 1;
}

static void build_layer_norm(pt_fusing *f, const pt_found *o, pt_var *result) {
    PT_BUILD(&f->builder, layer_norm, PT_IN("X", o->x), PT_IN("Scale", o->weight), PT_IN("Bias", o->bias),
             PT_OUT("Y", result), PT_FLOAT("epsilon", o->epsilon), PT_INT("begin_norm_axis", last_axis(o->x)));
}

static void build_rms_norm(pt_fusing *f, const pt_found *o, pt_var *result) {
    PT_BUILD(&f->builder, rms_norm, PT_IN("x", o->x), PT_IN("norm_weight", o->weight), PT_IN("norm_bias", o->bias),
             PT_OUT("out", result), PT_FLOAT("epsilon", o->epsilon), PT_INT("begin_norm_axis", last_axis(o->x)));
}

const pt_pattern pt_layer_norm_pattern = {"layer_norm", find_layer_norm, build_layer_norm};
const pt_pattern pt_rms_norm_pattern = {"rms_norm", find_rms_norm, build_rms_norm};
