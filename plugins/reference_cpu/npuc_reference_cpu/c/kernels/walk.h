/* A walk over two strided arrays at once, A and B, one innermost row at a time. */
#ifndef NPUC_WALK_H
#define NPUC_WALK_H

#include "base.h"

/* `outer` has the length and the two steps of each other axis, innermost first. */
typedef struct {
    int32_t rows, length, step_a, step_b;
    const int32_t *outer;
} npuc_walk;

typedef struct {
    int32_t a, b;
} npuc_place;

/* Where a row starts in each array. */
NPUC_INLINE npuc_place npuc_row(const npuc_walk *walk, int32_t row) {
    npuc_place place = {0, 0};
    for (const int32_t *axis = walk->outer; row; row /= axis[0], axis += 3) {
        place.a += row % axis[0] * axis[1];
        place.b += row % axis[0] * axis[2];
    }
    return place;
}

/* Where the element with this number is. */
NPUC_INLINE npuc_place npuc_element(const npuc_walk *walk, int32_t element) {
    npuc_place place = npuc_row(walk, element / walk->length);
    place.a += element % walk->length * walk->step_a;
    place.b += element % walk->length * walk->step_b;
    return place;
}

#endif
