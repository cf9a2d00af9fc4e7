/* Convolution as dot products: the input under the window is gathered into one run, a patch. */
#ifndef NPUC_PATCH_H
#define NPUC_PATCH_H

#include "window.h"

/* Each of `groups` reads `group_bytes` of every pixel. `flip` is 128 to turn uint8 into int8 on the
 * way, and otherwise 0. Padding is the byte `fill`. */
typedef struct {
    npuc_window window;
    int32_t element_bytes, groups, group_bytes, flip, fill;
} npuc_patches;

/* Gives the patches of one group, pixel after pixel. Without a `patch` to fill, the window is one
 * tap and the input itself serves. The other fields say how to copy within the current span. */
typedef struct {
    const npuc_patches *patches;
    const uint8_t *input;
    uint8_t *patch;
    int32_t next_span, pixels_left, step;
    const uint8_t *from;
    uint8_t *to;
    int32_t rows, from_row, to_row, runs, from_run, run_bytes;
} npuc_cursor;

NPUC_INLINE void npuc_open_patches(npuc_cursor *cursor, const npuc_patches *p, const void *input,
                                   void *patch, int32_t group) {
    cursor->patches = p;
    cursor->input = (const uint8_t *)input + group * p->group_bytes;
    cursor->patch = patch;
    cursor->next_span = cursor->pixels_left = 0;
    cursor->step = npuc_step_pixel(&p->window) * p->element_bytes;
    cursor->from_row = npuc_step_y(&p->window) * p->element_bytes;
    cursor->to_row = p->window.x.taps * p->group_bytes;
    cursor->from_run = npuc_step_x(&p->window) * p->element_bytes;
}

/* The padding is written here, since it is the same for every pixel of a span. */
NPUC_KERNEL void npuc_enter_span(npuc_cursor *cursor) {
    const npuc_patches *p = cursor->patches;
    const npuc_span span = npuc_span_from(&p->window, cursor->next_span);
    cursor->next_span += span.pixels;
    cursor->pixels_left = span.pixels;
    cursor->from = cursor->input + span.input * p->element_bytes;
    if (!cursor->patch) return;

    const int is_dense = cursor->from_run == p->group_bytes;
    cursor->to = cursor->patch + span.tap * p->group_bytes;
    cursor->rows = span.rows;
    cursor->runs = !span.rows ? 0 : is_dense ? 1 : span.columns;
    cursor->run_bytes = is_dense ? span.columns * p->group_bytes : p->group_bytes;
    if (span.rows == p->window.y.taps && span.columns == p->window.x.taps) return;
    const uint32_t bytes = (uint32_t)(p->window.y.taps * cursor->to_row);
#if NPUC_HELIUM
    const uint8x16_t fill = vdupq_n_u8((uint8_t)p->fill);
    uint8_t *to = cursor->patch;
    for (uint32_t n = bytes / 16; n; n--, to += 16) vstrbq_u8(to, fill);
    vstrbq_p_u8(to, fill, vctp8q(bytes % 16));
#else
    npuc_memset(cursor->patch, p->fill, bytes);
#endif
}

NPUC_INLINE void npuc_copy_run(uint8_t *to, const uint8_t *from, uint32_t bytes, uint8_t flip) {
#if NPUC_HELIUM
    if (bytes < 16) {
        vstrbq_p_u8(to, vaddq_n_u8(vldrbq_z_u8(from, vctp8q(bytes)), flip), vctp8q(bytes));
        return;
    }
    /* The last 16 bytes go first, and the others may overlap them. */
    vstrbq_u8(to + bytes - 16, vaddq_n_u8(vldrbq_u8(from + bytes - 16), flip));
    for (uint32_t n = (bytes - 1) / 16; n; n--, to += 16, from += 16) {
        NPUC_OPAQUE(to);
        NPUC_OPAQUE(from);
        vstrbq_u8(to, vaddq_n_u8(vldrbq_u8(from), flip));
    }
#else
    for (uint32_t n = bytes / 4, word; n; n--, to += 4, from += 4) {
        npuc_memcpy(&word, from, 4);
        word ^= flip * 0x01010101u;
        npuc_memcpy(to, &word, 4);
    }
    for (uint32_t n = bytes % 4; n; n--) *to++ = *from++ ^ flip;
#endif
}

/* One run of each row of the window. */
NPUC_KERNEL void npuc_copy_runs(const npuc_cursor *restrict cursor, uint8_t *to,
                                const uint8_t *from, uint8_t flip) {
    for (int32_t y = 0;; to += cursor->to_row, from += cursor->from_row) {
        npuc_copy_run(to, from, (uint32_t)cursor->run_bytes, flip);
        if (++y == cursor->rows) return;
    }
}

NPUC_INLINE const void *npuc_next_patch(npuc_cursor *cursor) {
    if (cursor->pixels_left) cursor->from += cursor->step;
    else npuc_enter_span(cursor);
    cursor->pixels_left--;
    if (!cursor->patch) return cursor->from;
    for (int32_t x = 0; x < cursor->runs; x++)
        npuc_copy_runs(cursor, cursor->to + x * cursor->run_bytes,
                       cursor->from + x * cursor->from_run, (uint8_t)cursor->patches->flip);
    return cursor->patch;
}

#endif
