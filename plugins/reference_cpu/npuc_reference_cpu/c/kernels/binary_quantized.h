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
    const int32_t quotient =
        npuc_high_multiply((int32_t)((uint32_t)a << headroom), inverse.multiplier);
    const int32_t shift = scale.shift + inverse.shift - headroom;
    return shift < -31 ? 0 : npuc_rescale(quotient, scale.multiplier, shift);
}

NPUC_INLINE int32_t npuc_combine(const npuc_binary_quantized_params *p, npuc_operation operation,
                                 int32_t a, int32_t b) {
    const int32_t product = npuc_wrapping_multiply(a, b);
    switch (operation) {
    case NPUC_DIV: return npuc_divide(a, b, p->scale);
    case NPUC_MUL: return npuc_apply(product, p->scale);
    case NPUC_PRELU: return a < 0 ? npuc_apply(product, p->scale) : npuc_apply(a, p->a.scale);
    default: break;
    }
    a = npuc_apply((int32_t)((uint32_t)a << p->headroom), p->a.scale);
    b = npuc_apply((int32_t)((uint32_t)b << p->headroom), p->b.scale);
    switch (operation) {
    case NPUC_ADD: return npuc_apply(a + b, p->scale);
    case NPUC_SUB: return npuc_apply(a - b, p->scale);
    case NPUC_SQUARED_DIFFERENCE: return npuc_apply(npuc_wrapping_multiply(a - b, a - b), p->scale);
    default: return npuc_compare(operation, a < b, a == b, a > b);
    }
}

#if NPUC_HELIUM
NPUC_INLINE int32x4_t npuc_apply_lanes(int32x4_t x, npuc_scale scale, int32_t headroom) {
    const int32_t right = npuc_min(scale.shift, 0);
    x = vqrdmulhq_n_s32(vshlq_r_s32(x, headroom + scale.shift - right), scale.multiplier);
    /* The instruction rounds halves up, so take 1 from the negative lanes that it will shift. */
    return vrshlq_n_s32(vmlaq_n_s32(x, vshrq_n_s32(x, 31), right != 0), right);
}
#endif

/* A row of int8 sums or products, which are what most models have. */
NPUC_INLINE void npuc_combine_row(const npuc_binary_quantized_params *p, npuc_operation operation,
                                  const int8_t *a, const int8_t *b, int8_t *output) {
    const int32_t step_a = p->walk.step_a, step_b = p->walk.step_b;
    uint32_t left = (uint32_t)p->walk.length;
#if NPUC_HELIUM
    /* A step is 1, or 0 to repeat one value. */
    const int8_t same_a[4] = {*a, *a, *a, *a}, same_b[4] = {*b, *b, *b, *b};
    if (!step_a) a = same_a;
    if (!step_b) b = same_b;
    for (uint32_t n = left / 4; n; n--, a += 4 * step_a, b += 4 * step_b, output += 4) {
        int32x4_t x = vsubq_n_s32(vldrbq_s32(a), p->a.zero_point);
        const int32x4_t y = vsubq_n_s32(vldrbq_s32(b), p->b.zero_point);
        if (operation == NPUC_MUL) x = vmulq_s32(x, y);
        else x = vaddq_s32(npuc_apply_lanes(x, p->a.scale, p->headroom),
                           npuc_apply_lanes(y, p->b.scale, p->headroom));
        vstrbq_s32(output, npuc_finish_lanes(npuc_apply_lanes(x, p->scale, 0), p->range));
    }
    left %= 4;
#endif
    for (; left; left--, a += step_a, b += step_b) {
        const int32_t result =
            npuc_combine(p, operation, *a - p->a.zero_point, *b - p->b.zero_point);
        *output++ = (int8_t)npuc_finish(result, p->range);
    }
}

NPUC_INLINE void npuc_combine_int8(const npuc_binary_quantized_params *p, npuc_operation operation,
                                   const int8_t *a, const int8_t *b, int8_t *output) {
    const npuc_binary_quantized_params copy = *p; /* which the compiler knows no store can change */
    for (int32_t row = 0; row < p->walk.rows; row++) {
        const npuc_place at = npuc_row(&p->walk, row);
        npuc_combine_row(&copy, operation, a + at.a, b + at.b, output + row * p->walk.length);
    }
}

NPUC_KERNEL void npuc_add_int8(const npuc_binary_quantized_params *restrict p, const void *a,
                               const void *b, void *output) {
    npuc_combine_int8(p, NPUC_ADD, a, b, output);
}

NPUC_KERNEL void npuc_mul_int8(const npuc_binary_quantized_params *restrict p, const void *a,
                               const void *b, void *output) {
    npuc_combine_int8(p, NPUC_MUL, a, b, output);
}

/* Returns 1 on a divisor of zero. */
NPUC_KERNEL int npuc_binary_quantized(const npuc_binary_quantized_params *restrict p, const void *a,
                                      const void *b, void *output) {
    const npuc_walk *walk = &p->walk;
    const npuc_type output_type = p->operation >= NPUC_EQUAL ? NPUC_UINT8 : p->a.type;
    for (int32_t row = 0; row < walk->rows; row++) {
        const npuc_place at = npuc_row(walk, row);
        const int32_t start = row * walk->length;
        for (int32_t i = 0; i < walk->length; i++) {
            const int32_t x = npuc_load(a, at.a + i * walk->step_a, p->a.type) - p->a.zero_point;
            const int32_t y = npuc_load(b, at.b + i * walk->step_b, p->b.type) - p->b.zero_point;
            if (p->operation == NPUC_DIV && y == 0) return 1;
            const int32_t result = npuc_combine(p, p->operation, x, y);
            npuc_store(output, start + i, output_type, npuc_finish(result, p->range));
        }
    }
    return 0;
}

#endif
