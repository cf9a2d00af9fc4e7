/* A window that slides over batches of images, whose channels are innermost. */
#ifndef NPUC_WINDOW_H
#define NPUC_WINDOW_H

#include "base.h"

/* One direction of a window. `before` is the padding in front of the input. */
typedef struct {
    int32_t input, output, taps, stride, dilation, before;
} npuc_slide;

typedef struct {
    int32_t batches, depth;
    npuc_slide y, x;
} npuc_window;

/* The taps that fall inside the input: `count` of them from tap `first`, which is at `start`. */
typedef struct {
    int32_t first, count, start;
} npuc_taps;

NPUC_INLINE npuc_taps npuc_taps_at(const npuc_slide *slide, int32_t position) {
    const int32_t origin = position * slide->stride - slide->before, step = slide->dilation;
    npuc_taps taps = {0, slide->taps, origin};
    if (origin < 0 || origin + (slide->taps - 1) * step >= slide->input) {
        const int32_t end = npuc_min(slide->taps, (slide->input - origin + step - 1) / step);
        const int32_t first = npuc_max(0, (step - 1 - origin) / step);
        taps.count = npuc_max(0, end - first);
        taps.first = taps.count ? first : 0;
        taps.start = taps.count ? origin + first * step : 0;
    }
    return taps;
}

/* Where a tap reads along one direction, for one position of the result, or -1 if nowhere. A
 * transposed convolution slides over its result, so it reads from the slide's `output`. */
NPUC_INLINE int32_t npuc_tap_source(const npuc_slide *slide, int32_t position, int32_t tap,
                                    int32_t transposed) {
    const int32_t reach = tap * slide->dilation - slide->before;
    const int32_t at = transposed ? position - reach : position * slide->stride + reach;
    if (!transposed) return at >= 0 && at < slide->input ? at : -1;
    const int lands = at >= 0 && at % slide->stride == 0 && at / slide->stride < slide->output;
    return lands ? at / slide->stride : -1;
}

NPUC_INLINE int32_t npuc_source_size(const npuc_slide *slide, int32_t transposed) {
    return transposed ? slide->output : slide->input;
}

NPUC_INLINE int32_t npuc_result_size(const npuc_slide *slide, int32_t transposed) {
    return transposed ? slide->input : slide->output;
}

/* Output pixels side by side whose windows have the same taps inside the image: a single one at the
 * border, or the rest of a row. `input` and `tap` index the first such tap of the first pixel. If
 * there are no columns there are no rows either. */
typedef struct {
    int32_t pixels, rows, columns, input, tap;
} npuc_span;

NPUC_INLINE int32_t npuc_pixels(const npuc_window *window) {
    return window->batches * window->y.output * window->x.output;
}

NPUC_KERNEL npuc_span npuc_span_from(const npuc_window *window, int32_t pixel) {
    const npuc_slide *down = &window->y, *across = &window->x;
    const int32_t row = pixel / across->output, column = pixel % across->output;
    const npuc_taps y = npuc_taps_at(down, row % down->output), x = npuc_taps_at(across, column);
    const int32_t above = row / down->output * down->input + y.start;
    npuc_span span = {1, x.count ? y.count : 0, x.count,
                      (above * across->input + x.start) * window->depth,
                      y.first * across->taps + x.first};
    if (x.count == across->taps) {
        const int32_t room = across->input - 1 - x.start - (x.count - 1) * across->dilation;
        span.pixels = npuc_min(room / across->stride + 1, across->output - column);
    }
    return span;
}

/* The elements of the input between two taps, downwards and across, and between two pixels. */
NPUC_INLINE int32_t npuc_step_y(const npuc_window *window) {
    return window->y.dilation * window->x.input * window->depth;
}

NPUC_INLINE int32_t npuc_step_x(const npuc_window *window) {
    return window->x.dilation * window->depth;
}

NPUC_INLINE int32_t npuc_step_pixel(const npuc_window *window) {
    return window->x.stride * window->depth;
}

/* Moves on to this pixel, from the one before it. Start with a span of no pixels. */
NPUC_INLINE void npuc_slide_to(const npuc_window *window, int32_t pixel, npuc_span *span) {
    span->input += npuc_step_pixel(window);
    if (--span->pixels <= 0) *span = npuc_span_from(window, pixel);
}

#endif
