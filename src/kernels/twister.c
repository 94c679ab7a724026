#include "kernels/twister.h"

#include "kernels/isa.h"

#include <math.h>

enum { HALF = PT_TWISTER_WORDS / 2, LAST = PT_TWISTER_WORDS - 1 };

void pt_twister_seed(pt_twister *twister, uint64_t seed) {
    uint64_t *words = twister->words;
    words[0] = seed;
    for (unsigned i = 1; i < PT_TWISTER_WORDS; i++)
        words[i] = 6364136223846793005U * (words[i - 1] ^ words[i - 1] >> 62) + i;
    twister->next = PT_TWISTER_WORDS;
}

PT_INLINE uint64_t twisted(uint64_t word, uint64_t following, uint64_t opposite) {
    const uint64_t low_bits = 0x7fffffff, joined = (word & ~low_bits) | (following & low_bits);
    return opposite ^ joined >> 1 ^ (-(joined & 1) & 0xb5026f5aa96619e9U);
}

PT_INLINE uint64_t tempered(uint64_t bits) {
    bits ^= bits >> 29 & 0x5555555555555555U;
    bits ^= bits << 17 & 0x71d67fffeda60000U;
    bits ^= bits << 37 & 0xfff7eee000000000U;
    return bits ^ bits >> 43;
}

/* The new words go through `drawn`, so that no loop reads what it writes. */
PT_VECTORIZED(draw_batch, (uint64_t * words, uint64_t *drawn), (words, drawn)) {
    PT_SIMD for (int i = 0; i < HALF; i++) drawn[i] = twisted(words[i], words[i + 1], words[i + HALF]);
    PT_SIMD for (int i = HALF; i < LAST; i++) drawn[i] = twisted(words[i], words[i + 1], drawn[i - HALF]);
    drawn[LAST] = twisted(words[LAST], drawn[0], drawn[LAST - HALF]);
    PT_SIMD for (int i = 0; i < PT_TWISTER_WORDS; i++) {
        words[i] = drawn[i];
        drawn[i] = tempered(drawn[i]);
    }
}

const uint64_t *pt_twister_batch(pt_twister *twister) {
    draw_batch[pt_best_isa()](twister->words, twister->drawn);
    twister->next = PT_TWISTER_WORDS;
    return twister->drawn;
}

uint64_t pt_twister_next(pt_twister *twister) {
    if (twister->next == PT_TWISTER_WORDS) {
        pt_twister_batch(twister);
        twister->next = 0;
    }
    return twister->drawn[twister->next++];
}

float pt_twister_fraction(uint64_t number) {
    return fminf((float)number * 0x1p-64F, nextafterf(1, 0));
}

float pt_twister_float(pt_twister *twister) {
    return pt_twister_fraction(pt_twister_next(twister));
}

double pt_twister_double(pt_twister *twister) {
    return fmin((double)pt_twister_next(twister) * 0x1p-64, nextafter(1, 0));
}

uint64_t pt_twister_below(pt_twister *twister, uint64_t limit) {
    uint64_t width = UINT64_MAX / limit, drawn;
    do
        drawn = pt_twister_next(twister) / width;
    while (drawn >= limit);
    return drawn;
}
