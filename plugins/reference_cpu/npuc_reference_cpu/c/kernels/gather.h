/* Picks slices of a tensor by index: GATHER, GATHER_ND and EMBEDDING_LOOKUP. */
#ifndef NPUC_GATHER_H
#define NPUC_GATHER_H

#include "base.h"

/* The input is [batches][outer][the `rank` axes in `sizes`][slice], and the indices are
 * [batches][picks][rank]. */
typedef struct {
    int32_t batches, outer, picks, rank;
    const int32_t *sizes;
    int32_t slice_bytes;
    npuc_type index_type;
} npuc_gather_params;

/* Returns 1 on an index that is out of range. */
NPUC_KERNEL int npuc_gather(const npuc_gather_params *p, const void *input, const void *indices,
                            void *output) {
    uint8_t *out = output;
    for (int32_t block = 0; block < p->batches * p->outer; block++) {
        int32_t i = block / p->outer * p->picks * p->rank;
        for (int32_t pick = 0; pick < p->picks; pick++, out += p->slice_bytes) {
            int32_t slice = block;
            for (int32_t axis = 0; axis < p->rank; axis++) {
                const int64_t index = npuc_load64(indices, i++, p->index_type);
                if (index < 0 || index >= p->sizes[axis]) return 1;
                slice = slice * p->sizes[axis] + (int32_t)index;
            }
            npuc_memmove(out, (const uint8_t *)input + slice * p->slice_bytes,
                         (size_t)p->slice_bytes);
        }
    }
    return 0;
}

#endif
