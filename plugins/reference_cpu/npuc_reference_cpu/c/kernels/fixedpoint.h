/* Fixed-point scaling, rounded as TFLite Micro rounds it. */
#ifndef NPUC_FIXEDPOINT_H
#define NPUC_FIXEDPOINT_H

#include "base.h"

/* The most sums that a kernel gathers before it scales them. */
#define NPUC_RUN 64

/* The factor multiplier * 2^(shift - 31). */
typedef struct {
    int32_t multiplier, shift;
} npuc_scale;

/* How a sum becomes a stored value: its zero point is added, and then it is clamped. */
typedef struct {
    int32_t zero_point, low, high;
} npuc_range;

/* a * b / 2^31, with halves rounded up. The two are never both INT32_MIN. */
NPUC_INLINE int32_t npuc_high_multiply(int32_t a, int32_t b) {
    return (int32_t)(((int64_t)a * b + (1 << 30)) >> 31);
}

/* x / 2^bits, with halves rounded away from zero. `bits` is at most 31. */
NPUC_INLINE int32_t npuc_round_shift(int32_t x, int32_t bits) {
    const uint32_t mask = ((uint32_t)1 << bits) - 1;
    return (x >> bits) + (((uint32_t)x & mask) > (mask >> 1) + (x < 0));
}

NPUC_INLINE int32_t npuc_rescale(int32_t x, int32_t multiplier, int32_t shift) {
    if (shift >= 0) return npuc_high_multiply((int32_t)((uint64_t)x << shift), multiplier);
    /* As npuc_round_shift, but shorter, since such a product is never at an end of its range. */
    x = npuc_high_multiply(x, multiplier);
    return (((x + (x >> 31)) >> ~shift) + 1) >> 1;
}

NPUC_INLINE int32_t npuc_apply(int32_t x, npuc_scale scale) {
    return npuc_rescale(x, scale.multiplier, scale.shift);
}

/* The 64-bit sums of 16-bit operators keep 16 bits of the multiplier, and round once. */
NPUC_INLINE int32_t npuc_rescale64(int64_t x, int32_t multiplier, int32_t shift) {
    const int32_t short_multiplier = multiplier < 0x7FFF0000 ? (multiplier + 0x8000) >> 16 : 0x7FFF;
    const uint64_t product = (uint64_t)x * (uint32_t)short_multiplier;
    const int32_t bits = 15 - shift;
    if (bits >= 32) return (int32_t)((int64_t)(product + ((uint64_t)1 << (bits - 1))) >> bits);
    /* The usual case, spelt out in words: a 64-bit shift by any count is slow on a 32-bit CPU. */
    const uint64_t rounded = product + ((uint32_t)1 << (bits - 1));
    return (int32_t)((uint32_t)rounded >> bits | (uint32_t)(rounded >> 32) << (32 - bits));
}

NPUC_INLINE int32_t npuc_finish(int32_t x, npuc_range range) {
    return npuc_clamp(npuc_wrapping_add(x, range.zero_point), range.low, range.high);
}

NPUC_INLINE int32_t npuc_saturate16(int32_t x) { return npuc_clamp(x, INT16_MIN, INT16_MAX); }

NPUC_INLINE int32_t npuc_saturating_shift(int32_t x, int32_t bits) {
    return (int32_t)npuc_clamp64(x * ((int64_t)1 << bits), INT32_MIN, INT32_MAX);
}

NPUC_INLINE int32_t npuc_leading_zeros(uint32_t x) {
    int32_t count = 32;
    for (; x; x >>= 1) count--;
    return count;
}

#if NPUC_HELIUM
NPUC_INLINE int32x4_t npuc_rescale_lanes(int32x4_t x, int32x4_t multiplier, int32x4_t shift) {
    const int32x4_t right = vminq_s32(shift, vdupq_n_s32(0));
    x = vqrdmulhq_s32(vshlq_s32(x, vsubq_s32(shift, right)), multiplier);
    /* The instruction rounds halves up, so take 1 from the negative lanes that it will shift. */
    return vrshlq_s32(vqaddq_s32(x, vshrq_n_s32(vandq_s32(x, right), 31)), right);
}

NPUC_INLINE int32x4_t npuc_finish_lanes(int32x4_t x, npuc_range range) {
    x = vaddq_n_s32(x, range.zero_point);
    return vminq_s32(vmaxq_s32(x, vdupq_n_s32(range.low)), vdupq_n_s32(range.high));
}
#endif

#endif
