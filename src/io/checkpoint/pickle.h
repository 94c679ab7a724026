/* The part of Python's pickle format that Paddle writes. A pickle is a program for a stack machine. This one only
 * builds a tree: it knows a few calls by their patterns, makes none, and refuses every other global by name. */
#ifndef PT_IO_CHECKPOINT_PICKLE_H
#define PT_IO_CHECKPOINT_PICKLE_H

#include "base/dtype.h"
#include "base/shape.h"
#include "base/vec.h"

enum {
    PT_PICKLE_DEEPEST = 32,
    PT_PICKLE_MOST_OPCODES = 10000000, /* an array takes about 25 */
};

typedef enum pt_opcode {
    PT_OPCODE_MARK = '(',
    PT_OPCODE_EMPTY_TUPLE = ')',
    PT_OPCODE_STOP = '.',
    PT_OPCODE_BINBYTES = 'B',
    PT_OPCODE_SHORT_BINBYTES = 'C',
    PT_OPCODE_BINFLOAT = 'G',
    PT_OPCODE_BININT = 'J',
    PT_OPCODE_BININT1 = 'K',
    PT_OPCODE_BININT2 = 'M',
    PT_OPCODE_NONE = 'N',
    PT_OPCODE_REDUCE = 'R',
    PT_OPCODE_BINSTRING = 'T',
    PT_OPCODE_SHORT_BINSTRING = 'U',
    PT_OPCODE_BINUNICODE = 'X',
    PT_OPCODE_EMPTY_LIST = ']',
    PT_OPCODE_APPEND = 'a',
    PT_OPCODE_BUILD = 'b',
    PT_OPCODE_GLOBAL = 'c',
    PT_OPCODE_APPENDS = 'e',
    PT_OPCODE_BINGET = 'h',
    PT_OPCODE_LONG_BINGET = 'j',
    PT_OPCODE_BINPUT = 'q',
    PT_OPCODE_LONG_BINPUT = 'r',
    PT_OPCODE_SETITEM = 's',
    PT_OPCODE_TUPLE = 't',
    PT_OPCODE_SETITEMS = 'u',
    PT_OPCODE_EMPTY_DICT = '}',
    PT_OPCODE_PROTO = 0x80,
    PT_OPCODE_TUPLE1 = 0x85,
    PT_OPCODE_TUPLE2 = 0x86,
    PT_OPCODE_TUPLE3 = 0x87,
    PT_OPCODE_NEWTRUE = 0x88,
    PT_OPCODE_NEWFALSE = 0x89,
    PT_OPCODE_LONG1 = 0x8a,
    PT_OPCODE_SHORT_BINUNICODE = 0x8c,
    PT_OPCODE_BINUNICODE8 = 0x8d,
    PT_OPCODE_BINBYTES8 = 0x8e,
    PT_OPCODE_STACK_GLOBAL = 0x93,
    PT_OPCODE_MEMOIZE = 0x94,
    PT_OPCODE_FRAME = 0x95,
} pt_opcode;

typedef enum pt_pickled_kind {
    PT_PICKLED_OTHER, /* None, or a number that no array needs */
    PT_PICKLED_INTEGER,
    PT_PICKLED_STRING, /* text or bytes, as in Python 2 */
    PT_PICKLED_LATIN1, /* protocol 2's bytes: text in UTF-8 with one character for each */
    PT_PICKLED_TUPLE,
    PT_PICKLED_LIST,
    PT_PICKLED_DICT, /* its items are keys and values in turn */
    PT_PICKLED_GLOBAL,
    PT_PICKLED_DTYPE,
    PT_PICKLED_ARRAY,
} pt_pickled_kind;

typedef struct pt_pickled pt_pickled;
typedef PT_VEC(pt_pickled *) pt_pickled_list;

/* Through the memo, a value may be in several containers, or in itself. */
struct pt_pickled {
    pt_pickled_kind kind;
    bool is_visited; /* for whoever walks the values */
    union {
        int64_t integer;
        pt_bytes string; /* within the pickle */
        pt_pickled_list items;
        const struct pt_pickle_global *global;
        struct {
            const pt_pickled *code, *state; /* as numpy gave them; `state` is NULL until it is built */
        } numpy;
    };
};

/* The values live in `arena`, and point into `bytes`. */
pt_pickled *pt_pickle_parse(pt_arena *arena, pt_bytes bytes, pt_error *error);

bool pt_pickled_is(const pt_pickled *value, const char *string);
/* NULL unless it is a dict with that key. It searches. */
pt_pickled *pt_pickled_get(const pt_pickled *dict, const char *key);

#endif
