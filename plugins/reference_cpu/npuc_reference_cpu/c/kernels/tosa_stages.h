/* What TOSA's operators do to their inputs first, and to their results last. */
#ifndef NPUC_TOSA_STAGES_H
#define NPUC_TOSA_STAGES_H

#include "base.h"

typedef struct {
    npuc_type type;
    int32_t zero_point, headroom, multiplier, shift, rounds_twice;
} npuc_tosa_input;

/* Element i has the multiplier and the shift of channel i / inner % channels. */
typedef struct {
    npuc_type type;
    int32_t channels, inner;
    const int32_t *multipliers;
    const int8_t *shifts;
    int32_t rounds_twice, zero_point;
    int64_t low, high;
} npuc_tosa_output;

NPUC_INLINE int64_t npuc_tosa_scale(int64_t x, int32_t multiplier, int32_t shift, int32_t twice) {
    int64_t nudge = (int64_t)1 << shift >> 1;
    if (twice && shift > 31) nudge += x < 0 ? -(1 << 30) : 1 << 30;
    return (int64_t)((uint64_t)x * (uint64_t)multiplier + (uint64_t)nudge) >> shift;
}

NPUC_INLINE int32_t npuc_tosa_centred(const npuc_tosa_input *p, const void *data, int32_t i) {
    return npuc_load(data, i, p->type) - p->zero_point;
}

NPUC_KERNEL int64_t npuc_tosa_load(const npuc_tosa_input *p, const void *data, int32_t i) {
    const int64_t x = (npuc_load64(data, i, p->type) - p->zero_point) * ((int64_t)1 << p->headroom);
    return npuc_tosa_scale(x, p->multiplier, p->shift, p->rounds_twice);
}

NPUC_KERNEL void npuc_tosa_store(const npuc_tosa_output *p, void *data, int32_t i, int64_t x) {
    const int32_t channel = i / p->inner % p->channels;
    x = npuc_tosa_scale(x, p->multipliers[channel], p->shifts[channel], p->rounds_twice);
    npuc_store64(data, i, p->type, npuc_clamp64(x + p->zero_point, p->low, p->high));
}

NPUC_INLINE int64_t npuc_tosa_saturate(int64_t x) { return npuc_clamp64(x, INT32_MIN, INT32_MAX); }

#endif
