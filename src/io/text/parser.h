#ifndef PT_IO_TEXT_PARSER_H
#define PT_IO_TEXT_PARSER_H

#include "io/text/lexer.h"
#include "io/text/words.h"

typedef struct pt_parser {
    pt_lexer lexer;
    pt_program *program;
    pt_block *block;
    pt_arena *scratch; /* lasts for the whole text */
    pt_map undeclared; /* the names that ops may use without a declaration */
    size_t inputs, outputs;
} pt_parser;

/* An optional `~"bytes"`. */
const pt_bytes *pt_parse_residue(pt_parser *p);
/* From after the colon. */
pt_var *pt_parse_declaration(pt_parser *p, const pt_token *name, uint8_t flags);
/* The variable that the name means here. If there is none, it fails and gives a stand-in. */
pt_var *pt_parser_use(pt_parser *p, const pt_token *name);
/* From after the opening parenthesis. */
void pt_parse_op(pt_parser *p, const pt_token *type);
pt_attr pt_parse_attr(pt_parser *p, const pt_op_def *def);
/* Reads a word such as "kind42", which spells a number that has no name. */
bool pt_word_is_numbered(const char *word, const char *stem, int *number);

#endif
