/* The fixed-point reciprocal of softmax and division. */
#ifndef NPUC_RECIPROCAL_H
#define NPUC_RECIPROCAL_H

#include "fixedpoint.h"

/* 1 / (1 + x) in Q0.31, by three steps of Newton's method in Q2.29 from 48/17 - 32/17 d. */
NPUC_KERNEL int32_t npuc_one_over_one_plus(int32_t x) {
    const int32_t d = (x >> 1) + (1 << 30);
    int32_t guess = 1515870810 + npuc_high_multiply(d, -1010580540);
    for (int step = 0; step < 3; step++) {
        const int32_t error = (1 << 29) - npuc_high_multiply(d, guess);
        guess += npuc_saturating_shift(npuc_high_multiply(guess, error), 2);
    }
    return npuc_saturating_shift(guess, 1);
}

/* 1 / x, for a positive integer. */
NPUC_INLINE npuc_scale npuc_reciprocal(int32_t x) {
    const int32_t spare = npuc_leading_zeros((uint32_t)x);
    const int32_t fraction = (int32_t)((uint32_t)x << spare & INT32_MAX);
    const npuc_scale inverse = {npuc_one_over_one_plus(fraction), spare - 31};
    return inverse;
}

#endif
