/* Pools of integers. Padding counts for nothing: a window at the border has fewer elements. */
#ifndef NPUC_POOL_H
#define NPUC_POOL_H

#include "window.h"

typedef struct {
    npuc_window window;
    npuc_type type;
    int32_t average, low, high;
} npuc_pool_params;

NPUC_INLINE int32_t npuc_pool_one(const npuc_pool_params *p, npuc_view view, const void *input,
                                  npuc_type type) {
    const int32_t step_y = npuc_step_y(&p->window), step_x = npuc_step_x(&p->window);
    int32_t sum = 0, most = INT32_MIN;
    for (int32_t y = 0; y < view.rows; y++)
        for (int32_t x = 0, i = view.input + y * step_y; x < view.columns; x++, i += step_x) {
            const int32_t value = npuc_load(input, i, type);
            sum = npuc_wrapping_add(sum, value);
            most = npuc_max(most, value);
        }
    if (!p->average) return most;
    const int32_t count = npuc_max(view.rows * view.columns, 1);
    return npuc_wrapping_add(sum, sum > 0 ? count / 2 : -(count / 2)) / count;
}

NPUC_KERNEL void npuc_pool(const npuc_pool_params *p, const void *input, void *output) {
    const npuc_window *window = &p->window;
    for (int32_t row = 0, i = 0; row < window->batches * window->y.output; row++)
        for (int32_t column = 0; column < window->x.output; column++) {
            npuc_view view = npuc_view_at(window, row, column);
            for (int32_t c = 0; c < window->depth; c++, view.input++) {
                /* The commonest type gets a loop of its own. */
                const int32_t value = p->type == NPUC_INT8
                                          ? npuc_pool_one(p, view, input, NPUC_INT8)
                                          : npuc_pool_one(p, view, input, p->type);
                npuc_store(output, i++, p->type, npuc_clamp(value, p->low, p->high));
            }
        }
}

#endif
