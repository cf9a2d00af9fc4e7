/* TOSA's convolutions, pools, products, sums, bilinear resize, table, gather and scatter. */
#ifndef NPUC_TOSA_LAYERS_H
#define NPUC_TOSA_LAYERS_H

#include "tosa_stages.h"
#include "walk.h"
#include "window.h"

/* Each of `filters` reads `group_depth` channels. The bias is read at every `bias_step`. */
typedef struct {
    npuc_tosa_input a, b;
    npuc_tosa_output output;
    npuc_window window;
    int32_t transposed, filters, group_depth, bias_step;
    npuc_type bias_type;
} npuc_tosa_window_params;

NPUC_INLINE int64_t npuc_tosa_filter(const npuc_tosa_window_params *p, const void *input,
                                     const int8_t *weights, int32_t first, int32_t y, int32_t x) {
    const npuc_window *w = &p->window;
    const int32_t width = npuc_source_size(&w->x, p->transposed);
    int64_t sum = 0;
    for (int32_t ty = 0; ty < w->y.taps; ty++) {
        const int32_t row = npuc_tap_source(&w->y, y, ty, p->transposed);
        for (int32_t tx = 0; tx < w->x.taps; tx++, weights += p->group_depth) {
            const int32_t column = npuc_tap_source(&w->x, x, tx, p->transposed);
            if (row < 0 || column < 0) continue;
            const int32_t at = first + (row * width + column) * w->depth;
            for (int32_t c = 0; c < p->group_depth; c++)
                sum += npuc_tosa_centred(&p->a, input, at + c) * (weights[c] - p->b.zero_point);
        }
    }
    return sum;
}

NPUC_KERNEL void npuc_tosa_conv(const npuc_tosa_window_params *p, const void *input,
                                const void *weights, const void *bias, void *output) {
    const npuc_window *w = &p->window;
    const int32_t turned = p->transposed, taps = w->y.taps * w->x.taps * p->group_depth;
    const int32_t image = npuc_source_size(&w->y, turned) * npuc_source_size(&w->x, turned);
    const int32_t group_filters = p->filters / (w->depth / p->group_depth);
    for (int32_t n = 0, i = 0; n < w->batches; n++)
        for (int32_t y = 0; y < npuc_result_size(&w->y, turned); y++)
            for (int32_t x = 0; x < npuc_result_size(&w->x, turned); x++)
                for (int32_t f = 0; f < p->filters; f++, i++) {
                    const int32_t first = n * image * w->depth + f / group_filters * p->group_depth;
                    const int8_t *filter = (const int8_t *)weights + f * taps;
                    const int64_t sum = npuc_tosa_filter(p, input, filter, first, y, x);
                    npuc_tosa_store(&p->output, output, i,
                                    sum + npuc_load64(bias, f * p->bias_step, p->bias_type));
                }
}

/* 2^bits * (2^30 + 1) / count by long division, which needs no library. */
NPUC_INLINE int32_t npuc_tosa_reciprocal(uint32_t count, int32_t bits) {
    uint32_t quotient = ((1u << 30) + 1) / count, rest = ((1u << 30) + 1) % count;
    for (; bits; bits--) {
        quotient = 2 * quotient + (2 * rest >= count);
        rest = 2 * rest % count;
    }
    return (int32_t)quotient;
}

NPUC_KERNEL void npuc_tosa_pool(const npuc_tosa_window_params *p, int averages, const void *input,
                                void *output) {
    const npuc_window *w = &p->window;
    for (int32_t pixel = 0, i = 0; pixel < w->batches * w->y.output * w->x.output; pixel++) {
        const int32_t line = pixel / w->x.output, top = line / w->y.output * w->y.input;
        const npuc_taps down = npuc_taps_at(&w->y, line % w->y.output);
        const npuc_taps across = npuc_taps_at(&w->x, pixel % w->x.output);
        const uint32_t count = (uint32_t)(down.count * across.count);
        const int32_t bits = count > 1 ? 32 - __builtin_clz(count - 1) : 0;
        const int32_t reciprocal = npuc_tosa_reciprocal(count, bits);
        for (int32_t c = 0; c < w->depth; c++, i++) {
            int64_t sum = 0;
            int32_t most = INT32_MIN;
            for (int32_t y = top + down.start; y < top + down.start + down.count; y++)
                for (int32_t x = across.start; x < across.start + across.count; x++) {
                    const int32_t at = (y * w->x.input + x) * w->depth + c;
                    sum += npuc_tosa_centred(&p->a, input, at);
                    most = npuc_max(most, npuc_tosa_centred(&p->a, input, at));
                }
            npuc_tosa_store(&p->output, output, i,
                            averages ? npuc_tosa_scale(sum, reciprocal, 30 + bits, 0) : most);
        }
    }
}

/* Along one axis of a resize, the weight of the pixel at `at`, which is clamped into the image. */
NPUC_INLINE int32_t npuc_tosa_share(const npuc_slide *slide, int32_t position, int32_t far,
                                    int32_t *at) {
    const int32_t place = position * slide->stride - slide->before, whole = slide->taps;
    const int32_t parts = (place % whole + whole) % whole;
    *at = npuc_clamp((place - parts) / whole + far, 0, slide->input - 1);
    return far ? parts : whole - parts;
}

NPUC_KERNEL void npuc_tosa_resize(const npuc_tosa_window_params *p, const void *input,
                                  void *output) {
    const npuc_window *w = &p->window;
    for (int32_t i = 0; i < w->batches * w->y.output * w->x.output * w->depth; i++) {
        const int32_t pixel = i / w->depth, line = pixel / w->x.output;
        int64_t sum = 0;
        for (int32_t corner = 0, y, x; corner < 4; corner++) {
            const int64_t share = npuc_tosa_share(&w->y, line % w->y.output, corner / 2, &y) *
                                  npuc_tosa_share(&w->x, pixel % w->x.output, corner % 2, &x);
            const int32_t at = (line / w->y.output * w->y.input + y) * w->x.input + x;
            sum += share * npuc_tosa_centred(&p->a, input, at * w->depth + i % w->depth);
        }
        npuc_tosa_store(&p->output, output, i, sum);
    }
}

/* Each result has an element of `kept`, and each of its terms one of `reduced`. */
typedef struct {
    npuc_tosa_input a, b;
    npuc_tosa_output output;
    npuc_walk kept, reduced;
} npuc_tosa_sum_params;

/* Sums the products of A and B, or with no B the elements of A. */
NPUC_KERNEL void npuc_tosa_sum(const npuc_tosa_sum_params *p, const void *a, const void *b,
                               void *output) {
    for (int32_t i = 0; i < p->kept.rows * p->kept.length; i++) {
        const npuc_place start = npuc_element(&p->kept, i);
        int64_t sum = 0;
        for (int32_t term = 0; term < p->reduced.rows * p->reduced.length; term++) {
            const npuc_place at = npuc_element(&p->reduced, term);
            const int64_t factor = b ? npuc_tosa_centred(&p->b, b, start.b + at.b) : 1;
            sum += factor * npuc_tosa_centred(&p->a, a, start.a + at.a);
        }
        npuc_tosa_store(&p->output, output, i, b ? sum : npuc_tosa_saturate(sum));
    }
}

typedef struct {
    npuc_tosa_input a, b;
    npuc_tosa_output output;
    int32_t elements;
} npuc_tosa_table_params;

NPUC_KERNEL void npuc_tosa_table(const npuc_tosa_table_params *p, const void *input,
                                 const void *table, void *output) {
    const npuc_type type = p->a.type;
    for (int32_t i = 0; i < p->elements; i++) {
        const int32_t x = npuc_load(input, i, type), at = (x >> 7) + 256, parts = x & 127;
        const int32_t entry = type == NPUC_INT8 ? npuc_load(table, x + 128, type)
                                                : npuc_load(table, at, type) * (128 - parts) +
                                                      npuc_load(table, at + 1, type) * parts;
        npuc_tosa_store(&p->output, output, i, entry);
    }
}

/* Gathers, or with `updates` scatters. Gives 1 for an index that is out of range. */
NPUC_KERNEL int npuc_tosa_index(int32_t batches, int32_t rows, int32_t count, int32_t row_bytes,
                                const void *input, const void *indices, const void *updates,
                                void *output) {
    if (updates) npuc_memmove(output, input, (size_t)(batches * rows * row_bytes));
    for (int32_t i = 0; i < batches * count; i++) {
        const int32_t row = ((const int32_t *)indices)[i];
        if (row < 0 || row >= rows) return 1;
        const int32_t chosen = (i / count * rows + row) * row_bytes, listed = i * row_bytes;
        const uint8_t *source = updates ? updates : input;
        npuc_memmove((uint8_t *)output + (updates ? chosen : listed),
                     source + (updates ? listed : chosen), (size_t)row_bytes);
    }
    return 0;
}

#endif
