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

NPUC_KERNEL void npuc_conv_float(const npuc_conv_float_params *p, const void *input, void *output,
                                 void *scratch) {
    const npuc_window *window = &p->patches.window;
    float *out = output;
    for (int32_t row = 0; row < window->batches * window->y.output; row++)
        for (int32_t column = 0; column < window->x.output; column++)
            for (int32_t group = 0; group < p->patches.groups; group++) {
                const float *patch = npuc_patch(&p->patches, input, scratch, row, column, group);
                for (int32_t c = group * p->channels; c < (group + 1) * p->channels; c++) {
                    const float *weights = p->weights + c * p->length;
                    float sum = 0;
                    for (int32_t i = 0; i < p->length; i++) sum += patch[i] * weights[i];
                    *out++ = npuc_clampf(sum + p->biases[c], p->low, p->high);
                }
            }
}

#endif
