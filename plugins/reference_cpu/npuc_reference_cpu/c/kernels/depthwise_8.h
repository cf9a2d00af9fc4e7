/* Depthwise convolution of 8-bit values, with one output channel for each input channel. */
#ifndef NPUC_DEPTHWISE_8_H
#define NPUC_DEPTHWISE_8_H

#include "fixedpoint.h"
#include "window.h"

/* `weights` is [tap][channel]. Eight spare entries follow it and each of the other arrays.
 * `weight_offset` is used with uint8 alone. */
typedef struct {
    npuc_window window;
    int32_t input_offset, weight_offset;
    const int8_t *weights;
    const int32_t *biases, *multipliers;
    const int8_t *shifts;
    npuc_range range;
} npuc_depthwise_8_params;

#if NPUC_HELIUM
/* Eight channels at a time: the widening multiplies split them into even and odd ones. */
NPUC_INLINE void npuc_depthwise_8_pixel(const npuc_depthwise_8_params *restrict p, npuc_view view,
                                        const int8_t *input, int8_t *output, npuc_type type) {
    const int32_t depth = p->window.depth, line = p->window.x.taps * depth;
    const int32_t step_y = npuc_step_y(&p->window), step_x = npuc_step_x(&p->window);
    const int16_t input_offset = (int16_t)p->input_offset;
    for (int32_t c = 0; c < depth; c += 8) {
        const mve_pred16_t lanes = vctp16q((uint32_t)(depth - c));
        const uint32x4_t pairs = vidupq_n_u32(0, 2);
        int32x4_t even = vldrwq_gather_shifted_offset_s32(p->biases + c, pairs);
        int32x4_t odd = vldrwq_gather_shifted_offset_s32(p->biases + c + 1, pairs);
        for (int32_t y = 0; y < view.rows; y++) {
            int32_t i = view.input + y * step_y + c;
            const int8_t *w = p->weights + view.tap * depth + y * line + c;
            for (int32_t x = view.columns; x > 0; x--, i += step_x, w += depth) {
                int16x8_t values, weights = vldrbq_s16(w);
                if (type == NPUC_UINT8) {
                    values = vreinterpretq_s16_u16(vldrbq_z_u16((const uint8_t *)input + i, lanes));
                    weights = vaddq_n_s16(weights, (int16_t)p->weight_offset);
                } else {
                    values = vldrbq_z_s16(input + i, lanes);
                }
                values = vaddq_n_s16(values, input_offset);
                even = vaddq_s32(even, vmullbq_int_s16(values, weights));
                odd = vaddq_s32(odd, vmulltq_int_s16(values, weights));
            }
        }
        const int16x8_t shifts = vldrbq_s16(p->shifts + c);
        const int32_t *multipliers = p->multipliers + c;
        even = npuc_rescale_lanes(even, vldrwq_gather_shifted_offset_s32(multipliers, pairs),
                                  vmovlbq_s16(shifts));
        odd = npuc_rescale_lanes(odd, vldrwq_gather_shifted_offset_s32(multipliers + 1, pairs),
                                 vmovltq_s16(shifts));
        const int16x8_t low = vreinterpretq_s16_s32(npuc_finish_lanes(even, p->range));
        vstrbq_p_s16(output + c, vmovntq_s32(low, npuc_finish_lanes(odd, p->range)), lanes);
    }
}
#else
/* Channels c to c + lanes, where `lanes` is 1 or 4. */
NPUC_INLINE void npuc_depthwise_8_lanes(const npuc_depthwise_8_params *restrict p, npuc_view view,
                                        const int8_t *input, int8_t *output, npuc_type type,
                                        int32_t c, int32_t lanes) {
    const int32_t depth = p->window.depth, line = p->window.x.taps * depth;
    const int32_t step_y = npuc_step_y(&p->window), step_x = npuc_step_x(&p->window);
    const int32_t offset = p->input_offset;
    const int32_t weight_offset = type == NPUC_UINT8 ? p->weight_offset : 0;
    uint32_t s0 = 0, s1 = 0, s2 = 0, s3 = 0;
    for (int32_t y = 0; y < view.rows; y++) {
        int32_t i = view.input + y * step_y + c;
        const int8_t *w = p->weights + view.tap * depth + y * line + c;
        for (int32_t x = view.columns; x > 0; x--, i += step_x, w += depth) {
            s0 += (uint32_t)((npuc_load(input + i, 0, type) + offset) * (w[0] + weight_offset));
            if (lanes == 1) continue;
            s1 += (uint32_t)((npuc_load(input + i, 1, type) + offset) * (w[1] + weight_offset));
            s2 += (uint32_t)((npuc_load(input + i, 2, type) + offset) * (w[2] + weight_offset));
            s3 += (uint32_t)((npuc_load(input + i, 3, type) + offset) * (w[3] + weight_offset));
        }
    }
    const uint32_t sums[4] = {s0, s1, s2, s3};
    for (int32_t lane = 0; lane < lanes; lane++, c++) {
        const int32_t sum = npuc_wrapping_add((int32_t)sums[lane], p->biases[c]);
        const int32_t scaled = npuc_rescale(sum, p->multipliers[c], p->shifts[c]);
        npuc_store(output, c, type, npuc_finish(scaled, p->range));
    }
}

NPUC_INLINE void npuc_depthwise_8_pixel(const npuc_depthwise_8_params *p, npuc_view view,
                                        const int8_t *input, int8_t *output, npuc_type type) {
    int32_t c = 0;
    for (; c + 4 <= p->window.depth; c += 4)
        npuc_depthwise_8_lanes(p, view, input, output, type, c, 4);
    for (; c < p->window.depth; c++) npuc_depthwise_8_lanes(p, view, input, output, type, c, 1);
}
#endif

NPUC_INLINE void npuc_depthwise_8(const npuc_depthwise_8_params *p, const void *input,
                                  int8_t *output, npuc_type type) {
    const npuc_window *window = &p->window;
    for (int32_t row = 0; row < window->batches * window->y.output; row++)
        for (int32_t column = 0; column < window->x.output; column++, output += window->depth)
            npuc_depthwise_8_pixel(p, npuc_view_at(window, row, column), input, output, type);
}

NPUC_KERNEL void npuc_depthwise_int8(const npuc_depthwise_8_params *p, const void *input,
                                     void *output) {
    npuc_depthwise_8(p, input, output, NPUC_INT8);
}

NPUC_KERNEL void npuc_depthwise_uint8(const npuc_depthwise_8_params *p, const void *input,
                                      void *output) {
    npuc_depthwise_8(p, input, output, NPUC_UINT8);
}

#endif
