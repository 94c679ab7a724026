/* Tokens of the text form. The first failure sticks, and from then on the text seems to have ended. */
#ifndef PT_IO_TEXT_LEXER_H
#define PT_IO_TEXT_LEXER_H

#include "base/text.h"

/* Punctuation is its own character. A line break inside brackets is a space, and elsewhere it is ';'. */
enum { PT_TOKEN_END = 0, PT_TOKEN_WORD = 256, PT_TOKEN_STRING, PT_TOKEN_ARROW };

typedef struct pt_token {
    int kind;
    const char *text; /* of a word or a string, which may hold zero bytes */
    size_t length;
    size_t offset;
} pt_token;

typedef struct pt_lexer {
    pt_arena *arena; /* holds the tokens' text */
    pt_bytes source;
    size_t offset, depth;
    pt_token token; /* the next to be taken */
    pt_error *error;
    bool failed;
} pt_lexer;

/* Returns the present token and reads the next. */
pt_token pt_lexer_take(pt_lexer *lexer);
bool pt_lexer_accept(pt_lexer *lexer, int kind);
bool pt_lexer_accept_word(pt_lexer *lexer, const char *word);
void pt_lexer_expect(pt_lexer *lexer, int kind, const char *what);
/* A word, or a string without zero bytes. */
pt_token pt_lexer_name(pt_lexer *lexer, const char *what);
int64_t pt_lexer_integer(pt_lexer *lexer, int64_t least, int64_t most);
/* Drives `for (bool first = true; pt_lexer_more(lexer, ']', &first);)` over a list with commas. */
bool pt_lexer_more(pt_lexer *lexer, char closer, bool *first);

void pt_lexer_fail(pt_lexer *lexer, const pt_token *at, const char *format, ...) PT_PRINTF(3);
void pt_lexer_expected(pt_lexer *lexer, const pt_token *at, const char *what);

bool pt_word_to_integer(const char *word, int64_t *value);

#endif
