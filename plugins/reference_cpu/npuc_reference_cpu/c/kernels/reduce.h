/* Reductions along any axes. */
#ifndef NPUC_REDUCE_H
#define NPUC_REDUCE_H

#include "fixedpoint.h"
#include "walk.h"

typedef enum { NPUC_SUM, NPUC_PRODUCT, NPUC_GREATEST, NPUC_LEAST } npuc_fold;

/* `kept` visits the first input element of each output, and `reduced` the rest from there. A plain
 * result is divided by `divisor`; a quantized sum is scaled, and a product after each factor. An
 * arg-max or arg-min stores where the first extreme is. */
typedef struct {
    npuc_walk kept, reduced;
    npuc_fold fold;
    npuc_type input_type, output_type;
    int32_t gives_position, divisor, is_quantized, zero_point;
    npuc_scale scale;
    npuc_range range;
} npuc_reduce_params;

NPUC_KERNEL void npuc_reduce(const npuc_reduce_params *p, const void *input, void *output) {
    const npuc_walk *reduced = &p->reduced;
    for (int32_t i = 0; i < p->kept.rows * p->kept.length; i++) {
        const int32_t first = npuc_element(&p->kept, i).a;
        int64_t result = p->fold == NPUC_PRODUCT;
        int32_t position = 0;
        for (int32_t row = 0, n = 0; row < reduced->rows; row++) {
            int32_t at = first + npuc_row(reduced, row).a;
            for (int32_t end = n + reduced->length; n < end; n++, at += reduced->step_a) {
                const int64_t x = npuc_load64(input, at, p->input_type) - p->zero_point;
                if (p->fold == NPUC_SUM) result = (int64_t)((uint64_t)result + (uint64_t)x);
                else if (p->fold == NPUC_PRODUCT && p->is_quantized && n)
                    result = npuc_rescale64(result * x, p->scale.multiplier, p->scale.shift);
                else if (p->fold == NPUC_PRODUCT)
                    result = (int64_t)((uint64_t)result * (uint64_t)x);
                else if (n == 0 || (p->fold == NPUC_GREATEST ? x > result : x < result))
                    result = x, position = n;
            }
        }
        if (p->is_quantized && p->fold == NPUC_PRODUCT)
            result =
                npuc_finish(npuc_rescale64(result, p->scale.multiplier, p->scale.shift), p->range);
        else if (p->is_quantized)
            result = npuc_finish(npuc_apply((int32_t)result, p->scale), p->range);
        else if (p->divisor > 1) result /= p->divisor;
        npuc_store64(output, i, p->output_type, p->gives_position ? position : result);
    }
}

NPUC_KERNEL void npuc_reduce_float(const npuc_reduce_params *p, const void *input, void *output) {
    for (int32_t i = 0; i < p->kept.rows * p->kept.length; i++) {
        const float *values = (const float *)input + npuc_element(&p->kept, i).a;
        float result = p->fold == NPUC_PRODUCT;
        int32_t position = 0;
        for (int32_t n = 0; n < p->reduced.rows * p->reduced.length; n++) {
            const float x = values[npuc_element(&p->reduced, n).a];
            if (p->fold == NPUC_SUM) result += x;
            else if (p->fold == NPUC_PRODUCT) result *= x;
            else if (n == 0 || (p->fold == NPUC_GREATEST ? x > result : x < result))
                result = x, position = n;
        }
        if (p->gives_position) npuc_store64(output, i, p->output_type, position);
        else ((float *)output)[i] = result / (float)p->divisor;
    }
}

#endif
