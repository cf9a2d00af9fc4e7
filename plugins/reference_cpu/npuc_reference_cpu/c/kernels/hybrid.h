/* Layers on floats with int8 weights. Each quantizes its input by the range that it finds. */
#ifndef NPUC_HYBRID_H
#define NPUC_HYBRID_H

#include "dot.h"
#include "real.h"
#include "walk.h"
#include "window.h"

/* `scales` and `biases` have an entry for each output channel. A sum is multiplied by the product
 * of the weights' scale and the input's, or by the two `in_turn`. */
typedef struct {
    int32_t asymmetric, in_turn;
    const float *scales, *biases;
    float low, high;
} npuc_hybrid;

/* Floats as int8. */
typedef struct {
    const int8_t *values;
    int32_t zero_point;
    float scale;
} npuc_steps;

/* Rounds and saturates. NaN gives the least value. */
NPUC_INLINE int32_t npuc_hybrid_round(float x, float least) {
    return (int32_t)npuc_round(x > least ? x < 127 ? x : 127 : least);
}

NPUC_INLINE int32_t npuc_hybrid_zero_point(double low, double high, double scale) {
    const double below = -low / scale, above = high / scale;
    const double zero = 128 + below < 127 + above ? below - 128 : 127 - above;
    if (!(zero > -128 && zero < 127)) return zero > 0 ? 127 : -128;
    return (int32_t)(2 * zero) - (int32_t)zero;
}

NPUC_KERNEL npuc_steps npuc_hybrid_quantize(const npuc_hybrid *p, const float *x, int32_t count,
                                            int32_t step, int8_t *values) {
    float low = 0, high = 0, gain = 1;
    for (int32_t i = 0; i < count * step; i += step) {
        if (x[i] < low) low = x[i];
        if (x[i] > high) high = x[i];
    }
    npuc_steps steps = {values, 0, 1};
    if (low != high && p->asymmetric) {
        const double scale = (double)(high - low) / 255;
        steps.zero_point = npuc_hybrid_zero_point((double)low, (double)high, scale);
        steps.scale = (float)scale, gain = 1 / steps.scale;
    } else if (low != high) {
        const float reach = -low > high ? -low : high;
        steps.scale = reach / 127, gain = 127 / reach;
    }
    const float zero = (float)steps.zero_point, least = p->asymmetric ? -128.0f : -127.0f;
    for (int32_t i = 0; i < count; i++)
        values[i] = (int8_t)npuc_hybrid_round(zero + npuc_rounded(x[i * step] * gain), least);
    return steps;
}

/* Of `length` steps from the one numbered `first`, and weights that are `step` apart. */
NPUC_INLINE int64_t npuc_hybrid_dot(const npuc_steps *x, int32_t first, int32_t length,
                                    const int8_t *weights, int32_t step) {
    if (length == 1) return (x->values[first] - x->zero_point) * *weights;
    const npuc_product product = {length, {NPUC_INT8, x->zero_point, 1}, {NPUC_INT8, 0, step}};
    return npuc_dot(&product, x->values, first, weights, 0);
}

NPUC_INLINE float npuc_hybrid_finish(const npuc_hybrid *p, const npuc_steps *x, int32_t c,
                                     int64_t sum) {
    const float total = sum == (int32_t)sum ? (float)(int32_t)sum : (float)sum;
    const float real =
        p->in_turn ? total * p->scales[c] * x->scale : total * (p->scales[c] * x->scale);
    return npuc_clampf(npuc_rounded(real) + p->biases[c], p->low, p->high);
}

/* The walk visits the start of each row of the input, and of the weights that it meets. `step_a` and
 * `step_b` lie between the terms of one sum, and `channel_step` between two channels' weights. */
typedef struct {
    npuc_hybrid hybrid;
    npuc_walk rows;
    int32_t depth, step_a, step_b, channels, channel_step;
} npuc_hybrid_matmul_params;

NPUC_KERNEL void npuc_hybrid_matmul(const npuc_hybrid_matmul_params *p, const void *input,
                                    const void *weights, void *output, void *scratch) {
    float *out = output;
    for (int32_t row = 0; row < p->rows.rows * p->rows.length; row++) {
        const npuc_place at = npuc_element(&p->rows, row);
        const npuc_steps x = npuc_hybrid_quantize(&p->hybrid, (const float *)input + at.a, p->depth,
                                                  p->step_a, scratch);
        for (int32_t c = 0; c < p->channels; c++) {
            const int8_t *w = (const int8_t *)weights + at.b + c * p->channel_step;
            const int64_t sum = npuc_hybrid_dot(&x, 0, p->depth, w, p->step_b);
            *out++ = npuc_hybrid_finish(&p->hybrid, &x, c, sum);
        }
    }
}

/* `weights` is [channels][y][x][group_depth]. The window's depth is the input's. */
typedef struct {
    npuc_hybrid hybrid;
    npuc_window window;
    int32_t transposed, channels, group_depth;
    const int8_t *weights;
} npuc_hybrid_conv_params;

NPUC_INLINE int64_t npuc_hybrid_conv_sum(const npuc_hybrid_conv_params *p, const npuc_steps *x,
                                         int32_t row, int32_t column, int32_t c) {
    const npuc_slide *down = &p->window.y, *across = &p->window.x;
    const int32_t depth = p->window.depth, length = p->group_depth;
    const int32_t first = c / (p->channels / (depth / length)) * length;
    const int32_t width = npuc_source_size(across, p->transposed);
    int64_t sum = 0;
    for (int32_t i = 0; i < down->taps; i++) {
        const int32_t y = npuc_tap_source(down, row, i, p->transposed);
        for (int32_t j = 0; y >= 0 && j < across->taps; j++) {
            const int32_t at = npuc_tap_source(across, column, j, p->transposed);
            const int8_t *w = p->weights + ((c * down->taps + i) * across->taps + j) * length;
            if (at >= 0) sum += npuc_hybrid_dot(x, (y * width + at) * depth + first, length, w, 1);
        }
    }
    return sum;
}

NPUC_KERNEL void npuc_hybrid_conv(const npuc_hybrid_conv_params *p, const void *input,
                                  void *output, void *scratch) {
    const npuc_slide *down = &p->window.y, *across = &p->window.x;
    const int32_t image = npuc_source_size(down, p->transposed) *
                          npuc_source_size(across, p->transposed) * p->window.depth;
    float *out = output;
    for (int32_t batch = 0; batch < p->window.batches; batch++) {
        const npuc_steps x = npuc_hybrid_quantize(&p->hybrid, (const float *)input + batch * image,
                                                  image, 1, scratch);
        for (int32_t row = 0; row < npuc_result_size(down, p->transposed); row++)
            for (int32_t column = 0; column < npuc_result_size(across, p->transposed); column++)
                for (int32_t c = 0; c < p->channels; c++)
                    *out++ = npuc_hybrid_finish(&p->hybrid, &x, c,
                                                npuc_hybrid_conv_sum(p, &x, row, column, c));
    }
}

/* EMBEDDING_LOOKUP, with a scale for each row or, if `scale_step` is 0, one for all. Returns 1 on
 * an index that is out of range. */
typedef struct {
    int32_t picks, rows, length, scale_step;
    npuc_type index_type, table_type;
    const float *scales;
} npuc_hybrid_lookup_params;

NPUC_KERNEL int npuc_hybrid_lookup(const npuc_hybrid_lookup_params *p, const void *indices,
                                   const void *table, void *output) {
    float *out = output;
    for (int32_t pick = 0; pick < p->picks; pick++) {
        const int64_t row = npuc_load64(indices, pick, p->index_type);
        if (row < 0 || row >= p->rows) return 1;
        for (int32_t i = 0; i < p->length; i++)
            *out++ = npuc_loadf(table, (int32_t)row * p->length + i, p->table_type) *
                     p->scales[row * p->scale_step];
    }
    return 0;
}

#endif
