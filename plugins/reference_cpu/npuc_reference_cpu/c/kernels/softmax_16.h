/* Softmax of 16-bit values. */
#ifndef NPUC_SOFTMAX_16_H
#define NPUC_SOFTMAX_16_H

#include "fixedpoint.h"
#include "interpolate.h"

/* The tables are of exp(x) over [-10, 0] and of 1 / (1 + x) over [0, 1]. */
typedef struct {
    int32_t rows, depth;
    npuc_scale scale;
    const int16_t *powers, *inverses;
} npuc_softmax_16_params;

NPUC_KERNEL void npuc_softmax_16(const npuc_softmax_16_params *p, const void *input, void *output) {
    const int16_t *in = input;
    int16_t *out = output;
    for (int32_t row = 0; row < p->rows; row++, in += p->depth, out += p->depth) {
        int32_t most = INT16_MIN;
        int64_t sum = 0;
        for (int32_t i = 0; i < p->depth; i++) most = npuc_max(most, in[i]);
        for (int32_t i = 0; i < p->depth; i++) {
            const int32_t scaled = npuc_wrapping_add(npuc_apply(in[i] - most, p->scale), INT16_MAX);
            out[i] = (int16_t)npuc_interpolate(p->powers, npuc_saturate16(scaled));
            sum += out[i];
        }
        int32_t bits = 1;
        while (sum >> (bits + 1)) bits++;
        const int32_t normal = (int32_t)((sum * (1 << 17) >> bits) + 1) >> 1;
        const int64_t inverse = npuc_interpolate(p->inverses, npuc_saturate16(normal - (3 << 15)));
        for (int32_t i = 0; i < p->depth; i++) {
            const int64_t share = (((out[i] * inverse) >> (bits - 1)) + 1) >> 1;
            out[i] = (int16_t)npuc_clamp64(share, 0, INT16_MAX);
        }
    }
}

#endif
