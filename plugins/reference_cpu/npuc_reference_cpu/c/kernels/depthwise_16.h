/* Depthwise convolution of 16-bit values, with one output channel for each input channel. */
#ifndef NPUC_DEPTHWISE_16_H
#define NPUC_DEPTHWISE_16_H

#include "channels.h"
#include "window.h"

/* `weights` is [tap][channel]. There are few enough taps that 32 bits hold their sum. */
typedef struct {
    npuc_window window;
    const int8_t *weights;
    npuc_channels finish;
} npuc_depthwise_16_params;

/* The sums of `lanes` channels, at most four, from channel c. */
NPUC_INLINE void npuc_depthwise_16_sums(const npuc_depthwise_16_params *p, npuc_view view,
                                        const int16_t *input, int32_t c, int32_t lanes,
                                        int32_t sums[4]) {
    const npuc_window *window = &p->window;
#if NPUC_HELIUM
    const mve_pred16_t used = vctp32q((uint32_t)lanes);
    int32x4_t total = vdupq_n_s32(0);
#else
    sums[0] = sums[1] = sums[2] = sums[3] = 0;
#endif
    for (int32_t y = 0; y < view.rows; y++)
        for (int32_t x = 0; x < view.columns; x++) {
            const int16_t *in = input + view.input + y * npuc_step_y(window) + c;
            const int8_t *w = p->weights + (view.tap + y * window->x.taps + x) * window->depth + c;
            in += x * npuc_step_x(window);
#if NPUC_HELIUM
            total = vaddq_s32(total, vmulq_s32(vldrhq_z_s32(in, used), vldrbq_z_s32(w, used)));
#else
            for (int32_t lane = 0; lane < lanes; lane++) sums[lane] += in[lane] * w[lane];
#endif
        }
#if NPUC_HELIUM
    vstrwq_s32(sums, total);
#endif
}

NPUC_KERNEL void npuc_depthwise_16(const npuc_depthwise_16_params *p, const void *input,
                                   void *output) {
    const npuc_window *window = &p->window;
    int16_t *out = output;
    int32_t sums[4];
    for (int32_t row = 0; row < window->batches * window->y.output; row++)
        for (int32_t column = 0; column < window->x.output; column++) {
            const npuc_view view = npuc_view_at(window, row, column);
            for (int32_t c = 0; c < window->depth; c += 4) {
                const int32_t lanes = npuc_min(4, window->depth - c);
                npuc_depthwise_16_sums(p, view, input, c, lanes, sums);
                for (int32_t lane = 0; lane < lanes; lane++)
                    *out++ = (int16_t)npuc_finish_channel(&p->finish, c + lane, sums[lane]);
            }
        }
}

#endif
