/* TOSA's elementwise operators, over two broadcast operands. A unary one is given its own twice. */
#ifndef NPUC_TOSA_ELEMENTWISE_H
#define NPUC_TOSA_ELEMENTWISE_H

#include "tosa_stages.h"
#include "walk.h"

typedef enum {
    NPUC_TOSA_RESCALE, NPUC_TOSA_ABS, NPUC_TOSA_CAST, NPUC_TOSA_CLZ, NPUC_TOSA_ADD, NPUC_TOSA_SUB,
    NPUC_TOSA_MUL, NPUC_TOSA_WRAPPING_MUL, NPUC_TOSA_DIV, NPUC_TOSA_MAXIMUM, NPUC_TOSA_MINIMUM,
    NPUC_TOSA_AND, NPUC_TOSA_OR, NPUC_TOSA_XOR, NPUC_TOSA_LEFT_SHIFT, NPUC_TOSA_RIGHT_SHIFT,
    NPUC_TOSA_ROUNDED_RIGHT_SHIFT, NPUC_TOSA_LOGICAL_RIGHT_SHIFT, NPUC_TOSA_EQUAL,
    NPUC_TOSA_GREATER, NPUC_TOSA_GREATER_EQUAL
} npuc_tosa_function;

/* `bits` is the width of the result. */
typedef struct {
    npuc_tosa_input a, b;
    npuc_tosa_output output;
    npuc_walk walk;
    npuc_tosa_function function;
    int32_t bits;
} npuc_tosa_elementwise_params;

NPUC_INLINE int64_t npuc_tosa_wrap(uint64_t x, int32_t bits) {
    return (int64_t)(x << (64 - bits)) >> (64 - bits);
}

NPUC_INLINE int64_t npuc_tosa_apply(npuc_tosa_function function, int32_t bits, int64_t a,
                                    int64_t b) {
    const int32_t amount = (int32_t)npuc_clamp64(b, 0, bits - 1);
    switch (function) {
    case NPUC_TOSA_ABS: return a < 0 ? -a : a;
    case NPUC_TOSA_CAST: return npuc_tosa_wrap((uint64_t)a, bits);
    case NPUC_TOSA_CLZ: return a ? __builtin_clz((uint32_t)a) : 32;
    case NPUC_TOSA_ADD: return npuc_tosa_saturate(a + b);
    case NPUC_TOSA_SUB: return npuc_tosa_saturate(a - b);
    case NPUC_TOSA_MUL: return a * b;
    case NPUC_TOSA_WRAPPING_MUL: return npuc_tosa_wrap((uint64_t)(a * b), bits);
    case NPUC_TOSA_DIV: return b == -1 ? -a : (int32_t)a / (int32_t)b;
    case NPUC_TOSA_MAXIMUM: return a > b ? a : b;
    case NPUC_TOSA_MINIMUM: return a < b ? a : b;
    case NPUC_TOSA_AND: return a & b;
    case NPUC_TOSA_OR: return a | b;
    case NPUC_TOSA_XOR: return a ^ b;
    case NPUC_TOSA_LEFT_SHIFT: return npuc_tosa_wrap((uint64_t)a << amount, bits);
    case NPUC_TOSA_RIGHT_SHIFT: return a >> amount;
    case NPUC_TOSA_ROUNDED_RIGHT_SHIFT: return npuc_tosa_scale(a, 1, amount, 0);
    case NPUC_TOSA_LOGICAL_RIGHT_SHIFT:
        return npuc_tosa_wrap((uint64_t)a << (64 - bits) >> (64 - bits) >> amount, bits);
    case NPUC_TOSA_EQUAL: return a == b;
    case NPUC_TOSA_GREATER: return a > b;
    case NPUC_TOSA_GREATER_EQUAL: return a >= b;
    default: return a;
    }
}

/* Gives 1 for a division by zero. */
NPUC_KERNEL int npuc_tosa_elementwise(const npuc_tosa_elementwise_params *p, const void *a,
                                      const void *b, void *output) {
    for (int32_t row = 0, i = 0; row < p->walk.rows; row++) {
        const npuc_place at = npuc_row(&p->walk, row);
        for (int32_t n = 0; n < p->walk.length; n++, i++) {
            const int64_t x = npuc_tosa_load(&p->a, a, at.a + n * p->walk.step_a);
            const int64_t y = npuc_tosa_load(&p->b, b, at.b + n * p->walk.step_b);
            if (p->function == NPUC_TOSA_DIV && !y) return 1;
            npuc_tosa_store(&p->output, output, i, npuc_tosa_apply(p->function, p->bits, x, y));
        }
    }
    return 0;
}

#endif
