/* The fixed-point inverse square root. */
#ifndef NPUC_RSQRT_H
#define NPUC_RSQRT_H

#include "fixedpoint.h"

/* 1 / sqrt(x), by five steps of Newton's method in Q3.28. It is 1 for x <= 1. */
NPUC_KERNEL npuc_scale npuc_inverse_sqrt(int32_t x) {
    npuc_scale result = {INT32_MAX, 0};
    if (x <= 1) return result;
    int32_t shift = -11, guess = 1 << 28;
    for (; x >= 1 << 29; x >>= 2) shift--;
    for (; x < 1 << 27; x <<= 2) shift++;
    const int32_t half = npuc_round_shift(x >> 1, 1);
    for (int step = 0; step < 5; step++) {
        const int32_t cube = npuc_high_multiply(npuc_high_multiply(guess, guess), guess);
        const int32_t excess = npuc_high_multiply(half, npuc_saturating_shift(cube, 6));
        guess = npuc_saturating_shift(npuc_high_multiply(guess, 3 << 27) - excess, 3);
    }
    const int32_t root_of_half = 1518500250;
    guess = npuc_high_multiply(guess, root_of_half);
    result.multiplier = (int32_t)((uint32_t)guess << npuc_max(shift, 0));
    result.shift = npuc_min(shift, 0);
    return result;
}

/* `scale` applies to the root in Q11.20. An input of zero or less gives the greatest output. */
typedef struct {
    int32_t count, zero_point;
    npuc_scale scale;
    npuc_range range;
} npuc_rsqrt_16_params;

NPUC_KERNEL void npuc_rsqrt_16(const npuc_rsqrt_16_params *p, const void *input, void *output) {
    for (int32_t i = 0; i < p->count; i++) {
        const int32_t x = ((const int16_t *)input)[i] - p->zero_point;
        const npuc_scale inverse = npuc_inverse_sqrt(x);
        const int32_t root = npuc_rescale(1, inverse.multiplier, inverse.shift + 20);
        const int32_t y = x > 0 ? npuc_finish(npuc_apply(root, p->scale), p->range) : p->range.high;
        ((int16_t *)output)[i] = (int16_t)y;
    }
}

#endif
