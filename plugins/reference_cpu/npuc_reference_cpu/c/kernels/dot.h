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

/* 32 bits hold the sum of this many products of int8, less their zero points. */
#define NPUC_SHORT_DOT 32768

NPUC_INLINE int32_t npuc_dot_8(const npuc_product *p, const int8_t *a, const int8_t *b) {
    const int32_t zero_a = p->a.zero_point, zero_b = p->b.zero_point;
    uint32_t left = (uint32_t)p->length;
    int32_t sum = 0;
    if (p->a.step != 1 || p->b.step != 1) {
        for (int32_t i = 0, j = 0; left; left--, i += p->a.step, j += p->b.step)
            sum += (a[i] - zero_a) * (b[j] - zero_b);
        return sum;
    }
#if NPUC_HELIUM
    /* The zero points come off at the end, by way of each vector's own sum. */
    const mve_pred16_t rest = vctp8q(left % 16);
    int8x16_t x = vldrbq_z_s8(a + (left & ~15u), rest), y = vldrbq_z_s8(b + (left & ~15u), rest);
    int32_t sum_a = vaddvq_s8(x), sum_b = vaddvq_s8(y);
    sum = vmladavq_s8(x, y);
    for (uint32_t n = left / 16; n; n--, a += 16, b += 16) {
        x = vldrbq_s8(a), y = vldrbq_s8(b);
        sum = vmladavaq_s8(sum, x, y), sum_a = vaddvaq_s8(sum_a, x), sum_b = vaddvaq_s8(sum_b, y);
    }
    return sum - zero_a * sum_b - zero_b * (sum_a - p->length * zero_a);
#else
    for (; left >= 4 && !zero_b; left -= 4, a += 4, b += 4)
        sum += (a[0] - zero_a) * b[0] + (a[1] - zero_a) * b[1] + (a[2] - zero_a) * b[2] +
               (a[3] - zero_a) * b[3];
    for (; left; left--) sum += (*a++ - zero_a) * (*b++ - zero_b);
    return sum;
#endif
}

/* Of dense vectors with no zero points: int16, and int8 or int16. */
NPUC_INLINE int64_t npuc_dot_16(const int16_t *a, const void *b, npuc_type type, int32_t length) {
    int64_t sum = 0;
    int32_t i = 0;
#if NPUC_HELIUM
    for (; i < (length & ~7); i += 8) {
        const int16x8_t y = type == NPUC_INT8 ? vldrbq_s16((const int8_t *)b + i)
                                              : vldrhq_s16((const int16_t *)b + i);
        sum = vmlaldavaq_s16(sum, vldrhq_s16(a + i), y);
    }
#endif
    for (; i < length; i++) sum += (int64_t)a[i] * npuc_load(b, i, type);
    return sum;
}

NPUC_KERNEL int64_t npuc_dot_any(const npuc_product *p, const void *a, int32_t i, const void *b,
                                 int32_t j) {
    const npuc_factor x = p->a, y = p->b;
    if (x.type == NPUC_INT16 && x.step == 1 && y.step == 1 && !x.zero_point && !y.zero_point) {
        const int16_t *left = (const int16_t *)a + i;
        if (y.type == NPUC_INT8) return npuc_dot_16(left, (const int8_t *)b + j, y.type, p->length);
        if (y.type == NPUC_INT16)
            return npuc_dot_16(left, (const int16_t *)b + j, y.type, p->length);
    }
    int64_t sum = 0;
    for (int32_t n = p->length; n > 0; n--, i += x.step, j += y.step)
        sum += (int64_t)(npuc_load(a, i, x.type) - x.zero_point) *
               (npuc_load(b, j, y.type) - y.zero_point);
    return sum;
}

/* Of the vectors that start at element i of `a` and element j of `b`. */
NPUC_KERNEL int64_t npuc_dot(const npuc_product *p, const void *a, int32_t i, const void *b,
                             int32_t j) {
    if (p->a.type != NPUC_INT8 || p->b.type != NPUC_INT8 || p->length > NPUC_SHORT_DOT)
        return npuc_dot_any(p, a, i, b, j);
    return npuc_dot_8(p, (const int8_t *)a + i, (const int8_t *)b + j);
}

/* Terms join `sum` one by one, which keeps TFLite Micro's rounding. */
NPUC_KERNEL float npuc_dot_float(const npuc_product *p, const float *a, int32_t i, const float *b,
                                 int32_t j, float sum) {
    for (int32_t n = p->length; n > 0; n--, i += p->a.step, j += p->b.step) sum += a[i] * b[j];
    return sum;
}

#endif
