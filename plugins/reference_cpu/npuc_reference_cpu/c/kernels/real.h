/* The real functions that kernels need, so that no maths library has to be linked. Each works in
 * double and rounds once to float, as npuc's reference CPU does. */
#ifndef NPUC_REAL_H
#define NPUC_REAL_H

#include "base.h"

#define NPUC_LN2 0.693147180559945309417

typedef union {
    double real;
    uint64_t bits;
} npuc_double;

NPUC_INLINE double npuc_from_bits(uint64_t bits) {
    npuc_double word;
    word.bits = bits;
    return word.real;
}

NPUC_INLINE uint64_t npuc_to_bits(double real) {
    npuc_double word;
    word.real = real;
    return word.bits;
}

NPUC_INLINE float npuc_infinity(void) { return (float)npuc_from_bits((uint64_t)0x7FF << 52); }

NPUC_INLINE float npuc_nan(void) { return (float)npuc_from_bits((uint64_t)0xFFF << 51); }

NPUC_INLINE float npuc_abs(float x) { return x < 0 ? -x : x; }

/* Keeps a product from being fused with a sum, which would skip its rounding. */
NPUC_INLINE float npuc_rounded(float x) {
    NPUC_OPAQUE(x);
    return x;
}

/* From 2^23 on, every float is whole. */
NPUC_INLINE float npuc_trunc(float x) { return npuc_abs(x) < 8388608.0f ? (float)(int32_t)x : x; }

NPUC_INLINE float npuc_floor(float x) {
    const float whole = npuc_trunc(x);
    return whole > x ? whole - 1 : whole;
}

/* Halves go away from zero. */
NPUC_INLINE float npuc_round(float x) {
    const float whole = npuc_trunc(x);
    return npuc_abs(x - whole) >= 0.5f ? whole + (x < 0 ? -1.0f : 1.0f) : whole;
}

/* exp(x) - 1 by its series, for |x| < 1/2. */
NPUC_KERNEL double npuc_small_expm1(double x) {
    double sum = 0;
    for (int n = 13; n > 0; n--) sum = (sum + 1) * x / n;
    return sum;
}

NPUC_KERNEL double npuc_exp_double(double x) {
    if (!(x > -200 && x < 200)) return x < 0 ? 0 : x * (double)npuc_infinity();
    const int32_t twos = (int32_t)(x / NPUC_LN2 + (x < 0 ? -0.5 : 0.5));
    const double power = npuc_from_bits((uint64_t)(1023 + twos) << 52);
    return (1 + npuc_small_expm1(x - twos * NPUC_LN2)) * power;
}

/* As expf of glibc and newlib: 2 to a multiple of 1/32, times their cubic for the rest. */
NPUC_KERNEL float npuc_exp(float x) {
    if (!(x > -199 && x < 199)) return (float)npuc_exp_double(x);
    const double power = (double)x / NPUC_LN2;
    const double coarse = (int32_t)(32 * power + (x < 0 ? -0.5 : 0.5)) / 32.0;
    const double rest = power - coarse;
    const double slope =
        (0.05550361559341535 * rest + 0.2402284522445722) * rest + 0.6931471806916203;
    return (float)(npuc_exp_double(coarse * NPUC_LN2) * (1 + rest * slope));
}

NPUC_KERNEL double npuc_expm1(double x) {
    return x > -0.5 && x < 0.5 ? npuc_small_expm1(x) : npuc_exp_double(x) - 1;
}

NPUC_KERNEL float npuc_tanh(float x) {
    const double rise = npuc_expm1(2 * (double)npuc_clampf(x, -20, 20));
    return (float)(rise / (rise + 2));
}

/* With TFLite Micro's short cuts at both ends. */
NPUC_KERNEL float npuc_logistic(float x) {
    return x > 16.619047f ? 1 : x < -9 ? npuc_exp(x) : 1 / (1 + npuc_exp(-x));
}

NPUC_KERNEL double npuc_log_double(float x) {
    if (!(x > 0) || x == npuc_infinity()) return x == 0 ? -npuc_infinity() : x < 0 ? npuc_nan() : x;
    /* Split off the nearest power of two, then sum the series of 2 atanh((m - 1) / (m + 1)). */
    const int32_t twos = (int32_t)(npuc_to_bits((double)x * 1.41421356237) >> 52) - 1023;
    const double m = (double)x * npuc_from_bits((uint64_t)(1023 - twos) << 52);
    const double z = (m - 1) / (m + 1);
    double sum = 0;
    for (int n = 19; n > 0; n -= 2) sum = sum * z * z + 2.0 / n;
    return twos * NPUC_LN2 + sum * z;
}

NPUC_INLINE float npuc_log(float x) { return (float)npuc_log_double(x); }

NPUC_KERNEL float npuc_sqrt(double x) {
    if (!(x > 0) || x == (double)npuc_infinity()) return x < 0 ? npuc_nan() : (float)x;
    /* Halving the exponent is within 7%, and Newton's method does the rest. */
    double root = npuc_from_bits((npuc_to_bits(x) >> 1) + ((uint64_t)1023 << 51));
    for (int step = 0; step < 4; step++) root = (root + x / root) / 2;
    return (float)root;
}

/* sin(x + quarters * pi / 2). Past 2^30, where floats are 128 apart, it gives NaN. */
NPUC_KERNEL float npuc_sine(float x, int32_t quarters) {
    if (!(npuc_abs(x) < 1073741824.0f)) return npuc_nan();
    const int32_t turns = (int32_t)((double)x * 0.63661977236758134 + (x < 0 ? -0.5 : 0.5));
    /* pi / 2 in two parts, the first so short that its product is exact. */
    const double r = (double)x - turns * 1.57079601287841796875 - turns * 3.1391647865048132e-7;
    const uint32_t quadrant = (uint32_t)(turns + quarters);
    double sum = 1;
    for (int n = quadrant & 1 ? 16 : 17; n > 1; n -= 2) sum = 1 - sum * r * r / (n * (n - 1));
    if (!(quadrant & 1)) sum *= r;
    return (float)(quadrant & 2 ? -sum : sum);
}

#endif
