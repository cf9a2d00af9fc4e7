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

/* Channel c of the output pixel in image `batch` that these windows reach. */
NPUC_INLINE void npuc_gather_terms(const npuc_transpose_conv_params *p, const void *input,
                                   int32_t batch, npuc_taps ys, npuc_taps xs, int32_t c,
                                   void *output, int32_t at) {
    const npuc_slide *down = &p->window.y, *across = &p->window.x;
    const int32_t depth = p->product.length;
    const npuc_type type = p->product.a.type;
    int64_t sum = 0;
    float real = 0;
    for (int32_t y = 0; y < ys.count; y++) {
        const int32_t line = batch * down->output + ys.start + y;
        const int32_t tap_line = c * down->taps + ys.first - y * down->stride;
        int32_t i = (line * across->output + xs.start) * depth;
        int32_t j = (tap_line * across->taps + xs.first) * depth;
        for (int32_t x = 0; x < xs.count; x++, i += depth, j -= across->stride * depth) {
            if (type != NPUC_FLOAT32) sum += npuc_dot(&p->product, input, i, p->weights, j);
            else real = npuc_dot_float(&p->product, input, i, p->weights, j, real);
        }
    }
    if (type != NPUC_FLOAT32) npuc_store(output, at, type, npuc_finish_channel(&p->finish, c, sum));
    else ((float *)output)[at] = npuc_clampf(real + p->biases[c], p->low, p->high);
}

NPUC_KERNEL void npuc_transpose_conv(const npuc_transpose_conv_params *restrict p,
                                     const void *input, void *output) {
    const npuc_slide *down = &p->window.y, *across = &p->window.x;
    for (int32_t row = 0, at = 0; row < p->window.batches * down->input; row++) {
        const npuc_taps ys = npuc_windows_at(down, row % down->input);
        for (int32_t column = 0; column < across->input; column++) {
            const npuc_taps xs = npuc_windows_at(across, column);
            for (int32_t c = 0; c < p->window.depth; c++)
                npuc_gather_terms(p, input, row / down->input, ys, xs, c, output, at++);
        }
    }
}

#endif
