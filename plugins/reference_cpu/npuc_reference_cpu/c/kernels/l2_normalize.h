/* L2 normalization of 8-bit values, to a scale of 1/128. */
#ifndef NPUC_L2_NORMALIZE_H
#define NPUC_L2_NORMALIZE_H

#include "rsqrt.h"

typedef struct {
    int32_t rows, depth;
    npuc_type type;
    int32_t zero_point;
    npuc_range range;
} npuc_l2_normalize_params;

NPUC_KERNEL void npuc_l2_normalize(const npuc_l2_normalize_params *p, const void *input,
                                   void *output) {
    for (int32_t start = 0; start < p->rows * p->depth; start += p->depth) {
        int32_t sum = 0;
        for (int32_t i = start; i < start + p->depth; i++) {
            const int32_t x = npuc_load(input, i, p->type) - p->zero_point;
            sum = npuc_wrapping_add(sum, x * x);
        }
        /* The factor of 128 joins the value for uint8, and the shift for int8. */
        npuc_scale scale = npuc_inverse_sqrt(sum);
        const int32_t gain = p->type == NPUC_UINT8 ? 128 : 1;
        if (gain == 1) scale.shift += 7;
        for (int32_t i = start; i < start + p->depth; i++) {
            const int32_t x = (npuc_load(input, i, p->type) - p->zero_point) * gain;
            npuc_store(output, i, p->type, npuc_finish(npuc_apply(x, scale), p->range));
        }
    }
}

#endif
