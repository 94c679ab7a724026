#include "passes/amp/reasons.h"

static const struct {
    const char *key, *words;
} reasons[PT_REASON_COUNT] = {{"", ""},
#define X(name, key, words) {key, words},
                              PT_AMP_REASONS(X)
#undef X
};

const char *pt_amp_reason_key(pt_amp_reason reason) {
    return reasons[reason].key;
}

const char *pt_amp_reason_words(pt_amp_reason reason) {
    return reasons[reason].words;
}
