/* Chooses each element from one of two broadcast operands. */
#ifndef NPUC_SELECT_H
#define NPUC_SELECT_H

#include "walk.h"

/* Both walks follow the output: one over the condition alone, and one over the two operands. */
typedef struct {
    npuc_walk condition, operands;
    int32_t element_bytes;
} npuc_select_params;

NPUC_KERNEL void npuc_select(const npuc_select_params *p, const void *condition, const void *a,
                             const void *b, void *output) {
    const int32_t size = p->element_bytes;
    for (int32_t i = 0; i < p->operands.rows * p->operands.length; i++) {
        const npuc_place at = npuc_element(&p->operands, i);
        const int takes_a = ((const uint8_t *)condition)[npuc_element(&p->condition, i).a];
        const uint8_t *chosen = takes_a ? a : b;
        npuc_memmove((uint8_t *)output + i * size, chosen + (takes_a ? at.a : at.b) * size,
                     (size_t)size);
    }
}

#endif
