#include "ops/attrs.h"

#include "base/text.h"
#include "kernels/convert.h"

#include <strings.h>

enum { LONGEST_TENSOR_ATTR = 1 << 20 };

int pt_choice_index(const char *choices, const char *value) {
    size_t length = strlen(value);
    for (int index = 0;; index++) {
        size_t span = strcspn(choices, "|");
        if (span == length && strncasecmp(choices, value, length) == 0)
            return index;
        if (!choices[span])
            return -1;
        choices += span + 1;
    }
}

static pt_ints as_ints(const pt_attr *attr, pt_arena *arena) {
    if (pt_attr_storage_of(attr) == PT_HOLDS_INTS)
        return (pt_ints){attr->ints, attr->count};
    int64_t *items = PT_ARRAY(arena, int64_t, attr->count);
    for (size_t i = 0; i < attr->count; i++)
        items[i] = pt_attr_integer(attr, i);
    return (pt_ints){items, attr->count};
}

static pt_floats as_floats(const pt_attr *attr, pt_arena *arena) {
    if (pt_attr_storage_of(attr) == PT_HOLDS_FLOATS)
        return (pt_floats){attr->floats, attr->count};
    double *items = PT_ARRAY(arena, double, attr->count);
    for (size_t i = 0; i < attr->count; i++)
        items[i] = pt_attr_double(attr, i);
    return (pt_floats){items, attr->count};
}

static bool store_field(void *field, const pt_attr_def *def, const pt_attr *attr, pt_arena *arena, pt_error *error) {
    const char *name = def->fallback.name;
    const pt_attr_type_info *wanted = pt_attr_type_info_of(def->fallback.type);
    bool fits =
        wanted->storage == PT_HOLDS_STRINGS ? pt_attr_storage_of(attr) == PT_HOLDS_STRINGS : pt_attr_is_numeric(attr);
    if (!fits && attr->count)
        return pt_fail(error, "attribute %s should be %s, but is %s", name, wanted->name,
                       pt_attr_type_info_of(attr->type)->name);
    if (!wanted->is_list && attr->count > 1)
        return pt_fail(error, "attribute %s should be one value, but has %u", name, attr->count);
    bool unset = attr->count == 0;
    switch (def->field_type) {
    case PT_FIELD_BOOL: *(bool *)field = !unset && pt_attr_double(attr, 0) != 0; break;
    case PT_FIELD_INT: *(int64_t *)field = unset ? 0 : pt_attr_integer(attr, 0); break;
    case PT_FIELD_DTYPE: *(pt_dtype *)field = unset ? PT_BOOL : (pt_dtype)pt_attr_integer(attr, 0); break;
    case PT_FIELD_DOUBLE: *(double *)field = unset ? 0 : pt_attr_double(attr, 0); break;
    case PT_FIELD_STRING: *(const char **)field = unset ? "" : attr->strings[0]; break;
    case PT_FIELD_INTS: *(pt_ints *)field = as_ints(attr, arena); break;
    case PT_FIELD_FLOATS: *(pt_floats *)field = as_floats(attr, arena); break;
    case PT_FIELD_STRINGS: *(pt_strings *)field = (pt_strings){attr->strings, attr->count}; break;
    case PT_FIELD_CHOICE: {
        const char *value = unset ? "" : attr->strings[0];
        *(int *)field = pt_choice_index(def->choices, value);
        return *(int *)field >= 0 ||
               pt_fail(error, "attribute %s is \"%s\", which is none of %s", name, value, def->choices);
    }
    }
    return true;
}

/* Paddle writes an empty VARS list for a list attribute that it merely could have taken from tensors. */
static bool names_tensors(const pt_attr *attr) {
    return attr && pt_attr_holds_vars(attr) && attr->count;
}

static bool is_overridden(const pt_call *call, const pt_attr_def *def) {
    PT_EACH(input, call->inputs)
        if (input->slot && input->slot->overridden && pt_equal(input->slot->overridden, def->fallback.name))
            return true;
    return false;
}

bool pt_call_read_attrs(pt_call *call, pt_arena *arena, pt_error *error) {
    PT_EACH(def, call->def->attrs) {
        if (def->field == PT_NO_FIELD)
            continue;
        const pt_attr *attr = def->flags & PT_ATTR_CONSTANT ? NULL : pt_op_attr(call->op, def->fallback.name);
        if (!attr && def->flags & PT_ATTR_REQUIRED && !is_overridden(call, def))
            return pt_fail(error, "attribute %s is missing", def->fallback.name);
        if (!store_field((char *)call->args + def->field, def, !attr || names_tensors(attr) ? &def->fallback : attr,
                         arena, error))
            return false;
    }
    return true;
}

bool pt_attr_is_default(const pt_op *op, const pt_attr_def *def) {
    const pt_attr *attr = pt_op_attr(op, def->fallback.name), *fallback = &def->fallback;
    if (!attr)
        return true;
    bool numeric = pt_attr_is_numeric(attr) && pt_attr_is_numeric(fallback);
    bool textual = pt_attr_storage_of(attr) == PT_HOLDS_STRINGS && pt_attr_storage_of(fallback) == PT_HOLDS_STRINGS;
    bool same = attr->count == fallback->count;
    for (size_t i = 0; same && i < attr->count; i++)
        same = numeric ? pt_attr_double(attr, i) == pt_attr_double(fallback, i)
                       : textual && strcasecmp(attr->strings[i], fallback->strings[i]) == 0;
    return same;
}

/* The inputs that give this attribute its value: those of the first slot that stands for it, else its own variables. */
static pt_operands sources_of(const pt_call *call, const pt_attr_def *def) {
    pt_operands found = {0};
    PT_EACH(input, call->inputs) {
        const char *attr = input->slot ? input->slot->overridden : input->attr;
        if (!attr || !pt_equal(attr, def->fallback.name))
            continue;
        if (!found.count)
            found.at = input;
        found.count += input->slot == found.at->slot;
    }
    return found;
}

static bool resolve(pt_call *call, const pt_attr_def *def, pt_operands sources, bool *known) {
    int64_t total = 0;
    PT_EACH(source, sources) {
        if (!source->value->data && !call->running) {
            *known = false;
            return true;
        }
        if (source->value->kind != PT_VALUE_TENSOR || !source->value->data || !pt_dtype_is_real(source->value->dtype))
            return pt_call_fail(call, "\"%s\" holds no numbers for attribute %s", source->var->name,
                                def->fallback.name);
        total = pt_dim_add(total, pt_tensor_count(source->value));
    }
    if (total > LONGEST_TENSOR_ATTR || (total != 1 && !pt_attr_type_info_of(def->fallback.type)->is_list))
        return pt_call_fail(call, "\"%s\" gives attribute %s %lld values", sources.at->var->name, def->fallback.name,
                            (long long)total);
    bool whole = pt_attr_storage_of(&def->fallback) == PT_HOLDS_INTS;
    int64_t *items = PT_ARRAY(call->scratch, int64_t, total), *next = items; /* or as many doubles */
    PT_EACH(source, sources) {
        const pt_tensor *value = source->value;
        pt_convert(whole ? PT_INT64 : PT_FP64, next, value->dtype, value->data, pt_tensor_count(value));
        next += pt_tensor_count(value);
    }
    pt_attr attr = {.type = whole ? PT_ATTR_LONGS : PT_ATTR_DOUBLES, .count = (uint32_t)total, .items = items};
    return store_field((char *)call->args + def->field, def, &attr, call->scratch, call->error);
}

bool pt_call_resolve_attrs(pt_call *call, bool *known) {
    *known = true;
    if (!call->has_tensor_attrs)
        return true;
    PT_EACH(def, call->def->attrs) {
        pt_operands sources = sources_of(call, def);
        if (sources.count && def->field != PT_NO_FIELD && !resolve(call, def, sources, known))
            return false;
    }
    return true;
}

const char *pt_choice_name(pt_arena *arena, const char *choices, int index) {
    for (; index > 0; index--)
        choices = strchr(choices, '|') + 1;
    return pt_string(arena, choices, strcspn(choices, "|"));
}
