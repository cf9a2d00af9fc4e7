/* Transposed convolution. Each output gathers its terms, so no buffer of partial sums is needed. */
#ifndef NPUC_TRANSPOSE_CONV_H
#define NPUC_TRANSPOSE_CONV_H

#include "channels.h"
#include "dot.h"
#include "window.h"

/* The window slides over the output, and has one position for each input pixel. The weights are
 * [channel][y][x][depth of the input]. Floats use the last three fields in place of `finish`. */
typedef struct {
    npuc_window window;
    npuc_product product;
    const void *weights;
    npuc_channels finish;
    const float *biases;
    float low, high;
} npuc_transpose_conv_params;

/* The first window that reaches an output position, and how many do. */
NPUC_INLINE npuc_taps npuc_windows_at(const npuc_slide *slide, int32_t position) {
    const int32_t reach = position + slide->before;
    npuc_taps windows;
    windows.start = npuc_max(0, reach - slide->taps + slide->stride) / slide->stride;
    windows.count = npuc_min(slide->output, reach / slide->stride + 1) - windows.start;
    windows.first = reach - windows.start * slide->stride;
    return windows;
}

NPUC_KERNEL void npuc_transpose_conv(const npuc_transpose_conv_params *p, const void *input,
                                     void *output) {
    const npuc_slide *down = &p->window.y, *across = &p->window.x;
    const npuc_type type = p->product.a.type;
    const int32_t count = p->window.batches * down->input * across->input * p->window.depth;
    for (int32_t i = 0; i < count; i++) {
        const int32_t c = i % p->window.depth, pixel = i / p->window.depth;
        const int32_t row = pixel / across->input, batch = row / down->input;
        const npuc_taps ys = npuc_windows_at(down, row % down->input);
        const npuc_taps xs = npuc_windows_at(across, pixel % across->input);
        int64_t sum = 0;
        float real = 0;
        for (int32_t y = 0; y < ys.count; y++)
            for (int32_t x = 0; x < xs.count; x++) {
                const int32_t line = batch * down->output + ys.start + y;
                const int32_t tap_line = c * down->taps + ys.first - y * down->stride;
                const int32_t tap = tap_line * across->taps + xs.first - x * across->stride;
                const int32_t from = (line * across->output + xs.start + x) * p->product.length;
                const int32_t weight = tap * p->product.length;
                if (type == NPUC_FLOAT32)
                    real = npuc_dot_float(&p->product, input, from, p->weights, weight, real);
                else sum += npuc_dot(&p->product, input, from, p->weights, weight);
            }
        if (type != NPUC_FLOAT32) npuc_store(output, i, type, npuc_finish_channel(&p->finish, c, sum));
        else ((float *)output)[i] = npuc_clampf(real + p->biases[c], p->low, p->high);
    }
}

#endif
