/* Arithmetic and comparisons on quantized values. */
#ifndef NPUC_BINARY_QUANTIZED_H
#define NPUC_BINARY_QUANTIZED_H

#include "binary.h"
#include "reciprocal.h"

typedef struct {
    npuc_type type;
    int32_t zero_point;
    npuc_scale scale;
} npuc_operand;

/* Sums, differences and comparisons first shift each operand left by `headroom` and apply its
 * scale. PRELU applies A's scale to its positive values. */
typedef struct {
    npuc_walk walk;
    npuc_operation operation;
    npuc_operand a, b;
    int32_t headroom;
    npuc_scale scale;
    npuc_range range;
} npuc_binary_quantized_params;

NPUC_KERNEL int32_t npuc_divide(int32_t a, int32_t b, npuc_scale scale) {
    if (b < 0) a = -a, b = -b;
    const npuc_scale inverse = npuc_reciprocal(b);
    const int32_t headroom = npuc_leading_zeros((uint32_t)(a < 0 ? ~a : a)) - 1;
    const int32_t quotient = npuc_high_multiply((int32_t)((uint32_t)a << headroom), inverse.multiplier);
    const int32_t shift = scale.shift + inverse.shift - headroom;
    return shift < -31 ? 0 : npuc_rescale(quotient, scale.multiplier, shift);
}

NPUC_INLINE int32_t npuc_wrapping_multiply(int32_t a, int32_t b) {
    return (int32_t)((uint32_t)a * (uint32_t)b);
}

NPUC_INLINE int32_t npuc_combine(const npuc_binary_quantized_params *p, int32_t a, int32_t b) {
    switch (p->operation) {
    case NPUC_DIV: return npuc_divide(a, b, p->scale);
    case NPUC_MUL: return npuc_apply(npuc_wrapping_multiply(a, b), p->scale);
    case NPUC_PRELU:
        return a < 0 ? npuc_apply(npuc_wrapping_multiply(a, b), p->scale) : npuc_apply(a, p->a.scale);
    default: break;
    }
    a = npuc_apply(npuc_wrapping_multiply(a, 1 << p->headroom), p->a.scale);
    b = npuc_apply(npuc_wrapping_multiply(b, 1 << p->headroom), p->b.scale);
    switch (p->operation) {
    case NPUC_ADD: return npuc_apply(a + b, p->scale);
    case NPUC_SUB: return npuc_apply(a - b, p->scale);
    case NPUC_SQUARED_DIFFERENCE: return npuc_apply(npuc_wrapping_multiply(a - b, a - b), p->scale);
    default: return npuc_compare(p->operation, a < b, a == b, a > b);
    }
}

#if NPUC_HELIUM
NPUC_INLINE int32x4_t npuc_apply_lanes(int32x4_t x, npuc_scale scale) {
    return npuc_rescale_lanes(x, vdupq_n_s32(scale.multiplier), vdupq_n_s32(scale.shift));
}

NPUC_INLINE int32x4_t npuc_align_lanes(const int8_t *values, npuc_operand operand, int32_t headroom) {
    const int32x4_t centred = vsubq_n_s32(vldrbq_s32(values), operand.zero_point);
    return npuc_apply_lanes(vshlq_r_s32(centred, headroom), operand.scale);
}

/* The sum of a residual connection, four at a time. Returns how many elements it has done. */
NPUC_KERNEL int32_t npuc_add_row(const npuc_binary_quantized_params *restrict p, const int8_t *a,
                                 const int8_t *b, int8_t *output) {
    const int32_t count = p->walk.length & ~3;
    for (int32_t i = 0; i < count; i += 4) {
        const int32x4_t sum = vaddq_s32(npuc_align_lanes(a + i, p->a, p->headroom),
                                        npuc_align_lanes(b + i, p->b, p->headroom));
        vstrbq_s32(output + i, npuc_finish_lanes(npuc_apply_lanes(sum, p->scale), p->range));
    }
    return count;
}
#endif

/* Returns 1 on a divisor of zero. */
NPUC_KERNEL int npuc_binary_quantized(const npuc_binary_quantized_params *restrict p, const void *a,
                                      const void *b, void *output) {
    const npuc_walk *walk = &p->walk;
    const npuc_type output_type = p->operation >= NPUC_EQUAL ? NPUC_UINT8 : p->a.type;
    for (int32_t row = 0; row < walk->rows; row++) {
        const npuc_place at = npuc_row(walk, row);
        const int32_t start = row * walk->length;
        int32_t i = 0;
#if NPUC_HELIUM
        if (p->operation == NPUC_ADD && p->a.type == NPUC_INT8 && walk->step_a == 1 && walk->step_b == 1)
            i = npuc_add_row(p, (const int8_t *)a + at.a, (const int8_t *)b + at.b, (int8_t *)output + start);
#endif
        for (; i < walk->length; i++) {
            const int32_t x = npuc_load(a, at.a + i * walk->step_a, p->a.type) - p->a.zero_point;
            const int32_t y = npuc_load(b, at.b + i * walk->step_b, p->b.type) - p->b.zero_point;
            if (p->operation == NPUC_DIV && y == 0) return 1;
            npuc_store(output, start + i, output_type, npuc_finish(npuc_combine(p, x, y), p->range));
        }
    }
    return 0;
}

#endif
