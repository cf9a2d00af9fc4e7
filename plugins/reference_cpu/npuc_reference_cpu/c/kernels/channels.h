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

NPUC_INLINE int32_t npuc_finish_channel(const npuc_channels *p, int32_t c, int64_t sum) {
    sum = (int64_t)((uint64_t)sum + (uint64_t)p->biases[c]);
    if (p->wide) return npuc_finish(npuc_rescale64(sum, p->multipliers[c], p->shifts[c]), p->range);
    return npuc_finish(npuc_rescale((int32_t)sum, p->multipliers[c], p->shifts[c]), p->range);
}

#endif
