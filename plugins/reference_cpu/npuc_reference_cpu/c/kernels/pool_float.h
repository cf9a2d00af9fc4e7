/* Pools of floats. Padding counts for nothing: a window at the border has fewer elements. */
#ifndef NPUC_POOL_FLOAT_H
#define NPUC_POOL_FLOAT_H

#include "window.h"

typedef struct {
    npuc_window window;
    int32_t average;
    float low, high;
} npuc_pool_float_params;

NPUC_KERNEL void npuc_pool_float(const npuc_pool_float_params *p, const void *input, void *output) {
    const npuc_window *window = &p->window;
    float *out = output;
    for (int32_t row = 0; row < window->batches * window->y.output; row++)
        for (int32_t column = 0; column < window->x.output; column++) {
            const npuc_view view = npuc_view_at(window, row, column);
            for (int32_t c = 0; c < window->depth; c++) {
                const float *in = (const float *)input + view.input + c;
                float sum = 0, most = p->low;
                for (int32_t y = 0; y < view.rows; y++)
                    for (int32_t x = 0; x < view.columns; x++) {
                        const float value = in[y * npuc_step_y(window) + x * npuc_step_x(window)];
                        sum += value;
                        if (value > most) most = value;
                    }
                const float count = (float)(view.rows * view.columns);
                *out++ = npuc_clampf(p->average ? sum / count : most, p->low, p->high);
            }
        }
}

#endif
