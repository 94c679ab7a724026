/* With fixed statistics, norm(conv(x, w)) is conv(x, w * k) + (bias - mean * k), where k = scale / sqrt(variance +
 * eps). */
#include "passes/support/batch_norms.h"

#include "base/text.h"
#include "ir/weight.h"
#include "kernels/convert.h"
#include "ops/attrs.h"
#include "ops/builder.h"
#include "passes/grad/parameters.h"

#include <math.h>

typedef struct match {
    pt_item *norm;
    pt_item *addition; /* of a bias, between the two; may be NULL */
    pt_var *filter, *bias, *convolved;
    bool is_transposed, channels_last;
    int64_t groups, channels;
} match;

/* The attribute as the op has it, or else as its record does. NULL if the record has none. */
static const pt_attr *setting(const pt_op *op, const char *name) {
    for (size_t i = 0; op->def && i < op->def->attrs.count; i++) {
        const pt_attr_def *def = &op->def->attrs.at[i];
        if (!pt_equal(def->fallback.name, name))
            continue;
        const pt_attr *attr = def->flags & PT_ATTR_CONSTANT ? NULL : pt_op_attr(op, name);
        bool is_usable = attr && attr->count &&
                         (pt_attr_is_numeric(&def->fallback) ? pt_attr_is_numeric(attr) : attr->type == PT_ATTR_STRING);
        return is_usable ? attr : &def->fallback;
    }
    return NULL;
}

static bool is_on(const pt_op *op, const char *name) {
    return setting(op, name) && pt_attr_double(setting(op, name), 0) != 0;
}

static bool has_channels_last(const pt_op *op, const char *layout) {
    return pt_choice_index("NHWC|NDHWC", setting(op, layout)->strings[0]) >= 0;
}

/* Extra attributes are where files hide fused activations. */
static bool is_plain(const pt_op *op) {
    pt_error ignored;
    PT_EACH(attr, op->def->attrs)
        if (attr->flags & PT_ATTR_EXTRA && !pt_attr_is_default(op, attr))
            return false;
    return pt_op_is_runnable(op, &ignored);
}

static bool is_private_weight(const pt_outline *outline, const pt_var *var, uint32_t own_writes) {
    if (var->id >= outline->vars.count) /* the shift of an earlier fold */
        return false;
    const pt_var_uses *uses = pt_uses_of(outline, var);
    return var->weight && uses->usage.reads == 1 && uses->usage.writes == own_writes && !uses->is_named;
}

static bool has_weight(const pt_op *op, const char *slot) {
    return pt_op_input(op, slot) && pt_op_input(op, slot)->weight;
}

static bool normalises_by_constants(const pt_outline *outline, const pt_item *item) {
    const pt_op *op = item->op;
    if (item->is_compound || !pt_op_has(op, PT_TRAIT_BATCH_NORM) || !is_plain(op))
        return false;
    if (!is_on(op, "use_global_stats") && (!is_on(op, "is_test") || is_on(op, "trainable_statistics")))
        return false;
    const pt_var *x = pt_op_input(op, "X"), *y = pt_op_output(op, "Y");
    PT_EACH(var, item->reads) {
        uint32_t own_writes = 0;
        PT_EACH(written, item->writes)
            own_writes += *written == *var;
        if (*var != x && !is_private_weight(outline, *var, own_writes))
            return false;
    }
    PT_EACH(var, item->writes) {
        const pt_var_uses *uses = pt_uses_of(outline, *var);
        bool is_statistic = *var == pt_op_input(op, "Mean") || *var == pt_op_input(op, "Variance");
        if (*var != y && !is_statistic && (uses->usage.reads || uses->is_observed))
            return false;
    }
    return x && y && has_weight(op, "Mean") && has_weight(op, "Variance");
}

/* The item that writes the variable for one reader alone, or NULL. */
static pt_item *private_writer(const pt_outline *outline, const pt_var *var) {
    if (!var || !var->block || !pt_is_replaceable(outline, var) || pt_uses_of(outline, var)->usage.reads != 1)
        return NULL;
    return &outline->items.at[pt_uses_of(outline, var)->usage.last_write];
}

static bool adds_to_channels(const pt_outline *outline, const match *m, int rank) {
    const pt_op *op = m->addition->op;
    if (!m->bias || !is_plain(op) || !is_private_weight(outline, m->bias, 0))
        return false;
    const pt_shape *shape = &m->bias->weight->shape;
    int64_t first = pt_op_int(op, "axis", -1) == -1 ? rank - shape->rank : pt_op_int(op, "axis", -1);
    int64_t axis = (m->channels_last ? rank - 1 : 1) - first;
    return first >= 0 && first <= rank - shape->rank && axis >= 0 && axis < shape->rank &&
           shape->dims[axis] == m->channels && pt_shape_count(shape) == m->channels;
}

static bool find_convolution(const pt_outline *outline, match *m) {
    const pt_var *x = m->convolved = pt_op_input(m->norm->op, "X");
    pt_item *writer = private_writer(outline, x);
    if (writer && pt_op_has(writer->op, PT_TRAIT_ADDS)) {
        m->addition = writer;
        m->bias = pt_op_input(writer->op, "Y");
        m->convolved = pt_op_input(writer->op, "X");
        writer = private_writer(outline, m->convolved);
    }
    if (!writer)
        return false;
    const pt_op *op = writer->op;
    m->filter = pt_op_input(op, "Filter");
    if (!m->filter || !pt_op_has(op, PT_TRAIT_CONVOLVES) || writer->reads.count != 2 || !is_plain(op) ||
        !is_private_weight(outline, m->filter, 0) || pt_uses_of(outline, m->filter)->is_observed)
        return false;
    const pt_shape *shape = &m->filter->weight->shape;
    m->is_transposed = is_on(op, "transposed");
    m->channels_last = has_channels_last(op, "data_format");
    m->groups = pt_attr_integer(setting(op, "groups"), 0);
    if (shape->rank < 3 || !pt_shape_count(shape) || m->groups < 1 || shape->dims[0] % m->groups)
        return false;
    m->channels = m->is_transposed ? shape->dims[1] * m->groups : shape->dims[0];
    PT_EACH(var, m->norm->reads)
        if (*var != x && pt_shape_count(&(*var)->weight->shape) != m->channels)
            return false;
    if (m->addition && !adds_to_channels(outline, m, shape->rank))
        return false;
    /* A 16-bit filter would be rounded a second time. */
    return (m->filter->dtype == PT_FP32 || m->filter->dtype == PT_FP64) &&
           m->channels_last == has_channels_last(m->norm->op, "data_layout");
}

static double *read_doubles(pt_arena *arena, const pt_var *var, int64_t count, double if_absent) {
    var = var && var->block ? var : NULL; /* a placeholder leaves its slot empty */
    double *values = PT_ARRAY(arena, double, count);
    for (int64_t i = 0; !var && i < count; i++)
        values[i] = if_absent;
    if (var) {
        void *stored = pt_allocate(arena, pt_weight_bytes(var->weight), 1);
        pt_weight_read(var->weight, 0, count, stored);
        pt_convert(PT_FP64, values, var->weight->dtype, stored, count);
    }
    return values;
}

static void store_doubles(pt_arena *arena, pt_var *var, pt_shape shape, const double *values) {
    pt_tensor tensor = {.kind = PT_VALUE_TENSOR, .dtype = var->dtype, .shape = shape};
    tensor.data = pt_allocate(arena, pt_tensor_bytes(&tensor), 1);
    pt_convert(tensor.dtype, tensor.data, PT_FP64, values, pt_tensor_count(&tensor));
    pt_var_set_shape(var, &shape);
    var->weight = pt_weight_new(var->block->program, &tensor);
}

/* A filter is [out, in / groups, ...] or, transposed, [in, out / groups, ...]. */
static void scale_filter(pt_arena *arena, const match *m, const double *factors) {
    const pt_weight *old = m->filter->weight;
    int64_t rows = old->shape.dims[0], columns = m->is_transposed ? old->shape.dims[1] : 1;
    int64_t run = pt_shape_count(&old->shape) / (rows * columns);
    char *scaled = pt_allocate(m->filter->block->program->arena, pt_weight_bytes(old), 1);
    double *values = PT_ARRAY(arena, double, run);
    for (int64_t i = 0; i < rows * columns; i++) {
        double factor = factors[m->is_transposed ? i / columns / (rows / m->groups) * columns + i % columns : i];
        char *at = scaled + (size_t)(i * run) * pt_dtype_size(old->dtype);
        pt_weight_read(old, i * run, run, at);
        pt_convert(PT_FP64, values, old->dtype, at, run);
        for (int64_t j = 0; j < run; j++)
            values[j] *= factor;
        pt_convert(old->dtype, at, PT_FP64, values, run);
    }
    pt_weight_release_pages(old);
    pt_weight weight = {.dtype = old->dtype, .shape = old->shape, .source_dtype = old->dtype, .source = scaled};
    m->filter->weight = pt_duplicate(m->filter->block->program->arena, &weight, 1, sizeof weight);
}

static bool fold(pt_outline *outline, const match *m, bool marks_parameters, pt_arena *arena, pt_error *error) {
    pt_op *norm = m->norm->op;
    pt_var *x = pt_op_input(norm, "X"), *y = pt_op_output(norm, "Y");
    double *factors = read_doubles(arena, pt_op_input(norm, "Scale"), m->channels, 1);
    double *shifts = read_doubles(arena, pt_op_input(norm, "Bias"), m->channels, 0);
    const double *mean = read_doubles(arena, pt_op_input(norm, "Mean"), m->channels, 0);
    const double *variance = read_doubles(arena, pt_op_input(norm, "Variance"), m->channels, 1);
    const double *bias = read_doubles(arena, m->bias, m->channels, 0);
    for (int64_t c = 0; c < m->channels; c++) {
        factors[c] /= sqrt(variance[c] + pt_attr_double(setting(norm, "epsilon"), 0));
        shifts[c] += (bias[c] - mean[c]) * factors[c];
    }
    scale_filter(arena, m, factors);

    const char *name = pt_fresh_name(outline->program, pt_format(arena, "%s.shift", m->filter->name));
    bool has_trainable_bias =
        pt_is_trainable(pt_op_input(norm, "Bias"), marks_parameters) || pt_is_trainable(m->bias, marks_parameters);
    pt_var *shift =
        pt_var_declare(norm->block, &(pt_var){.name = name,
                                              .kind = PT_VAR_TENSOR,
                                              .dtype = m->filter->dtype,
                                              .flags = pt_weight_flags(has_trainable_bias, marks_parameters)});
    store_doubles(arena, shift, PT_SHAPE(m->channels), shifts);
    pt_builder builder = {.block = norm->block, .ops = &(pt_op_list){0}, .error = error};
    PT_BUILD(&builder, elementwise_add, PT_IN("X", x), PT_IN("Y", shift), PT_OUT("Out", y),
             PT_INT("axis", m->channels_last ? -1 : 1));
    PT_EACH(var, m->norm->writes) /* the statistics were state only in that this op wrote them back */
        pt_uses_of(outline, *var)->is_observed &= *var == y;
    m->norm->op = builder.last;
    if (m->addition) {
        m->addition->is_dropped = true;
        pt_uses_of(outline, x)->replacement = m->convolved;
    }
    return !builder.failed;
}

bool pt_fold_batch_norms(pt_outline *outline, pt_var_list *scaled, pt_error *error) {
    pt_arena *scratch = pt_arena_new(outline->arena);
    *scaled = (pt_var_list){0};
    bool marks_parameters = pt_marks_parameters(outline->program);
    PT_EACH(item, outline->items) {
        match m = {.norm = item};
        if (!normalises_by_constants(outline, item) || !find_convolution(outline, &m))
            continue;
        if (!fold(outline, &m, marks_parameters, scratch, error))
            return false;
        PT_PUSH(outline->arena, scaled, m.convolved);
        pt_arena_clear(scratch);
    }
    pt_arena_free(scratch);
    return true;
}
