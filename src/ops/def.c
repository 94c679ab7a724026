#include "ops/def.h"

#include "base/text.h"

#include <stdlib.h>

static int by_type(const void *type, const void *def) {
    return strcmp(type, (*(const pt_op_def *const *)def)->type);
}

const pt_op_def *pt_op_def_find(const char *type) {
    const pt_op_def *const *found = bsearch(type, pt_op_defs, pt_op_def_count, sizeof(pt_op_def *), by_type);
    return found ? *found : NULL;
}

const pt_slot_def *pt_slot_def_find(pt_slot_defs slots, const char *name) {
    PT_EACH(slot, slots)
        if (pt_equal(slot->name, name))
            return slot;
    return NULL;
}

const pt_slot_def *pt_input_def(const pt_op_def *def, const char *name) {
    return def ? pt_slot_def_find(def->inputs, name) : NULL;
}

const pt_slot_def *pt_output_def(const pt_op_def *def, const char *name) {
    return def ? pt_slot_def_find(def->outputs, name) : NULL;
}

const pt_attr_def *pt_attr_def_find(const pt_op_def *def, const char *name) {
    if (!def)
        return NULL;
    PT_EACH(attr, def->attrs)
        if (!(attr->flags & PT_ATTR_CONSTANT) && pt_equal(attr->fallback.name, name))
            return attr;
    return NULL;
}
