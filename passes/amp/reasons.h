/* Why a format is ruled out. */
#ifndef PT_AMP_REASONS_H
#define PT_AMP_REASONS_H

/* Why an op stays in fp32: its name, its key in JSON, and its words. Where several apply, the earliest is reported. */
#define PT_AMP_REASONS(X)                                                                  \
    X(UNKNOWN_OP, "unknown_op", "unknown to progtool")                                     \
    X(NO_KERNEL, "no_kernel", "the target has no 16-bit kernel")                           \
    X(NEVER_LOW, "never_low", "never run in 16 bits")                                      \
    X(UPDATE, "update", "part of the weight update")                                       \
    X(KEPT, "kept", "kept on request")                                                     \
    X(LOWERED, "lowered", "lowered on request")                                            \
    X(ALREADY_MIXED, "already_mixed", "the program is already in mixed precision")         \
    X(NARROW_SUM, "narrow_sum", "the target's 16-bit kernel cannot sum this many terms")   \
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
    X(CARRIED, "carried", "a loop accumulates it")                                         \
    X(FEW, "few", "computed from weights of a few elements")                               \
    X(LOSS, "loss", "it computes the loss, whose gradient is the whole loss scale")        \
    X(TOLERANCE, "tolerance", "needed to meet the tolerance")                              \
    X(SENSITIVE, "sensitive", "sensitive to rounding, so O1 keeps it")                     \
    X(NOT_A_PRODUCT, "not_a_product", "OD lowers only products")                           \
    X(TIED, "tied", "shares its precision with an fp32 op or variable")                    \
    X(STORAGE_ONLY, "storage_only", "the target only stores weights in 16 bits")           \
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

#endif
