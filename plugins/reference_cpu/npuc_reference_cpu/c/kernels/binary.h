/* The operators that combine two broadcast operands element by element. */
#ifndef NPUC_BINARY_H
#define NPUC_BINARY_H

#include "walk.h"

typedef enum {
    NPUC_ADD, NPUC_SUB, NPUC_MUL, NPUC_DIV, NPUC_FLOOR_DIV, NPUC_FLOOR_MOD, NPUC_MAXIMUM,
    NPUC_MINIMUM, NPUC_PRELU, NPUC_SQUARED_DIFFERENCE, NPUC_LOGICAL_AND, NPUC_LOGICAL_OR,
    NPUC_BITWISE_XOR, NPUC_RIGHT_SHIFT, NPUC_POW,
    NPUC_EQUAL, NPUC_NOT_EQUAL, NPUC_LESS, NPUC_LESS_EQUAL, NPUC_GREATER, NPUC_GREATER_EQUAL
} npuc_operation;

/* The outcome of a comparison. With a NaN, all three of the facts are false. */
NPUC_INLINE int32_t npuc_compare(npuc_operation operation, int less, int equal, int greater) {
    switch (operation) {
    case NPUC_EQUAL: return equal;
    case NPUC_NOT_EQUAL: return !equal;
    case NPUC_LESS: return less;
    case NPUC_LESS_EQUAL: return less || equal;
    case NPUC_GREATER: return greater;
    default: return greater || equal;
    }
}

#endif
