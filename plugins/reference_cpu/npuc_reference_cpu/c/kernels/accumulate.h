/* Sums of whole tensors, and running sums along an axis. */
#ifndef NPUC_ACCUMULATE_H
#define NPUC_ACCUMULATE_H

#include "fixedpoint.h"

/* Quantized terms share a zero point. Their sum is shifted left by `headroom`, and then scaled. */
typedef struct {
    npuc_type type;
    int32_t is_quantized, zero_point, headroom;
    npuc_scale scale;
    npuc_range range;
} npuc_terms;

typedef struct {
    uint64_t whole;
    float real;
} npuc_total;

NPUC_INLINE void npuc_add_term(const npuc_terms *p, npuc_total *total, const void *input,
                               int32_t i) {
    if (p->type == NPUC_FLOAT32) total->real += ((const float *)input)[i];
    else total->whole += (uint64_t)(npuc_load64(input, i, p->type) - p->zero_point);
}

NPUC_INLINE void npuc_store_total(const npuc_terms *p, npuc_total total, void *output, int32_t i) {
    if (p->type == NPUC_FLOAT32) {
        ((float *)output)[i] = total.real;
    } else if (p->is_quantized) {
        /* TFLite Micro starts the sum from a stored 0, not from a real one. */
        const uint32_t sum = ((uint32_t)total.whole - (uint32_t)p->zero_point) << p->headroom;
        npuc_store(output, i, p->type, npuc_finish(npuc_apply((int32_t)sum, p->scale), p->range));
    } else {
        npuc_store64(output, i, p->type, (int64_t)total.whole);
    }
}

#define NPUC_ADD_N(p, output, count, input_count, ...) \
    npuc_add_n(p, output, count, input_count, (const void *const[]){__VA_ARGS__})

NPUC_KERNEL void npuc_add_n(const npuc_terms *p, void *output, int32_t count, int32_t input_count,
                            const void *const *inputs) {
    for (int32_t i = 0; i < count; i++) {
        npuc_total total = {0, 0};
        for (int32_t n = 0; n < input_count; n++) npuc_add_term(p, &total, inputs[n], i);
        npuc_store_total(p, total, output, i);
    }
}

/* The tensor is [outer][length][inner]. An `exclusive` sum leaves out the element itself. */
typedef struct {
    int32_t outer, length, inner, exclusive, reverse;
} npuc_running_sum;

NPUC_KERNEL void npuc_cumsum(const npuc_terms *p, const npuc_running_sum *run, const void *input,
                             void *output) {
    for (int32_t line = 0; line < run->outer * run->inner; line++) {
        const int32_t start = line / run->inner * run->length * run->inner + line % run->inner;
        npuc_total total = {0, 0};
        for (int32_t n = 0; n < run->length; n++) {
            const int32_t i = start + (run->reverse ? run->length - 1 - n : n) * run->inner;
            const npuc_total before = total;
            npuc_add_term(p, &total, input, i);
            npuc_store_total(p, run->exclusive ? before : total, output, i);
        }
    }
}

#endif
