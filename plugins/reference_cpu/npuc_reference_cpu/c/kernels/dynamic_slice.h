/* SLICE and DYNAMIC_UPDATE_SLICE, where the window's place is known only as the model runs. */
#ifndef NPUC_DYNAMIC_SLICE_H
#define NPUC_DYNAMIC_SLICE_H

#include "copy.h"

/* `axes` has, for each, the greatest start and the bytes between two. An update writes the window,
 * and clamps its start. */
typedef struct {
    const npuc_copy_params *copy;
    int32_t rank;
    const int32_t *axes;
    npuc_type index_type;
    int32_t updates;
} npuc_dynamic_slice_params;

/* Returns 1 on a slice that does not lie inside the input. */
NPUC_KERNEL int npuc_dynamic_slice(const npuc_dynamic_slice_params *p, const void *starts,
                                   const void *input, void *output) {
    npuc_copy_params copy = *p->copy;
    for (int32_t axis = 0; axis < p->rank; axis++) {
        const int64_t asked = npuc_load64(starts, axis, p->index_type);
        const int32_t start = (int32_t)npuc_clamp64(asked, 0, p->axes[2 * axis]);
        if (!p->updates && start != asked) return 1;
        *(p->updates ? &copy.start.b : &copy.start.a) += start * p->axes[2 * axis + 1];
    }
    npuc_copy(&copy, input, output);
    return 0;
}

#endif
