/* Functions of 16-bit values, from tables of 513 samples. */
#ifndef NPUC_INTERPOLATE_H
#define NPUC_INTERPOLATE_H

#include "base.h"

NPUC_INLINE int32_t npuc_interpolate(const int16_t *table, int32_t x) {
    const int16_t *sample = table + 256 + (x >> 7);
    return sample[0] + (((int16_t)(sample[1] - sample[0]) * (x & 127) + 64) >> 7);
}

NPUC_KERNEL void npuc_lookup_16(const int16_t *table, const void *input, void *output,
                                int32_t count) {
    for (int32_t i = 0; i < count; i++)
        ((int16_t *)output)[i] = (int16_t)npuc_interpolate(table, ((const int16_t *)input)[i]);
}

#endif
