/* Conversions to and from 16-bit floats, which not every processor or compiler has. */
#ifndef NPUC_HALF_H
#define NPUC_HALF_H

#include "base.h"

typedef union {
    float real;
    uint32_t bits;
} npuc_single;

NPUC_KERNEL void npuc_from_half(const void *input, void *output, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        const uint32_t half = ((const uint16_t *)input)[i], size = half & 0x7FFF;
        npuc_single x;
        if (size < 0x400) x.real = (float)size / 16777216.0f;
        else x.bits = (size << 13) + ((size < 0x7C00 ? 112u : 224u) << 23);
        x.bits |= half >> 15 << 31;
        ((float *)output)[i] = x.real;
    }
}

/* To the nearest, or of two such to the even one. */
NPUC_KERNEL void npuc_to_half(const void *input, void *output, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        npuc_single x = {((const float *)input)[i]};
        const uint32_t sign = x.bits >> 31 << 15, size = x.bits &= 0x7FFFFFFF;
        uint32_t half;
        if (size >= 143u << 23) half = size > 255u << 23 ? 0x7E00 : 0x7C00;
        else if (size >= 113u << 23) half = (size - (112u << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
        else {
            /* Floats just above one half are as far apart as the smallest 16-bit ones. */
            x.real += 0.5f;
            half = x.bits - (126u << 23);
        }
        ((uint16_t *)output)[i] = (uint16_t)(sign | half);
    }
}

#endif
