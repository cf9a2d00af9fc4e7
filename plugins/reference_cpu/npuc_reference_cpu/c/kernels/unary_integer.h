/* Functions of one integer that is too wide for a table. */
#ifndef NPUC_UNARY_INTEGER_H
#define NPUC_UNARY_INTEGER_H

#include "real.h"

typedef enum { NPUC_ABS, NPUC_NEG, NPUC_SIGN } npuc_signing;

/* On stored values. The least one wraps. */
NPUC_KERNEL void npuc_change_sign(npuc_signing signing, npuc_type type, const void *input,
                                  void *output, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        int64_t x = npuc_load64(input, i, type);
        if (signing == NPUC_SIGN) x = (x > 0) - (x < 0);
        else if (signing == NPUC_NEG || x < 0) x = (int64_t)(0 - (uint64_t)x);
        npuc_store64(output, i, type, x);
    }
}

/* It rounds towards zero, and takes what is negative for zero. */
NPUC_KERNEL void npuc_sqrt_16(const void *input, float input_scale, int32_t input_zero_point,
                              void *output, float scale, int32_t zero_point, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        const int32_t x = npuc_max(((const int16_t *)input)[i] - input_zero_point, 0);
        const float steps = npuc_sqrt(input_scale * (float)x) / scale;
        const int32_t stored = (int32_t)npuc_clampf(steps, 0, 65535) + zero_point;
        ((int16_t *)output)[i] = (int16_t)npuc_min(stored, INT16_MAX);
    }
}

#endif
