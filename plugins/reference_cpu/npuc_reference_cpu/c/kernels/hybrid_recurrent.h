/* LSTM and SVDF on floats with int8 weights. */
#ifndef NPUC_HYBRID_RECURRENT_H
#define NPUC_HYBRID_RECURRENT_H

#include "hybrid.h"
#include "sequence.h"

/* Each product has the units of each gate in turn. The scratch holds the floats that both give,
 * and then their int8 input. */
typedef struct {
    npuc_sequence sequence;
    const npuc_hybrid_matmul_params *input, *recurrent;
    const int8_t *input_weights, *recurrent_weights;
    float clip;
} npuc_hybrid_lstm_params;

NPUC_KERNEL void npuc_hybrid_lstm(const npuc_hybrid_lstm_params *p, const void *input, void *hidden,
                                  void *cell, void *output, void *scratch) {
    const int32_t units = p->sequence.units, count = NPUC_GATES * units;
    float *gates = scratch, *recurrent = gates + count, *steps = recurrent + count;
    for (int32_t batch = 0; batch < p->sequence.batches; batch++)
        for (int32_t step = 0; step < p->sequence.steps; step++) {
            const int32_t row = npuc_sequence_row(&p->sequence, batch, step);
            const float *in = (const float *)input + row * p->input->depth;
            float *last = (float *)hidden + batch * units, *cells = (float *)cell + batch * units;
            npuc_hybrid_matmul(p->input, in, p->input_weights, gates, steps);
            npuc_hybrid_matmul(p->recurrent, last, p->recurrent_weights, recurrent, steps);
            for (int32_t i = 0; i < count; i++) {
                const float sum = gates[i] + recurrent[i];
                gates[i] = i / units == NPUC_CANDIDATE ? npuc_tanh(sum) : npuc_logistic(sum);
            }
            for (int32_t unit = 0; unit < units; unit++) {
                const float *gate = gates + unit;
                const float next =
                    npuc_rounded(gate[NPUC_KEEP * units] * cells[unit]) +
                    npuc_rounded(gate[NPUC_ADMIT * units] * gate[NPUC_CANDIDATE * units]);
                cells[unit] = npuc_clampf(next, -p->clip, p->clip);
                last[unit] = npuc_tanh(cells[unit]) * gate[NPUC_SHOW * units];
            }
            npuc_memmove((float *)output + row * units, last, (size_t)units * sizeof(float));
        }
}

/* A unit sums `rank` filters, each of which has `memory` floats of state. The scratch holds a float
 * for each filter, and then a row of the input as int8. */
typedef struct {
    int32_t batches, units, rank, memory;
    const npuc_hybrid_matmul_params *feature;
    const int8_t *feature_weights;
    const float *time_weights, *biases;
    float low, high;
} npuc_hybrid_svdf_params;

NPUC_KERNEL void npuc_hybrid_svdf(const npuc_hybrid_svdf_params *p, const void *input, void *state,
                                  void *output, void *scratch) {
    const npuc_product time = {p->memory, {NPUC_FLOAT32, 0, 1}, {NPUC_FLOAT32, 0, 1}};
    float *latest = scratch, *memory = state, *out = output;
    for (int32_t batch = 0; batch < p->batches; batch++) {
        npuc_hybrid_matmul(p->feature, (const float *)input + batch * p->feature->depth,
                           p->feature_weights, latest, latest + p->units * p->rank);
        for (int32_t unit = 0, f = 0; unit < p->units; unit++) {
            float sum = p->biases[unit];
            for (; f < (unit + 1) * p->rank; f++, memory += p->memory) {
                npuc_memmove(memory, memory + 1, (size_t)(p->memory - 1) * sizeof(float));
                memory[p->memory - 1] = latest[f];
                sum += npuc_dot_float(&time, memory, 0, p->time_weights, f * p->memory, 0);
            }
            *out++ = npuc_clampf(sum, p->low, p->high);
        }
    }
}

#endif
