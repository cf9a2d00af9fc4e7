/* The logistic function and tanh on 16-bit values, to Q0.15, from one table. */
#ifndef NPUC_SIGMOID_16_H
#define NPUC_SIGMOID_16_H

#include "base.h"

/* `table` has the logistic function at steps of 1/24. The other two take the input to steps of
 * 1 / (3 * 4096). */
typedef struct {
    const uint16_t *table;
    int32_t multiplier, shift;
} npuc_sigmoid;

/* tanh(x) is 2 logistic(2x) - 1, so it reads the table twice as fast. */
NPUC_KERNEL int32_t npuc_sigmoid_at(const npuc_sigmoid *p, int32_t x, int32_t is_tanh) {
    const int32_t bits = is_tanh ? 8 : 9;
    const int64_t half = ((int64_t)1 << p->shift) >> 1;
    const int64_t scaled = ((int64_t)x * p->multiplier + half) >> p->shift;
    const int64_t size = scaled < 0 ? -scaled : scaled;
    int32_t value = is_tanh ? 0xFFFF << 8 : 0x7FFF << 10;
    if (size >> bits < 255) {
        const uint16_t *entry = p->table + (size >> bits);
        value = (entry[0] << bits) + ((int32_t)size & ((1 << bits) - 1)) * (entry[1] - entry[0]);
    }
    if (scaled < 0) value = (1 << (16 + bits)) - 1 - value;
    return is_tanh ? (value - (1 << 23) + (1 << 7)) >> 8 : (value + (1 << 9)) >> 10;
}

NPUC_KERNEL void npuc_sigmoid_16(const npuc_sigmoid *p, int32_t is_tanh, const void *input,
                                 void *output, int32_t count) {
    for (int32_t i = 0; i < count; i++)
        ((int16_t *)output)[i] = (int16_t)npuc_sigmoid_at(p, ((const int16_t *)input)[i], is_tanh);
}

#endif
