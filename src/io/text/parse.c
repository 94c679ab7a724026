/* Statements and declarations. */
#include "io/text.h"

#include "io/depth.h"
#include "io/file.h"
#include "io/text/parser.h"
#include "ops/interface.h"

bool pt_word_is_numbered(const char *word, const char *stem, int *number) {
    int64_t value;
    if (!pt_starts_with(word, stem) || !pt_word_to_integer(word + strlen(stem), &value) || value != (int)value)
        return false;
    *number = (int)value;
    return true;
}

static bool is_spelt(const pt_spelling *table, const char *word, int *value) {
    for (; table->word; table++) {
        if (pt_equal(table->word, word)) {
            *value = table->value;
            return true;
        }
    }
    return false;
}

/* An optional `key=N`. */
static bool accept_setting(pt_parser *p, const char *key, int most, int *value) {
    if (!pt_lexer_accept_word(&p->lexer, key))
        return false;
    pt_lexer_expect(&p->lexer, '=', "\"=\"");
    *value = (int)pt_lexer_integer(&p->lexer, INT32_MIN, most);
    return true;
}

static const pt_bytes *parse_bytes(pt_parser *p) {
    pt_token token = p->lexer.token;
    pt_lexer_expect(&p->lexer, PT_TOKEN_STRING, "a string");
    pt_bytes *bytes = PT_NEW(p->program->arena, pt_bytes);
    *bytes = (pt_bytes){pt_duplicate(p->program->arena, token.text, token.length, 1), token.length};
    return bytes;
}

const pt_bytes *pt_parse_residue(pt_parser *p) {
    return pt_lexer_accept(&p->lexer, '~') ? parse_bytes(p) : NULL;
}

static pt_ints parse_dims(pt_lexer *lexer) {
    PT_VEC(int64_t) dims = {0};
    pt_lexer_expect(lexer, '[', "a shape such as [?, 8]");
    for (bool first = true; pt_lexer_more(lexer, ']', &first);)
        PT_PUSH(lexer->arena, &dims,
                pt_lexer_accept(lexer, '?') ? PT_UNKNOWN : pt_lexer_integer(lexer, INT64_MIN, INT64_MAX));
    return (pt_ints){dims.at, dims.count};
}

static void parse_type(pt_lexer *lexer, pt_var *fields) {
    int kind = PT_VAR_TENSOR, dtype;
    bool has_kind = is_spelt(pt_var_kind_spellings, lexer->token.text, &kind) ||
                    pt_word_is_numbered(lexer->token.text, "kind", &kind);
    if (has_kind)
        pt_lexer_take(lexer);
    if (!pt_word_is_numbered(lexer->token.text, "dtype", &dtype))
        dtype = pt_dtype_parse(lexer->token.text);
    fields->kind = (pt_var_kind)kind;
    fields->dtype = (pt_dtype)dtype;
    if (dtype != PT_NO_DTYPE) {
        pt_lexer_take(lexer);
        fields->dims = parse_dims(lexer);
    } else if (!has_kind) {
        pt_lexer_expected(lexer, &lexer->token, "a type such as fp32[?, 8]");
    }
}

static void parse_flags(pt_parser *p, pt_var *fields) {
    pt_lexer *lexer = &p->lexer;
    while (lexer->token.kind == '!' ||
           (lexer->token.kind == PT_TOKEN_WORD && !pt_equal(lexer->token.text, PT_VERBATIM_WORD))) {
        int flag = PT_LOD_LEVEL;
        if (!accept_setting(p, "lod", INT32_MAX, &fields->lod_level)) {
            bool is_false = pt_lexer_accept(lexer, '!');
            if (!is_spelt(pt_var_flag_spellings, lexer->token.text, &flag))
                pt_lexer_expected(lexer, &lexer->token,
                                  "lod=N, persistable, need_check_feed, is_parameter or stop_gradient");
            pt_lexer_take(lexer);
            fields->flags = (uint8_t)(is_false ? fields->flags & ~flag : fields->flags | flag);
        }
        fields->stated |= (uint8_t)flag;
    }
}

pt_var *pt_parse_declaration(pt_parser *p, const pt_token *name, uint8_t flags) {
    pt_var fields = {.name = name->text, .flags = flags, .stated = flags};
    parse_type(&p->lexer, &fields);
    parse_flags(p, &fields);
    fields.residue = pt_parse_residue(p);
    pt_var_declare(p->block, &fields);
    return pt_block_find(p->block, name->text);
}

pt_var *pt_parser_use(pt_parser *p, const pt_token *name) {
    pt_var *var = pt_block_resolve(p->block, name->text);
    if (var->block || pt_map_get(&p->undeclared, 0, name->text) || p->lexer.failed)
        return var;
    pt_lexer_fail(&p->lexer, name, "\"%s\" is not declared", name->text);
    pt_suggestion suggestion = {.word = name->text};
    PT_EACH(other, p->program->vars)
        if ((*other)->block)
            pt_suggestion_offer(&suggestion, (*other)->name);
    pt_suggestion_hint(&suggestion, p->lexer.error);
    return var;
}

static pt_var *parse_named_declaration(pt_parser *p, uint8_t flags) {
    pt_token name = pt_lexer_name(&p->lexer, "a variable's name");
    pt_lexer_expect(&p->lexer, ':', "\":\" and a type");
    return pt_parse_declaration(p, &name, flags);
}

static void parse_var(pt_parser *p) {
    parse_named_declaration(p, 0);
}

static void parse_weight(pt_parser *p) {
    parse_named_declaration(p, PT_PERSISTABLE);
}

static void parse_input(pt_parser *p) {
    pt_var *var = parse_named_declaration(p, PT_NEED_CHECK_FEED);
    pt_block_append(p->block, pt_feed_op_new(p->program, var, p->inputs++));
}

static void parse_output(pt_parser *p) {
    do {
        pt_token name = pt_lexer_name(&p->lexer, "a variable's name");
        pt_block_append(p->block, pt_fetch_op_new(p->program, pt_parser_use(p, &name), p->outputs++));
    } while (pt_lexer_accept(&p->lexer, ','));
}

static void allow_undeclared(pt_parser *p, const char *name) {
    *pt_map_slot(p->scratch, &p->undeclared, 0, pt_intern(p->program, name)) = p;
}

static void parse_undeclared(pt_parser *p) {
    allow_undeclared(p, pt_lexer_name(&p->lexer, "a variable's name").text);
}

static void parse_block(pt_parser *p) {
    pt_program *program = p->program;
    pt_token number = p->lexer.token;
    bool is_first = pt_lexer_integer(&p->lexer, 0, INT32_MAX) == 0;
    if (!is_first || p->block->index || program->vars.count || p->block->ops.count)
        p->block = pt_block_new(program, 0);
    if (!pt_equal(number.text, pt_format(p->lexer.arena, "%d", p->block->index)))
        pt_lexer_fail(&p->lexer, &number, "blocks are numbered in order, so this is block %d", p->block->index);
    accept_setting(p, "parent", PT_MAX(p->block->index - 1, 0), &p->block->parent_index);
    pt_error depth;
    if (!pt_check_block_depth(p->block, &depth))
        pt_lexer_fail(&p->lexer, &number, "%s", depth.message);
    p->block->states_forward_index = accept_setting(p, "forward", INT32_MAX, &p->block->forward_index);
    p->block->residue = pt_parse_residue(p);
}

static void parse_version(pt_parser *p) {
    p->program->has_version = true;
    p->program->version = pt_lexer_integer(&p->lexer, INT64_MIN, INT64_MAX);
}

static void parse_op_versions(pt_parser *p) {
    pt_lexer *lexer = &p->lexer;
    p->program->has_op_versions = true;
    pt_lexer_expect(lexer, '{', "\"{\"");
    for (bool first = true; pt_lexer_more(lexer, '}', &first);) {
        const char *type = pt_intern(p->program, pt_lexer_name(lexer, "an op's type").text);
        pt_lexer_expect(lexer, '=', "\"=\"");
        int version = (int)pt_lexer_integer(lexer, INT32_MIN, INT32_MAX);
        PT_PUSH(p->program->arena, &p->program->op_versions, (pt_op_version){type, version});
    }
}

static void parse_program_residue(pt_parser *p) {
    p->program->residue = parse_bytes(p);
}

static const struct statement {
    const char *keyword;
    void (*parse)(pt_parser *p);
    bool needs_block_0;
} statements[] = {
    {"var", parse_var, false},
    {"weight", parse_weight, false},
    {"input", parse_input, true},
    {"output", parse_output, true},
    {"undeclared", parse_undeclared, false},
    {"block", parse_block, false},
    {"version", parse_version, true},
    {"op_versions", parse_op_versions, true},
    {"residue", parse_program_residue, true},
};

static void parse_statement(pt_parser *p) {
    pt_token first = pt_lexer_name(&p->lexer, "a declaration or an op");
    if (pt_lexer_accept(&p->lexer, '(')) {
        pt_parse_op(p, &first);
        return;
    }
    for (const struct statement *s = statements; s < statements + PT_COUNT(statements); s++) {
        if (!pt_equal(s->keyword, first.text))
            continue;
        if (s->needs_block_0 && p->block->index)
            pt_lexer_fail(&p->lexer, &first, "\"%s\" belongs before block 1", first.text);
        s->parse(p);
        return;
    }
    pt_lexer_expected(&p->lexer, &first, "a declaration or an op such as relu(x) -> y");
}

static void parse_header(pt_parser *p) {
    pt_lexer *lexer = &p->lexer;
    if (!pt_lexer_accept_word(lexer, "progtool"))
        pt_lexer_expected(lexer, &lexer->token, "the heading \"progtool 1\"");
    pt_token version = lexer->token;
    if (pt_lexer_integer(lexer, 1, INT32_MAX) > PT_TEXT_VERSION)
        pt_lexer_fail(lexer, &version, "version %s of the text form needs a newer progtool", version.text);
}

/* The tokens' arena is cleared between statements, when the one token that is held has no text to lose. */
static void parse_statements(pt_parser *p) {
    pt_lexer *lexer = &p->lexer;
    for (bool has_header = false; lexer->token.kind != PT_TOKEN_END || !has_header;) {
        if (lexer->token.kind == ';') {
            pt_arena_clear(lexer->arena);
            lexer->token.text = "";
            pt_lexer_take(lexer);
            continue;
        }
        (has_header ? parse_statement : parse_header)(p);
        has_header = true;
        if (lexer->token.kind != ';' && lexer->token.kind != PT_TOKEN_END)
            pt_lexer_expected(lexer, &lexer->token, "the end of the line");
    }
}

pt_program *pt_text_parse(pt_arena *parent, pt_bytes bytes, pt_error *error) {
    pt_parser p = {.program = pt_program_new(parent)};
    p.scratch = pt_arena_new(p.program->arena);
    p.block = pt_block_new(p.program, -1);
    p.lexer = (pt_lexer){.arena = pt_arena_new(p.scratch),
                         .source = pt_without_byte_order_mark(bytes),
                         .token.kind = ';',
                         .error = error};
    allow_undeclared(&p, PT_EMPTY_NAME);
    parse_statements(&p);
    pt_arena_free(p.lexer.failed ? p.program->arena : p.scratch);
    return p.lexer.failed ? NULL : p.program;
}
