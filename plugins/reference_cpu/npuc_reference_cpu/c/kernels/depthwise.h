/* Depthwise convolution of integers, with one output channel for each input channel. */
#ifndef NPUC_DEPTHWISE_H
#define NPUC_DEPTHWISE_H

#include "channels.h"
#include "scales_8.h"
#include "window.h"

/* `weights` is [tap][channel]. Eight spare entries follow it, and the biases too. `weight_offset`
 * is for uint8 alone. int16 has no offsets, uses `finish` in place of `biases` and `scales`, and
 * has few enough taps that 32 bits hold their sum. */
typedef struct {
    npuc_window window;
    int32_t input_offset, weight_offset;
    const int8_t *weights;
    const int32_t *biases;
    npuc_scales_8 scales;
    npuc_channels finish;
} npuc_depthwise_params;

/* A span's taps as a loop. The pointers to the input and to the weights move by a step after each
 * tap and by a skip after each row, in bytes. */
typedef struct {
    int32_t rows, columns, step, skip, weight_step, weight_skip, input_offset, weight_offset;
} npuc_tap_loop;

#if NPUC_HELIUM
#define NPUC_LANES 16

/* The widening multiplies split eight channels into even and odd ones. */
typedef struct {
    int32x4_t even, odd;
} npuc_eight_sums;

/* Up to 16 channels. */
typedef struct {
    npuc_eight_sums low, high;
} npuc_lanes;

NPUC_INLINE npuc_eight_sums npuc_load_eight(const int32_t *sums) {
    const uint32x4_t pairs = vidupq_n_u32(0, 2);
    return (npuc_eight_sums){vldrwq_gather_shifted_offset_s32(sums, pairs),
                             vldrwq_gather_shifted_offset_s32(sums + 1, pairs)};
}

NPUC_INLINE void npuc_store_eight(int32_t *to, npuc_eight_sums sums) {
    const uint32x4_t pairs = vidupq_n_u32(0, 2);
    vstrwq_scatter_shifted_offset_s32(to, pairs, sums.even);
    vstrwq_scatter_shifted_offset_s32(to + 1, pairs, sums.odd);
}

NPUC_INLINE void npuc_add_eight(npuc_eight_sums *s, const npuc_tap_loop *loop, const void *x,
                                const int8_t *w, npuc_type type, uint32_t count) {
    const int16_t *halves = x;
    const uint8_t *bytes = x;
    int16x8_t values, weights = vldrbq_s16(w);
    if (type == NPUC_INT16) {
        values = count < 8 ? vldrhq_z_s16(halves, vctp16q(count)) : vldrhq_s16(halves);
    } else if (type == NPUC_UINT8) {
        values = vreinterpretq_s16_u16(count < 8 ? vldrbq_z_u16(bytes, vctp16q(count))
                                                 : vldrbq_u16(bytes));
        weights = vaddq_n_s16(weights, (int16_t)loop->weight_offset);
    } else {
        const int8_t *stored = x;
        values = count < 8 ? vldrbq_z_s16(stored, vctp16q(count)) : vldrbq_s16(stored);
    }
    if (type != NPUC_INT16) values = vaddq_n_s16(values, (int16_t)loop->input_offset);
    s->even = vaddq_s32(s->even, vmullbq_int_s16(values, weights));
    s->odd = vaddq_s32(s->odd, vmulltq_int_s16(values, weights));
}

/* Here and below, `count` is 16, or at most 8. */
NPUC_INLINE npuc_lanes npuc_load_lanes(const int32_t *biases, npuc_type type, uint32_t count) {
    const int32x4_t zeros = vdupq_n_s32(0);
    npuc_lanes s = {{zeros, zeros}, {zeros, zeros}};
    if (type != NPUC_INT16) s.low = npuc_load_eight(biases);
    if (type != NPUC_INT16 && count == 16) s.high = npuc_load_eight(biases + 8);
    return s;
}

NPUC_INLINE void npuc_add_tap(npuc_lanes *s, const npuc_tap_loop *loop, const char *x,
                              const int8_t *w, npuc_type type, uint32_t count) {
    npuc_add_eight(&s->low, loop, x, w, type, count);
    if (count == 16) npuc_add_eight(&s->high, loop, x + 8 * npuc_size(type), w + 8, type, 8);
}

NPUC_INLINE void npuc_store_lanes(int32_t *sums, npuc_lanes s, uint32_t count) {
    npuc_store_eight(sums, s.low);
    if (count == 16) npuc_store_eight(sums + 8, s.high);
}
#else
#define NPUC_LANES 8

typedef struct {
    int32_t sums[NPUC_LANES];
} npuc_lanes;

/* Here and below, `count` is 8 or 1. */
NPUC_INLINE npuc_lanes npuc_load_lanes(const int32_t *biases, npuc_type type, uint32_t count) {
    npuc_lanes s = {{0}};
#pragma GCC unroll 8
    for (uint32_t i = 0; i < count; i++) s.sums[i] = type == NPUC_INT16 ? 0 : biases[i];
    return s;
}

NPUC_INLINE void npuc_add_tap(npuc_lanes *s, const npuc_tap_loop *loop, const char *x,
                              const int8_t *w, npuc_type type, uint32_t count) {
    const int32_t input_offset = type == NPUC_INT16 ? 0 : loop->input_offset;
    const int32_t weight_offset = type == NPUC_UINT8 ? loop->weight_offset : 0;
#pragma GCC unroll 8
    for (int32_t i = 0; i < (int32_t)count; i++) {
        const int32_t product = (npuc_load(x, i, type) + input_offset) * (w[i] + weight_offset);
        s->sums[i] = npuc_wrapping_add(s->sums[i], product);
        NPUC_FINISHED(s->sums[i]);
    }
}

NPUC_INLINE void npuc_store_lanes(int32_t *sums, npuc_lanes s, uint32_t count) {
#pragma GCC unroll 8
    for (uint32_t i = 0; i < count; i++) sums[i] = s.sums[i];
}
#endif

/* The sums of `count` channels from channel c. */
NPUC_INLINE void npuc_sum_lanes(const npuc_tap_loop *loop, const char *x, const int8_t *w,
                                const int32_t *biases, int32_t *sums, npuc_type type, uint32_t c,
                                uint32_t count) {
    npuc_lanes s = npuc_load_lanes(type == NPUC_INT16 ? NULL : biases + c, type, count);
    x += c * (uint32_t)npuc_size(type), w += c;
    for (int32_t y = loop->rows; y; y--, x += loop->skip, w += loop->weight_skip) {
        uint32_t n = (uint32_t)loop->columns;
        do {
            npuc_add_tap(&s, loop, x, w, type, count);
            x += loop->step, w += loop->weight_step;
            NPUC_OPAQUE(x);
            NPUC_OPAQUE(w);
        } while (--n);
    }
    npuc_store_lanes(sums + c, s, count);
}

NPUC_INLINE void npuc_sum_channels(const npuc_tap_loop *loop, const char *x, const int8_t *w,
                                   const int32_t *biases, int32_t *sums, npuc_type type,
                                   uint32_t count) {
    uint32_t c = 0;
    for (; count - c >= NPUC_LANES; c += NPUC_LANES) {
        NPUC_OPAQUE(c);
        npuc_sum_lanes(loop, x, w, biases, sums, type, c, NPUC_LANES);
    }
#if NPUC_HELIUM
    if (count & 8) npuc_sum_lanes(loop, x, w, biases, sums, type, c, 8);
    if (count & 7) npuc_sum_lanes(loop, x, w, biases, sums, type, count & ~7u, count & 7);
#else
    for (; c < count; c++) npuc_sum_lanes(loop, x, w, biases, sums, type, c, 1);
#endif
}

NPUC_INLINE void npuc_depthwise(const npuc_depthwise_params *restrict p, const char *input,
                                char *output, npuc_type type) {
    const npuc_window *window = &p->window;
    const int32_t depth = window->depth, size = npuc_size(type), step = npuc_step_x(window) * size;
    int32_t sums[NPUC_RUN];
    for (int32_t pixel = 0; pixel < npuc_pixels(window);) {
        const npuc_span span = npuc_span_from(window, pixel);
        const npuc_tap_loop loop = {
            span.rows,       span.columns,
            step,            npuc_step_y(window) * size - span.columns * step,
            depth,           (window->x.taps - span.columns) * depth,
            p->input_offset, p->weight_offset,
        };
        for (int32_t c = 0; c < depth; c += NPUC_RUN) {
            const uint32_t count = (uint32_t)npuc_min(depth - c, NPUC_RUN);
            const char *x = input + (span.input + c) * size;
            const int8_t *w = p->weights + span.tap * depth + c;
            char *out = output + (pixel * depth + c) * size;
            for (int32_t n = span.pixels; n; n--) {
                npuc_sum_channels(&loop, x, w, type == NPUC_INT16 ? NULL : p->biases + c, sums,
                                  type, count);
                if (type != NPUC_INT16) npuc_scale_sums(&p->scales, c, count, sums, (int8_t *)out);
                else npuc_finish_16(&p->finish, c, count, sums, p->finish.biases + c, (void *)out);
                x += npuc_step_pixel(window) * size, out += depth * size;
            }
        }
        pixel += span.pixels;
    }
}

NPUC_KERNEL void npuc_depthwise_int8(const npuc_depthwise_params *restrict p, const void *input,
                                     void *output) {
    npuc_depthwise(p, input, output, NPUC_INT8);
}

NPUC_KERNEL void npuc_depthwise_uint8(const npuc_depthwise_params *restrict p, const void *input,
                                      void *output) {
    npuc_depthwise(p, input, output, NPUC_UINT8);
}

NPUC_KERNEL void npuc_depthwise_int16(const npuc_depthwise_params *restrict p, const void *input,
                                      void *output) {
    npuc_depthwise(p, input, output, NPUC_INT16);
}

#endif
