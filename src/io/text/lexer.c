#include "io/text/lexer.h"

#include "io/text/words.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

/* 0 after the end. A carriage return that ends a line by itself reads as a line feed. */
static uint8_t byte_at(pt_bytes source, size_t offset) {
    if (offset >= source.count)
        return 0;
    bool is_lone_return = source.at[offset] == '\r' && (offset + 1 == source.count || source.at[offset + 1] != '\n');
    return is_lone_return ? '\n' : source.at[offset];
}

void pt_lexer_fail(pt_lexer *lexer, const pt_token *at, const char *format, ...) {
    if (lexer->failed)
        return;
    size_t line = 1, column = 1;
    for (size_t i = 0; i < at->offset; i++) {
        uint8_t byte = byte_at(lexer->source, i);
        line += byte == '\n';
        column = byte == '\n' ? 1 : column + ((byte & 0xc0) != 0x80);
    }
    va_list arguments;
    va_start(arguments, format);
    pt_error_vset(lexer->error, PT_FAILED, format, arguments);
    va_end(arguments);
    pt_error_prefix(lexer->error, "line %zu, column %zu", line, column);
    lexer->failed = true;
    lexer->token = (pt_token){PT_TOKEN_END, "", 0, 0};
}

void pt_lexer_expected(pt_lexer *lexer, const pt_token *at, const char *what) {
    if (at->kind == PT_TOKEN_END || at->kind == ';')
        pt_lexer_fail(lexer, at, "expected %s, but the %s ends", what, at->kind == ';' ? "line" : "text");
    else
        pt_lexer_fail(lexer, at, "expected %s, but found \"%.60s\"", what, at->text);
}

static uint8_t peek(const pt_lexer *lexer, size_t ahead) {
    return byte_at(lexer->source, lexer->offset + ahead);
}

static bool at_end(const pt_lexer *lexer) {
    return lexer->offset >= lexer->source.count;
}

static bool at_arrow(const pt_lexer *lexer) {
    return peek(lexer, 0) == '-' && peek(lexer, 1) == '>';
}

static void skip_space(pt_lexer *lexer) {
    for (bool in_comment = false; !at_end(lexer); lexer->offset++) {
        uint8_t byte = peek(lexer, 0);
        in_comment = byte == '#' || (in_comment && byte != '\n');
        if (!in_comment && byte != ' ' && byte != '\t' && byte != '\r' && !(byte == '\n' && lexer->depth))
            return;
    }
}

static char read_escape(pt_lexer *lexer) {
    uint8_t letter = peek(lexer, 1);
    if (letter == 'x' && isxdigit(peek(lexer, 2)) && isxdigit(peek(lexer, 3))) {
        char digits[] = {(char)peek(lexer, 2), (char)peek(lexer, 3), '\0'};
        lexer->offset += 4;
        return (char)strtol(digits, NULL, 16);
    }
    if (!letter || !strchr("nt\"\\", letter))
        pt_lexer_fail(lexer, &(pt_token){.offset = lexer->offset}, "the escapes are \\n, \\t, \\\", \\\\ and \\xFF");
    lexer->offset += 2;
    return (char)(letter == 'n' ? '\n' : letter == 't' ? '\t' : letter);
}

static pt_token read_string(pt_lexer *lexer) {
    pt_token token = {.kind = PT_TOKEN_STRING, .offset = lexer->offset++};
    pt_text text = {.arena = lexer->arena};
    while (!lexer->failed && peek(lexer, 0) != '"') {
        if (at_end(lexer) || peek(lexer, 0) == '\n')
            pt_lexer_fail(lexer, &token, "this string does not end on its line");
        else if (peek(lexer, 0) == '\\')
            pt_text_append(&text, &(char){read_escape(lexer)}, 1);
        else
            pt_text_append(&text, &lexer->source.at[lexer->offset++], 1);
    }
    lexer->offset++;
    token.text = pt_text_string(&text);
    token.length = text.count;
    return token;
}

static pt_token read_token(pt_lexer *lexer) {
    skip_space(lexer);
    pt_token token = {PT_TOKEN_END, "", 0, lexer->offset};
    uint8_t first = peek(lexer, 0);
    if (at_end(lexer))
        return token;
    if (first == '"')
        return read_string(lexer);
    if (at_arrow(lexer)) {
        token.kind = PT_TOKEN_ARROW;
        lexer->offset += 2;
    } else if (pt_is_word_byte(first)) {
        token.kind = PT_TOKEN_WORD;
        while (pt_is_word_byte(peek(lexer, 0)) && !at_arrow(lexer))
            lexer->offset++;
    } else if (first && strchr("()[]{},:;=?!~\n", first)) {
        token.kind = first == '\n' ? ';' : first;
        lexer->depth += strchr("([{", first) != NULL;
        lexer->depth -= lexer->depth && strchr(")]}", first);
        lexer->offset++;
    } else {
        pt_lexer_fail(lexer, &token, isgraph(first) ? "\"%c\" needs quotes" : "the byte 0x%02x needs quotes", first);
    }
    token.length = lexer->offset - token.offset;
    token.text = pt_string(lexer->arena, (const char *)lexer->source.at + token.offset, token.length);
    return token;
}

pt_token pt_lexer_take(pt_lexer *lexer) {
    pt_token taken = lexer->token, next = lexer->failed ? taken : read_token(lexer);
    if (!lexer->failed)
        lexer->token = next;
    return taken;
}

bool pt_lexer_accept(pt_lexer *lexer, int kind) {
    bool found = lexer->token.kind == kind;
    if (found)
        pt_lexer_take(lexer);
    return found;
}

bool pt_lexer_accept_word(pt_lexer *lexer, const char *word) {
    return pt_equal(lexer->token.text, word) && pt_lexer_accept(lexer, PT_TOKEN_WORD);
}

void pt_lexer_expect(pt_lexer *lexer, int kind, const char *what) {
    if (!pt_lexer_accept(lexer, kind))
        pt_lexer_expected(lexer, &lexer->token, what);
}

pt_token pt_lexer_name(pt_lexer *lexer, const char *what) {
    const pt_token *token = &lexer->token;
    if ((token->kind != PT_TOKEN_WORD && token->kind != PT_TOKEN_STRING) || strlen(token->text) != token->length)
        pt_lexer_expected(lexer, token, what);
    return pt_lexer_take(lexer);
}

bool pt_word_to_integer(const char *word, int64_t *value) {
    char *end;
    errno = 0;
    *value = strtoll(word, &end, 10);
    return end != word && !*end && !errno;
}

int64_t pt_lexer_integer(pt_lexer *lexer, int64_t least, int64_t most) {
    int64_t value = 0;
    if (lexer->token.kind != PT_TOKEN_WORD || !pt_word_to_integer(lexer->token.text, &value))
        pt_lexer_expected(lexer, &lexer->token, "an integer");
    else if (value < least || value > most)
        pt_lexer_fail(lexer, &lexer->token, "%s is not from %lld to %lld", lexer->token.text, (long long)least,
                      (long long)most);
    pt_lexer_take(lexer);
    return lexer->failed ? least : value;
}

bool pt_lexer_more(pt_lexer *lexer, char closer, bool *first) {
    if (!*first && lexer->token.kind != closer && !pt_lexer_accept(lexer, ','))
        pt_lexer_expected(lexer, &lexer->token, pt_format(lexer->arena, "\",\" or \"%c\"", closer));
    *first = false;
    return !pt_lexer_accept(lexer, closer) && !lexer->failed;
}
