/* POW of floats. */
#ifndef NPUC_POWER_H
#define NPUC_POWER_H

#include "real.h"
#include "walk.h"

typedef struct {
    npuc_walk walk;
} npuc_pow_params;

NPUC_INLINE float npuc_raise(float x, float y) {
    const int is_whole = npuc_trunc(y) == y, is_odd = is_whole && npuc_trunc(y / 2) != y / 2;
    if (x < 0 && !is_whole && x != -npuc_infinity()) return npuc_nan();
    float size = 1;
    if (y != 0 && npuc_abs(x) != 1)
        size = (float)npuc_exp_double((double)y * npuc_log_double(npuc_abs(x)));
    return is_odd && npuc_to_bits(x) >> 63 ? -size : size;
}

NPUC_KERNEL void npuc_pow(const npuc_pow_params *p, const void *a, const void *b, void *output) {
    for (int32_t i = 0; i < p->walk.rows * p->walk.length; i++) {
        const npuc_place at = npuc_element(&p->walk, i);
        ((float *)output)[i] = npuc_raise(((const float *)a)[at.a], ((const float *)b)[at.b]);
    }
}

#endif
