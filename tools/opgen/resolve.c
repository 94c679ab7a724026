/* From a record's lines to its slots, attributes and fields, and to the record of its gradient op. */
#include "opgen.h"

#include <ctype.h>

static const attr_type attr_types[] = {
    {"bool", "BOOL", "BOOL", "bool", "ints", "int64_t"},
    {"int", "INT", "INT", "int64_t", "ints", "int64_t"},
    {"long", "LONG", "INT", "int64_t", "ints", "int64_t"},
    {"block", "BLOCK", "INT", "int64_t", "ints", "int64_t"},
    {"dtype", "INT", "DTYPE", "pt_dtype", "ints", "int64_t"},
    {"float", "FLOAT", "DOUBLE", "double", "floats", "double"},
    {"double", "DOUBLE", "DOUBLE", "double", "floats", "double"},
    {"scalar", "SCALAR", "DOUBLE", "double", "scalars", "pt_scalar"},
    {"string", "STRING", "STRING", "const char *", "strings", "char *const"},
    {"choice", "STRING", "CHOICE", "int", "strings", "char *const"},
    {"bools", "BOOLS", "INTS", "pt_ints", "ints", "int64_t"},
    {"ints", "INTS", "INTS", "pt_ints", "ints", "int64_t"},
    {"longs", "LONGS", "INTS", "pt_ints", "ints", "int64_t"},
    {"floats", "FLOATS", "FLOATS", "pt_floats", "floats", "double"},
    {"doubles", "DOUBLES", "FLOATS", "pt_floats", "floats", "double"},
    {"scalars", "SCALARS", "FLOATS", "pt_floats", "scalars", "pt_scalar"},
    {"strings", "STRINGS", "STRINGS", "pt_strings", "strings", "char *const"},
};

static const char roles[] = "compute fp32 own index label shape listed";
static const char slot_flags[] =
    "late side tied exact angle pole logits wide statistic array narrow stored pixels real complex";
static const char attr_flags[] = "extra fixed level";
static const char columns[] = "doc class values traits infer grad gradient decompose pir onnx";
static const char grad_suffix[] = "@GRAD";

static bool is_one_of(pt_arena *arena, const char *list, const char *word) {
    return has_word(split(arena, list, " "), word);
}

static const char *snake_case(pt_arena *arena, const char *name) {
    pt_text text = {.arena = arena};
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        bool inside = at > (const unsigned char *)name && isalnum(at[-1]);
        if (inside && isupper(*at) && (!isupper(at[-1]) || islower(at[1])))
            pt_text_add(&text, "_");
        pt_text_printf(&text, "%c", isalnum(*at) ? tolower(*at) : '_');
    }
    return pt_text_string(&text);
}

static void add_field(pt_arena *arena, op_record *owner, const char *place, args_field wanted) {
    PT_EACH(old, owner->root->fields) {
        if (!pt_equal(old->name, wanted.name))
            continue;
        if (!pt_equal(old->c_type, wanted.c_type))
            reject(place, "the field `%s` is %s here but %s elsewhere in %s_args; rename one with `as`", wanted.name,
                   wanted.c_type, old->c_type, owner->root->name);
        return;
    }
    PT_PUSH(arena, &owner->root->fields, wanted);
}

static void add_flag(pt_arena *arena, words *flags, const char *flag) {
    if (!has_word(*flags, flag))
        PT_PUSH(arena, flags, flag);
}

slot *find_slot(slots list, const char *name) {
    PT_EACH(each, list)
        if (pt_equal(each->name, name))
            return each;
    return NULL;
}

static void add_slot(pt_arena *arena, op_record *owner, slots *list, const char *place, slot made) {
    if (made.field)
        add_field(arena, owner, place,
                  (args_field){made.field, has_word(made.flags, "list") ? "pt_tensors" : "pt_tensor *"});
    slot *old = find_slot(*list, made.name);
    if (old)
        *old = made;
    else
        PT_PUSH(arena, list, made);
}

/* NAME, NAME?, NAME* or NAME*? */
static slot marked_slot(pt_arena *arena, const char *word) {
    slot made = {.name = pt_string(arena, word, strcspn(word, "?*")), .role = "compute"};
    if (strchr(word, '?'))
        add_flag(arena, &made.flags, "optional");
    if (strchr(word, '*'))
        add_flag(arena, &made.flags, "list");
    if (pt_ends_with(made.name, grad_suffix))
        add_flag(arena, &made.flags, "gradient");
    return made;
}

static const char *word_after(const line *at, size_t *index) {
    if (++*index >= at->words.count)
        reject(at->place, "nothing follows `%s`", at->words.at[*index - 1]);
    return at->words.at[*index];
}

static void read_slot(pt_arena *arena, op_record *owner, slots *list, const line *at) {
    slot made = marked_slot(arena, at->words.at[0]);
    const slot *derived = find_slot(*list, made.name);
    made.field = derived && derived->field ? derived->field : snake_case(arena, made.name);
    made.primal_field = derived ? derived->primal_field : NULL;
    made.primal = derived ? derived->primal : NULL;
    for (size_t i = 1; i < at->words.count; i++) {
        const char *word = at->words.at[i];
        if (pt_equal(word, "as"))
            made.field = word_after(at, &i);
        else if (is_one_of(arena, roles, word))
            made.role = word;
        else if (is_one_of(arena, slot_flags, word))
            add_flag(arena, &made.flags, word);
        else if (pt_starts_with(word, "type=@"))
            made.type_attr = word + strlen("type=@");
        else if (pt_starts_with(word, "type="))
            made.dtype = word + strlen("type=");
        else if (pt_starts_with(word, "lod="))
            made.lod_slot = word + strlen("lod=");
        else
            reject(at->place, "`%s` is no role or option of a slot", word);
    }
    add_slot(arena, owner, list, at->place, made);
}

const attr *find_attr(const op_record *op, const char *name) {
    PT_EACH(each, op->attrs)
        if (pt_equal(each->name, name) && !has_word(each->flags, "constant"))
            return each;
    return NULL;
}

const attr_type *find_attr_type(const char *place, const char *name) {
    for (size_t i = 0; i < PT_COUNT(attr_types); i++)
        if (pt_equal(attr_types[i].name, strchr(name, '|') ? "choice" : name))
            return &attr_types[i];
    reject(place, "`%s` is no attribute type", name);
}

static void add_override(pt_arena *arena, op_record *owner, const line *at, const char *word) {
    slot made = marked_slot(arena, word);
    made.role = "own";
    made.overridden = at->words.at[0];
    add_flag(arena, &made.flags, "optional");
    add_flag(arena, &made.flags, "override");
    add_flag(arena, &made.flags, "exact");
    if (find_slot(owner->inputs, made.name))
        reject(at->place, "the slot `%s` is already there", made.name);
    add_slot(arena, owner, &owner->inputs, at->place, made);
}

static void read_attr(pt_arena *arena, op_record *owner, const line *at) {
    size_t i = 0;
    const char *type = word_after(at, &i);
    attr made = {at->words.at[0], snake_case(arena, at->words.at[0]), strchr(type, '|') ? type : NULL,
                 .type = find_attr_type(at->place, type)};
    for (bool after_from = false; ++i < at->words.count;) {
        const char *word = at->words.at[i];
        if (pt_equal(word, "="))
            made.fallback = word_after(at, &i);
        else if (pt_equal(word, "as"))
            made.field = word_after(at, &i);
        else if (is_one_of(arena, attr_flags, word))
            add_flag(arena, &made.flags, word);
        else if (pt_equal(word, "from"))
            after_from = true;
        else if (after_from)
            add_override(arena, owner, at, word);
        else
            reject(at->place, "`%s` is no option of an attribute", word);
    }
    if (pt_equal(at->keyword, "set"))
        add_flag(arena, &made.flags, "constant");
    if (!made.fallback)
        add_flag(arena, &made.flags, "required");
    if (has_word(made.flags, "fixed"))
        made.field = NULL;
    else
        add_field(arena, owner, at->place, (args_field){made.field, made.type->c_type});
    PT_PUSH(arena, &owner->attrs, made);
}

static bool is_column(const op_table *table, const char *keyword) {
    PT_EACH(key, table->keys)
        if (pt_equal(key->words.at[0], keyword))
            return true;
    return is_one_of(table->arena, columns, keyword) || pt_starts_with(keyword, "grad.");
}

/* Attributes come second, so that the slots that stand for them follow the others. */
static void read_members(const op_table *table, op_record *owner) {
    PT_EACH(each, owner->lines)
        if (pt_equal(each->keyword, "in") || pt_equal(each->keyword, "out"))
            read_slot(table->arena, owner, pt_equal(each->keyword, "in") ? &owner->inputs : &owner->outputs, each);
    PT_EACH(each, owner->lines) {
        if (pt_equal(each->keyword, "attr") || pt_equal(each->keyword, "set"))
            read_attr(table->arena, owner, each);
        else if (!is_one_of(table->arena, "in out", each->keyword) && !is_column(table, each->keyword))
            reject(each->place, "`%s` is no column", each->keyword);
    }
}

/* A slot of the gradient op takes after the forward slot of its name, or after that which it is the gradient of. */
static void add_grad_slot(pt_arena *arena, op_record *grad, const line *at, const char *word, bool is_output) {
    const char *equals = strchr(word, '=');
    slot made = marked_slot(arena, equals ? equals + 1 : word);
    bool is_gradient = has_word(made.flags, "gradient");
    const char *name = pt_string(arena, made.name, strlen(made.name) - (is_gradient ? strlen(grad_suffix) : 0));
    const slot *input = find_slot(grad->forward->inputs, name), *output = find_slot(grad->forward->outputs, name);
    const slot *primal = output && (!input || (is_gradient && !is_output)) ? output : input;
    if (!primal)
        reject(at->place, "%s has no slot `%s`", grad->forward->name, name);
    if (primal->overridden)
        return; /* it comes with its attribute */
    made.role = is_gradient && pt_equal(primal->role, "shape") ? "compute" : primal->role;
    made.field = is_gradient ? pt_format(arena, "%s_grad", primal->field) : primal->field;
    made.primal_field = is_gradient ? primal->field : NULL;
    made.primal = is_gradient ? primal->name : NULL;
    made.name = equals ? pt_string(arena, word, (size_t)(equals - word)) : made.name;
    PT_EACH(flag, primal->flags)
        if (is_one_of(arena, "optional list side tied statistic wide real complex", *flag))
            add_flag(arena, &made.flags, *flag);
    if (is_output)
        add_flag(arena, &made.flags, "optional");
    add_slot(arena, grad, is_output ? &grad->outputs : &grad->inputs, at->place, made);
}

static op_record *derive_grad(const op_table *table, op_record *forward, const line *at) {
    pt_arena *arena = table->arena;
    op_record *grad = PT_NEW(arena, op_record);
    *grad =
        (op_record){pt_format(arena, "%s_grad", forward->name), at->place, .root = forward->root, .forward = forward};
    bool is_output = false;
    PT_EACH(word, at->words) {
        if (pt_equal(*word, "->"))
            is_output = true;
        else
            add_grad_slot(arena, grad, at, *word, is_output);
    }
    PT_EACH(each, forward->lines)
        if (is_one_of(arena, "attr set class", each->keyword))
            set_line(arena, grad, *each);
    PT_EACH(each, forward->lines) {
        if (pt_starts_with(each->keyword, "grad.")) {
            line own = *each;
            own.keyword += strlen("grad.");
            set_line(arena, grad, own);
        }
    }
    read_members(table, grad);
    return grad;
}

void resolve_family(op_table *table, op_family *family) {
    for (size_t i = 0, written = family->records.count; i < written; i++) {
        op_record *each = family->records.at[i];
        if (each->is_template)
            continue;
        read_members(table, each);
        if (!find_column(each, "doc"))
            reject(each->place, "%s has no `doc`", each->name);
        const line *grad = find_column(each, "grad");
        if (grad) {
            each->grad = derive_grad(table, each, grad);
            PT_PUSH(table->arena, &family->records, each->grad);
        }
    }
}
