/* 3-D convolution on floats, plain or transposed. */
#ifndef NPUC_CONV_3D_H
#define NPUC_CONV_3D_H

#include "window.h"

/* `weights` is [z][y][x][depth][channels]. */
typedef struct {
    int32_t batches, depth, channels, transposed;
    npuc_slide slides[3];
    const float *weights, *biases;
    float low, high;
} npuc_conv_3d_params;

/* Adds the terms of one voxel of the result, in the order of the input's elements, as LiteRT does.
 * `voxel` and `tap` number the place in the input and in the filter along the axes before `axis`. */
NPUC_KERNEL void npuc_conv_3d_add(const npuc_conv_3d_params *p, const int32_t *place, int32_t axis,
                                  int32_t voxel, int32_t tap, const float *input,
                                  float *restrict sums) {
    if (axis == 3) {
        const float *x = input + voxel * p->depth, *w = p->weights + tap * p->depth * p->channels;
        for (int32_t i = 0; i < p->depth; i++)
            for (int32_t c = 0; c < p->channels; c++) sums[c] += x[i] * *w++;
        return;
    }
    const npuc_slide *slide = p->slides + axis;
    for (int32_t n = 0; n < slide->taps; n++) {
        const int32_t t = p->transposed ? slide->taps - 1 - n : n;
        const int32_t at = npuc_tap_source(slide, place[axis], t, p->transposed);
        if (at >= 0)
            npuc_conv_3d_add(p, place, axis + 1, voxel * npuc_source_size(slide, p->transposed) + at,
                             tap * slide->taps + t, input, sums);
    }
}

NPUC_KERNEL void npuc_conv_3d(const npuc_conv_3d_params *p, const void *input, void *output) {
    int32_t sizes[3], place[3];
    for (int32_t i = 0; i < 3; i++) sizes[i] = npuc_result_size(p->slides + i, p->transposed);
    for (int32_t voxel = 0; voxel < p->batches * sizes[0] * sizes[1] * sizes[2]; voxel++) {
        float *sums = (float *)output + voxel * p->channels;
        int32_t rest = voxel;
        for (int32_t i = 3; i-- > 0; rest /= sizes[i]) place[i] = rest % sizes[i];
        for (int32_t c = 0; c < p->channels; c++) sums[c] = 0;
        npuc_conv_3d_add(p, place, 0, rest, 0, input, sums);
        for (int32_t c = 0; c < p->channels; c++)
            sums[c] = npuc_clampf(sums[c] + p->biases[c], p->low, p->high);
    }
}

#endif
