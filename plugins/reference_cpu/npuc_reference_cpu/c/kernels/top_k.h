/* TOPK_V2: the greatest elements of each row, in order. */
#ifndef NPUC_TOP_K_H
#define NPUC_TOP_K_H

#include "base.h"

typedef struct {
    int32_t rows, length, k;
    npuc_type type, index_type;
    int32_t element_bytes;
} npuc_top_k_params;

/* Whether element i ranks below element j. NaN is above any number, and the earlier of two equal
 * elements is above the later. */
NPUC_KERNEL int npuc_ranks_below(npuc_type type, const void *row, int32_t i, int32_t j) {
    if (type == NPUC_FLOAT32) {
        const float x = ((const float *)row)[i], y = ((const float *)row)[j];
        if ((x != x) != (y != y)) return y != y;
        return x < y || (!(x > y) && i > j);
    }
    const int64_t x = npuc_load64(row, i, type), y = npuc_load64(row, j, type);
    return x < y || (x == y && i > j);
}

/* Puts `index` into the hole of a heap of `size` indices, whose root ranks lowest. */
NPUC_KERNEL void npuc_top_k_sink(const npuc_top_k_params *p, const void *row, int32_t *heap,
                                 int32_t size, int32_t hole, int32_t index) {
    for (int32_t child; (child = 2 * hole + 1) < size; hole = child) {
        child += child + 1 < size && npuc_ranks_below(p->type, row, heap[child + 1], heap[child]);
        if (!npuc_ranks_below(p->type, row, heap[child], index)) break;
        heap[hole] = heap[child];
    }
    heap[hole] = index;
}

/* The scratch holds k int32. */
NPUC_KERNEL void npuc_top_k(const npuc_top_k_params *p, const void *input, void *values,
                            void *indices, void *scratch) {
    const int32_t k = p->k, size = p->element_bytes;
    int32_t *heap = scratch;
    for (int32_t r = 0; r < p->rows; r++) {
        const uint8_t *row = (const uint8_t *)input + r * p->length * size;
        for (int32_t i = k; i-- > 0;) npuc_top_k_sink(p, row, heap, k, i, i);
        for (int32_t i = k; i < p->length; i++)
            if (npuc_ranks_below(p->type, row, *heap, i)) npuc_top_k_sink(p, row, heap, k, 0, i);
        for (int32_t i = k; i-- > 0;) {
            npuc_store64(indices, r * k + i, p->index_type, *heap);
            npuc_memcpy((uint8_t *)values + (r * k + i) * size, row + *heap * size, (size_t)size);
            npuc_top_k_sink(p, row, heap, i, 0, heap[i]);
        }
    }
}

#endif
