/* Seeded random numbers (SplitMix64), the same on every machine. Start with `(pt_rng){seed}`. */
#ifndef PT_BASE_RNG_H
#define PT_BASE_RNG_H

#include <math.h>
#include <stdint.h>

typedef struct pt_rng {
    uint64_t state;
} pt_rng;

static inline uint64_t pt_rng_next(pt_rng *rng) {
    uint64_t bits = rng->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* In [0, limit), for a positive limit. */
static inline int64_t pt_rng_below(pt_rng *rng, int64_t limit) {
    return (int64_t)(pt_rng_next(rng) % (uint64_t)limit);
}

/* In [0, 1). */
static inline double pt_rng_uniform(pt_rng *rng) {
    return (double)(pt_rng_next(rng) >> 11) * 0x1p-53;
}

#endif
