#include "io/text/printer.h"

#include "base/utf8.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void pt_print_string(pt_text *text, const char *bytes, size_t count) {
    pt_text_add(text, "\"");
    for (size_t i = 0, length; i < count; i += length) {
        length = pt_printable_length(bytes + i, count - i);
        if (bytes[i] == '"' || bytes[i] == '\\' || bytes[i] == '\n') {
            pt_text_printf(text, "\\%c", bytes[i] == '\n' ? 'n' : bytes[i]);
            length = 1;
        } else if (length) {
            pt_text_append(text, bytes + i, length);
        } else {
            pt_text_printf(text, "\\x%02x", (unsigned char)bytes[i]);
            length = 1;
        }
    }
    pt_text_add(text, "\"");
}

void pt_print_name(pt_text *text, const char *name) {
    size_t plain = 0;
    while (pt_is_word_byte((unsigned char)name[plain]))
        plain++;
    if (plain && !name[plain])
        pt_text_append(text, name, plain);
    else
        pt_print_string(text, name, strlen(name));
}

void pt_print_residue(pt_text *text, const pt_bytes *residue) {
    if (!residue)
        return;
    pt_text_add(text, " ~");
    pt_print_string(text, (const char *)residue->at, residue->count);
}

static uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Few digits that read back to the same bits, and never in the form of an integer. */
static void print_real(pt_text *text, double value, bool is_single) {
    if (isnan(value) && bits_of(value) != bits_of(NAN)) {
        pt_text_printf(text, PT_NAN_PREFIX "%" PRIx64, bits_of(value));
        return;
    }
    char digits[sizeof "-1.2345678901234567e-308" + DBL_DECIMAL_DIG];
    for (int precision = is_single ? FLT_DIG : DBL_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (is_single ? strtof(digits, NULL) == (float)value : strtod(digits, NULL) == value)
            break;
    }
    pt_text_add(text, digits);
    pt_text_add(text, digits[strspn(digits, "-0123456789")] ? "" : ".0");
}

static void print_integer(pt_text *text, int64_t value, bool is_truth) {
    if (is_truth && (value == 0 || value == 1))
        pt_text_add(text, value ? "true" : "false");
    else
        pt_text_printf(text, "%" PRId64, value);
}

static void print_scalar(pt_text *text, const pt_scalar *scalar) {
    if (scalar->type == PT_SCALAR_COMPLEX) {
        pt_text_add(text, "(");
        print_real(text, scalar->real, false);
        pt_text_add(text, ", ");
        print_real(text, scalar->imaginary, false);
        pt_text_add(text, ")");
    } else if (scalar->type == PT_SCALAR_DOUBLE) {
        print_real(text, scalar->real, false);
    } else {
        print_integer(text, scalar->integer, scalar->type == PT_SCALAR_BOOL);
    }
}

static void print_item(pt_text *text, const pt_attr *attr, size_t i, bool names_dtype) {
    switch (pt_attr_storage_of(attr)) {
    case PT_HOLDS_INTS:
        if (names_dtype && attr->ints[i] == (int32_t)attr->ints[i] && pt_dtype_is_real((pt_dtype)attr->ints[i]))
            pt_text_add(text, pt_dtype_short_name((pt_dtype)attr->ints[i]));
        else
            print_integer(text, attr->ints[i], attr->type == PT_ATTR_BOOL || attr->type == PT_ATTR_BOOLS);
        break;
    case PT_HOLDS_FLOATS:
        print_real(text, attr->floats[i], attr->type == PT_ATTR_FLOAT || attr->type == PT_ATTR_FLOATS);
        break;
    case PT_HOLDS_STRINGS: pt_print_string(text, attr->strings[i], pt_interned_length(attr->strings[i])); break;
    case PT_HOLDS_VARS: pt_print_name(text, attr->vars[i]->name); break;
    case PT_HOLDS_SCALARS: print_scalar(text, &attr->scalars[i]); break;
    case PT_HOLDS_NOTHING: break;
    }
}

/* Whether the parser finds the type without being told. */
static bool is_implied(const pt_attr *attr, const pt_attr_def *registered) {
    if (!attr->count && !pt_attr_type_info_of(attr->type)->is_list)
        return false;
    if (registered)
        return registered->fallback.type == attr->type;
    switch (attr->type) {
    case PT_ATTR_INT:
    case PT_ATTR_INTS:
    case PT_ATTR_FLOAT:
    case PT_ATTR_STRING: return true;
    case PT_ATTR_FLOATS:
    case PT_ATTR_STRINGS: return attr->count > 0;
    case PT_ATTR_BOOL:
    case PT_ATTR_BOOLS: return attr->count > 0 && (attr->ints[0] == 0 || attr->ints[0] == 1);
    default: return false;
    }
}

void pt_print_attr(pt_text *text, const pt_attr *attr, const pt_op_def *def) {
    const pt_attr_def *registered = pt_attr_def_find(def, attr->name);
    const pt_attr_type_info *info = pt_attr_type_info_of(attr->type);
    pt_print_name(text, attr->name);
    if (info->storage == PT_HOLDS_NOTHING)
        pt_text_printf(text, ":type%d", (int)attr->type);
    else if (!is_implied(attr, registered))
        pt_text_printf(text, ":%s", info->name);
    pt_text_add(text, info->is_list ? "=[" : attr->count ? "=" : "");
    for (size_t i = 0; i < attr->count; i++) {
        pt_text_add(text, i ? ", " : "");
        print_item(text, attr, i, registered && registered->field_type == PT_FIELD_DTYPE);
    }
    pt_text_add(text, info->is_list ? "]" : "");
    pt_print_residue(text, attr->residue);
}
