/* How a run of 32-bit sums becomes 8-bit outputs. */
#ifndef NPUC_SCALES_8_H
#define NPUC_SCALES_8_H

#include "fixedpoint.h"

/* One entry for each output channel, and spare ones to a multiple of four. Most layers are `plain`:
 * every shift is -2 or less, and all that is negative is clamped, however it is rounded. */
typedef struct {
    const int32_t *multipliers;
    const int8_t *shifts;
    int32_t plain;
    npuc_range range;
} npuc_scales_8;

#if NPUC_HELIUM
NPUC_INLINE int32x4_t npuc_scale_4(const int32_t *sums, const int32_t *multipliers,
                                   const int8_t *shifts, npuc_range range, int plain) {
    const int32x4_t x = vldrwq_s32(sums), multiplier = vldrwq_s32(multipliers);
    const int32x4_t shift = vldrbq_s32(shifts);
    if (plain) return npuc_finish_lanes(vrshlq_s32(vqrdmulhq_s32(x, multiplier), shift), range);
    return npuc_finish_lanes(npuc_rescale_lanes(x, multiplier, shift), range);
}

NPUC_INLINE void npuc_scale_run(const int32_t *sums, const int32_t *multipliers,
                                const int8_t *shifts, npuc_range range, int8_t *output,
                                uint32_t count, int plain) {
    for (uint32_t n = count / 4; n; n--, sums += 4, multipliers += 4, shifts += 4, output += 4)
        vstrbq_s32(output, npuc_scale_4(sums, multipliers, shifts, range, plain));
    if (count % 4)
        vstrbq_p_s32(output, npuc_scale_4(sums, multipliers, shifts, range, plain),
                     vctp32q(count % 4));
}
#else
NPUC_INLINE void npuc_scale_run(const int32_t *sums, const int32_t *multipliers,
                                const int8_t *shifts, npuc_range range, int8_t *output,
                                uint32_t count, int plain) {
    const int32_t half_and_zero = 1 + 2 * range.zero_point;
    for (const int32_t *end = sums + count; sums != end; output++) {
        const int32_t sum = *sums++, multiplier = *multipliers++, shift = *shifts++;
        int32_t result;
        if (plain) {
            /* Of the 31 - shift bits to drop, the upper word lacks 32, and one is kept to round. */
            const int32_t upper = (int32_t)(((int64_t)sum * multiplier + (1 << 30)) >> 32);
            result = ((upper >> (-2 - shift)) + half_and_zero) >> 1;
            result = npuc_clamp(result, range.low, range.high);
        } else {
            result = npuc_finish(npuc_rescale(sum, multiplier, shift), range);
        }
        npuc_store(output, 0, NPUC_INT8, result);
    }
}
#endif

/* For `count` channels from `first`. */
NPUC_KERNEL void npuc_scale_sums(const npuc_scales_8 *p, int32_t first, uint32_t count,
                                 const int32_t *sums, int8_t *output) {
    const int32_t *multipliers = p->multipliers + first;
    if (p->plain) npuc_scale_run(sums, multipliers, p->shifts + first, p->range, output, count, 1);
    else npuc_scale_run(sums, multipliers, p->shifts + first, p->range, output, count, 0);
}

#endif
