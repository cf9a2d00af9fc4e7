/* Pools of integers. Padding counts for nothing: a window at the border has fewer elements. */
#ifndef NPUC_POOL_H
#define NPUC_POOL_H

#include "window.h"

typedef struct {
    npuc_window window;
    int32_t low, high;
} npuc_pool_params;

NPUC_INLINE int32_t npuc_mean(int32_t sum, const npuc_span *span) {
    const int32_t count = npuc_max(span->rows * span->columns, 1);
    return npuc_wrapping_add(sum, sum > 0 ? count / 2 : -(count / 2)) / count;
}

NPUC_INLINE int32_t npuc_pool_one(const npuc_window *window, const npuc_span *span,
                                  const void *input, int32_t c, npuc_type type, int average) {
    const int32_t step = npuc_step_x(window), skip = npuc_step_y(window) - span->columns * step;
    int32_t result = average ? 0 : INT32_MIN;
    for (int32_t y = span->rows, i = span->input + c; y > 0; y--, i += skip) {
        uint32_t n = (uint32_t)span->columns;
        do {
            const int32_t value = npuc_load(input, i, type);
            result = average ? npuc_wrapping_add(result, value) : npuc_max(result, value);
            i += step;
            NPUC_OPAQUE(i);
        } while (--n);
    }
    return average ? npuc_mean(result, span) : result;
}

#if NPUC_HELIUM
/* Vectors of int8 channels, at one pixel. Each returns the first channel that it leaves undone. */
NPUC_INLINE int32_t npuc_max_lanes(const npuc_pool_params *p, const npuc_span *span,
                                   const int8_t *input, int8_t *output) {
    int32_t c = 0;
    for (; c < p->window.depth; c += 16) {
        const mve_pred16_t lanes = vctp8q((uint32_t)(p->window.depth - c));
        int8x16_t most = vdupq_n_s8((int8_t)p->low);
        for (int32_t y = 0; y < span->rows; y++) {
            int32_t i = span->input + y * npuc_step_y(&p->window) + c;
            for (int32_t n = span->columns; n > 0; n--, i += npuc_step_x(&p->window))
                most = vmaxq_s8(most, vldrbq_z_s8(input + i, lanes));
        }
        vstrbq_p_s8(output + c, vminq_s8(most, vdupq_n_s8((int8_t)p->high)), lanes);
    }
    return c;
}

NPUC_INLINE int32_t npuc_mean_lanes(const npuc_pool_params *p, const npuc_span *span,
                                    const int8_t *input, int8_t *output) {
    int32_t c = 0;
    for (; c + 4 <= p->window.depth; c += 4) {
        int32x4_t total = vdupq_n_s32(0);
        for (int32_t y = 0; y < span->rows; y++) {
            int32_t i = span->input + y * npuc_step_y(&p->window) + c;
            for (int32_t n = span->columns; n > 0; n--, i += npuc_step_x(&p->window))
                total = vaddq_s32(total, vldrbq_s32(input + i));
        }
        int32_t sums[4];
        vstrwq_s32(sums, total);
        for (int32_t i = 0; i < 4; i++)
            output[c + i] = (int8_t)npuc_clamp(npuc_mean(sums[i], span), p->low, p->high);
    }
    return c;
}
#endif

NPUC_INLINE void npuc_pool_of(const npuc_pool_params *p, const void *input, void *output,
                              npuc_type type, int average) {
    const npuc_window *window = &p->window;
    npuc_span span = {0};
    for (int32_t pixel = 0; pixel < npuc_pixels(window); pixel++) {
        npuc_slide_to(window, pixel, &span);
        const int32_t start = pixel * window->depth;
        int32_t c = 0;
#if NPUC_HELIUM
        if (type == NPUC_INT8)
            c = average ? npuc_mean_lanes(p, &span, input, (int8_t *)output + start)
                        : npuc_max_lanes(p, &span, input, (int8_t *)output + start);
#endif
        for (; c < window->depth; c++) {
            const int32_t value = npuc_pool_one(window, &span, input, c, type, average);
            npuc_store(output, start + c, type, npuc_clamp(value, p->low, p->high));
        }
    }
}

#define NPUC_POOL(name, type, average)                                                        \
    NPUC_KERNEL void name(const npuc_pool_params *restrict p, const void *input, void *output) { \
        npuc_pool_of(p, input, output, type, average);                                        \
    }

NPUC_POOL(npuc_average_pool_2d_int8, NPUC_INT8, 1)
NPUC_POOL(npuc_average_pool_2d_uint8, NPUC_UINT8, 1)
NPUC_POOL(npuc_average_pool_2d_int16, NPUC_INT16, 1)
NPUC_POOL(npuc_max_pool_2d_int8, NPUC_INT8, 0)
NPUC_POOL(npuc_max_pool_2d_uint8, NPUC_UINT8, 0)
NPUC_POOL(npuc_max_pool_2d_int16, NPUC_INT16, 0)

#endif
