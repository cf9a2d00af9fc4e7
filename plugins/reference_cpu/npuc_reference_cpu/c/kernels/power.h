/* POW and ATAN2 of floats, and the normalization that needs a power. */
#ifndef NPUC_POWER_H
#define NPUC_POWER_H

#include "real.h"
#include "walk.h"

typedef struct {
    npuc_walk walk;
} npuc_pairs;

NPUC_KERNEL float npuc_raise(float x, float y) {
    const int is_whole = npuc_trunc(y) == y, is_odd = is_whole && npuc_trunc(y / 2) != y / 2;
    if (x < 0 && !is_whole && x != -npuc_infinity()) return npuc_nan();
    float size = 1;
    if (y != 0 && npuc_abs(x) != 1)
        size = (float)npuc_exp_double((double)y * npuc_log_double(npuc_abs(x)));
    return is_odd && npuc_to_bits(x) >> 63 ? -size : size;
}

/* By Euler's series, within the first eighth of a turn. */
NPUC_KERNEL float npuc_atan2(float y, float x) {
    if (x != x || y != y) return npuc_nan();
    const double quarter = 1.57079632679489662, rise = npuc_abs(y), run = npuc_abs(x);
    const double z = rise == run ? rise != 0 : rise < run ? rise / run : run / rise;
    double angle = 1;
    for (int n = 96; n > 0; n -= 2) angle = 1 + angle * z * z / (1 + z * z) * n / (n + 1);
    angle *= z / (1 + z * z);
    if (rise > run) angle = quarter - angle;
    if (npuc_to_bits(x) >> 63) angle = 2 * quarter - angle;
    return (float)(npuc_to_bits(y) >> 63 ? -angle : angle);
}

NPUC_KERNEL void npuc_map_pairs(float (*function)(float, float), const npuc_pairs *p, const void *a,
                                const void *b, void *output) {
    for (int32_t i = 0; i < p->walk.rows * p->walk.length; i++) {
        const npuc_place at = npuc_element(&p->walk, i);
        ((float *)output)[i] = function(((const float *)a)[at.a], ((const float *)b)[at.b]);
    }
}

NPUC_KERNEL void npuc_local_response(int32_t radius, float bias, float alpha, float beta,
                                     int32_t depth, int32_t count, const void *input,
                                     void *output) {
    for (int32_t i = 0; i < count; i++) {
        const int32_t c = i % depth;
        const float *x = (const float *)input + i;
        float sum = 0;
        for (int32_t n = -npuc_min(radius, c); n < npuc_min(radius, depth - c); n++)
            sum += x[n] * x[n];
        ((float *)output)[i] = *x * npuc_raise(bias + alpha * sum, -beta);
    }
}

#endif
