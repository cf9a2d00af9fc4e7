/* An LSTM on floats. */
#ifndef NPUC_LSTM_FLOAT_H
#define NPUC_LSTM_FLOAT_H

#include "real.h"
#include "sequence.h"

/* Weights and biases have the units of each gate in turn. */
typedef struct {
    npuc_sequence sequence;
    npuc_product input, recurrent;
    const float *input_weights, *recurrent_weights, *biases;
    float clip;
} npuc_lstm_float_params;

/* Updates one unit's cell, and returns its next hidden value. */
NPUC_INLINE float npuc_lstm_float_unit(const npuc_lstm_float_params *p, const float *input,
                                       const float *hidden, int32_t unit, float *cell) {
    float gates[NPUC_GATES];
    for (int32_t i = 0, n = unit; i < NPUC_GATES; i++, n += p->sequence.units) {
        float sum = npuc_dot_float(&p->input, input, 0, p->input_weights, n * p->input.length, 0);
        sum += p->biases[n];
        sum += npuc_dot_float(&p->recurrent, hidden, 0, p->recurrent_weights,
                              n * p->recurrent.length, 0);
        gates[i] = i == NPUC_CANDIDATE ? npuc_tanh(sum) : npuc_logistic(sum);
    }
    const float next = gates[NPUC_KEEP] * *cell + gates[NPUC_ADMIT] * gates[NPUC_CANDIDATE];
    *cell = npuc_clampf(next, -p->clip, p->clip);
    return npuc_tanh(*cell) * gates[NPUC_SHOW];
}

NPUC_KERNEL void npuc_lstm_float(const npuc_lstm_float_params *p, const void *input, void *hidden,
                                 void *cell, void *output) {
    const int32_t units = p->sequence.units;
    for (int32_t batch = 0; batch < p->sequence.batches; batch++)
        for (int32_t step = 0; step < p->sequence.steps; step++) {
            const int32_t row = npuc_sequence_row(&p->sequence, batch, step);
            const float *in = (const float *)input + row * p->input.length;
            float *last = (float *)hidden + batch * units, *cells = (float *)cell + batch * units;
            float *out = (float *)output + row * units;
            for (int32_t unit = 0; unit < units; unit++)
                out[unit] = npuc_lstm_float_unit(p, in, last, unit, cells + unit);
            npuc_memmove(last, out, (size_t)units * sizeof(float));
        }
}

#endif
