/* Each function matches one op, from the result back to the weights. passes/amp/apply/ writes these forms. */
#include "interp/codings.h"

#include "ops/builder.h"

#include <math.h>

enum { MOST_OPS = 12 };

typedef struct matcher {
    const pt_plan *plan;
    const pt_usage *usage;
    pt_planned_op **writers; /* by variable: the op of block 0 whose first output it is, if nothing else writes it */
    pt_planned_op *ops[MOST_OPS];
    size_t op_count;
} matcher;

static const pt_var *input_of(const pt_call *call, size_t index) {
    return call && index < call->inputs.count ? call->inputs.at[index].var : NULL;
}

static double number(const pt_call *call, const char *name) {
    const pt_attr *stated = pt_op_attr(call->op, name);
    return pt_attr_double(stated && stated->count ? stated : &pt_attr_def_find(call->def, name)->fallback, 0);
}

/* NULL unless an op of this record writes the variable, from this many inputs. */
static const pt_call *written_by(const matcher *m, const pt_var *var, const pt_op_def *def, size_t inputs) {
    const pt_planned_op *op = var ? m->writers[var->id] : NULL;
    return op && op->call.def == def && op->call.inputs.count == inputs ? &op->call : NULL;
}

/* The same for an op of the pattern, whose result has this many reads, or any if that is 0. */
static const pt_call *take(matcher *m, const pt_var *var, uint32_t reads, const pt_op_def *def, size_t inputs) {
    const pt_call *call = written_by(m, var, def, inputs);
    if (!var || !call || !m->writers[var->id]->is_constant || (reads && m->usage[var->id].reads != reads))
        return NULL;
    for (size_t i = 1; i < call->outputs.count; i++)
        if (m->usage[call->outputs.at[i].var->id].reads)
            return NULL;
    m->ops[m->op_count++] = m->writers[var->id];
    return call;
}

static const pt_weight *weight_of(const matcher *m, const pt_var *var, pt_dtypes dtypes) {
    const pt_weight *weight = var && m->plan->is_constant[var->id] ? var->weight : NULL;
    return weight && !weight->lod_levels && pt_dtypes_have(dtypes, weight->dtype) && pt_shape_count(&weight->shape)
               ? weight
               : NULL;
}

static const pt_weight *widened(matcher *m, const pt_var *var, uint32_t reads, pt_dtypes from) {
    const pt_call *cast = take(m, var, reads, PT_DEF(cast), 1);
    const bool gives_floats = cast && pt_op_int(cast->op, "out_dtype", PT_NO_DTYPE) == PT_FP32;
    return gives_floats ? weight_of(m, input_of(cast, 0), from) : NULL;
}

/* What is multiplied by `factor` to give the variable, after PT_NIBBLE_OFFSET has been taken off. */
static const pt_var *scaled(matcher *m, const pt_var *var, uint32_t reads, double factor) {
    const pt_call *call = take(m, var, reads, PT_DEF(scale), 1);
    bool matches = call && number(call, "scale") == factor && number(call, "bias") == -PT_NIBBLE_OFFSET &&
                   pt_op_int(call->op, "bias_after_scale", true);
    return matches ? input_of(call, 0) : NULL;
}

static const pt_weight *unpacked(matcher *m, const pt_var *var) {
    const pt_call *both = take(m, var, 1, PT_DEF(concat), 2);
    if (!both || pt_op_int(both->op, "axis", 0) != 1)
        return NULL;
    const pt_call *fraction = take(m, scaled(m, input_of(both, 0), 1, 16), 1, PT_DEF(elementwise_sub), 2);
    const pt_var *sixteenths = input_of(take(m, input_of(both, 1), 2, PT_DEF(floor), 1), 0);
    if (input_of(fraction, 0) != sixteenths || input_of(fraction, 1) != input_of(both, 1))
        return NULL;
    return widened(m, scaled(m, sixteenths, 2, 1.0 / 16), 1, PT_DTYPES(PT_UINT8));
}

/* The scales must be broadcast along one run of axes. */
static bool place_scales(pt_coding *c) {
    const pt_shape *shape = &c->shape, *scales = &c->scales->shape;
    int axis = 0;
    for (; axis < shape->rank && scales->dims[axis] == shape->dims[axis]; axis++)
        continue;
    for (c->span = 1; axis < shape->rank && scales->dims[axis] == 1; axis++)
        c->span *= shape->dims[axis];
    for (c->inner = 1; axis < shape->rank && scales->dims[axis] == shape->dims[axis]; axis++)
        c->inner *= shape->dims[axis];
    return scales->rank == shape->rank && axis == shape->rank;
}

static bool match_levels(matcher *m, const pt_var *var, uint32_t reads, pt_coding *c) {
    const pt_call *product = take(m, var, reads, PT_DEF(elementwise_mul), 2);
    const pt_var *levels = input_of(product, 0), *scales = input_of(product, 1);
    const bool has_nibbles = written_by(m, levels, PT_DEF(concat), 2);
    c->elements = has_nibbles ? unpacked(m, levels) : widened(m, levels, 1, PT_DTYPES(PT_INT8) | PT_DTYPES(PT_INT16));
    c->scales =
        scales && scales->weight ? weight_of(m, scales, PT_DTYPES(PT_FP32)) : widened(m, scales, 1, PT_DTYPES(PT_FP16));
    if (!c->elements || !c->scales || c->elements->shape.rank < 2 || pt_op_int(product->op, "axis", -1) > 0)
        return false;
    c->shape = c->elements->shape;
    c->shape.dims[1] *= has_nibbles ? 2 : 1;
    return place_scales(c) && (!has_nibbles || (c->span == PT_LEVEL_GROUP && c->shape.dims[1] == c->span &&
                                                c->inner == pt_shape_span(&c->shape, 2, c->shape.rank)));
}

static bool match_groups(matcher *m, const pt_var *var, pt_coding *c) {
    const pt_call *reshape = take(m, var, 0, PT_DEF(reshape2), 1);
    const pt_attr *sizes = reshape ? pt_op_attr(reshape->op, "shape") : NULL;
    if (!sizes || pt_attr_storage_of(sizes) != PT_HOLDS_INTS || !match_levels(m, input_of(reshape, 0), 1, c))
        return false;
    const int64_t count = pt_shape_count(&c->shape);
    return pt_shape_from(&c->shape, (pt_ints){sizes->ints, sizes->count}, &(pt_error){0}) &&
           pt_shape_is_known(&c->shape) && pt_shape_count(&c->shape) == count;
}

/* The largest level, or 0 if it does anything but restore levels by scales of this axis. */
static float largest_level(const pt_call *dequantizer, int64_t axis) {
    const pt_op *op = dequantizer ? dequantizer->op : NULL;
    if (!op || pt_op_int(op, "quant_axis", 0) != axis || pt_op_int(op, "only_observer", false))
        return 0;
    const int64_t bits = pt_op_int(op, "bit_length", 8), stated = pt_op_int(op, "qmax", 0);
    const int64_t largest = bits >= 2 && bits <= 16 ? ((int64_t)1 << (bits - 1)) - 1 : 0;
    return !stated || stated == largest ? (float)largest : 0;
}

static bool match_dequantizer(matcher *m, const pt_var *var, pt_coding *c) {
    const pt_call *call = take(m, var, 0, PT_DEF(dequantize_linear), 3);
    c->elements = weight_of(m, input_of(call, 0), PT_DTYPES(PT_INT8));
    c->scales = weight_of(m, input_of(call, 1), PT_DTYPES(PT_FP32));
    if (!c->elements || !c->scales || c->elements->shape.rank < 2)
        return false;
    c->shape = c->elements->shape;
    const int axis = c->shape.rank == 2 && largest_level(call, 1) > 0;
    c->divisor = largest_level(call, axis);
    c->inner = axis ? c->shape.dims[1] : 1;
    c->span = pt_shape_count(&c->shape) / c->shape.dims[axis];
    return c->divisor > 0 && pt_shape_count(&c->scales->shape) == c->shape.dims[axis];
}

static bool match_weight(matcher *m, const pt_var *var, pt_coding *c) {
    const pt_op_def *def = m->writers[var->id]->call.def;
    *c = (pt_coding){.divisor = 1};
    m->op_count = 0;
    if (def != PT_DEF(cast))
        return def == PT_DEF(reshape2)          ? match_groups(m, var, c)
               : def == PT_DEF(elementwise_mul) ? match_levels(m, var, 0, c)
                                                : match_dequantizer(m, var, c);
    c->elements = widened(m, var, 0, PT_DTYPES(PT_FP16) | PT_DTYPES(PT_BF16));
    c->var = input_of(&m->writers[var->id]->call, 0);
    c->shape = c->elements ? c->elements->shape : c->shape;
    return c->elements;
}

/* The ends of the grid are only a guess, which a kernel checks. */
static pt_grid match_grid(const matcher *m, const pt_var *var) {
    const pt_call *restoring = written_by(m, var, PT_DEF(dequantize_linear), 3);
    const pt_call *rounding = written_by(m, input_of(restoring, 0), PT_DEF(quantize_linear), 3);
    const pt_weight *scale = weight_of(m, input_of(restoring, 1), PT_DTYPES(PT_FP32));
    if (!rounding || !scale || pt_shape_count(&scale->shape) != 1 || pt_op_int(rounding->op, "only_observer", false))
        return (pt_grid){0};
    float step;
    pt_weight_read(scale, 0, 1, &step);
    step /= largest_level(restoring, -1);
    const pt_call *clip = written_by(m, input_of(rounding, 0), PT_DEF(clip), 1);
    const double lowest = clip ? rint(number(clip, "min") / step) : INT8_MIN;
    return isnormal(step) && lowest <= 0 && lowest >= -PT_GRID_STEPS ? (pt_grid){step, (int)lowest} : (pt_grid){0};
}

void pt_find_codings(pt_plan *plan, pt_arena *arena, const pt_program *program, const pt_usage *usage) {
    matcher m = {plan, usage, .writers = PT_ARRAY(arena, pt_planned_op *, program->vars.count)};
    for (pt_planned_op *op = plan->blocks[0].ops; op->call.op; op++) {
        const pt_var *var = op->call.outputs.count ? op->call.outputs.at[0].var : NULL;
        pt_coding coding;
        if (!var || usage[var->id].writes != 1 || usage[var->id].starts_with_value)
            continue;
        m.writers[var->id] = op;
        plan->codings.grids[var->id] = match_grid(&m, var);
        if (plan->is_loaded[var->id] || !usage[var->id].reads || !match_weight(&m, var, &coding))
            continue;
        plan->codings.weights[var->id] = pt_duplicate(arena, &coding, 1, sizeof coding);
        for (size_t i = 0; i < m.op_count; i++)
            m.ops[i]->only_decodes = true;
    }
}
