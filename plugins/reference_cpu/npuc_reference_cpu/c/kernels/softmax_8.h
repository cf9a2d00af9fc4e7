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

/* A row's maximum, and the sum of its powers in Q12.19. A long, flat row can pass 32 bits. */
typedef struct {
    int32_t most;
    int64_t sum;
} npuc_powers;

NPUC_INLINE int32_t npuc_power(const npuc_softmax_8_params *p, const void *input, int32_t i,
                               int32_t most) {
    return p->powers[npuc_min(most - npuc_load(input, i, p->input_type), p->farthest)];
}

NPUC_INLINE npuc_powers npuc_sum_powers(const npuc_softmax_8_params *p, const void *input,
                                        int32_t start) {
    npuc_powers row = {INT32_MIN, 0};
    for (int32_t i = start; i < start + p->depth; i++)
        row.most = npuc_max(row.most, npuc_load(input, i, p->input_type));
    for (int32_t i = start; i < start + p->depth; i++)
        row.sum += npuc_round_shift(npuc_power(p, input, i, row.most), 12);
    return row;
}

NPUC_KERNEL void npuc_softmax_8(const npuc_softmax_8_params *p, const void *input, void *output) {
    for (int32_t start = 0; start < p->rows * p->depth; start += p->depth) {
        npuc_powers row = npuc_sum_powers(p, input, start);
        int32_t bits = 31 - 19 - p->bits;
        for (; row.sum > INT32_MAX; row.sum >>= 1) bits++;
        const npuc_scale inverse = npuc_reciprocal((int32_t)row.sum);
        bits -= inverse.shift;
        for (int32_t i = start; i < start + p->depth; i++) {
            const int32_t power = npuc_power(p, input, i, row.most);
            const int32_t share = npuc_high_multiply(inverse.multiplier, power);
            const int32_t rounded = bits > 31 ? 0 : npuc_round_shift(share, bits);
            npuc_store(output, i, p->output_type, npuc_finish(rounded, p->range));
        }
    }
}

#endif
