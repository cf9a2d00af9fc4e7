/* Convolution and fully connected layers on 16-bit values with 8-bit weights. */
#ifndef NPUC_CONV_16_H
#define NPUC_CONV_16_H

#include "channels.h"
#include "patch.h"

/* Each group has `channels` rows of `length` weights. */
typedef struct {
    npuc_patches patches;
    int32_t channels, length;
    const int8_t *weights;
    npuc_channels finish;
} npuc_conv_16_params;

NPUC_INLINE int64_t npuc_dot_16(const int16_t *x, const int8_t *w, int32_t length) {
    int64_t sum = 0;
#if NPUC_HELIUM
    for (; length > 8; length -= 8, x += 8, w += 8)
        sum = vmlaldavaq_s16(sum, vldrhq_s16(x), vldrbq_s16(w));
    const mve_pred16_t tail = vctp16q((uint32_t)length);
    sum = vmlaldavaq_s16(sum, vldrhq_z_s16(x, tail), vldrbq_z_s16(w, tail));
#else
    for (; length >= 4; length -= 4, x += 4, w += 4)
        sum += x[0] * w[0] + x[1] * w[1] + x[2] * w[2] + x[3] * w[3];
    for (; length > 0; length--) sum += *x++ * *w++;
#endif
    return sum;
}

NPUC_KERNEL void npuc_conv_16(const npuc_conv_16_params *p, const void *input, void *output,
                              void *scratch) {
    const npuc_window *window = &p->patches.window;
    int16_t *out = output;
    for (int32_t row = 0; row < window->batches * window->y.output; row++)
        for (int32_t column = 0; column < window->x.output; column++)
            for (int32_t group = 0; group < p->patches.groups; group++) {
                const int16_t *patch = npuc_patch(&p->patches, input, scratch, row, column, group);
                for (int32_t c = group * p->channels; c < (group + 1) * p->channels; c++) {
                    const int64_t sum = npuc_dot_16(patch, p->weights + c * p->length, p->length);
                    *out++ = (int16_t)npuc_finish_channel(&p->finish, c, sum);
                }
            }
}

#endif
