/* Batched matrix products, and the fully connected layers that the convolutions cannot run. */
#ifndef NPUC_MATMUL_H
#define NPUC_MATMUL_H

#include "channels.h"
#include "dot.h"
#include "walk.h"

/* The walk visits, for each output element, the start of a row of A and of a column of B.
 * `real_scales`, if set, has the bits of a double for each channel, and replaces the multipliers.
 * Floats use the last three fields in place of `finish`. */
typedef struct {
    npuc_walk walk;
    npuc_product product;
    int32_t channels;
    npuc_channels finish;
    const int64_t *real_scales;
    const float *biases;
    float low, high;
} npuc_matmul_params;

NPUC_INLINE int32_t npuc_finish_by_real(const npuc_matmul_params *p, int32_t c, int64_t sum) {
    double scale;
    npuc_memcpy(&scale, p->real_scales + c, sizeof scale);
    const double real = (double)(sum + p->finish.biases[c]) * scale;
    const double size = real < 0 ? -real : real;
    const int32_t rounded = size < 65536 ? ((int32_t)(2 * size) + 1) / 2 : 65536;
    return npuc_finish(real < 0 ? -rounded : rounded, p->finish.range);
}

NPUC_KERNEL void npuc_matmul(const npuc_matmul_params *p, const void *a, const void *b,
                             void *output) {
    for (int32_t i = 0; i < p->walk.rows * p->walk.length; i++) {
        const npuc_place at = npuc_element(&p->walk, i);
        const int64_t sum = npuc_dot(&p->product, a, at.a, b, at.b);
        const int32_t c = i % p->channels;
        const int32_t result = p->real_scales ? npuc_finish_by_real(p, c, sum)
                                              : npuc_finish_channel(&p->finish, c, sum);
        npuc_store(output, i, p->product.a.type, result);
    }
}

NPUC_KERNEL void npuc_matmul_float(const npuc_matmul_params *p, const void *a, const void *b,
                                   void *output) {
    for (int32_t i = 0; i < p->walk.rows * p->walk.length; i++) {
        const npuc_place at = npuc_element(&p->walk, i);
        const float sum = npuc_dot_float(&p->product, a, at.a, b, at.b, 0);
        ((float *)output)[i] = npuc_clampf(sum + p->biases[i % p->channels], p->low, p->high);
    }
}

#endif
