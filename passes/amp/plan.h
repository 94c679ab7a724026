/* The decisions of the AMP pass. Each stage adds to a plan, and only pt_amp_rewrite() changes a program. */
#ifndef PT_AMP_PLAN_H
#define PT_AMP_PLAN_H

#include "ops/flow.h"
#include "ops/precision.h"
#include "passes/manager/pass.h"
#include "passes/support/backend.h"

typedef enum pt_amp_target { PT_TARGET_PADDLE_GPU, PT_TARGET_PADDLE_CPU, PT_TARGET_NATIVE } pt_amp_target;
#define PT_AMP_TARGETS "paddle-gpu|paddle-cpu|native"

/* Why an op stays in fp32: its name, its key in JSON, and its words. Where several apply, the earliest is reported. */
#define PT_AMP_REASONS(X)                                                                  \
    X(UNKNOWN_OP, "unknown_op", "unknown to progtool")                                     \
    X(NO_KERNEL, "no_kernel", "the target has no 16-bit kernel")                           \
    X(NEVER_LOW, "never_low", "never run in 16 bits")                                      \
    X(UPDATE, "update", "part of the weight update")                                       \
    X(KEPT, "kept", "kept on request")                                                     \
    X(OVERFLOWED, "overflowed", "overflowed in a run")                                     \
    X(UNDERFLOWED, "underflowed", "underflowed in a run")                                  \
    X(TOO_LARGE, "too_large", "a value is too large for 16 bits")                          \
    X(TOO_SMALL, "too_small", "a value is too small for 16 bits")                          \
    X(GROWTH, "growth", "squares or exponentials that are summed could overflow")          \
    X(LONG_SUM, "long_sum", "a long sum could overflow")                                   \
    X(EPSILON, "epsilon", "an epsilon would vanish")                                       \
    X(NEAR_POLE, "near_pole", "a divisor or the argument of a logarithm may be near zero") \
    X(MASK, "mask", "a mask may be added before a softmax")                                \
    X(OFFSET, "offset", "a large offset would swamp the data")                             \
    X(EXACT, "exact", "the result becomes a size, an index or another exact value")        \
    X(ANGLE, "angle", "the result is the angle of a sine or cosine")                       \
    X(TOLERANCE, "tolerance", "needed to meet the tolerance")                              \
    X(SENSITIVE, "sensitive", "sensitive to rounding, so O1 keeps it")                     \
    X(NOT_A_PRODUCT, "not_a_product", "OD lowers only products")                           \
    X(TIED, "tied", "shares its precision with an fp32 op or variable")                    \
    X(STORAGE_ONLY, "storage_only", "paddle-cpu only stores weights in 16 bits")           \
    X(CHEAPER, "cheaper", "16 bits would need more casts")

typedef enum pt_amp_reason {
    PT_REASON_NONE,
#define X(name, key, words) PT_REASON_##name,
    PT_AMP_REASONS(X)
#undef X
        PT_REASON_COUNT
} pt_amp_reason;

const char *pt_amp_reason_key(pt_amp_reason reason);
const char *pt_amp_reason_words(pt_amp_reason reason);

typedef enum pt_amp_wish { PT_WISH_KEEP, PT_WISH_LOW, PT_WISH_STORE_LOW, PT_WISH_COUNT } pt_amp_wish;
extern const char *const pt_amp_wish_keys[PT_WISH_COUNT];

typedef struct pt_amp_pattern {
    const char *text;
    pt_amp_wish wish;
    bool matched;
} pt_amp_pattern;

typedef struct pt_amp_settings {
    pt_dtype dtype;
    pt_amp_level level;
    pt_amp_target target;
    const pt_backend *backend; /* if not NULL, it narrows the native target */
    bool lowers_interface;
    const char *samples; /* a path, "none", or NULL to make inputs up */
    PT_VEC(pt_amp_pattern) patterns;
} pt_amp_settings;

typedef struct pt_amp_op {
    bool is_candidate; /* it computes in fp32, so there is something to decide */
    bool is_update;    /* part of the weight update, or of the schedule of the learning rate */
    bool is_forward;   /* no part of that, nor of the backward pass */
    bool is_forced;    /* --low */
    pt_amp_reason pin; /* fp32 whatever it costs */
    uint32_t leader;   /* the step whose precision it takes: its forward op, or itself */

    bool is_low; /* the outcome */
    pt_amp_reason reason;
} pt_amp_op;

typedef struct pt_amp_var {
    bool is_fixed;     /* someone outside the pass's reach knows it by name and type */
    bool is_constant;  /* an fp32 weight whose values we have and no op writes */
    pt_amp_reason pin; /* it holds a value that needs fp32 */
    bool is_forced;    /* stored in 16 bits even if its readers compute in fp32 */
    pt_var *primal;    /* if it is a gradient */

    bool is_low; /* the outcome */
} pt_amp_var;

/* What the cut pays for rounding, when error is traded against speed and size. Products are then not bound to be low.
 */
typedef struct pt_amp_prices {
    const uint32_t *roundings; /* by variable: the variable that stands for all whose rounding is the same */
    const int64_t *costs;      /* by that variable, in bytes cast */
} pt_amp_prices;

typedef struct pt_amp_plan {
    pt_arena *arena;
    pt_program *program;
    pt_amp_settings settings;
    pt_flow flow;
    pt_amp_op *ops;   /* by step */
    pt_amp_var *vars; /* by id */
    size_t var_count;
    bool has_backward;
    const pt_amp_prices *prices; /* NULL but while a tolerance is sought */
} pt_amp_plan;

const char *pt_amp_target_name(pt_arena *arena, const pt_amp_settings *settings);
/* From the pass's options and its policy file. */
bool pt_amp_read_settings(const pt_pass_run *run, pt_amp_settings *settings);
/* The first members of a policy that repeats these settings without running anything. */
void pt_amp_print_settings(pt_text *text, const pt_amp_settings *settings);
/* Writes a policy that gives this plan again. */
bool pt_amp_save_policy(const pt_amp_plan *plan, const char *path, pt_error *error);

/* Stage 1: pins what the records, the target and the level dictate. */
pt_amp_plan *pt_amp_plan_new(pt_arena *arena, pt_program *program, const pt_amp_settings *settings);
/* Then what the user asks for. Fails on a pattern that matches nothing. */
bool pt_amp_apply_patterns(pt_amp_plan *plan, pt_error *error);
/* Stage 2: pins what constants, weights and the shape of the graph show to be unsafe. */
void pt_amp_pin_hazards(pt_amp_plan *plan);
/* Stage 3: decides everything else. Call it again after adding pins. */
void pt_amp_place(pt_amp_plan *plan);
/* Applies the decisions to the plan's program or to a clone of it. Returns the number of casts that it added. */
size_t pt_amp_rewrite(const pt_amp_plan *plan, pt_program *program);

/* Keeps the earlier reason. Only what cannot run low at all overrides --low. */
void pt_amp_pin(pt_amp_plan *plan, size_t step, pt_amp_reason reason);
/* Pins a value's variable and every op that computes with it, for each value whose entry is not PT_REASON_NONE. */
void pt_amp_pin_values(pt_amp_plan *plan, const pt_amp_reason *reasons);

/* Whether the operand is fp32 now and takes its op's precision. */
bool pt_amp_use_follows(const pt_use *use);
/* Whether the op reads the operand whatever its type: only its shape, or as a cast does. */
bool pt_amp_use_is_free(const pt_use *use);
bool pt_amp_target_runs(const pt_amp_settings *settings, const pt_op_def *def);
/* What the level and the target bring to a ruling on this op. */
pt_precision_case pt_amp_case(const pt_amp_settings *settings, const pt_op_def *def);
/* Pins a step anew, now that it is known to be kept or forced. */
void pt_amp_override(pt_amp_plan *plan, size_t step, pt_amp_wish wish);

/* How often an analysis goes over the steps: twice carries a fact around a loop. */
int pt_amp_rounds(const pt_amp_plan *plan);

#endif
