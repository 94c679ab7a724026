#include "conformance/print_table.h"

#include "ops/def.h"

#include <jansson.h>
#include <math.h>

static json_t *slots_json(pt_slot_defs slots) {
    json_t *json = json_object();
    PT_EACH(slot, slots)
        json_object_set_new(json, slot->name,
                            json_pack("{sbsbsb}", "optional", slot->flags & (PT_SLOT_OPTIONAL | PT_SLOT_OVERRIDE),
                                      "list", slot->flags & PT_SLOT_LIST, "shape", slot->role == PT_SLOT_SHAPE));
    return json;
}

static json_t *item_json(const pt_attr *attr, size_t index) {
    if (!pt_attr_is_numeric(attr))
        return json_string(attr->strings[index]);
    double value = pt_attr_double(attr, index);
    return isfinite(value) ? json_real(value) : json_sprintf("%f", value);
}

static json_t *attr_json(const pt_attr_def *attr) {
    json_t *fallback = attr->flags & PT_ATTR_REQUIRED ? json_null() : json_array();
    for (size_t i = 0; i < attr->fallback.count; i++)
        json_array_append_new(fallback, item_json(&attr->fallback, i));
    return json_pack("{sisbso}", "type", attr->fallback.type, "extra", attr->flags & PT_ATTR_EXTRA, "default",
                     fallback);
}

static json_t *record_json(const pt_op_def *def) {
    json_t *attrs = json_object();
    PT_EACH(attr, def->attrs)
        if (!(attr->flags & PT_ATTR_CONSTANT))
            json_object_set_new(attrs, attr->fallback.name, attr_json(attr));
    return json_pack("{sssssosososbso?}", "type", def->type, "family", def->family, "inputs", slots_json(def->inputs),
                     "outputs", slots_json(def->outputs), "attrs", attrs, "differentiable", def->grad || def->gradient,
                     "grad", def->grad ? record_json(def->grad) : NULL);
}

bool print_table(void) {
    json_t *table = json_object();
    for (size_t i = 0; i < pt_op_def_count; i++)
        if (!pt_op_defs[i]->forward)
            json_object_set_new(table, pt_op_defs[i]->type, record_json(pt_op_defs[i]));
    bool ok = json_dumpf(table, stdout, JSON_COMPACT) == 0;
    json_decref(table);
    return ok;
}
