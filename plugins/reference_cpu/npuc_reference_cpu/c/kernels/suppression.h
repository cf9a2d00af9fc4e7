/* Non-maximum suppression, hard or soft. */
#ifndef NPUC_SUPPRESSION_H
#define NPUC_SUPPRESSION_H

#include "real.h"

/* A box whose score allows for the first `compared` of the boxes that are kept. */
typedef struct {
    float score;
    int32_t box, compared;
} npuc_contender;

/* Entries move as in the heap of LiteRT's C++ library, which decides between equal scores. */
NPUC_KERNEL void npuc_contender_rise(npuc_contender *heap, int32_t hole, npuc_contender entry) {
    for (; hole && heap[(hole - 1) / 2].score < entry.score; hole = (hole - 1) / 2)
        heap[hole] = heap[(hole - 1) / 2];
    heap[hole] = entry;
}

/* `size` is what the heap has left afterwards. */
NPUC_INLINE npuc_contender npuc_contender_pop(npuc_contender *heap, int32_t size) {
    const npuc_contender best = *heap;
    int32_t hole = 0;
    for (int32_t child; (child = 2 * hole + 1) < size; hole = child) {
        child += child + 1 < size && heap[child + 1].score >= heap[child].score;
        heap[hole] = heap[child];
    }
    npuc_contender_rise(heap, hole, heap[size]);
    return best;
}

/* Intersection over union. A box is any two opposite corners. */
NPUC_KERNEL float npuc_box_overlap(const float *a, const float *b) {
    float area_a = 1, area_b = 1, shared = 1;
    for (int32_t i = 0; i < 2; i++) {
        const int32_t from_a = a[i] > a[i + 2] ? i + 2 : i, from_b = b[i] > b[i + 2] ? i + 2 : i;
        const float low_a = a[from_a], high_a = a[from_a ^ 2];
        const float low_b = b[from_b], high_b = b[from_b ^ 2];
        const float side = (high_a < high_b ? high_a : high_b) - (low_a > low_b ? low_a : low_b);
        area_a *= high_a - low_a, area_b *= high_b - low_b, shared *= side > 0 ? side : 0;
    }
    if (!(area_a > 0 && area_b > 0)) return 0;
    return shared / (npuc_rounded(area_a) + npuc_rounded(area_b) - npuc_rounded(shared));
}

/* `sigma` and `kept_scores` may be NULL. The scratch holds a contender for each box. Returns 1 on a
 * negative sigma. */
NPUC_KERNEL int npuc_suppress(int32_t boxes, int32_t most, const void *corners, const void *scores,
                              const void *overlap_limit, const void *score_threshold,
                              const void *sigma, void *kept_boxes, void *kept_scores,
                              void *kept_count, void *scratch) {
    const float limit = *(const float *)overlap_limit, threshold = *(const float *)score_threshold;
    const float softness = sigma ? *(const float *)sigma : 0, *all = corners;
    if (!(softness >= 0)) return 1;
    npuc_contender *heap = scratch;
    int32_t *kept = kept_boxes, size = 0, count = 0;
    for (int32_t box = 0; box < boxes; box++) {
        const npuc_contender entry = {((const float *)scores)[box], box, 0};
        if (entry.score > threshold) npuc_contender_rise(heap, size++, entry);
    }
    for (const int32_t wanted = npuc_min(size, most); size && count < wanted;) {
        const npuc_contender best = npuc_contender_pop(heap, --size);
        npuc_contender next = {best.score, best.box, count};
        for (int32_t i = count; i-- > best.compared && next.score > threshold;) {
            const float overlap = npuc_box_overlap(all + 4 * best.box, all + 4 * kept[i]);
            if (overlap >= limit) next.score = threshold;
            else if (softness > 0) next.score *= npuc_exp(-0.5f / softness * overlap * overlap);
        }
        /* Even a box that is kept goes back, to be suppressed by itself. */
        if (next.score > threshold) npuc_contender_rise(heap, size++, next);
        if (next.score != best.score) continue;
        if (kept_scores) ((float *)kept_scores)[count] = best.score;
        kept[count++] = best.box;
    }
    *(int32_t *)kept_count = count;
    for (; count < most; count++) {
        kept[count] = 0;
        if (kept_scores) ((float *)kept_scores)[count] = 0;
    }
    return 0;
}

#endif
