/* The 64-bit Mersenne Twister (MT19937-64), from which Paddle's seeded ops draw. */
#ifndef PT_KERNELS_TWISTER_H
#define PT_KERNELS_TWISTER_H

#include <stdint.h>

enum { PT_TWISTER_WORDS = 312 };

typedef struct pt_twister {
    uint64_t words[PT_TWISTER_WORDS];
    uint64_t drawn[PT_TWISTER_WORDS]; /* the numbers that they give */
    int next;
} pt_twister;

void pt_twister_seed(pt_twister *twister, uint64_t seed);
uint64_t pt_twister_next(pt_twister *twister);
/* The next PT_TWISTER_WORDS numbers at once, skipping any that are left of the last such batch. */
const uint64_t *pt_twister_batch(pt_twister *twister);
/* The float that pt_twister_float() makes of a number. It never falls as the number rises. */
float pt_twister_fraction(uint64_t number);
/* Uniform in [0, 1), even after rounding. */
float pt_twister_float(pt_twister *twister);
double pt_twister_double(pt_twister *twister);
/* Uniform in [0, limit), for a positive limit. */
uint64_t pt_twister_below(pt_twister *twister, uint64_t limit);

#endif
