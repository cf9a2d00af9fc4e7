/* Rescaling of integers, with a factor for each sign: QUANTIZE, the RELUs, LEAKY_RELU and ABS. */
#ifndef NPUC_REQUANTIZE_H
#define NPUC_REQUANTIZE_H

#include "fixedpoint.h"

/* A value below the zero point is multiplied by `sign`, and scaled by `negative`. */
typedef struct {
    int32_t count;
    npuc_type input_type, output_type;
    int32_t zero_point, sign;
    npuc_scale positive, negative;
    npuc_range range;
} npuc_requantize_params;

NPUC_KERNEL void npuc_requantize(const npuc_requantize_params *p, const void *input, void *output) {
    for (int32_t i = 0; i < p->count; i++) {
        const int32_t x = npuc_wrapping_add(npuc_load(input, i, p->input_type), -p->zero_point);
        const int32_t y = x < 0 ? npuc_apply(x * p->sign, p->negative) : npuc_apply(x, p->positive);
        npuc_store(output, i, p->output_type, npuc_finish(y, p->range));
    }
}

#endif
