/* Softmax of 8-bit values. */
#ifndef NPUC_SOFTMAX_8_H
#define NPUC_SOFTMAX_8_H

#include "reciprocal.h"

/* `powers` has exp in Q0.31 for each distance below a row's maximum up to `farthest`, which stands
 * for all beyond it too. The output has `bits` bits. */
typedef struct {
    int32_t rows, depth;
    npuc_type input_type, output_type;
    const int32_t *powers;
    int32_t farthest, bits;
    npuc_range range;
} npuc_softmax_8_params;

NPUC_KERNEL void npuc_softmax_8(const npuc_softmax_8_params *p, const void *input, void *output) {
    for (int32_t start = 0; start < p->rows * p->depth; start += p->depth) {
        const int32_t end = start + p->depth;
        int32_t most = INT32_MIN;
        int64_t sum = 0;
        for (int32_t i = start; i < end; i++)
            most = npuc_max(most, npuc_load(input, i, p->input_type));
        for (int32_t i = start; i < end; i++) {
            const int32_t distance = most - npuc_load(input, i, p->input_type);
            sum += npuc_round_shift(p->powers[npuc_min(distance, p->farthest)], 12);
        }
        /* The sum is in Q12.19. A very long, flat row can pass 32 bits. */
        int32_t bits = 31 - 19 - p->bits;
        for (; sum > INT32_MAX; sum >>= 1) bits++;
        const npuc_scale inverse = npuc_reciprocal((int32_t)sum);
        bits -= inverse.shift;
        for (int32_t i = start; i < end; i++) {
            const int32_t distance = most - npuc_load(input, i, p->input_type);
            const int32_t power = p->powers[npuc_min(distance, p->farthest)];
            const int32_t share = npuc_high_multiply(inverse.multiplier, power);
            const int32_t rounded = bits > 31 ? 0 : npuc_round_shift(share, bits);
            npuc_store(output, i, p->output_type, npuc_finish(rounded, p->range));
        }
    }
}

#endif
