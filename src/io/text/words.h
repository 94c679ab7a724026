/* The vocabulary that the parser and the printer share. */
#ifndef PT_IO_TEXT_WORDS_H
#define PT_IO_TEXT_WORDS_H

#include "ops/def.h"

enum { PT_TEXT_VERSION = 1 };

/* A table of these ends with a NULL word. */
typedef struct pt_spelling {
    const char *word;
    int value;
} pt_spelling;

extern const pt_spelling pt_var_kind_spellings[], pt_var_flag_spellings[];

/* After an op that is to be written as ProgramDesc with no more than it says. */
#define PT_VERBATIM_WORD "verbatim"

/* A NaN other than the usual one is spelt as this and its 64 bits in hexadecimal. */
#define PT_NAN_PREFIX "nan."

static inline bool pt_is_word_byte(unsigned char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9') ||
           (byte && strchr("_.@/+-", byte));
}

#endif
