/* Log-softmax of 8-bit values, to a scale of 1/16 with 0 at the top of the range. */
#ifndef NPUC_LOG_SOFTMAX_8_H
#define NPUC_LOG_SOFTMAX_8_H

#include "softmax_8.h"

/* `to_exponent` takes a distance from a row's maximum to Q5.26, and `to_distance` takes it back. */
typedef struct {
    npuc_softmax_8_params softmax;
    npuc_scale to_exponent, to_distance;
} npuc_log_softmax_8_params;

/* log(x) from Q12.19 to Q5.26, for x >= 1: a power of two, and a rational function of the rest.
 * The constants are in Q0.31, and r stands for the fourth root of 2. */
NPUC_KERNEL int32_t npuc_log_of_sum(int32_t x) {
    const int32_t root_half = 1518500250, over_r = 1805811301, quarter = 1 << 23;
    const int32_t spare_a = npuc_leading_zeros((uint32_t)x) - 1;
    const int32_t spare_b = npuc_leading_zeros((uint32_t)npuc_high_multiply(x, root_half)) - 1;
    const int32_t mantissa_a =
        npuc_saturating_shift(npuc_high_multiply(x << spare_a, root_half), 1);
    const int32_t m = npuc_min(mantissa_a, npuc_saturating_shift(x, spare_b));
    const int32_t twos =
        npuc_max((11 - spare_a) * (1 << 25) + quarter, (12 - spare_b) * (1 << 25) - quarter);

    const int32_t p = (int32_t)(((int64_t)m + over_r + 1) >> 1), q = 2 * (m - over_r);
    const int32_t q2 = npuc_high_multiply(q, q);
    const int32_t cubic = npuc_high_multiply(npuc_high_multiply(q, q2), 117049297 /* 11 r / 240 */);
    const int32_t series =
        1057819769 /* 2 / r - r */ + q + npuc_high_multiply(q2, 127690142 /* r / 20 */);
    const int32_t below =
        npuc_high_multiply(p, series) + npuc_high_multiply(q, 638450708 /* r / 4 */);
    const int32_t above = npuc_round_shift(npuc_high_multiply(q, m) + cubic, 6);
    const int32_t ratio = npuc_high_multiply(above, npuc_one_over_one_plus(below));
    return npuc_saturating_shift(npuc_high_multiply(twos, 1488522236 /* log 2 */) + ratio, 1);
}

NPUC_KERNEL void npuc_log_softmax_8(const npuc_log_softmax_8_params *params, const void *input,
                                    void *output) {
    const npuc_softmax_8_params *p = &params->softmax;
    for (int32_t start = 0; start < p->rows * p->depth; start += p->depth) {
        const npuc_powers row = npuc_sum_powers(p, input, start);
        const int32_t log_sum = npuc_log_of_sum((int32_t)npuc_clamp64(row.sum, 0, INT32_MAX));
        const int32_t underflow = npuc_apply(log_sum + INT32_MIN, params->to_distance);
        for (int32_t i = start; i < start + p->depth; i++) {
            const int32_t distance = npuc_load(input, i, p->input_type) - row.most;
            int32_t stored = p->range.low;
            if (distance > npuc_max(underflow, -p->farthest)) {
                const int32_t exponent = npuc_apply(distance, params->to_exponent);
                stored =
                    npuc_round_shift(npuc_wrapping_add(exponent, -log_sum), 22) + p->range.high;
            }
            npuc_store(output, i, p->output_type, npuc_clamp(stored, p->range.low, p->range.high));
        }
    }
}

#endif
