/* The inner loop of convolutions on integers: a patch times four rows of 8-bit weights at a time.
 *
 * Four rows are stored together, so that one pointer reads them all: 16 weights of each in turn,
 * and at the end the rest of each. 16 spare bytes follow the last. Sums wrap at 32 bits. */
#ifndef NPUC_ROWS_H
#define NPUC_ROWS_H

#include "base.h"

typedef struct {
    int32_t a, b, c, d;
} npuc_four_sums;

#if NPUC_HELIUM
/* Up to 16 values: as `bytes` if they are int8, and otherwise in two halves. */
typedef struct {
    int8x16_t bytes;
    int16x8_t low, high;
} npuc_block;

/* The first `count` values, and zeros after them. */
NPUC_INLINE npuc_block npuc_load_block(const void *x, npuc_type type, uint32_t count) {
    npuc_block block = {vdupq_n_s8(0), vdupq_n_s16(0), vdupq_n_s16(0)};
    const int16_t *words = x;
    if (type == NPUC_INT8) {
        block.bytes = count == 16 ? vldrbq_s8((const int8_t *)x)
                                  : vldrbq_z_s8((const int8_t *)x, vctp8q(count));
    } else if (count == 16) {
        block.low = vldrhq_s16(words), block.high = vldrhq_s16(words + 8);
    } else {
        block.low = vldrhq_z_s16(words, vctp16q(count));
        if (count > 8) block.high = vldrhq_z_s16(words + 8, vctp16q(count - 8));
    }
    return block;
}

NPUC_INLINE int32_t npuc_add_row(int32_t sum, npuc_block x, npuc_type type, const int8_t **w,
                                 uint32_t count) {
    if (type == NPUC_INT8) {
        sum = vmladavaq_s8(sum, x.bytes, vldrbq_s8(*w));
    } else {
        sum = vmladavaq_s16(sum, x.low, vldrbq_s16(*w));
        *w += 8, count -= 8;
        NPUC_OPAQUE(*w);
        sum = vmladavaq_s16(sum, x.high, vldrbq_s16(*w));
    }
    *w += (int32_t)count;
    NPUC_OPAQUE(*w);
    return sum;
}

NPUC_INLINE void npuc_add_block(npuc_four_sums *s, npuc_block x, npuc_type type, const int8_t **w,
                                uint32_t count) {
    s->a = npuc_add_row(s->a, x, type, w, count);
    s->b = npuc_add_row(s->b, x, type, w, count);
    s->c = npuc_add_row(s->c, x, type, w, count);
    s->d = npuc_add_row(s->d, x, type, w, count);
}
#else
/* Adds the products of one value with four weights that are `apart`. */
NPUC_INLINE void npuc_add_value(npuc_four_sums *s, int32_t x, const int8_t *w, uint32_t apart) {
    s->a = npuc_wrapping_add(s->a, x * w[0]);
    s->b = npuc_wrapping_add(s->b, x * w[apart]);
    s->c = npuc_wrapping_add(s->c, x * w[2 * apart]);
    s->d = npuc_wrapping_add(s->d, x * w[3 * apart]);
    NPUC_OPAQUE(s->a);
    NPUC_OPAQUE(s->b);
    NPUC_OPAQUE(s->c);
    NPUC_FINISHED(s->d);
}

NPUC_INLINE void npuc_add_four(npuc_four_sums *s, const void *x, npuc_type type, const int8_t *w,
                               int32_t i) {
    npuc_add_value(s, npuc_load(x, i, type), w + i, 16);
    npuc_add_value(s, npuc_load(x, i + 1, type), w + i + 1, 16);
    npuc_add_value(s, npuc_load(x, i + 2, type), w + i + 2, 16);
    npuc_add_value(s, npuc_load(x, i + 3, type), w + i + 3, 16);
}
#endif

/* Fills `sums` up to `end`, or on to a multiple of four, with each row's products with a patch of
 * `blocks` times 16 values and `rest` more. The type is int16, or int8, which also has biases. */
NPUC_INLINE void npuc_sum_rows(const void *patch, npuc_type type, uint32_t blocks, uint32_t rest,
                               const int8_t *w, const int32_t *biases, int32_t *sums,
                               const int32_t *end) {
    const uint32_t size = (uint32_t)npuc_size(type);
#if NPUC_HELIUM
    const npuc_block last = npuc_load_block((const char *)patch + 16 * size * blocks, type, rest);
#endif
    do {
        npuc_four_sums s = {0, 0, 0, 0};
        if (type == NPUC_INT8)
            s = (npuc_four_sums){biases[0], biases[1], biases[2], biases[3]}, biases += 4;
        const char *x = patch;
#if NPUC_HELIUM
        for (uint32_t n = blocks; n; n--, x += 16 * size)
            npuc_add_block(&s, npuc_load_block(x, type, 16), type, &w, 16);
        if (rest) npuc_add_block(&s, last, type, &w, rest);
#else
        for (uint32_t n = blocks; n; n--, x += 16 * size, w += 64) {
            NPUC_OPAQUE(w);
            npuc_add_four(&s, x, type, w, 0), npuc_add_four(&s, x, type, w, 4);
            npuc_add_four(&s, x, type, w, 8), npuc_add_four(&s, x, type, w, 12);
        }
        for (uint32_t n = rest; n; n--, x += size, w++) {
            NPUC_OPAQUE(w);
            npuc_add_value(&s, npuc_load(x, 0, type), w, rest);
        }
        w += 3 * rest;
#endif
        sums[0] = s.a, sums[1] = s.b;
        NPUC_OPAQUE(sums); /* Or GCC builds a vector of the four, by way of the stack. */
        sums[2] = s.c, sums[3] = s.d;
        sums += 4;
    } while (sums < end);
}

#endif
