/* Convolution as dot products: the input under the window is gathered into one run, a patch. */
#ifndef NPUC_PATCH_H
#define NPUC_PATCH_H

#include "window.h"

/* Each of `groups` reads `group_bytes` of every pixel. Padding is the byte `fill`. `flip` turns
 * uint8 into int8 on the way. */
typedef struct {
    npuc_window window;
    int32_t element_bytes, groups, group_bytes, fill, flip;
} npuc_patches;

NPUC_INLINE void npuc_copy_run(uint8_t *to, const uint8_t *from, int32_t bytes) {
#if NPUC_HELIUM
    for (; bytes > 16; bytes -= 16, to += 16, from += 16) vstrbq_u8(to, vldrbq_u8(from));
    vstrbq_p_u8(to, vldrbq_z_u8(from, vctp8q((uint32_t)bytes)), vctp8q((uint32_t)bytes));
#else
    npuc_memmove(to, from, (size_t)bytes);
#endif
}

/* The patch of one group at one output pixel. Without a `patch` to fill, the window is one tap and
 * the input itself serves. */
NPUC_KERNEL const void *npuc_patch(const npuc_patches *p, const void *input, void *patch,
                                   int32_t row, int32_t column, int32_t group) {
    const npuc_window *window = &p->window;
    const npuc_view view = npuc_view_at(window, row, column);
    const int32_t run = p->group_bytes, taps = window->y.taps * window->x.taps;
    const uint8_t *from = (const uint8_t *)input + view.input * p->element_bytes + group * run;
    if (!patch) return from;

    const int32_t step_y = npuc_step_y(window) * p->element_bytes;
    const int32_t step_x = npuc_step_x(window) * p->element_bytes;
    const int32_t line = window->x.taps * run;
    uint8_t *to = (uint8_t *)patch + view.tap * run;
    if (view.rows * view.columns < taps) npuc_memset(patch, p->fill, (size_t)(taps * run));
    for (int32_t y = 0; y < view.rows; y++) {
        if (step_x == run) {
            npuc_copy_run(to + y * line, from + y * step_y, view.columns * run);
            continue;
        }
        for (int32_t x = 0; x < view.columns; x++)
            npuc_copy_run(to + y * line + x * run, from + y * step_y + x * step_x, run);
    }
    if (p->flip)
        for (int32_t i = 0; i < taps * run; i++) ((uint8_t *)patch)[i] ^= 0x80;
    return patch;
}

#endif
