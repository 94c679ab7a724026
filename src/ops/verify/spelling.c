/* Old files lack attributes, and have others in types that have changed since. Other ops get their defaults when
 * they are written. */
#include "ops/verify/verifier.h"

static const pt_rule unknown_input = {"unknown-input", false, NULL};
static const pt_rule missing_attribute = {"missing-attribute", false, NULL};
static const pt_rule attribute_type = {"attribute-type", false, NULL};

static void verify_attr(pt_verifier *v, const pt_attr_def *def) {
    const char *name = def->fallback.name;
    const pt_attr *attr = pt_op_attr(v->op, name);
    if (!attr && v->op->is_verbatim && !(def->flags & PT_ATTR_EXTRA))
        pt_verifier_note(v, &missing_attribute, NULL, "attribute %s is missing, so its default applies", name);
    if (attr && attr->type != def->fallback.type && !pt_attr_holds_vars(attr))
        pt_verifier_note(v, &attribute_type, NULL, "attribute %s is %s, where Paddle 2.6 has %s", name,
                         pt_attr_type_info_of(attr->type)->name, pt_attr_type_info_of(def->fallback.type)->name);
}

void pt_verify_spelling(pt_verifier *v) {
    const pt_op_def *def = v->op->def;
    if (def->forward) /* Paddle registers neither slots nor attributes for gradient ops */
        return;
    PT_EACH(slot, v->op->inputs)
        if (slot->count && !pt_input_def(def, slot->name))
            pt_verifier_note(v, &unknown_input, slot->at[0], "input %s (\"%s\") is no slot of this op", slot->name,
                             slot->at[0]->name);
    PT_EACH(attr, def->attrs)
        if (!(attr->flags & PT_ATTR_CONSTANT))
            verify_attr(v, attr);
}
