/* L2 normalization of 8-bit values, to a scale of 1/128. */
#ifndef NPUC_L2_NORMALIZE_H
#define NPUC_L2_NORMALIZE_H

#include "fixedpoint.h"

typedef struct {
    int32_t rows, depth;
    npuc_type type;
    int32_t zero_point;
    npuc_range range;
} npuc_l2_normalize_params;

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

NPUC_KERNEL void npuc_l2_normalize(const npuc_l2_normalize_params *p, const void *input,
                                   void *output) {
    for (int32_t start = 0; start < p->rows * p->depth; start += p->depth) {
        int32_t sum = 0;
        for (int32_t i = start; i < start + p->depth; i++) {
            const int32_t x = npuc_load(input, i, p->type) - p->zero_point;
            sum = npuc_wrapping_add(sum, x * x);
        }
        /* The factor of 128 joins the value for uint8, and the shift for int8. */
        npuc_scale scale = npuc_inverse_sqrt(sum);
        const int32_t gain = p->type == NPUC_UINT8 ? 128 : 1;
        if (gain == 1) scale.shift += 7;
        for (int32_t i = start; i < start + p->depth; i++) {
            const int32_t x = (npuc_load(input, i, p->type) - p->zero_point) * gain;
            npuc_store(output, i, p->type, npuc_finish(npuc_apply(x, scale), p->range));
        }
    }
}

#endif
