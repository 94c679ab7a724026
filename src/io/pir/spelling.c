#include "io/pir/spelling.h"

#include "base/text.h"

#include <stdlib.h>
#include <strings.h>

static int by_name(const void *name, const void *column) {
    return strcmp(name, ((const pt_pir_column *)column)->name);
}

static pt_pir_column look_up(const char *name, const pt_pir_column *table, size_t count) {
    const pt_pir_column *found = bsearch(name, table, count, sizeof *table, by_name);
    return found ? *found : (pt_pir_column){0};
}

pt_pir_column pt_pir_column_of(const char *op_type) {
    return look_up(op_type, pt_pir_by_op, pt_pir_by_op_count);
}

const pt_pir_irregular *pt_pir_irregular_of(const pt_op *op) {
    const pt_pir_irregular *own = pt_pir_column_of(op->type).irregular;
    if (own || !op->def || !op->def->forward)
        return own;
    const pt_pir_irregular *shared = pt_pir_column_of(op->def->forward->type).irregular;
    return shared && shared->serves_gradient ? shared : NULL;
}

pt_pir_spellings pt_pir_readings(pt_arena *scratch, const char *name) {
    const char *plain = pt_string(scratch, name, strlen(name) - pt_ends_with(name, "_"));
    return look_up(plain, pt_pir_by_name, pt_pir_by_name_count).spellings;
}

bool pt_pir_attrs_equal(const pt_attr *a, const pt_attr *b) {
    bool numeric = pt_attr_is_numeric(a) && pt_attr_is_numeric(b);
    bool textual = pt_attr_storage_of(a) == PT_HOLDS_STRINGS && pt_attr_storage_of(b) == PT_HOLDS_STRINGS;
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = numeric ? pt_attr_double(a, i) == pt_attr_double(b, i)
                       : textual && strcasecmp(a->strings[i], b->strings[i]) == 0;
    return same;
}
