/* The questions that a target answers. */
#include "target/target.h"

#include "base/text.h"
#include "ops/types.h"

#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const pt_dtypes wide_dtypes = PT_DTYPES(PT_FP32) | PT_DTYPES(PT_FP64);

const char *pt_rule_name(const pt_op_def *def) {
    if (!def || !def->decompose)
        return NULL;
    return def->forward && def->forward->decompose ? def->forward->type : def->type;
}

bool pt_target_choose(pt_target *target, const char *pattern, bool take, pt_error *error) {
    pt_suggestion suggestion = {.word = pattern};
    bool matched = false;
    for (size_t i = 0; i < pt_op_def_count; i++) {
        const char *rule = pt_rule_name(pt_op_defs[i]);
        if (rule && fnmatch(pattern, rule, 0) == 0) {
            *pt_map_slot(target->arena, &target->taken, 0, rule) = take ? target : NULL;
            matched = true;
        } else if (rule) {
            pt_suggestion_offer(&suggestion, rule);
        }
    }
    if (matched)
        return true;
    pt_error_set(error, PT_MISUSED, "no rule matches \"%s\"", pattern);
    pt_suggestion_hint(&suggestion, error);
    return false;
}

bool pt_target_takes(const pt_target *target, const char *rule) {
    return pt_map_get(&target->taken, 0, rule) != NULL;
}

pt_dtypes pt_target_native_dtypes(const pt_target *target, const pt_op_def *def) {
    const pt_dtypes *dtypes = pt_map_get(&target->native, 0, def->forward ? def->forward->type : def->type);
    return dtypes ? *dtypes : 0;
}

/* A runtime has no kernel for an op such as select_input, and moves its values whatever their type. */
static bool is_structural(const pt_op_def *def) {
    return def->values == PT_VALUES_MOVES && def->kernels[PT_KEY_DENSE].dtypes == PT_ANY_DTYPE && def->inputs.count &&
           def->inputs.at[0].flags & PT_SLOT_TIED;
}

static pt_dtypes dtypes_before_rules(const pt_target *target, const pt_op_def *def, const pt_target_op *known,
                                     pt_dtypes native) {
    pt_dtypes allowed = native ? native : target->low_dtypes;
    if (!target->has_table)
        return def->kernels[PT_KEY_DENSE].run || def->kernels[PT_KEY_RAGGED].run ? allowed : 0;
    if (known && known->is_listed)
        return native ? native : known->listed & allowed;
    return native || is_structural(def) ? allowed : 0;
}

static bool has_value(const pt_op *op, const pt_attr *wanted) {
    const pt_attr_def *def = pt_attr_def_find(op->def, wanted->name);
    const pt_attr *attr = pt_op_attr(op, wanted->name);
    attr = attr || !def ? attr : &def->fallback;
    if (!attr || attr->count != wanted->count ||
        (pt_attr_is_numeric(wanted) ? !pt_attr_is_numeric(attr) : pt_attr_storage_of(attr) != PT_HOLDS_STRINGS))
        return false;
    for (size_t i = 0; i < attr->count; i++)
        if (pt_attr_is_numeric(wanted) ? pt_attr_double(attr, i) != pt_attr_double(wanted, i)
                                       : !pt_equal(attr->strings[i], wanted->strings[i]))
            return false;
    return true;
}

static void apply_rule(const pt_kernel_rule *rule, const pt_op *op, pt_target_kernel *kernel) {
    PT_EACH(wanted, rule->when)
        if (!op || !has_value(op, wanted))
            return;
    const pt_target_kernel *stated = &rule->states;
    if (rule->states_dtypes)
        kernel->dtypes = stated->dtypes;
    if (rule->states_sums)
        kernel->narrow_sums = stated->narrow_sums;
    if (stated->terms)
        kernel->terms = stated->terms;
    if (stated->most_terms)
        kernel->most_terms = stated->most_terms;
    if (stated->selectors.count)
        kernel->selectors = stated->selectors;
    if (stated->low_slots.count)
        kernel->low_slots = stated->low_slots;
    if (stated->fp32_slots.count)
        kernel->fp32_slots = stated->fp32_slots;
}

pt_target_kernel pt_target_kernel_of(const pt_target *target, const pt_op_def *def, const pt_op *op) {
    const pt_target_op *known = pt_map_get(&target->ops, 0, def->type);
    pt_dtypes native = pt_target_native_dtypes(target, def);
    pt_target_kernel kernel = {.dtypes = wide_dtypes | dtypes_before_rules(target, def, known, native),
                               .is_native = native != 0};
    if (known)
        kernel.selectors = known->selectors;
    for (size_t i = 0; known && i < known->rules.count; i++)
        apply_rule(known->rules.at[i], op, &kernel);
    return kernel;
}

bool pt_target_lacks_kernel(const pt_target *target, const pt_op *op) {
    pt_dtype dtype = pt_op_precision(op);
    return pt_dtype_is_low(dtype) && !pt_dtypes_have(pt_target_kernel_of(target, op->def, op).dtypes, dtype);
}

pt_precision_case pt_kernel_case(const pt_target_kernel *kernel, pt_dtype low, pt_amp_level level) {
    bool has_kernel = pt_dtypes_have(kernel->dtypes, low);
    return (pt_precision_case){.level = level, .has_kernel = has_kernel, .is_native = has_kernel && kernel->is_native};
}

static bool names_slot(pt_slot_names names, const pt_slot_def *slot) {
    PT_EACH(name, names)
        if (pt_equal(*name, slot->name) || (slot->primal && pt_equal(*name, slot->primal)))
            return true;
    return false;
}

pt_type_role pt_kernel_slot_role(const pt_target_kernel *kernel, const pt_slot_def *slot, pt_dtype low) {
    if (!pt_dtypes_have(kernel->dtypes, low))
        return slot->role;
    if (names_slot(kernel->low_slots, slot))
        return PT_SLOT_COMPUTE;
    bool stays_wide = names_slot(kernel->fp32_slots, slot) || (kernel->is_native && slot->flags & PT_SLOT_WIDE);
    return stays_wide ? PT_SLOT_FP32 : slot->role;
}

void pt_select_kernel(const pt_target *target, pt_op *op) {
    pt_attr_list selectors = pt_target_kernel_of(target, op->def, op).selectors;
    PT_EACH(selector, selectors)
        pt_op_set_attr(op, selector);
}

/* A product of sizes, with its unknown factors counted apart. */
typedef struct count {
    double known;
    int unknowns;
} count;

static count count_elements(const pt_var *var, const char *axis, const pt_tensor *values) {
    pt_shape shape = values && values[var->id].kind == PT_VALUE_TENSOR ? values[var->id].shape : pt_var_shape(var);
    count found = {1, shape.rank < 0};
    long only = axis ? strtol(axis, NULL, 10) : 0;
    for (int i = 0; i < shape.rank; i++) {
        if (axis && i != only && i - shape.rank != only)
            continue;
        found.unknowns += shape.dims[i] < 0;
        found.known *= (double)PT_MAX(shape.dims[i], 1);
    }
    return found;
}

static count count_of(char *word, const pt_op *op, const pt_tensor *values) {
    char *axis = word;
    strsep(&axis, ".");
    const pt_var *var = pt_op_input(op, word) ? pt_op_input(op, word) : pt_op_output(op, word);
    if (var)
        return count_elements(var, axis, values);
    const pt_attr *attr = pt_op_attr(op, word);
    count found = {1, attr && !pt_attr_is_numeric(attr)};
    for (size_t i = 0; attr && pt_attr_is_numeric(attr) && i < attr->count; i++)
        found.known *= fmax(pt_attr_double(attr, i), 1);
    return found;
}

double pt_count_terms(const char *terms, const pt_op *op, const pt_tensor *values) {
    char copy[PT_LONGEST_TERMS + 1], *rest = copy;
    snprintf(copy, sizeof copy, "%s", terms);
    count total = {1, 0};
    for (int power = 1; rest;) {
        char *word = strsep(&rest, " ");
        if (pt_equal(word, "/") || pt_equal(word, "*")) {
            power = *word == '/' ? -1 : 1;
        } else if (*word) {
            count factor = count_of(word, op, values);
            total = (count){total.known * pow(factor.known, power), total.unknowns + power * factor.unknowns};
        }
    }
    return total.unknowns > 0 ? INFINITY : total.known;
}
