/* Building a model op by op, or running the same calls at once. docs/building.md has a whole example.
 *
 *     pt_net *net = pt_net_new(&error);
 *     pt_term *x = pt_net_input(net, "x", PT_FP32, 2, (int64_t[]){-1, 8});
 *     pt_autocast_begin(net, (const char *[]){"dtype=bf16", NULL});
 *     pt_term *y = pt_do_matmul_v2(net, x, x, PT_WITH(PT_SET_INT("trans_y", true)));
 *     pt_autocast_end(net);
 *     pt_net_output(net, "y", y);
 *     pt_model *model = pt_net_finish(net, &error);
 *
 * The first failure sticks: later calls do nothing and give NULL, so check once, with pt_net_check() or
 * pt_net_finish(). Terms belong to their net, and go with it. */
#ifndef PROGTOOL_BUILDER_H
#define PROGTOOL_BUILDER_H

#include "progtool/progtool.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pt_net pt_net;
typedef struct pt_term pt_term; /* a variable or, in an eager net, a tensor */

PT_API pt_net *pt_net_new(pt_error *error);
/* A net that runs each op when it is applied. `inputs` may be NULL, and must last until the last pt_net_input(). */
PT_API pt_net *pt_net_new_eager(const pt_values *inputs, pt_error *error);
PT_API void pt_net_free(pt_net *net);
PT_API bool pt_net_check(const pt_net *net, pt_error *error);
/* Gives the model, and frees the net even if that fails. An eager net makes no model. */
PT_API pt_model *pt_net_finish(pt_net *net, pt_error *error);

/* A size of -1 is unknown. An eager net copies its input of that name, which has to fit. */
PT_API pt_term *pt_net_input(pt_net *net, const char *name, pt_dtype dtype, int rank, const int64_t *dims);
/* A trainable parameter with a copy of the data. */
PT_API pt_term *pt_net_weight(pt_net *net, const char *name, pt_dtype dtype, int rank, const int64_t *dims,
                              const void *data);
/* Makes the term's present value the next output, and gives the term of that name, which no op may overwrite. */
PT_API pt_term *pt_net_output(pt_net *net, const char *name, pt_term *term);

/* These take NULL, and then give PT_NO_DTYPE, -1 and NULL. */
PT_API pt_dtype pt_term_dtype(const pt_term *term);
PT_API int pt_term_rank(const pt_term *term);
PT_API const int64_t *pt_term_dims(const pt_term *term);
/* NULL unless the net is eager and the op gave this output a value. */
PT_API const pt_value *pt_term_value(const pt_term *term);

/* Until the scope ends, each op casts its operands. Scopes nest, and an inner one starts from the defaults. */
PT_API void pt_autocast_begin(pt_net *net, const char *const *options);
PT_API void pt_autocast_end(pt_net *net);
PT_API const pt_option_def *pt_autocast_options(void);

/* Settings go by name, so an op can gain attributes and slots without a change to its function. */

typedef enum pt_setting_kind {
    PT_SETTING_INTS,       /* int64_t, also for booleans and element types */
    PT_SETTING_FLOATS,     /* double */
    PT_SETTING_STRINGS,    /* const char * */
    PT_SETTING_INPUTS,     /* pt_term *; one that is NULL leaves an optional slot empty */
    PT_SETTING_OUTPUTS,    /* pt_term *, which the call fills in with new terms */
    PT_SETTING_OVERWRITES, /* pt_term *, which the op writes into, as optimizers do */
} pt_setting_kind;

/* A list of them is NULL, or ends with a NULL name. */
typedef struct pt_setting {
    const char *name; /* of an attribute or a slot */
    pt_setting_kind kind;
    size_t count;
    const void *items;
} pt_setting;

/* For C, where they last until the end of the enclosing block. */
#define PT_WITH(...) ((const pt_setting[]){__VA_ARGS__, {NULL, PT_SETTING_INTS, 0, NULL}})
#define PT_SETTING_OF(name, kind, type, ...)                                 \
    {                                                                        \
        name, kind, sizeof((type[]){__VA_ARGS__}) / sizeof(type), (type[]) { \
            __VA_ARGS__                                                      \
        }                                                                    \
    }
/* These five take one item or several. */
#define PT_SET_INT(name, ...) PT_SETTING_OF(name, PT_SETTING_INTS, int64_t, __VA_ARGS__)
#define PT_SET_FLOAT(name, ...) PT_SETTING_OF(name, PT_SETTING_FLOATS, double, __VA_ARGS__)
#define PT_SET_STRING(name, ...) PT_SETTING_OF(name, PT_SETTING_STRINGS, const char *, __VA_ARGS__)
#define PT_SET_INPUT(name, ...) PT_SETTING_OF(name, PT_SETTING_INPUTS, pt_term *, __VA_ARGS__)
#define PT_OVERWRITE(name, ...) PT_SETTING_OF(name, PT_SETTING_OVERWRITES, pt_term *, __VA_ARGS__)
#define PT_GET_OUTPUT(name, terms, count) \
    { name, PT_SETTING_OUTPUTS, count, terms }

/* Applies an op by its type, with the settings of both lists, and gives its first output. Each pt_do_TYPE() of
 * progtool/ops.h calls this with its required inputs. */
PT_API pt_term *pt_net_apply(pt_net *net, const char *type, const pt_setting *operands, const pt_setting *settings);

#ifdef __cplusplus
}
#endif

#include "progtool/ops.h"

#endif
