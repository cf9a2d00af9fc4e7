/* The operators that normalize the last axis, on floats. */
#ifndef NPUC_NORMALIZE_FLOAT_H
#define NPUC_NORMALIZE_FLOAT_H

#include "real.h"

NPUC_INLINE float npuc_greatest(const float *values, int32_t count) {
    float most = values[0];
    for (int32_t i = 1; i < count; i++)
        if (values[i] > most) most = values[i];
    return most;
}

NPUC_KERNEL void npuc_softmax_float(const void *input, void *output, int32_t rows, int32_t depth,
                                    float beta) {
    const float *in = input;
    for (float *out = output; rows > 0; rows--, in += depth, out += depth) {
        const float most = npuc_greatest(in, depth);
        float sum = 0;
        for (int32_t i = 0; i < depth; i++) {
            out[i] = npuc_exp((in[i] - most) * beta);
            sum += out[i];
        }
        for (int32_t i = 0; i < depth; i++) out[i] /= sum;
    }
}

NPUC_KERNEL void npuc_log_softmax_float(const void *input, void *output, int32_t rows,
                                        int32_t depth) {
    const float *in = input;
    for (float *out = output; rows > 0; rows--, in += depth, out += depth) {
        const float most = npuc_greatest(in, depth);
        float sum = 0;
        for (int32_t i = 0; i < depth; i++) sum += npuc_exp(in[i] - most);
        const float log_sum = npuc_log(sum);
        for (int32_t i = 0; i < depth; i++) out[i] = in[i] - most - log_sum;
    }
}

NPUC_KERNEL void npuc_l2_normalize_float(const void *input, void *output, int32_t rows,
                                         int32_t depth) {
    const float *in = input;
    for (float *out = output; rows > 0; rows--, in += depth, out += depth) {
        float sum = 0;
        for (int32_t i = 0; i < depth; i++) sum += in[i] * in[i];
        const float norm = npuc_clampf(npuc_sqrt(sum), 1e-6f, npuc_infinity());
        for (int32_t i = 0; i < depth; i++) out[i] = in[i] / norm;
    }
}

#endif
