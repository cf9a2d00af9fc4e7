/* Image resizing, from tables of where each output row and column comes from. */
#ifndef NPUC_RESIZE_H
#define NPUC_RESIZE_H

#include "fixedpoint.h"

/* For each output position: the offsets of its two neighbours, and the weight of the second. That
 * is an int32 in 1024ths for int8 and int16, and a float for other types. */
typedef struct {
    int32_t length;
    const int32_t *before, *after;
    const void *weights;
} npuc_neighbours;

/* `image` is the size of one input of the batch. */
typedef struct {
    int32_t batches, image, depth;
    npuc_type type;
    npuc_neighbours y, x;
} npuc_resize_params;

/* Here all sizes and offsets are in bytes, and only `before` is used. */
NPUC_KERNEL void npuc_resize_nearest(const npuc_resize_params *p, const void *input, void *output) {
    const uint8_t *in = input;
    uint8_t *out = output;
    for (int32_t batch = 0; batch < p->batches; batch++, in += p->image)
        for (int32_t y = 0; y < p->y.length; y++)
            for (int32_t x = 0; x < p->x.length; x++, out += p->depth)
                npuc_memmove(out, in + p->y.before[y] + p->x.before[x], (size_t)p->depth);
}

NPUC_INLINE int32_t npuc_blend(const npuc_resize_params *p, const void *input, int32_t i, int32_t y,
                               int32_t x) {
    const int32_t down = ((const int32_t *)p->y.weights)[y];
    const int32_t across = ((const int32_t *)p->x.weights)[x];
    const int32_t above = i + p->y.before[y], below = i + p->y.after[y];
    const int32_t left = npuc_load(input, above + p->x.before[x], p->type) * (1024 - down) +
                         npuc_load(input, below + p->x.before[x], p->type) * down;
    const int32_t right = npuc_load(input, above + p->x.after[x], p->type) * (1024 - down) +
                          npuc_load(input, below + p->x.after[x], p->type) * down;
    const int64_t sum = (int64_t)left * (1024 - across) + (int64_t)right * across;
    return (int32_t)((sum + (1 << 19) - (sum < 0)) >> 20);
}

NPUC_INLINE float npuc_blend_float(const npuc_resize_params *p, const void *input, int32_t i,
                                   int32_t y, int32_t x) {
    const float down = ((const float *)p->y.weights)[y], across = ((const float *)p->x.weights)[x];
    const int32_t above = i + p->y.before[y], below = i + p->y.after[y];
    /* Volatile, so that no compiler fuses a product with a sum and changes a uint8 result. */
    const volatile float terms[4] = {
        npuc_loadf(input, above + p->x.before[x], p->type) * (1 - down) * (1 - across),
        npuc_loadf(input, below + p->x.before[x], p->type) * down * (1 - across),
        npuc_loadf(input, above + p->x.after[x], p->type) * (1 - down) * across,
        npuc_loadf(input, below + p->x.after[x], p->type) * down * across,
    };
    return terms[0] + terms[1] + terms[2] + terms[3];
}

NPUC_KERNEL void npuc_resize_bilinear(const npuc_resize_params *p, const void *input,
                                      void *output) {
    for (int32_t batch = 0, n = 0; batch < p->batches; batch++)
        for (int32_t y = 0; y < p->y.length; y++)
            for (int32_t x = 0; x < p->x.length; x++)
                for (int32_t i = batch * p->image; i < batch * p->image + p->depth; i++, n++) {
                    if (p->type == NPUC_INT8 || p->type == NPUC_INT16) {
                        npuc_store(output, n, p->type, npuc_blend(p, input, i, y, x));
                        continue;
                    }
                    const float real = npuc_blend_float(p, input, i, y, x);
                    if (p->type == NPUC_FLOAT32) ((float *)output)[n] = real;
                    else npuc_store(output, n, p->type, (int32_t)(real + 0.5f));
                }
}

#endif
