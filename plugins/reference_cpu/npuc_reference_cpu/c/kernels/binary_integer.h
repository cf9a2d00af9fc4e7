/* Arithmetic and comparisons on stored integers and booleans, with no regard for scales. */
#ifndef NPUC_BINARY_INTEGER_H
#define NPUC_BINARY_INTEGER_H

#include "binary.h"

typedef struct {
    npuc_walk walk;
    npuc_operation operation;
    npuc_type type;
    int32_t last_bit;
    int64_t low, high;
} npuc_binary_integer_params;

/* `b` is not zero. A divisor of -1 is set aside because C's division can overflow on it. */
NPUC_INLINE int64_t npuc_divide_integers(npuc_operation operation, int64_t a, int64_t b) {
    const int64_t quotient = b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
    const int64_t remainder = b == -1 ? 0 : a % b;
    const int rounded_up = remainder != 0 && (remainder < 0) != (b < 0);
    if (operation == NPUC_FLOOR_MOD) return rounded_up ? remainder + b : remainder;
    return quotient - (operation == NPUC_FLOOR_DIV && rounded_up);
}

NPUC_INLINE int64_t npuc_integer_power(uint64_t base, uint64_t exponent) {
    uint64_t power = 1;
    for (; exponent; exponent /= 2, base *= base)
        if (exponent % 2) power *= base;
    return (int64_t)power;
}

NPUC_INLINE int64_t npuc_combine_integers(const npuc_binary_integer_params *p, int64_t a,
                                          int64_t b) {
    const npuc_operation operation = p->operation;
    const uint64_t x = (uint64_t)a, y = (uint64_t)b;
    switch (operation) {
    case NPUC_ADD: return (int64_t)(x + y);
    case NPUC_SUB: return (int64_t)(x - y);
    case NPUC_MUL: return (int64_t)(x * y);
    case NPUC_SQUARED_DIFFERENCE: return (int64_t)((x - y) * (x - y));
    case NPUC_MAXIMUM: return a > b ? a : b;
    case NPUC_MINIMUM: return a < b ? a : b;
    case NPUC_LOGICAL_AND: return a && b;
    case NPUC_LOGICAL_OR: return a || b;
    case NPUC_BITWISE_XOR: return a ^ b;
    case NPUC_RIGHT_SHIFT: return a >> npuc_clamp64(b, 0, p->last_bit);
    case NPUC_POW: return npuc_integer_power(x, y);
    default: return npuc_divide_integers(operation, a, b);
    }
}

/* MAXIMUM and MINIMUM of int8, which converters make of some activations. */
NPUC_KERNEL void npuc_extreme_int8(const npuc_binary_integer_params *restrict p, const void *a,
                                   const void *b, void *output) {
    const int32_t step_a = p->walk.step_a, step_b = p->walk.step_b;
    const int greatest = p->operation == NPUC_MAXIMUM;
    int8_t *out = output;
    for (int32_t row = 0; row < p->walk.rows; row++) {
        const npuc_place at = npuc_row(&p->walk, row);
        const int8_t *x = (const int8_t *)a + at.a, *y = (const int8_t *)b + at.b;
        int32_t n = p->walk.length;
#if NPUC_HELIUM
        for (; n >= 16; n -= 16, x += 16 * step_a, y += 16 * step_b, out += 16) {
            const int8x16_t left = step_a ? vldrbq_s8(x) : vdupq_n_s8(*x);
            const int8x16_t right = step_b ? vldrbq_s8(y) : vdupq_n_s8(*y);
            vstrbq_s8(out, greatest ? vmaxq_s8(left, right) : vminq_s8(left, right));
        }
#endif
        for (; n > 0; n--, x += step_a, y += step_b)
            *out++ = (*x > *y) == greatest ? *x : *y;
    }
}

/* Returns 1 on a divisor of zero, or a negative exponent. */
NPUC_KERNEL int npuc_binary_integer(const npuc_binary_integer_params *p, const void *a,
                                    const void *b, void *output) {
    const npuc_operation operation = p->operation;
    for (int32_t row = 0, i = 0; row < p->walk.rows; row++) {
        npuc_place at = npuc_row(&p->walk, row);
        for (int32_t n = p->walk.length; n > 0; n--, i++) {
            const int64_t x = npuc_load64(a, at.a, p->type), y = npuc_load64(b, at.b, p->type);
            at.a += p->walk.step_a, at.b += p->walk.step_b;
            if (operation >= NPUC_EQUAL) {
                npuc_store(output, i, NPUC_UINT8, npuc_compare(operation, x < y, x == y, x > y));
                continue;
            }
            if (operation >= NPUC_DIV && operation <= NPUC_FLOOR_MOD && y == 0) return 1;
            if (operation == NPUC_POW && y < 0) return 1;
            int64_t result = npuc_combine_integers(p, x, y);
            if (p->type == NPUC_UINT32) result = (uint32_t)result;
            else if (p->type != NPUC_INT64) result = (int32_t)result;
            npuc_store64(output, i, p->type, npuc_clamp64(result, p->low, p->high));
        }
    }
    return 0;
}

#endif
