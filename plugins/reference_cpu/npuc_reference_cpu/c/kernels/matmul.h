/* Batched matrix products, and fully connected layers whose weights are not constant. */
#ifndef NPUC_MATMUL_H
#define NPUC_MATMUL_H

#include "channels.h"
#include "dot.h"
#include "walk.h"

/* The walk visits, for each output element, the start of a row of A and of a column of B. Floats
 * use the last three fields in place of `finish`. */
typedef struct {
    npuc_walk walk;
    npuc_product product;
    int32_t channels;
    npuc_channels finish;
    const float *biases;
    float low, high;
} npuc_matmul_params;

NPUC_KERNEL void npuc_matmul(const npuc_matmul_params *p, const void *a, const void *b,
                             void *output) {
    for (int32_t i = 0; i < p->walk.rows * p->walk.length; i++) {
        const npuc_place at = npuc_element(&p->walk, i);
        const int64_t sum = npuc_dot(&p->product, a, at.a, b, at.b);
        const int32_t result = npuc_finish_channel(&p->finish, i % p->channels, sum);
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
