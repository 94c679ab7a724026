/* One op bound to operands: what `infer` functions and kernels work on. */
#ifndef PT_OPS_CALL_H
#define PT_OPS_CALL_H

#include "base/rng.h"
#include "ops/def.h"

/* An item for a placeholder is of kind PT_VALUE_NONE. */
typedef struct pt_tensors {
    pt_tensor *at;
    size_t count;
} pt_tensors;

typedef struct pt_strings {
    const char *const *at;
    size_t count;
} pt_strings;

/* One use of a variable. */
typedef struct pt_operand {
    pt_var *var;
    const pt_slot_def *slot; /* NULL for a VAR attribute */
    const char *attr;        /* and then its name */
    pt_tensor *value;
    const pt_tensor *like; /* for an output, the input whose nesting it keeps */
    pt_dtype dtype;        /* for an output, the type to round the kernel's result to */
    bool is_stored;        /* an input that comes without data: a constant weight in a slot flagged `stored` */
} pt_operand;

typedef struct pt_operands {
    pt_operand *at;
    size_t count;
} pt_operands;

/* What a running op may ask of the interpreter. */
typedef struct pt_host pt_host;
typedef struct pt_stage pt_stage;
typedef struct pt_producer pt_producer;

struct pt_call {
    const pt_op *op;
    const pt_op_def *def;
    void *args;
    pt_operands inputs, outputs; /* in the record's order; slots that it lacks are left out */
    bool has_tensor_attrs;

    pt_dtype dtype;     /* the op's precision; in a kernel, the type that it computes in */
    bool running;       /* false while inferring without data */
    bool leaves_pixels; /* an output may stay as pixels */
    pt_arena *scratch;  /* cleared after the op */
    pt_pool *pool;
    pt_rng *rng;
    pt_host *host;
    pt_stage *stage;       /* during pt_call_stage() */
    pt_producer *producer; /* where a product may leave its work undone, or NULL */
    pt_error *error;
};

#define pt_call_fail(call, ...) pt_fail((call)->error, __VA_ARGS__)

/* For `infer`. */

static inline void pt_output_shape(pt_tensor *output, pt_shape shape) {
    if (output)
        output->shape = shape;
}

/* Puts the tensor's slot and variable before the error, if it is an input, and is false. */
bool pt_failed_on_input(pt_call *call, const pt_tensor *tensor);
/* These name the tensor's slot and variable when they fail. A NULL tensor passes. */
bool pt_expect_rank(pt_call *call, const pt_tensor *tensor, int least, int most);
bool pt_expect_shape(pt_call *call, const pt_tensor *tensor, pt_shape shape);
bool pt_expect_count(pt_call *call, const pt_tensor *tensor, int64_t count);
bool pt_expect_broadcast(pt_call *call, const pt_tensor *tensor, pt_shape to);
bool pt_expect_probability(pt_call *call, const char *what, double value);

/* For kernels. */

/* NULL for an empty slot. */
static inline void *pt_data_of(const pt_tensor *tensor) {
    return tensor ? tensor->data : NULL;
}

/* The elements, in a kernel that lists only fp64. */
static inline double *pt_doubles(const pt_tensor *tensor) {
    return tensor->data;
}

/* Gives data of this shape to a `late` output. */
bool pt_call_allocate(pt_call *call, pt_tensor *output, pt_shape shape);
/* Makes a `late` output share the input's data under the shape that was inferred for it. */
bool pt_call_view(pt_call *call, pt_tensor *output, const pt_tensor *input);
/* Gives no elements to the `late` outputs that have no data yet: those that only Paddle's own kernels have a use for.
 */
bool pt_call_leave_empty(pt_call *call);
/* Makes an input that is `stored` or `narrow` an ordinary one: with data, and of the kernel's type. */
bool pt_call_widen(pt_call *call, pt_tensor *input);
/* Uninitialised, aligned memory that lasts until the op ends. NULL, with the error set, if there is none. */
void *pt_call_workspace(pt_call *call, int64_t count, size_t size);
/* Ends a kernel whose one output is the producer's sums. The interpreter may run it later, together with the ops that
 * follow, so its context must be in `call->scratch`. Always true. */
bool pt_call_produce(pt_call *call, const pt_producer *producer);
/* The operand whose value an input is. */
const pt_operand *pt_operand_of(const pt_call *call, const pt_tensor *input);
/* The call's input from that slot (the first, for a list), or NULL: for templates, which have no argument struct. */
pt_tensor *pt_call_input(const pt_call *call, const char *slot);

/* For those who call ops. Set `scratch` and `error` after binding, and `pool`, `rng` and `host` to run. */

/* Reads the op's slots and attributes into a call that lives in `arena`. Fails on what the record forbids. */
bool pt_call_bind(pt_call *call, const pt_op *op, pt_arena *arena, pt_error *error);
/* Describes each input as its variable is declared. */
void pt_call_describe_inputs(pt_call *call);
/* Infers the outputs' types and shapes from the inputs' descriptions. What cannot be told is left unknown. */
bool pt_call_infer(pt_call *call);
/* Runs on the inputs' values, which it releases, and leaves the outputs' values for the caller to take or release. */
bool pt_call_run(pt_call *call);
/* For an op with the trait `maps`: describes the first output as a stage of a chain, without reading the operands that
 * it is mapped from, and computes any others. False if the op has to run instead, which reports any error. Nothing is
 * released. */
bool pt_call_stage(pt_call *call, pt_stage *stage);
bool pt_is_mapped_operand(const pt_operand *input);
void pt_call_release(pt_call *call);
/* Fails if the interpreter cannot run the op whatever its operands: no record, no kernel, or a `fixed` attribute. */
bool pt_op_is_runnable(const pt_op *op, pt_error *error);

#endif
