/* Operators that put elements where indices say. Those that return 1 do so on a bad index. */
#ifndef NPUC_SCATTER_H
#define NPUC_SCATTER_H

#include "base.h"

typedef enum {
    NPUC_SCATTER_SET, NPUC_SCATTER_SUM, NPUC_SCATTER_PROD, NPUC_SCATTER_MAX, NPUC_SCATTER_MIN
} npuc_scatter_fold;

/* The output is [the `rank` axes in `sizes`][slice], and the indices are [picks][rank]. The slices
 * of the updates are `update_step` elements apart. */
typedef struct {
    int32_t picks, rank;
    const int32_t *sizes;
    int32_t slice, update_step, drops_negative;
    npuc_scatter_fold fold;
    npuc_type type, index_type;
} npuc_scatter_params;

NPUC_INLINE void npuc_scatter_element(const npuc_scatter_params *p, const void *updates, int32_t i,
                                      void *output, int32_t j) {
    const npuc_scatter_fold fold = p->fold;
    if (p->type == NPUC_FLOAT32) {
        const float x = ((const float *)updates)[i];
        float *y = (float *)output + j;
        if (fold == NPUC_SCATTER_SUM) *y += x;
        else if (fold == NPUC_SCATTER_PROD) *y *= x;
        else if (fold == NPUC_SCATTER_SET || (fold == NPUC_SCATTER_MAX ? x > *y : x < *y)) *y = x;
        return;
    }
    const int64_t x = npuc_load64(updates, i, p->type);
    int64_t y = npuc_load64(output, j, p->type);
    if (fold == NPUC_SCATTER_SUM) y = (int64_t)((uint64_t)y + (uint64_t)x);
    else if (fold == NPUC_SCATTER_PROD) y = (int64_t)((uint64_t)y * (uint64_t)x);
    else if (fold == NPUC_SCATTER_SET || (fold == NPUC_SCATTER_MAX ? x > y : x < y)) y = x;
    npuc_store64(output, j, p->type, y);
}

NPUC_KERNEL int npuc_scatter(const npuc_scatter_params *p, const void *indices, const void *updates,
                             void *output) {
    for (int32_t pick = 0; pick < p->picks; pick++) {
        if (p->drops_negative && npuc_load64(indices, pick, p->index_type) < 0) continue;
        int32_t place = 0;
        for (int32_t axis = 0; axis < p->rank; axis++) {
            const int64_t index = npuc_load64(indices, pick * p->rank + axis, p->index_type);
            if (index < 0 || index >= p->sizes[axis]) return 1;
            place = place * p->sizes[axis] + (int32_t)index;
        }
        for (int32_t i = 0; i < p->slice; i++)
            npuc_scatter_element(p, updates, pick * p->update_step + i, output,
                                 place * p->slice + i);
    }
    return 0;
}

/* The output, which already holds the other value, is [count / inner][depth][inner]. */
NPUC_KERNEL void npuc_one_hot(const void *indices, npuc_type index_type, int32_t count,
                              int32_t depth, int32_t inner, const void *on, int32_t element_bytes,
                              void *output) {
    for (int32_t i = 0; i < count; i++) {
        const int64_t index = npuc_load64(indices, i, index_type);
        if (index < 0 || index >= depth) continue;
        const int32_t place = (i / inner * depth + (int32_t)index) * inner + i % inner;
        npuc_memcpy((uint8_t *)output + place * element_bytes, on, (size_t)element_bytes);
    }
}

/* The tensor is `runs` runs of `run_bytes`. Steps count runs. */
typedef struct {
    int32_t runs, run_bytes, batches, batch_step, times, time_step;
    npuc_type length_type;
} npuc_reverse_sequence_params;

NPUC_KERNEL int npuc_reverse_sequence(const npuc_reverse_sequence_params *p, const void *input,
                                      const void *lengths, void *output) {
    for (int32_t run = 0; run < p->runs; run++) {
        const int64_t length = npuc_load64(lengths, run / p->batch_step % p->batches, p->length_type);
        if (length < 0 || length > p->times) return 1;
        const int32_t time = run / p->time_step % p->times;
        const int32_t from = run + (time < length ? (int32_t)length - 1 - 2 * time : 0) * p->time_step;
        npuc_memcpy((uint8_t *)output + run * p->run_bytes,
                    (const uint8_t *)input + from * p->run_bytes, (size_t)p->run_bytes);
    }
    return 0;
}

#endif
