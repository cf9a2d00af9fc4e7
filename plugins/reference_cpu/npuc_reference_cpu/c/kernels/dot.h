/* Dot products of strided vectors, for the layers that have no kernel of their own for them. */
#ifndef NPUC_DOT_H
#define NPUC_DOT_H

#include "base.h"

typedef struct {
    npuc_type type;
    int32_t zero_point, step;
} npuc_factor;

typedef struct {
    int32_t length;
    npuc_factor a, b;
} npuc_product;

/* Of the vectors that start at element i of `a` and element j of `b`. */
NPUC_KERNEL int64_t npuc_dot(const npuc_product *p, const void *a, int32_t i, const void *b,
                             int32_t j) {
    const npuc_factor x = p->a, y = p->b;
    int64_t sum = 0;
    if (x.type == NPUC_INT8 && y.type == NPUC_INT8) {
        const int8_t *left = a, *right = b;
        for (int32_t n = p->length; n > 0; n--, i += x.step, j += y.step)
            sum += (int64_t)(left[i] - x.zero_point) * (right[j] - y.zero_point);
        return sum;
    }
    for (int32_t n = p->length; n > 0; n--, i += x.step, j += y.step)
        sum += (int64_t)(npuc_load(a, i, x.type) - x.zero_point) *
               (npuc_load(b, j, y.type) - y.zero_point);
    return sum;
}

/* Terms join `sum` one by one, which keeps TFLite Micro's rounding. */
NPUC_KERNEL float npuc_dot_float(const npuc_product *p, const float *a, int32_t i, const float *b,
                                 int32_t j, float sum) {
    for (int32_t n = p->length; n > 0; n--, i += p->a.step, j += p->b.step) sum += a[i] * b[j];
    return sum;
}

#endif
