/* Pools of floats. Padding counts for nothing: a window at the border has fewer elements. */
#ifndef NPUC_POOL_FLOAT_H
#define NPUC_POOL_FLOAT_H

#include "real.h"
#include "window.h"

typedef enum { NPUC_MAX_POOL_2D, NPUC_AVERAGE_POOL_2D, NPUC_L2_POOL_2D } npuc_pooling;

typedef struct {
    npuc_window window;
    npuc_pooling pooling;
    float low, high;
} npuc_pool_float_params;

NPUC_INLINE float npuc_pool_one_float(const npuc_pool_float_params *p, npuc_span span,
                                      const float *input) {
    float sum = 0, most = p->low;
    for (int32_t y = 0; y < span.rows; y++)
        for (int32_t x = 0; x < span.columns; x++) {
            const float value = input[y * npuc_step_y(&p->window) + x * npuc_step_x(&p->window)];
            sum += p->pooling == NPUC_L2_POOL_2D ? value * value : value;
            if (value > most) most = value;
        }
    if (p->pooling == NPUC_MAX_POOL_2D) return most;
    const float mean = sum / (float)(span.rows * span.columns);
    return p->pooling == NPUC_L2_POOL_2D ? npuc_sqrt(mean) : mean;
}

NPUC_KERNEL void npuc_pool_float(const npuc_pool_float_params *p, const void *input, void *output) {
    float *out = output;
    npuc_span span = {0};
    for (int32_t pixel = 0; pixel < npuc_pixels(&p->window); pixel++) {
        npuc_slide_to(&p->window, pixel, &span);
        for (int32_t c = 0; c < p->window.depth; c++) {
            const float value = npuc_pool_one_float(p, span, (const float *)input + span.input + c);
            *out++ = npuc_clampf(value, p->low, p->high);
        }
    }
}

#endif
