/* Convolution, depthwise convolution and fully connected layers on floats. */
#ifndef NPUC_CONV_FLOAT_H
#define NPUC_CONV_FLOAT_H

#include "patch.h"

/* Each group has `channels` rows of `length` weights. */
typedef struct {
    npuc_patches patches;
    int32_t channels, length;
    const float *weights, *biases;
    float low, high;
} npuc_conv_float_params;

/* Terms join a sum one by one, which keeps TFLite Micro's rounding. Four rows share each load. */
NPUC_KERNEL void npuc_conv_float_pixel(const npuc_conv_float_params *restrict p, int32_t c,
                                       const float *patch, float *output) {
    const int32_t length = p->length, end = c + p->channels;
    for (; c + 4 <= end; c += 4) {
        const float *w = p->weights + c * length;
        float sums[4] = {0, 0, 0, 0};
        for (int32_t i = 0; i < length; i++, w++) {
            sums[0] += patch[i] * w[0], sums[1] += patch[i] * w[length];
            sums[2] += patch[i] * w[2 * length], sums[3] += patch[i] * w[3 * length];
        }
        for (int32_t i = 0; i < 4; i++)
            output[c + i] = npuc_clampf(sums[i] + p->biases[c + i], p->low, p->high);
    }
    for (; c < end; c++) {
        float sum = 0;
        for (int32_t i = 0; i < length; i++) sum += patch[i] * p->weights[c * length + i];
        output[c] = npuc_clampf(sum + p->biases[c], p->low, p->high);
    }
}

NPUC_KERNEL void npuc_conv_float(const npuc_conv_float_params *p, const void *input, void *output,
                                 void *scratch) {
    const int32_t pixels = npuc_pixels(&p->patches.window), depth = p->patches.groups * p->channels;
    npuc_cursor cursor;
    for (int32_t group = 0; group < p->patches.groups; group++) {
        npuc_open_patches(&cursor, &p->patches, input, scratch, group);
        for (int32_t pixel = 0; pixel < pixels; pixel++)
            npuc_conv_float_pixel(p, group * p->channels, npuc_next_patch(&cursor),
                                  (float *)output + pixel * depth);
    }
}

#endif
