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

/* The window at one output pixel. `input` and `tap` index its first element inside the image. */
typedef struct {
    int32_t rows, columns, input, tap;
} npuc_view;

/* `row` counts the output rows of all batches. */
NPUC_INLINE npuc_view npuc_view_at(const npuc_window *window, int32_t row, int32_t column) {
    const int32_t batch = row / window->y.output;
    const npuc_taps y = npuc_taps_at(&window->y, row % window->y.output);
    const npuc_taps x = npuc_taps_at(&window->x, column);
    npuc_view view;
    view.rows = x.count ? y.count : 0;
    view.columns = x.count;
    view.input = ((batch * window->y.input + y.start) * window->x.input + x.start) * window->depth;
    view.tap = y.first * window->x.taps + x.first;
    return view;
}

/* The elements between two taps of the input, downwards and across. */
NPUC_INLINE int32_t npuc_step_y(const npuc_window *window) {
    return window->y.dilation * window->x.input * window->depth;
}

NPUC_INLINE int32_t npuc_step_x(const npuc_window *window) {
    return window->x.dilation * window->depth;
}

#endif
