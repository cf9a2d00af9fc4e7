/* SVDF: each filter remembers its latest responses to the input, and weighs them over time. */
#ifndef NPUC_SVDF_H
#define NPUC_SVDF_H

#include "dot.h"
#include "fixedpoint.h"

/* A unit sums `rank` filters. `feature` is the product of the input and a filter's weights, and
 * `time` that of its memory and its weights over time. Floats use `low` and `high` in place of the
 * scales and ranges. */
typedef struct {
    int32_t batches, units, rank;
    npuc_product feature, time;
    const void *feature_weights, *time_weights, *biases;
    npuc_scale to_state, to_output;
    npuc_range state, range;
    float low, high;
} npuc_svdf_params;

/* One move ages every memory. What spills into the last place of each is then overwritten. */
NPUC_INLINE void npuc_svdf_age(const npuc_svdf_params *p, void *state, int32_t element_bytes) {
    const int32_t count = p->batches * p->units * p->rank * p->time.length;
    npuc_memmove(state, (uint8_t *)state + element_bytes, (size_t)((count - 1) * element_bytes));
}

NPUC_KERNEL void npuc_svdf(const npuc_svdf_params *p, const void *input, void *state,
                           void *output) {
    const int32_t depth = p->feature.length, memory = p->time.length;
    npuc_svdf_age(p, state, npuc_size(p->time.a.type));
    for (int32_t i = 0, at = 0; i < p->batches * p->units; i++) {
        const int32_t batch = i / p->units, unit = i % p->units;
        int64_t sum = ((const int32_t *)p->biases)[unit];
        for (int32_t f = unit * p->rank; f < (unit + 1) * p->rank; f++, at += memory) {
            const int64_t dot =
                npuc_dot(&p->feature, input, batch * depth, p->feature_weights, f * depth);
            /* As in TFLite Micro, the zero point is added after the clamp. */
            const int32_t latest =
                npuc_clamp(npuc_apply((int32_t)dot, p->to_state), p->state.low, p->state.high);
            npuc_store(state, at + memory - 1, p->time.a.type, latest + p->state.zero_point);
            sum += npuc_dot(&p->time, state, at, p->time_weights, f * memory);
        }
        npuc_store(output, i, NPUC_INT8,
                   npuc_finish(npuc_apply((int32_t)sum, p->to_output), p->range));
    }
}

NPUC_KERNEL void npuc_svdf_float(const npuc_svdf_params *p, const void *input, void *state,
                                 void *output) {
    const int32_t depth = p->feature.length, memory = p->time.length;
    npuc_svdf_age(p, state, sizeof(float));
    for (int32_t i = 0, at = 0; i < p->batches * p->units; i++) {
        const int32_t batch = i / p->units, unit = i % p->units;
        float sum = ((const float *)p->biases)[unit];
        for (int32_t f = unit * p->rank; f < (unit + 1) * p->rank; f++, at += memory) {
            ((float *)state)[at + memory - 1] =
                npuc_dot_float(&p->feature, input, batch * depth, p->feature_weights, f * depth, 0);
            sum += npuc_dot_float(&p->time, state, at, p->time_weights, f * memory, 0);
        }
        ((float *)output)[i] = npuc_clampf(sum, p->low, p->high);
    }
}

#endif
