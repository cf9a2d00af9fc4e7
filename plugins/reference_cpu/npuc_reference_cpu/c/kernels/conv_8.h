/* Convolution and fully connected layers on 8-bit values, four output channels at a time. */
#ifndef NPUC_CONV_8_H
#define NPUC_CONV_8_H

#include "patch.h"
#include "rows.h"
#include "scales_8.h"

/* Each group has `channels` rows of `length` weights. Its rows, and its entries of the other
 * arrays, are padded to a multiple of four. The biases include every term that the zero points add,
 * but for `weight_offset` times the patch's sum. */
typedef struct {
    npuc_patches patches;
    int32_t channels, length, weight_offset;
    const int8_t *weights;
    const int32_t *biases;
    npuc_scales_8 scales;
} npuc_conv_8_params;

/* With Helium a row takes so few instructions that common lengths need loops of their own. */
NPUC_KERNEL void npuc_sum_rows_8(const int8_t *patch, uint32_t length, const int8_t *w,
                                 const int32_t *biases, int32_t *sums, const int32_t *end) {
    const uint32_t blocks = length / 16, rest = length % 16;
    if (NPUC_HELIUM && length && length <= 16)
        npuc_sum_rows(patch, NPUC_INT8, 0, length, w, biases, sums, end);
    else if (NPUC_HELIUM && blocks && !rest)
        npuc_sum_rows(patch, NPUC_INT8, blocks, 0, w, biases, sums, end);
    else npuc_sum_rows(patch, NPUC_INT8, blocks, rest, w, biases, sums, end);
}

/* Adds what the weights' zero point contributes to every sum. */
NPUC_KERNEL void npuc_add_offsets(const npuc_conv_8_params *p, const int8_t *patch, int32_t *sums,
                                  int32_t count) {
    int32_t total = 0, i = 0;
#if NPUC_HELIUM
    for (; i + 16 <= p->length; i += 16) total = vaddvaq_s8(total, vldrbq_s8(patch + i));
    total = vaddvaq_s8(total, vldrbq_z_s8(patch + i, vctp8q((uint32_t)(p->length - i))));
    total = npuc_wrapping_multiply(total, p->weight_offset);
    for (i = 0; i < count; i += 4) vstrwq_s32(sums + i, vaddq_n_s32(vldrwq_s32(sums + i), total));
#else
    for (; i < p->length; i++) total += patch[i];
    total = npuc_wrapping_multiply(total, p->weight_offset);
    for (i = 0; i < count; i++) sums[i] = npuc_wrapping_add(sums[i], total);
#endif
}

NPUC_KERNEL void npuc_conv_8(const npuc_conv_8_params *restrict p, const void *input, void *output,
                             void *scratch) {
    const int32_t pixels = npuc_pixels(&p->patches.window), depth = p->patches.groups * p->channels;
    int32_t sums[NPUC_RUN];
    npuc_cursor cursor;
    for (int32_t group = 0; group < p->patches.groups; group++) {
        const int32_t first = group * ((p->channels + 3) & ~3), end = first + p->channels;
        npuc_open_patches(&cursor, &p->patches, input, scratch, group);
        for (int32_t pixel = 0; pixel < pixels; pixel++) {
            const int8_t *patch = npuc_next_patch(&cursor);
            int8_t *out = (int8_t *)output + pixel * depth + group * p->channels;
            for (int32_t c = first, count; c < end; c += count, out += count) {
                count = npuc_min(end - c, NPUC_RUN);
                npuc_sum_rows_8(patch, (uint32_t)p->length, p->weights + c * p->length,
                                p->biases + c, sums, sums + count);
                if (p->weight_offset) npuc_add_offsets(p, patch, sums, count);
                npuc_scale_sums(&p->scales, c, (uint32_t)count, sums, out);
            }
        }
    }
}

#endif
