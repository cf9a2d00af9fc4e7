/* What the LSTMs on integers and on floats share. */
#ifndef NPUC_SEQUENCE_H
#define NPUC_SEQUENCE_H

#include "dot.h"

enum { NPUC_ADMIT, NPUC_KEEP, NPUC_CANDIDATE, NPUC_SHOW, NPUC_GATES };

/* Input and output have a row for each step of each batch, in either order. */
typedef struct {
    int32_t batches, steps, rows_per_batch, rows_per_step, units;
} npuc_sequence;

NPUC_INLINE int32_t npuc_sequence_row(const npuc_sequence *p, int32_t batch, int32_t step) {
    return batch * p->rows_per_batch + step * p->rows_per_step;
}

#endif
