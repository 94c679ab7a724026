#include "io/checkpoint/pickle.h"

#include "base/text.h"

enum { LONGEST_SHOWN_NAME = 80 };

typedef struct machine {
    pt_arena *arena;
    pt_bytes rest;
    pt_pickled_list stack, memo;
    size_t marks[PT_PICKLE_DEEPEST + 1]; /* marks[depth] is where the innermost open tuple or batch of items starts */
    int depth;
    pt_error *error;
} machine;

static bool string_is(pt_bytes bytes, const char *string) {
    return bytes.count == strlen(string) && memcmp(bytes.at, string, bytes.count) == 0;
}

bool pt_pickled_is(const pt_pickled *value, const char *string) {
    return value->kind == PT_PICKLED_STRING && string_is(value->string, string);
}

pt_pickled *pt_pickled_get(const pt_pickled *dict, const char *key) {
    for (size_t i = dict->kind == PT_PICKLED_DICT ? dict->items.count : 0; i; i -= 2)
        if (pt_pickled_is(dict->items.at[i - 2], key))
            return dict->items.at[i - 1];
    return NULL;
}

static pt_pickled *new_value(const machine *m, pt_pickled value) {
    return pt_duplicate(m->arena, &value, 1, sizeof value);
}

/* Globals. Each gives what Python's call would, or NULL for other arguments than Paddle's. */

static pt_pickled *make_array(const machine *m, pt_pickled *const *arguments) {
    return new_value(m, (pt_pickled){PT_PICKLED_ARRAY, .numpy = {0}});
}

static pt_pickled *make_dtype(const machine *m, pt_pickled *const *arguments) {
    return new_value(m, (pt_pickled){PT_PICKLED_DTYPE, .numpy.code = arguments[0]});
}

static pt_pickled *make_number(const machine *m, pt_pickled *const *arguments) {
    return new_value(m, (pt_pickled){.kind = PT_PICKLED_OTHER});
}

static pt_pickled *make_dict(const machine *m, pt_pickled *const *arguments) {
    return new_value(m, (pt_pickled){PT_PICKLED_DICT, .items = {0}});
}

static pt_pickled *make_no_bytes(const machine *m, pt_pickled *const *arguments) {
    return new_value(m, (pt_pickled){PT_PICKLED_STRING, .string = {m->rest.at, 0}});
}

static pt_pickled *make_latin1(const machine *m, pt_pickled *const *arguments) {
    bool fits = arguments[0]->kind == PT_PICKLED_STRING && pt_pickled_is(arguments[1], "latin1");
    return fits ? new_value(m, (pt_pickled){PT_PICKLED_LATIN1, .string = arguments[0]->string}) : NULL;
}

static pt_pickled *same_tuple(const machine *m, pt_pickled *const *arguments) {
    return arguments[0]->kind == PT_PICKLED_TUPLE ? arguments[0] : NULL;
}

/* Paddle wraps a tensor of a static program as eval("data", {"data": array}). */
static pt_pickled *unwrap_data(const machine *m, pt_pickled *const *arguments) {
    const pt_pickled *scope = arguments[1];
    bool fits = pt_pickled_is(arguments[0], "data") && scope->kind == PT_PICKLED_DICT && scope->items.count == 2;
    return fits ? pt_pickled_get(scope, "data") : NULL;
}

static const struct pt_pickle_global {
    const char *module, *other_module, *name;
    size_t arguments;
    pt_pickled *(*call)(const machine *m, pt_pickled *const *arguments);
} globals[] = {
    {"numpy", "numpy", "ndarray", 0, NULL},
    {"numpy", "numpy", "dtype", 3, make_dtype},
    {"numpy.core.multiarray", "numpy._core.multiarray", "_reconstruct", 3, make_array},
    {"numpy.core.multiarray", "numpy._core.multiarray", "scalar", 2, make_number},
    {"collections", "collections", "OrderedDict", 0, make_dict},
    {"_codecs", "_codecs", "encode", 2, make_latin1},
    {"builtins", "__builtin__", "bytes", 0, make_no_bytes},
    {"builtins", "__builtin__", "tuple", 1, same_tuple},
    {"builtins", "__builtin__", "eval", 2, unwrap_data},
};

/* Reading */

static bool take(machine *m, uint64_t count, pt_bytes *taken) {
    if (count > m->rest.count)
        return pt_fail(m->error, "the file is cut short");
    *taken = (pt_bytes){m->rest.at, count};
    m->rest = (pt_bytes){m->rest.at + count, m->rest.count - count};
    return true;
}

static bool take_number(machine *m, size_t size, uint64_t *number) {
    pt_bytes bytes;
    *number = 0;
    return take(m, size, &bytes) && memcpy(number, bytes.at, size);
}

static bool take_line(machine *m, pt_bytes *line) {
    const uint8_t *end = memchr(m->rest.at, '\n', m->rest.count);
    return take(m, end ? (size_t)(end - m->rest.at) : SIZE_MAX, line) && take(m, 1, &(pt_bytes){0});
}

/* The stack */

static bool damaged(const machine *m) {
    return pt_fail(m->error, "the pickle is damaged");
}

static bool push(machine *m, pt_pickled *value) {
    PT_PUSH(m->arena, &m->stack, value);
    return true;
}

/* The last `count` values, which stay valid until the next push. NULL if there are too few. */
static pt_pickled **last(const machine *m, size_t count) {
    return count && count <= m->stack.count - m->marks[m->depth] ? m->stack.at + m->stack.count - count : NULL;
}

static bool open_mark(machine *m) {
    if (m->depth == PT_PICKLE_DEEPEST)
        return pt_fail(m->error, "it nests more than %d deep", PT_PICKLE_DEEPEST);
    m->marks[++m->depth] = m->stack.count;
    return true;
}

static bool close_mark(machine *m, size_t *count) {
    if (!m->depth)
        return damaged(m);
    *count = m->stack.count - m->marks[m->depth--];
    return true;
}

/* Opcodes */

static bool push_integer(machine *m, int64_t integer) {
    return push(m, new_value(m, (pt_pickled){PT_PICKLED_INTEGER, .integer = integer}));
}

static bool push_unsigned(machine *m, size_t size) {
    uint64_t number;
    return take_number(m, size, &number) && push_integer(m, (int64_t)number);
}

static bool push_other(machine *m, size_t size) {
    return take(m, size, &(pt_bytes){0}) && push(m, new_value(m, (pt_pickled){.kind = PT_PICKLED_OTHER}));
}

static bool push_signed(machine *m, size_t size) {
    uint64_t number;
    if (size > sizeof number)
        return push_other(m, size);
    uint64_t sign = size ? (uint64_t)1 << (size * 8 - 1) : 0;
    return take_number(m, size, &number) && push_integer(m, (int64_t)((number ^ sign) - sign));
}

static bool push_string(machine *m, size_t size_of_length) {
    uint64_t length;
    pt_bytes string;
    return take_number(m, size_of_length, &length) && take(m, length, &string) &&
           push(m, new_value(m, (pt_pickled){PT_PICKLED_STRING, .string = string}));
}

static bool push_empty(machine *m, pt_pickled_kind kind) {
    return push(m, new_value(m, (pt_pickled){kind, .items = {0}}));
}

/* Moves the last `count` values into the container. */
static void move_items(machine *m, pt_pickled *container, size_t count) {
    m->stack.count -= count;
    PT_RESERVE(m->arena, &container->items, count);
    for (size_t i = 0; i < count; i++)
        container->items.at[container->items.count++] = m->stack.at[m->stack.count + i];
}

static bool push_tuple(machine *m, size_t count) {
    if (count && !last(m, count))
        return damaged(m);
    pt_pickled *tuple = new_value(m, (pt_pickled){PT_PICKLED_TUPLE, .items = {0}});
    move_items(m, tuple, count);
    return push(m, tuple);
}

static bool add_items(machine *m, pt_pickled_kind kind, size_t count) {
    pt_pickled **container = last(m, count + 1);
    if (!container || (*container)->kind != kind || (kind == PT_PICKLED_DICT && count % 2))
        return damaged(m);
    move_items(m, *container, count);
    return true;
}

static bool push_global(machine *m, pt_bytes module, pt_bytes name) {
    for (const struct pt_pickle_global *each = globals; each < globals + PT_COUNT(globals); each++)
        if ((string_is(module, each->module) || string_is(module, each->other_module)) && string_is(name, each->name))
            return push(m, new_value(m, (pt_pickled){PT_PICKLED_GLOBAL, .global = each}));
    pt_error_set(m->error, PT_FAILED, "it uses %.*s.%.*s, which no checkpoint of Paddle's does",
                 (int)PT_MIN(module.count, LONGEST_SHOWN_NAME), module.at, (int)PT_MIN(name.count, LONGEST_SHOWN_NAME),
                 name.at);
    pt_error_hint(m->error, "nothing was run; Python would run it on loading this file");
    return false;
}

static bool push_global_of_stack(machine *m) {
    pt_pickled **names = last(m, 2);
    if (!names || names[0]->kind != PT_PICKLED_STRING || names[1]->kind != PT_PICKLED_STRING)
        return damaged(m);
    m->stack.count -= 2;
    return push_global(m, names[0]->string, names[1]->string);
}

static bool reduce(machine *m) {
    pt_pickled **pair = last(m, 2);
    if (!pair || pair[0]->kind != PT_PICKLED_GLOBAL || pair[1]->kind != PT_PICKLED_TUPLE)
        return damaged(m);
    const struct pt_pickle_global *global = pair[0]->global;
    bool fits = global->call && pair[1]->items.count == global->arguments;
    pt_pickled *result = fits ? global->call(m, pair[1]->items.at) : NULL;
    if (!result)
        return pt_fail(m->error, "it calls %s.%s in a way that no checkpoint of Paddle's does", global->module,
                       global->name);
    m->stack.count -= 2;
    return push(m, result);
}

/* The state of an OrderedDict is its attributes, which are no items. */
static bool build(machine *m) {
    pt_pickled **pair = last(m, 2);
    if (!pair)
        return damaged(m);
    m->stack.count--;
    if (pair[0]->kind == PT_PICKLED_ARRAY || pair[0]->kind == PT_PICKLED_DTYPE)
        pair[0]->numpy.state = pair[1];
    else if (pair[0]->kind != PT_PICKLED_DICT)
        return damaged(m);
    return true;
}

/* Python 3 numbers its memo from 0 without gaps, and Python 2 from 1. */
static bool remember(machine *m, uint64_t index) {
    if (!last(m, 1) || index > m->memo.count + 1)
        return damaged(m);
    while (m->memo.count <= index)
        PT_PUSH(m->arena, &m->memo, NULL);
    m->memo.at[index] = *last(m, 1);
    return true;
}

static bool recall(machine *m, uint64_t index) {
    return index < m->memo.count && m->memo.at[index] ? push(m, m->memo.at[index]) : damaged(m);
}

static bool step(machine *m, pt_opcode opcode) {
    uint64_t number;
    size_t count;
    pt_bytes module, name;
    switch (opcode) {
    case PT_OPCODE_PROTO: return take_number(m, 1, &number);
    case PT_OPCODE_FRAME: return take_number(m, 8, &number);
    case PT_OPCODE_MARK: return open_mark(m);
    case PT_OPCODE_NONE: return push_other(m, 0);
    case PT_OPCODE_BINFLOAT: return push_other(m, sizeof(double));
    case PT_OPCODE_NEWFALSE:
    case PT_OPCODE_NEWTRUE: return push_integer(m, opcode == PT_OPCODE_NEWTRUE);
    case PT_OPCODE_BININT1: return push_unsigned(m, 1);
    case PT_OPCODE_BININT2: return push_unsigned(m, 2);
    case PT_OPCODE_BININT: return push_signed(m, 4);
    case PT_OPCODE_LONG1: return take_number(m, 1, &number) && push_signed(m, number);
    case PT_OPCODE_SHORT_BINBYTES:
    case PT_OPCODE_SHORT_BINSTRING:
    case PT_OPCODE_SHORT_BINUNICODE: return push_string(m, 1);
    case PT_OPCODE_BINBYTES:
    case PT_OPCODE_BINSTRING:
    case PT_OPCODE_BINUNICODE: return push_string(m, 4);
    case PT_OPCODE_BINBYTES8:
    case PT_OPCODE_BINUNICODE8: return push_string(m, 8);
    case PT_OPCODE_EMPTY_LIST: return push_empty(m, PT_PICKLED_LIST);
    case PT_OPCODE_EMPTY_DICT: return push_empty(m, PT_PICKLED_DICT);
    case PT_OPCODE_EMPTY_TUPLE: return push_tuple(m, 0);
    case PT_OPCODE_TUPLE1:
    case PT_OPCODE_TUPLE2:
    case PT_OPCODE_TUPLE3: return push_tuple(m, opcode - PT_OPCODE_TUPLE1 + 1);
    case PT_OPCODE_TUPLE: return close_mark(m, &count) && push_tuple(m, count);
    case PT_OPCODE_APPEND: return add_items(m, PT_PICKLED_LIST, 1);
    case PT_OPCODE_APPENDS: return close_mark(m, &count) && add_items(m, PT_PICKLED_LIST, count);
    case PT_OPCODE_SETITEM: return add_items(m, PT_PICKLED_DICT, 2);
    case PT_OPCODE_SETITEMS: return close_mark(m, &count) && add_items(m, PT_PICKLED_DICT, count);
    case PT_OPCODE_GLOBAL: return take_line(m, &module) && take_line(m, &name) && push_global(m, module, name);
    case PT_OPCODE_STACK_GLOBAL: return push_global_of_stack(m);
    case PT_OPCODE_REDUCE: return reduce(m);
    case PT_OPCODE_BUILD: return build(m);
    case PT_OPCODE_MEMOIZE: return remember(m, m->memo.count);
    case PT_OPCODE_BINPUT: return take_number(m, 1, &number) && remember(m, number);
    case PT_OPCODE_LONG_BINPUT: return take_number(m, 4, &number) && remember(m, number);
    case PT_OPCODE_BINGET: return take_number(m, 1, &number) && recall(m, number);
    case PT_OPCODE_LONG_BINGET: return take_number(m, 4, &number) && recall(m, number);
    default: return pt_fail(m->error, "it has the opcode 0x%02x, which no checkpoint of Paddle's does", opcode);
    }
}

static bool stop(const machine *m) {
    if (m->depth || m->stack.count != 1)
        return damaged(m);
    return !m->rest.count || pt_fail(m->error, "%zu bytes follow the end of the pickle", m->rest.count);
}

pt_pickled *pt_pickle_parse(pt_arena *arena, pt_bytes bytes, pt_error *error) {
    machine m = {.arena = arena, .rest = bytes, .error = error};
    for (int steps = 0; steps < PT_PICKLE_MOST_OPCODES; steps++) {
        size_t place = bytes.count - m.rest.count;
        uint64_t opcode;
        if (!take_number(&m, 1, &opcode) || !(opcode == PT_OPCODE_STOP ? stop(&m) : step(&m, (pt_opcode)opcode))) {
            pt_error_prefix(error, "byte %zu", place);
            return NULL;
        }
        if (opcode == PT_OPCODE_STOP)
            return m.stack.at[0];
    }
    pt_error_set(error, PT_FAILED, "it has more than %d opcodes", PT_PICKLE_MOST_OPCODES);
    return NULL;
}
