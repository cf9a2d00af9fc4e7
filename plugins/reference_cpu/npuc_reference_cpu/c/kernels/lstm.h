/* An LSTM on 8-bit or 16-bit values, with a 16-bit cell. */
#ifndef NPUC_LSTM_H
#define NPUC_LSTM_H

#include "fixedpoint.h"
#include "sequence.h"
#include "sigmoid_16.h"

/* One of the two products that feed a gate, with a row of weights for each unit. */
typedef struct {
    npuc_product product;
    const int8_t *weights;
    npuc_scale scale;
} npuc_gate_term;

typedef struct {
    npuc_gate_term input, recurrent;
    const int64_t *biases;
} npuc_gate;

/* Gates' sums are in Q3.12 and their activations in Q0.15. */
typedef struct {
    npuc_sequence sequence;
    npuc_gate gates[NPUC_GATES];
    npuc_sigmoid of_gate, of_cell;
    npuc_scale kept, admitted, shown;
    npuc_range cell, hidden;
} npuc_lstm_params;

NPUC_KERNEL int32_t npuc_lstm_term(const npuc_gate_term *p, const void *values, int32_t row,
                                   int32_t unit, int64_t bias) {
    const int32_t length = p->product.length;
    const int64_t dot = npuc_dot(&p->product, values, row * length, p->weights, unit * length);
    const int64_t sum = (int64_t)((uint64_t)dot + (uint64_t)bias);
    if (p->product.a.type == NPUC_INT8) return npuc_saturate16(npuc_apply((int32_t)sum, p->scale));
    return npuc_saturate16(npuc_rescale64(sum, p->scale.multiplier, p->scale.shift));
}

/* Updates one unit's cell, and returns its next hidden value. */
NPUC_INLINE int32_t npuc_lstm_unit(const npuc_lstm_params *p, const void *input, int32_t row,
                                   const void *hidden, int32_t batch, int32_t unit, int16_t *cell) {
    int32_t gates[NPUC_GATES];
    for (int32_t i = 0; i < NPUC_GATES; i++) {
        const npuc_gate *gate = &p->gates[i];
        const int32_t sum = npuc_lstm_term(&gate->input, input, row, unit, gate->biases[unit]) +
                            npuc_lstm_term(&gate->recurrent, hidden, batch, unit, 0);
        gates[i] = npuc_sigmoid_at(&p->of_gate, npuc_saturate16(sum), i == NPUC_CANDIDATE);
    }
    const int32_t kept = npuc_apply(gates[NPUC_KEEP] * *cell, p->kept);
    const int32_t admitted = npuc_apply(gates[NPUC_ADMIT] * gates[NPUC_CANDIDATE], p->admitted);
    *cell = (int16_t)npuc_finish(npuc_saturate16(kept) + npuc_saturate16(admitted), p->cell);
    const int32_t shown = npuc_sigmoid_at(&p->of_cell, *cell, 1) * gates[NPUC_SHOW];
    return npuc_finish(npuc_apply(shown, p->shown), p->hidden);
}

/* A step's output row holds the next hidden state until all units have read the last one. */
NPUC_KERNEL void npuc_lstm(const npuc_lstm_params *p, const void *input, void *hidden, void *cell,
                           void *output) {
    const npuc_type type = p->gates[0].input.product.a.type;
    const int32_t units = p->sequence.units;
    for (int32_t batch = 0; batch < p->sequence.batches; batch++)
        for (int32_t step = 0; step < p->sequence.steps; step++) {
            const int32_t row = npuc_sequence_row(&p->sequence, batch, step);
            int16_t *cells = (int16_t *)cell + batch * units;
            for (int32_t unit = 0; unit < units; unit++)
                npuc_store(output, row * units + unit, type,
                           npuc_lstm_unit(p, input, row, hidden, batch, unit, cells + unit));
            for (int32_t unit = 0; unit < units; unit++)
                npuc_store(hidden, batch * units + unit, type,
                           npuc_load(output, row * units + unit, type));
        }
}

#endif
