/* `name=value`, where the type is the one written as `name:type`, or else the record's, or else the literal's. */
#include "io/text/parser.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* One item as it is written. Only a complex number, `(1.0, 2.0)`, has a second token. */
typedef struct literal {
    pt_token token, imaginary;
} literal;

typedef PT_VEC(literal) literals;

static pt_token take_item_token(pt_lexer *lexer) {
    if (lexer->token.kind != PT_TOKEN_WORD && lexer->token.kind != PT_TOKEN_STRING)
        pt_lexer_expected(lexer, &lexer->token, "a value");
    return pt_lexer_take(lexer);
}

static literal parse_literal(pt_lexer *lexer) {
    bool is_complex = pt_lexer_accept(lexer, '(');
    literal item = {.token = take_item_token(lexer)};
    if (is_complex) {
        pt_lexer_expect(lexer, ',', "\",\"");
        item.imaginary = take_item_token(lexer);
        pt_lexer_expect(lexer, ')', "\")\"");
    }
    return item;
}

static bool is_truth(const pt_token *token) {
    return pt_equal(token->text, "true") || pt_equal(token->text, "false");
}

static bool to_integer(const pt_token *token, int64_t *value) {
    if (token->kind != PT_TOKEN_WORD)
        return false;
    if (pt_word_to_integer(token->text, value))
        return true;
    *value = is_truth(token) ? pt_equal(token->text, "true") : pt_dtype_parse(token->text);
    return *value != PT_NO_DTYPE;
}

static double to_real(pt_lexer *lexer, const pt_token *token, bool is_single) {
    char *end;
    double value;
    bool spells_nan = pt_starts_with(token->text, PT_NAN_PREFIX);
    errno = 0;
    if (spells_nan) {
        uint64_t bits = strtoull(token->text + strlen(PT_NAN_PREFIX), &end, 16);
        memcpy(&value, &bits, sizeof value);
    } else {
        value = is_single ? strtof(token->text, &end) : strtod(token->text, &end);
    }
    if (token->kind != PT_TOKEN_WORD || *end || (spells_nan && !isnan(value)))
        pt_lexer_expected(lexer, token, "a number");
    else if (errno == ERANGE && isinf(value))
        pt_lexer_fail(lexer, token, "%s is too large for a %s", token->text, is_single ? "float" : "double");
    return value;
}

static pt_scalar to_scalar(pt_lexer *lexer, const literal *item) {
    pt_scalar scalar = {.type = is_truth(&item->token) ? PT_SCALAR_BOOL : PT_SCALAR_LONG};
    if (item->imaginary.text)
        return (pt_scalar){PT_SCALAR_COMPLEX, .real = to_real(lexer, &item->token, false),
                           .imaginary = to_real(lexer, &item->imaginary, false)};
    if (to_integer(&item->token, &scalar.integer))
        return scalar;
    return (pt_scalar){PT_SCALAR_DOUBLE, .real = to_real(lexer, &item->token, false)};
}

static pt_attr_type type_of_literals(literals items, bool is_list) {
    bool is_long = false;
    PT_EACH(item, items) {
        int64_t value;
        if (item->token.kind == PT_TOKEN_STRING)
            return is_list ? PT_ATTR_STRINGS : PT_ATTR_STRING;
        if (is_truth(&item->token))
            return is_list ? PT_ATTR_BOOLS : PT_ATTR_BOOL;
        if (!to_integer(&item->token, &value))
            return is_list ? PT_ATTR_FLOATS : PT_ATTR_FLOAT;
        is_long |= value != (int32_t)value;
    }
    return is_long ? (is_list ? PT_ATTR_LONGS : PT_ATTR_LONG) : (is_list ? PT_ATTR_INTS : PT_ATTR_INT);
}

static pt_attr_type parse_attr_type(pt_lexer *lexer) {
    pt_token name = pt_lexer_name(lexer, "an attribute's type");
    int type = 0;
    while (type < PT_ATTR_TYPE_COUNT && !pt_equal(pt_attr_type_info_of((pt_attr_type)type)->name, name.text))
        type++;
    if (type == PT_ATTR_TYPE_COUNT && !pt_word_is_numbered(name.text, "type", &type))
        pt_lexer_expected(lexer, &name, "an attribute's type, such as int, longs, float or var");
    return (pt_attr_type)type;
}

static void store_item(pt_parser *p, pt_attr_type type, const literal *item, void *items, size_t index) {
    pt_lexer *lexer = &p->lexer;
    const pt_token *token = &item->token;
    pt_attr_storage storage = pt_attr_type_info_of(type)->storage;
    if (item->imaginary.text && storage != PT_HOLDS_SCALARS)
        pt_lexer_fail(lexer, token, "only a scalar attribute can be complex");
    switch (storage) {
    case PT_HOLDS_INTS: {
        int64_t *value = (int64_t *)items + index;
        if (!to_integer(token, value))
            pt_lexer_expected(lexer, token, "an integer, true, false or a type such as fp16");
        else if (type != PT_ATTR_LONG && type != PT_ATTR_LONGS && *value != (int32_t)*value)
            pt_lexer_fail(lexer, token, "%s does not fit 32 bits", token->text);
        break;
    }
    case PT_HOLDS_FLOATS:
        ((double *)items)[index] = to_real(lexer, token, type == PT_ATTR_FLOAT || type == PT_ATTR_FLOATS);
        break;
    case PT_HOLDS_STRINGS:
        ((const char **)items)[index] =
            pt_intern_bytes(p->program->arena, &p->program->names, token->text, token->length);
        break;
    case PT_HOLDS_VARS: ((pt_var **)items)[index] = pt_parser_use(p, token); break;
    case PT_HOLDS_SCALARS: ((pt_scalar *)items)[index] = to_scalar(lexer, item); break;
    case PT_HOLDS_NOTHING: pt_lexer_fail(lexer, token, "an attribute of an unknown type takes no value"); break;
    }
}

pt_attr pt_parse_attr(pt_parser *p, const pt_op_def *def) {
    pt_lexer *lexer = &p->lexer;
    pt_token name = pt_lexer_name(lexer, "an attribute's name");
    pt_attr attr = {.name = pt_intern(p->program, name.text)};
    bool is_typed = pt_lexer_accept(lexer, ':');
    if (is_typed)
        attr.type = parse_attr_type(lexer);
    else if (lexer->token.kind != '=')
        pt_lexer_expected(lexer, &lexer->token, "\"=\"");

    literals items = {0};
    bool has_value = pt_lexer_accept(lexer, '='), is_list = has_value && pt_lexer_accept(lexer, '[');
    for (bool first = true; is_list && pt_lexer_more(lexer, ']', &first);)
        PT_PUSH(lexer->arena, &items, parse_literal(lexer));
    if (has_value && !is_list)
        PT_PUSH(lexer->arena, &items, parse_literal(lexer));

    const pt_attr_def *registered = pt_attr_def_find(def, attr.name);
    if (!is_typed)
        attr.type = registered ? registered->fallback.type : type_of_literals(items, is_list);
    const pt_attr_type_info *info = pt_attr_type_info_of(attr.type);
    if (has_value && info->is_list != is_list)
        pt_lexer_fail(lexer, &name, "%s is of type %s, so it %s brackets", attr.name, info->name,
                      is_list ? "takes no" : "needs");
    size_t size = info->storage == PT_HOLDS_SCALARS ? sizeof(pt_scalar) : sizeof(int64_t);
    void *stored = pt_allocate(p->program->arena, items.count, size);
    for (size_t i = 0; i < items.count; i++)
        store_item(p, attr.type, &items.at[i], stored, i);
    attr.items = stored;
    attr.count = (uint32_t)items.count;
    attr.residue = pt_parse_residue(p);
    return attr;
}
