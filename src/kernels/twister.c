#include "kernels/twister.h"

#include <math.h>

void pt_twister_seed(pt_twister *twister, uint64_t seed) {
    uint64_t *words = twister->words;
    words[0] = seed;
    for (unsigned i = 1; i < PT_TWISTER_WORDS; i++)
        words[i] = 6364136223846793005U * (words[i - 1] ^ words[i - 1] >> 62) + i;
    twister->next = 0;
}

uint64_t pt_twister_next(pt_twister *twister) {
    const uint64_t low_bits = 0x7fffffff;
    uint64_t *words = twister->words;
    int at = twister->next;
    twister->next = (at + 1) % PT_TWISTER_WORDS;
    uint64_t joined = (words[at] & ~low_bits) | (words[twister->next] & low_bits);
    words[at] =
        words[(at + PT_TWISTER_WORDS / 2) % PT_TWISTER_WORDS] ^ joined >> 1 ^ (joined & 1) * 0xb5026f5aa96619e9U;

    uint64_t bits = words[at] ^ (words[at] >> 29 & 0x5555555555555555U);
    bits ^= bits << 17 & 0x71d67fffeda60000U;
    bits ^= bits << 37 & 0xfff7eee000000000U;
    return bits ^ bits >> 43;
}

float pt_twister_float(pt_twister *twister) {
    return fminf((float)pt_twister_next(twister) * 0x1p-64F, nextafterf(1, 0));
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
