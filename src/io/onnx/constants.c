#include "io/onnx/constants.h"

#include "base/text.h"
#include "kernels/convert.h"
#include "kernels/strided.h"

#include <inttypes.h>
#include <math.h>

enum { CONSTANTS = 0 }; /* the scope in onnx->shared that is no graph's */

static pt_edge *edge_of(pt_onnx *onnx, const pt_weight *weight) {
    pt_edge *edge = pt_onnx_edge_new(onnx, weight->dtype, weight->shape);
    edge->constant = pt_duplicate(onnx->arena, weight, 1, sizeof *weight);
    return edge;
}

/* Interning finds equal bytes, whose address then stands for them. */
static pt_edge *shared_edge(pt_onnx *onnx, const pt_weight *weight, const void *identity) {
    const char *key = pt_format(onnx->arena, "%p %d %d %s", identity, weight->dtype, weight->source_dtype,
                                pt_shape_text(&weight->shape).text);
    void **edge = pt_map_slot(onnx->arena, &onnx->shared, CONSTANTS, key);
    if (!*edge)
        *edge = edge_of(onnx, weight);
    return *edge;
}

pt_edge *pt_onnx_constant(pt_onnx *onnx, pt_dtype dtype, pt_shape shape, pt_dtype from, const void *elements) {
    pt_weight weight = {.dtype = dtype, .shape = shape, .source_dtype = dtype};
    size_t bytes = pt_weight_bytes(&weight);
    void *copy = pt_allocate(onnx->arena, bytes, 1);
    if (bytes)
        pt_convert_here(dtype, copy, from, elements, pt_shape_count(&shape));
    weight.source = copy;
    return shared_edge(onnx, &weight,
                       bytes > PT_ONNX_SMALL_BYTES ? copy : pt_intern_bytes(onnx->arena, &onnx->contents, copy, bytes));
}

pt_edge *pt_onnx_weight(pt_onnx *onnx, const pt_weight *weight) {
    if (pt_weight_bytes(weight) <= PT_ONNX_SMALL_BYTES)
        return pt_onnx_constant(onnx, weight->dtype, weight->shape, weight->source_dtype, weight->source);
    return shared_edge(onnx, weight, weight->source);
}

pt_edge *pt_onnx_scalar(pt_onnx *onnx, pt_dtype dtype, double value) {
    if (!pt_dtype_is_real(dtype)) {
        pt_onnx_refuse(onnx, "ONNX Runtime does not compute in %s", pt_dtype_name(dtype));
        dtype = PT_FP32;
    }
    return pt_onnx_constant(onnx, dtype, (pt_shape){0}, PT_FP64, &value);
}

pt_edge *pt_onnx_number(const pt_edge *like, double value) {
    return pt_onnx_scalar(like->onnx, like->dtype, value);
}

pt_edge *pt_onnx_integer(pt_onnx *onnx, int64_t value) {
    return pt_onnx_constant(onnx, PT_INT64, (pt_shape){0}, PT_INT64, &value);
}

pt_edge *pt_onnx_integers(pt_onnx *onnx, pt_ints values) {
    return pt_onnx_constant(onnx, PT_INT64, PT_SHAPE((int64_t)values.count), PT_INT64, values.at);
}

pt_edge *pt_onnx_reals(pt_onnx *onnx, pt_dtype dtype, pt_floats values) {
    return pt_onnx_constant(onnx, dtype, PT_SHAPE((int64_t)values.count), PT_FP64, values.at);
}

bool pt_onnx_is_small(const pt_edge *edge) {
    return edge->constant && pt_weight_bytes(edge->constant) <= PT_ONNX_SMALL_BYTES;
}

double pt_onnx_element(const pt_edge *small, int64_t index) {
    return pt_load_double(small->dtype, small->constant->source, index);
}

bool pt_onnx_is_all(const pt_edge *edge, double value) {
    bool is_all = pt_onnx_is_small(edge);
    for (int64_t i = 0; is_all && i < pt_shape_count(&edge->shape); i++)
        is_all = pt_onnx_element(edge, i) == value;
    return is_all;
}

/* NaN for what is not worked out here. */
static double compute(pt_onnx_operator op, const double *in, size_t count) {
    switch (op) {
    case PT_ONNX_Add: return in[0] + in[1];
    case PT_ONNX_Sub: return in[0] - in[1];
    case PT_ONNX_Mul: return in[0] * in[1];
    case PT_ONNX_Div: return in[0] / in[1];
    case PT_ONNX_Max: return count != 2 || isnan(in[0]) ? NAN : in[0] > in[1] ? in[0] : in[1];
    case PT_ONNX_Min: return count != 2 || isnan(in[0]) ? NAN : in[0] < in[1] ? in[0] : in[1];
    case PT_ONNX_Mod: return in[0] - floor(in[0] / in[1]) * in[1];
    case PT_ONNX_Neg: return -in[0];
    case PT_ONNX_Sqrt: return sqrt(in[0]);
    case PT_ONNX_Floor: return floor(in[0]);
    case PT_ONNX_Equal: return in[0] == in[1];
    case PT_ONNX_Less: return in[0] < in[1];
    case PT_ONNX_Not: return !in[0];
    case PT_ONNX_And: return in[0] && in[1];
    case PT_ONNX_Where: return in[0] ? in[1] : in[2];
    default: return NAN;
    }
}

enum { MOST_OPERANDS = 3, MOST_FOLDED = 1 << 12 };

static double element_at(const pt_edge *operand, const pt_shape *shape, int64_t index) {
    int64_t position[PT_MAX_RANK];
    for (int axis = shape->rank; axis-- > 0; index /= shape->dims[axis])
        position[axis] = index % shape->dims[axis];
    pt_view view = pt_view_broadcast(&operand->shape, shape);
    return pt_onnx_element(operand, pt_view_element(&view, position));
}

/* A double holds every float, but not every integer. */
static bool is_exact(pt_dtype dtype, double value) {
    return pt_dtype_is_float(dtype) ? !isnan(value) : fabs(value) < 0x1p52;
}

pt_edge *pt_onnx_fold(pt_onnx_operator op, pt_edges inputs) {
    pt_onnx_result result = pt_onnx_schemas[op].result;
    pt_shape shape = {0};
    pt_error ignored;
    if (inputs.count > MOST_OPERANDS || (result != PT_ONNX_MAPS && result != PT_ONNX_TESTS))
        return NULL;
    PT_EACH(input, inputs)
        if (!*input || !pt_onnx_is_small(*input) || !pt_shape_broadcast(&shape, &shape, &(*input)->shape, &ignored))
            return NULL;
    pt_onnx *onnx = inputs.at[0]->onnx;
    pt_dtype dtype = result == PT_ONNX_TESTS ? PT_BOOL : inputs.at[inputs.count - 1]->dtype;
    int64_t count = pt_shape_count(&shape);
    if (count > MOST_FOLDED)
        return NULL;
    double *results = PT_ARRAY(onnx->arena, double, count), operands[MOST_OPERANDS] = {0};
    for (int64_t at = 0; at < count; at++) {
        for (size_t i = 0; i < inputs.count; i++)
            if (!is_exact(inputs.at[i]->dtype, operands[i] = element_at(inputs.at[i], &shape, at)))
                return NULL;
        if (!is_exact(dtype, results[at] = compute(op, operands, inputs.count)))
            return NULL;
    }
    return pt_onnx_constant(onnx, dtype, shape, PT_FP64, results);
}
