/* TFLite_Detection_PostProcess: decodes an SSD's boxes and drops those that overlap better ones. */
#ifndef NPUC_DETECTION_H
#define NPUC_DETECTION_H

#include "real.h"

/* An input with a row for each box, of which the columns from `first` count. */
typedef struct {
    npuc_type type;
    int32_t columns, first;
    float scale, zero_point;
} npuc_table;

/* `divisors` are those of y, x, height and width. The outputs have room for `slots` detections. */
typedef struct {
    int32_t boxes, classes, slots;
    npuc_table encodings, scores, anchors;
    float divisors[4];
    int32_t max_detections, classes_per_detection, detections_per_class, by_class;
    float least_score, most_overlap;
} npuc_detection_params;

/* The scratch has one for each box. A score of NaN takes the box out of the running. */
typedef struct {
    float low[2], high[2], score;
} npuc_box;

typedef struct {
    float *boxes, *classes, *scores;
    int32_t count;
} npuc_detections;

NPUC_KERNEL float npuc_cell(const npuc_table *table, const void *data, int32_t row,
                            int32_t column) {
    const float stored =
        npuc_loadf(data, row * table->columns + table->first + column, table->type);
    return (stored - table->zero_point) * table->scale;
}

NPUC_INLINE void npuc_decode_box(const npuc_detection_params *p, const void *encodings,
                                 const void *anchors, int32_t i, npuc_box *box) {
    for (int32_t axis = 0; axis < 2; axis++) {
        const double size = npuc_cell(&p->anchors, anchors, i, axis + 2);
        const double offset = npuc_cell(&p->encodings, encodings, i, axis);
        const double log_size = npuc_cell(&p->encodings, encodings, i, axis + 2);
        const double origin = npuc_cell(&p->anchors, anchors, i, axis);
        const double offset_divisor = p->divisors[axis], size_divisor = p->divisors[axis + 2];
        const float centre = (float)(offset / offset_divisor * size + origin);
        const float half = (float)(0.5 * npuc_exp_double(log_size / size_divisor) * size);
        box->low[axis] = centre - half;
        box->high[axis] = centre + half;
    }
}

NPUC_INLINE float npuc_overlap(const npuc_box *a, const npuc_box *b) {
    float shared = 1, area_a = 1, area_b = 1;
    for (int32_t axis = 0; axis < 2; axis++) {
        const float low = a->low[axis] > b->low[axis] ? a->low[axis] : b->low[axis];
        const float high = a->high[axis] < b->high[axis] ? a->high[axis] : b->high[axis];
        shared *= high > low ? high - low : 0;
        area_a *= a->high[axis] - a->low[axis];
        area_b *= b->high[axis] - b->low[axis];
    }
    return shared > 0 ? shared / (area_a + area_b - shared) : 0;
}

/* The first of the best boxes left, or -1. It leaves the running, with all that it overlaps. */
NPUC_KERNEL int32_t npuc_take_best(const npuc_detection_params *p, npuc_box *boxes) {
    int32_t best = -1;
    for (int32_t i = 0; i < p->boxes; i++)
        if (best < 0 ? boxes[i].score >= p->least_score : boxes[i].score > boxes[best].score)
            best = i;
    for (int32_t i = 0; best >= 0 && i < p->boxes; i++)
        if (i == best || (boxes[i].score >= p->least_score &&
                          npuc_overlap(&boxes[best], &boxes[i]) > p->most_overlap))
            boxes[i].score = npuc_nan();
    return best;
}

/* Inserts a detection by score among those from `start`, and keeps only those before `end`. */
NPUC_KERNEL void npuc_insert(npuc_detections *found, int32_t start, int32_t end,
                             const npuc_box *box, int32_t label, float score) {
    int32_t i = found->count;
    for (; i > start && found->scores[i - 1] < score; i--) {
        if (i == end) continue;
        npuc_memmove(found->boxes + 4 * i, found->boxes + 4 * (i - 1), 4 * sizeof(float));
        found->classes[i] = found->classes[i - 1];
        found->scores[i] = found->scores[i - 1];
    }
    if (i == end) return;
    npuc_memmove(found->boxes + 4 * i, box, 4 * sizeof(float));
    found->classes[i] = (float)label;
    found->scores[i] = score;
    found->count = npuc_min(found->count + 1, end);
}

NPUC_INLINE void npuc_detect_by_class(const npuc_detection_params *p, const void *scores,
                                      npuc_box *boxes, npuc_detections *found) {
    for (int32_t c = 0; c < p->classes; c++) {
        for (int32_t i = 0; i < p->boxes; i++) boxes[i].score = npuc_cell(&p->scores, scores, i, c);
        for (int32_t n = 0, i; n < p->detections_per_class && (i = npuc_take_best(p, boxes)) >= 0;
             n++)
            npuc_insert(found, 0, p->max_detections, &boxes[i], c,
                        npuc_cell(&p->scores, scores, i, c));
    }
}

NPUC_INLINE void npuc_detect_by_best_class(const npuc_detection_params *p, const void *scores,
                                           npuc_box *boxes, npuc_detections *found) {
    for (int32_t i = 0; i < p->boxes; i++)
        for (int32_t c = 0; c < p->classes; c++) {
            const float score = npuc_cell(&p->scores, scores, i, c);
            if (c == 0 || score > boxes[i].score) boxes[i].score = score;
        }
    for (int32_t n = 0, i; n < p->max_detections && (i = npuc_take_best(p, boxes)) >= 0; n++) {
        const int32_t start = found->count, end = start + p->classes_per_detection;
        for (int32_t c = 0; c < p->classes; c++)
            npuc_insert(found, start, end, &boxes[i], c, npuc_cell(&p->scores, scores, i, c));
    }
}

/* Slots past the number found hold zeros. */
NPUC_KERNEL void npuc_detect(const npuc_detection_params *p, const void *encodings,
                             const void *scores, const void *anchors, void *found_boxes,
                             void *found_classes, void *found_scores, void *count, void *scratch) {
    npuc_box *boxes = scratch;
    npuc_detections found = {found_boxes, found_classes, found_scores, 0};
    npuc_memset(found_boxes, 0, (size_t)p->slots * 4 * sizeof(float));
    npuc_memset(found_classes, 0, (size_t)p->slots * sizeof(float));
    npuc_memset(found_scores, 0, (size_t)p->slots * sizeof(float));
    for (int32_t i = 0; i < p->boxes; i++) npuc_decode_box(p, encodings, anchors, i, &boxes[i]);
    if (p->by_class) npuc_detect_by_class(p, scores, boxes, &found);
    else npuc_detect_by_best_class(p, scores, boxes, &found);
    *(float *)count = (float)found.count;
}

#endif
