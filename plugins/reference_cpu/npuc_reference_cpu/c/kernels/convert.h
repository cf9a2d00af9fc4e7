/* Conversions between floats and integers, and between types of integer. */
#ifndef NPUC_CONVERT_H
#define NPUC_CONVERT_H

#include "real.h"

/* Element i is in channel i / inner % channels, and each channel has a scale and a zero point. */
typedef struct {
    int32_t count, inner, channels;
    npuc_type type;
    const float *scales;
    const int32_t *zero_points;
    int32_t low, high;
} npuc_quantization;

/* Towards zero, saturating. NaN gives the least value. */
NPUC_INLINE int64_t npuc_to_integer(float x) {
    if (npuc_abs(x) < 2147483648.0f) return (int32_t)x;
    return npuc_abs(x) < 9223372036854775808.0f ? (int64_t)x : x > 0 ? INT64_MAX : INT64_MIN;
}

/* To any type, with a scale for each channel. */
NPUC_KERNEL void npuc_quantize(const npuc_quantization *p, const void *input, void *output) {
    for (int32_t i = 0; i < p->count; i++) {
        const int32_t c = i / p->inner % p->channels;
        const int64_t zero = p->zero_points[c];
        const int64_t steps = npuc_to_integer(npuc_round(((const float *)input)[i] / p->scales[c]));
        npuc_store64(output, i, p->type, npuc_clamp64(steps, p->low - zero, p->high - zero) + zero);
    }
}

/* To 8 or 16 bits with one scale, as at the input of a model. */
NPUC_KERNEL void npuc_quantize_short(const npuc_quantization *restrict p, const void *input,
                                     void *output) {
    const int32_t zero = *p->zero_points;
    const float scale = *p->scales, low = (float)(p->low - zero), high = (float)(p->high - zero);
    for (int32_t i = 0; i < p->count; i++) {
        const float steps = ((const float *)input)[i] / scale;
        const int32_t halves = (int32_t)(2 * (steps > low ? steps < high ? steps : high : low));
        npuc_store(output, i, p->type, ((halves + (halves > 0)) >> 1) + zero);
    }
}

/* The integer is exact as a float, so the product rounds just once. */
NPUC_KERNEL void npuc_dequantize(const npuc_quantization *restrict p, const void *input,
                                 void *output) {
    for (int32_t i = 0; i < p->count; i++) {
        const int32_t c = p->channels > 1 ? i / p->inner % p->channels : 0;
        const int32_t steps = npuc_load(input, i, p->type) - p->zero_points[c];
        ((float *)output)[i] = (float)steps * p->scales[c];
    }
}

NPUC_KERNEL void npuc_cast(const void *input, npuc_type from, void *output, npuc_type to,
                           int32_t to_boolean, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        if (to_boolean) npuc_store(output, i, to, npuc_loadf(input, i, from) != 0);
        else if (to == NPUC_FLOAT32) ((float *)output)[i] = npuc_loadf(input, i, from);
        else if (from != NPUC_FLOAT32) npuc_store64(output, i, to, npuc_load64(input, i, from));
        else npuc_store64(output, i, to, npuc_to_integer(((const float *)input)[i]));
    }
}

#endif
