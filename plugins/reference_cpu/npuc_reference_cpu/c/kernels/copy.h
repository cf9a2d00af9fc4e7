/* Every operator that only moves elements: slices, transposes, joins, pads and broadcasts. */
#ifndef NPUC_COPY_H
#define NPUC_COPY_H

#include "walk.h"

/* A is the source and B the destination. All is in bytes; each step moves `run` of them. Single
 * bytes may be replaced through a `table` on the way. */
typedef struct {
    npuc_walk walk;
    npuc_place start;
    int32_t run;
    const uint8_t *table;
} npuc_copy_params;

NPUC_KERNEL void npuc_copy(const npuc_copy_params *p, const void *input, void *output) {
    const uint8_t *from = input, *table = p->table;
    uint8_t *to = output;
    const npuc_walk walk = p->walk;
    const size_t run = (size_t)p->run;
    for (int32_t row = 0; row < walk.rows; row++) {
        npuc_place at = npuc_row(&walk, row);
        at.a += p->start.a, at.b += p->start.b;
        for (int32_t i = 0; i < walk.length; i++, at.a += walk.step_a, at.b += walk.step_b) {
            if (run == 1) to[at.b] = table ? table[from[at.a]] : from[at.a];
            else npuc_memmove(to + at.b, from + at.a, run);
        }
    }
}

#endif
