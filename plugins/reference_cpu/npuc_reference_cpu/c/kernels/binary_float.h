/* Arithmetic and comparisons on floats. */
#ifndef NPUC_BINARY_FLOAT_H
#define NPUC_BINARY_FLOAT_H

#include "binary.h"
#include "real.h"

typedef struct {
    npuc_walk walk;
    npuc_operation operation;
    float low, high;
} npuc_binary_float_params;

/* floor(a / b), with the quotient taken in double. */
NPUC_INLINE float npuc_floor_divide(float a, float b) {
    const double quotient = (double)a / (double)b;
    const float whole = npuc_trunc((float)quotient);
    return (double)whole > quotient && npuc_abs(whole) < 16777216.0f ? whole - 1 : whole;
}

NPUC_INLINE float npuc_combine_floats(const npuc_binary_float_params *p, float a, float b) {
    switch (p->operation) {
    case NPUC_ADD: return npuc_clampf(a + b, p->low, p->high);
    case NPUC_SUB: return npuc_clampf(a - b, p->low, p->high);
    case NPUC_MUL: return npuc_clampf(a * b, p->low, p->high);
    case NPUC_DIV: return npuc_clampf(a / b, p->low, p->high);
    case NPUC_FLOOR_DIV: return npuc_floor_divide(a, b);
    case NPUC_FLOOR_MOD: return (float)((double)a - (double)b * (double)npuc_floor_divide(a, b));
    case NPUC_MAXIMUM: return a > b ? a : b;
    case NPUC_MINIMUM: return a < b ? a : b;
    case NPUC_PRELU: return a >= 0 ? a : a * b;
    default: return (a - b) * (a - b);
    }
}

NPUC_KERNEL void npuc_binary_float(const npuc_binary_float_params *p, const void *a, const void *b,
                                   void *output) {
    for (int32_t row = 0, i = 0; row < p->walk.rows; row++) {
        npuc_place at = npuc_row(&p->walk, row);
        for (int32_t n = p->walk.length; n > 0; n--, i++) {
            const float x = ((const float *)a)[at.a], y = ((const float *)b)[at.b];
            at.a += p->walk.step_a, at.b += p->walk.step_b;
            if (p->operation < NPUC_EQUAL) ((float *)output)[i] = npuc_combine_floats(p, x, y);
            else ((uint8_t *)output)[i] = (uint8_t)npuc_compare(p->operation, x < y, x == y, x > y);
        }
    }
}

#endif
