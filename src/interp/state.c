#include "interp/state.h"

#include "ir/usage.h"
#include "ir/weight.h"
#include "kernels/convert.h"

typedef struct change {
    pt_var *var;
    const pt_tensor *value;
} change;

bool *pt_find_written(pt_arena *arena, const pt_program *program) {
    bool *written = PT_ARRAY(arena, bool, program->vars.count);
    const pt_usage *usage = pt_usage_of(arena, program).vars;
    for (size_t id = 0; id < program->vars.count; id++)
        written[id] = usage[id].writes > 0;
    return written;
}

static bool has_nan(const pt_tensor *value) {
    for (int64_t i = 0, count = pt_dtype_is_float(value->dtype) ? pt_tensor_count(value) : 0; i < count; i++)
        if (isnan(pt_load_double(value->dtype, value->data, i)))
            return true;
    return false;
}

static bool has_infinity(pt_dtype dtype, const void *data, int64_t count) {
    for (int64_t i = 0; pt_dtype_is_float(dtype) && i < count; i++)
        if (isinf(pt_load_double(dtype, data, i)))
            return true;
    return false;
}

/* An infinite moment stops its weight from ever moving again. A first value may be infinite on purpose. */
static bool has_overflowed(pt_arena *scratch, change c) {
    const pt_weight *old = c.var->weight;
    if (!old || !has_infinity(c.value->dtype, c.value->data, pt_tensor_count(c.value)))
        return false;
    void *data = pt_allocate(scratch, pt_weight_bytes(old), 1);
    pt_weight_read(old, 0, pt_shape_count(&old->shape), data);
    return !has_infinity(old->dtype, data, pt_shape_count(&old->shape));
}

static bool check_fits(change c, pt_error *error) {
    pt_shape declared = pt_var_shape(c.var);
    bool both_single = pt_shape_count(&declared) == 1 && pt_tensor_count(c.value) == 1;
    if (c.value->dtype != c.var->dtype || !(both_single || pt_shapes_agree(&declared, &c.value->shape)))
        return pt_fail(error, "\"%s\" is declared as %s %s, but has become %s %s", c.var->name,
                       pt_dtype_name(c.var->dtype), pt_shape_text(&declared).text, pt_dtype_name(c.value->dtype),
                       pt_shape_text(&c.value->shape).text);
    return !has_nan(c.value) || pt_fail(error, "\"%s\" has become NaN", c.var->name);
}

bool pt_keep_state(pt_arena *scratch, pt_program *program, const pt_program *source, const pt_session *session,
                   const bool *has_changed, pt_error *error) {
    pt_map values = {0};
    PT_EACH(var, source->vars)
        if (pt_var_is_stored(*var) && has_changed[(*var)->id])
            *pt_map_slot(scratch, &values, 0, (*var)->name) = (void *)pt_session_state(session, *var);

    PT_VEC(change) changes = {0};
    PT_EACH(var, program->vars) {
        if (!pt_var_is_stored(*var))
            continue;
        change c = {*var, pt_map_get(&values, 0, (*var)->name)};
        bool has_value = c.value && c.value->kind == PT_VALUE_TENSOR && c.value->data;
        if (!has_value && !c.var->weight)
            return pt_fail(error, "nothing gives the weight \"%s\" a value", c.var->name);
        if (has_value && !check_fits(c, error))
            return false;
        if (has_value && source == program && has_overflowed(scratch, c))
            return pt_fail(error, "\"%s\" has become infinite", c.var->name);
        if (has_value)
            PT_PUSH(scratch, &changes, c);
    }
    PT_EACH(c, changes) {
        c->var->weight = pt_weight_new(program, c->value);
        pt_shape declared = pt_var_shape(c->var);
        if (pt_shape_is_known(&declared)) /* old programs mix scalars and [1] */
            c->var->weight->shape = declared;
    }
    program->lacks_weights = false;
    return true;
}
