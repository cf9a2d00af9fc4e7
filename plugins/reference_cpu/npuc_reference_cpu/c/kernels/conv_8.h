/* Convolution and fully connected layers on 8-bit values, four output channels at a time. */
#ifndef NPUC_CONV_8_H
#define NPUC_CONV_8_H

#include "fixedpoint.h"
#include "patch.h"

/* Each group has `channels` rows of `length` weights. Its rows, and its entries of the other
 * arrays, are padded to a multiple of four. 16 spare bytes follow the last weight. The biases
 * include every term that the zero points add, but for `weight_offset` times the patch's sum. */
typedef struct {
    npuc_patches patches;
    int32_t channels, length, weight_offset;
    const int8_t *weights;
    const int32_t *biases, *multipliers;
    const int8_t *shifts;
    npuc_range range;
} npuc_conv_8_params;

#if NPUC_HELIUM
/* One pixel of the group whose first row is `first`. Every sum starts from `start`. */
NPUC_KERNEL void npuc_conv_8_pixel(const npuc_conv_8_params *p, int32_t first, int32_t start,
                                   const int8_t *patch, int8_t *output) {
    const int32_t length = p->length, whole = length / 16;
    const mve_pred16_t tail = vctp8q((uint32_t)length % 16);
    const int8x16_t last = vldrbq_z_s8(patch + 16 * whole, tail);
    const npuc_range range = p->range;
    const int8_t *w = p->weights + first * length;
    for (int32_t c = first, left = p->channels; left > 0; c += 4, left -= 4, output += 4) {
        const int8_t *x = patch, *w0 = w, *w1 = w0 + length, *w2 = w1 + length, *w3 = w2 + length;
        int32_t s0 = start, s1 = start, s2 = start, s3 = start;
        w = w3 + length;
        for (int32_t n = whole; n > 0; n--, x += 16, w0 += 16, w1 += 16, w2 += 16, w3 += 16) {
            const int8x16_t values = vldrbq_s8(x);
            s0 = vmladavaq_s8(s0, values, vldrbq_s8(w0));
            s1 = vmladavaq_s8(s1, values, vldrbq_s8(w1));
            s2 = vmladavaq_s8(s2, values, vldrbq_s8(w2));
            s3 = vmladavaq_s8(s3, values, vldrbq_s8(w3));
        }
        if (tail) {
            s0 = vmladavaq_s8(s0, last, vldrbq_s8(w0));
            s1 = vmladavaq_s8(s1, last, vldrbq_s8(w1));
            s2 = vmladavaq_s8(s2, last, vldrbq_s8(w2));
            s3 = vmladavaq_s8(s3, last, vldrbq_s8(w3));
        }
        int32x4_t sums = vsetq_lane_s32(s1, vdupq_n_s32(s0), 1);
        sums = vsetq_lane_s32(s3, vsetq_lane_s32(s2, sums, 2), 3);
        sums = vaddq_s32(sums, vldrwq_s32(p->biases + c));
        sums = npuc_rescale_lanes(sums, vldrwq_s32(p->multipliers + c), vldrbq_s32(p->shifts + c));
        vstrbq_p_s32(output, npuc_finish_lanes(sums, range), vctp32q((uint32_t)left));
    }
}
#else
NPUC_KERNEL void npuc_dot4(const int8_t *x, const int8_t *w0, int32_t length, int32_t sums[4]) {
    const int8_t *end = x + length, *w1 = w0 + length, *w2 = w1 + length, *w3 = w2 + length;
    uint32_t s0 = 0, s1 = 0, s2 = 0, s3 = 0;
#define NPUC_DOT4_STEP                     \
    do {                                   \
        const int32_t value = *x++;        \
        s0 += (uint32_t)(value * *w0++);   \
        s1 += (uint32_t)(value * *w1++);   \
        s2 += (uint32_t)(value * *w2++);   \
        s3 += (uint32_t)(value * *w3++);   \
    } while (0)
    if (length & 1) NPUC_DOT4_STEP;
    while (x != end) {
        NPUC_DOT4_STEP;
        NPUC_DOT4_STEP;
    }
#undef NPUC_DOT4_STEP
    sums[0] = (int32_t)s0, sums[1] = (int32_t)s1, sums[2] = (int32_t)s2, sums[3] = (int32_t)s3;
}

NPUC_KERNEL void npuc_conv_8_pixel(const npuc_conv_8_params *params, int32_t first, int32_t start,
                                   const int8_t *patch, int8_t *output) {
    const npuc_conv_8_params *restrict p = params;
    int32_t sums[4];
    for (int32_t i = 0, c = first; i < p->channels; i++, c++) {
        if (i % 4 == 0) npuc_dot4(patch, p->weights + c * p->length, p->length, sums);
        const int32_t sum = npuc_wrapping_add(sums[i % 4], npuc_wrapping_add(start, p->biases[c]));
        const int32_t scaled = npuc_rescale(sum, p->multipliers[c], p->shifts[c]);
        npuc_store(output, i, NPUC_INT8, npuc_finish(scaled, p->range));
    }
}
#endif

NPUC_INLINE uint32_t npuc_sum_8(const int8_t *values, int32_t length) {
    uint32_t sum = 0;
    int32_t i = 0;
#if NPUC_HELIUM
    for (; i + 16 <= length; i += 16) sum += (uint32_t)vaddvq_s8(vldrbq_s8(values + i));
#endif
    for (; i < length; i++) sum += (uint32_t)values[i];
    return sum;
}

NPUC_KERNEL void npuc_conv_8(const npuc_conv_8_params *p, const void *input, void *output,
                             void *scratch) {
    const npuc_window *window = &p->patches.window;
    const int32_t padded = (p->channels + 3) & ~3;
    int8_t *out = output;
    for (int32_t row = 0; row < window->batches * window->y.output; row++)
        for (int32_t column = 0; column < window->x.output; column++)
            for (int32_t group = 0; group < p->patches.groups; group++, out += p->channels) {
                const int8_t *patch = npuc_patch(&p->patches, input, scratch, row, column, group);
                uint32_t start = (uint32_t)p->weight_offset;
                if (start) start *= npuc_sum_8(patch, p->length);
                npuc_conv_8_pixel(p, group * padded, (int32_t)start, patch, out);
            }
}

#endif
