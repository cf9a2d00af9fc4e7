/* How weighted sums of up to 64 bits become outputs. */
#ifndef NPUC_CHANNELS_H
#define NPUC_CHANNELS_H

#include "fixedpoint.h"

/* One entry for each output channel. A layer that is not `wide` has sums of 32 bits. */
typedef struct {
    const int64_t *biases;
    const int32_t *multipliers;
    const int8_t *shifts;
    int32_t wide;
    npuc_range range;
} npuc_channels;

NPUC_INLINE int64_t npuc_wrapping_add64(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

NPUC_INLINE int32_t npuc_finish_channel(const npuc_channels *p, int32_t c, int64_t sum) {
    sum = npuc_wrapping_add64(sum, p->biases[c]);
    if (p->wide) return npuc_finish(npuc_rescale64(sum, p->multipliers[c], p->shifts[c]), p->range);
    return npuc_finish(npuc_rescale((int32_t)sum, p->multipliers[c], p->shifts[c]), p->range);
}

NPUC_INLINE void npuc_finish_run(const npuc_channels *p, int32_t first, uint32_t count,
                                 const int32_t *sums, const int64_t *biases, int16_t *output,
                                 int wide) {
    const int32_t *multipliers = p->multipliers + first;
    const int8_t *shifts = p->shifts + first;
    for (; count; count--) {
        const int64_t sum = npuc_wrapping_add64(*sums++, *biases++);
        const int32_t scaled = wide ? npuc_rescale64(sum, *multipliers++, *shifts++)
                                    : npuc_rescale((int32_t)sum, *multipliers++, *shifts++);
        *output++ = (int16_t)npuc_finish(scaled, p->range);
    }
}

/* For `count` channels of int16 from `first`. `biases` replace the layer's own. */
NPUC_KERNEL void npuc_finish_16(const npuc_channels *restrict p, int32_t first, uint32_t count,
                                const int32_t *sums, const int64_t *biases, int16_t *output) {
    if (p->wide) npuc_finish_run(p, first, count, sums, biases, output, 1);
    else npuc_finish_run(p, first, count, sums, biases, output, 0);
}

#endif
