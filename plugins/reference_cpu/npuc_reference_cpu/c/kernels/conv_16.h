/* Convolution and fully connected layers on 16-bit values with 8-bit weights. */
#ifndef NPUC_CONV_16_H
#define NPUC_CONV_16_H

#include "channels.h"
#include "patch.h"
#include "rows.h"

/* Each group has `channels` rows of `length` weights, and zeros to make a multiple of four. */
typedef struct {
    npuc_patches patches;
    int32_t channels, length;
    const int8_t *weights;
    npuc_channels finish;
} npuc_conv_16_params;

/* 32 bits hold the sum of this many products. It is a whole number of blocks. */
#define NPUC_TERMS_16 496

NPUC_KERNEL void npuc_sum_rows_16(const int16_t *patch, uint32_t length, const int8_t *w,
                                  int32_t *sums, const int32_t *end) {
    npuc_sum_rows(patch, NPUC_INT16, length / 16, length % 16, w, NULL, sums, end);
}

/* Longer rows go four at a time and in parts. All parts but the last join the biases. */
NPUC_INLINE void npuc_conv_16_pixel(const npuc_conv_16_params *p, int32_t group,
                                    const int16_t *patch, int16_t *output) {
    const int8_t *weights = p->weights + group * (-p->channels & 3) * p->length;
    const int32_t run = p->length > NPUC_TERMS_16 ? 4 : NPUC_RUN;
    for (int32_t c = group * p->channels, end = c + p->channels; c < end; c += run) {
        const int32_t count = npuc_min(end - c, run);
        const int8_t *w = weights + c * p->length;
        const int64_t *biases = p->finish.biases + c;
        int64_t so_far[4];
        int32_t sums[NPUC_RUN], i = 0;
        for (; p->length - i > NPUC_TERMS_16; i += NPUC_TERMS_16, biases = so_far) {
            npuc_sum_rows_16(patch + i, NPUC_TERMS_16, w + 4 * i, sums, sums + count);
            for (int32_t j = 0; j < npuc_min(count, 4); j++)
                so_far[j] = npuc_wrapping_add64(biases[j], sums[j]);
        }
        npuc_sum_rows_16(patch + i, (uint32_t)(p->length - i), w + 4 * i, sums, sums + count);
        npuc_finish_16(&p->finish, c, (uint32_t)count, sums, biases, output + c);
    }
}

NPUC_KERNEL void npuc_conv_16(const npuc_conv_16_params *p, const void *input, void *output,
                              void *scratch) {
    const int32_t pixels = npuc_pixels(&p->patches.window), depth = p->patches.groups * p->channels;
    npuc_cursor cursor;
    for (int32_t group = 0; group < p->patches.groups; group++) {
        npuc_open_patches(&cursor, &p->patches, input, scratch, group);
        for (int32_t pixel = 0; pixel < pixels; pixel++)
            npuc_conv_16_pixel(p, group, npuc_next_patch(&cursor),
                               (int16_t *)output + pixel * depth);
    }
}

#endif
