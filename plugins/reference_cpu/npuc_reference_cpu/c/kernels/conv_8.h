/* Convolution and fully connected layers on 8-bit values, four output channels at a time. */
#ifndef NPUC_CONV_8_H
#define NPUC_CONV_8_H

#include "fixedpoint.h"
#include "patch.h"

/* Each group has `channels` rows of `length` weights. Its rows, and its entries of the other
 * arrays, are padded to a multiple of four. Four rows are stored together, so that one pointer
 * reads them all: 16 weights of each in turn, and at the end the rest of each. 16 spare bytes
 * follow the last. The biases include every term that the zero points add, but for `weight_offset`
 * times the patch's sum. */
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
    const int32_t rest = p->length & 15;
    const int8_t *end = patch + p->length - rest, *w = p->weights + first * p->length;
    const int8x16_t last = vldrbq_z_s8(end, vctp8q((uint32_t)rest));
    const int32_t *biases = p->biases + first, *multipliers = p->multipliers + first;
    const int8_t *shifts = p->shifts + first;
    const npuc_range range = p->range;
    for (int32_t left = p->channels; left > 0; left -= 4) {
        int32_t s0 = start, s1 = start, s2 = start, s3 = start;
        for (const int8_t *x = patch; x != end; x += 16, w += 64) {
            const int8x16_t values = vldrbq_s8(x);
            s0 = vmladavaq_s8(s0, values, vldrbq_s8(w));
            s1 = vmladavaq_s8(s1, values, vldrbq_s8(w + 16));
            s2 = vmladavaq_s8(s2, values, vldrbq_s8(w + 32));
            s3 = vmladavaq_s8(s3, values, vldrbq_s8(w + 48));
        }
        if (rest) {
            s0 = vmladavaq_s8(s0, last, vldrbq_s8(w)), w += rest;
            s1 = vmladavaq_s8(s1, last, vldrbq_s8(w)), w += rest;
            s2 = vmladavaq_s8(s2, last, vldrbq_s8(w)), w += rest;
            s3 = vmladavaq_s8(s3, last, vldrbq_s8(w)), w += rest;
        }
        int32x4_t sums = vsetq_lane_s32(s1, vdupq_n_s32(s0), 1);
        sums = vsetq_lane_s32(s3, vsetq_lane_s32(s2, sums, 2), 3);
        sums = vaddq_s32(sums, vldrwq_s32(biases));
        sums = npuc_rescale_lanes(sums, vldrwq_s32(multipliers), vldrbq_s32(shifts));
        sums = npuc_finish_lanes(sums, range);
        if (left < 4) {
            vstrbq_p_s32(output, sums, vctp32q((uint32_t)left));
            return;
        }
        vstrbq_s32(output, sums);
        biases += 4, multipliers += 4, shifts += 4, output += 4;
    }
}
#else
/* Adds element i's products with four rows that are `apart`. Rows are too short to overflow. */
#define NPUC_MULTIPLY_ADD(i, apart)                               \
    (s0 += x[i] * w[i], s1 += x[i] * w[(i) + (apart)],            \
     s2 += x[i] * w[(i) + 2 * (apart)], s3 += x[i] * w[(i) + 3 * (apart)])

NPUC_KERNEL void npuc_dot4(const int8_t *x, const int8_t *w, int32_t length, int32_t sums[4]) {
    int32_t s0 = 0, s1 = 0, s2 = 0, s3 = 0;
    for (; length >= 16; length -= 16, w += 48)
        for (const int8_t *end = x + 16; x != end; x += 2, w += 2)
            NPUC_MULTIPLY_ADD(0, 16), NPUC_MULTIPLY_ADD(1, 16);
    for (const int8_t *end = x + length; x != end; x++, w++) NPUC_MULTIPLY_ADD(0, length);
    sums[0] = s0, sums[1] = s1, sums[2] = s2, sums[3] = s3;
}

NPUC_KERNEL void npuc_conv_8_pixel(const npuc_conv_8_params *p, int32_t first, int32_t start,
                                   const int8_t *patch, int8_t *output) {
    const npuc_range range = p->range;
    int32_t sums[4];
    for (int32_t c = first, end = first + p->channels; c < end; c++) {
        if (c % 4 == 0) npuc_dot4(patch, p->weights + c * p->length, p->length, sums);
        const int32_t sum = npuc_wrapping_add(sums[c & 3], npuc_wrapping_add(start, p->biases[c]));
        const int32_t scaled = npuc_rescale(sum, p->multipliers[c], p->shifts[c]);
        npuc_store(output++, 0, NPUC_INT8, npuc_finish(scaled, range));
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
