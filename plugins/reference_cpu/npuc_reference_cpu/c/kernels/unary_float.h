/* Functions of one float. The caller names one, so that only that one is linked. */
#ifndef NPUC_UNARY_FLOAT_H
#define NPUC_UNARY_FLOAT_H

#include "real.h"

/* `a` and `b` are the function's own parameters, if it has any. */
NPUC_KERNEL void npuc_map(float (*function)(float, float, float), float a, float b,
                          const void *input, void *output, int32_t count) {
    for (int32_t i = 0; i < count; i++)
        ((float *)output)[i] = function(((const float *)input)[i], a, b);
}

/* Halves go to the even neighbour. */
NPUC_INLINE float npuc_round_to_even(float x) {
    const float away = npuc_round(x);
    return npuc_abs(away - x) == 0.5f ? 2 * npuc_round(x / 2) : away;
}

/* 1 - erf(x), from a series near 0 and from a continued fraction beyond. */
NPUC_KERNEL float npuc_erfc(float x) {
    const double size = npuc_abs(x), bell = npuc_exp_double(-size * size) * 0.56418958354775629;
    double rest = 0;
    if (size < 2) {
        for (int n = 61; n > 0; n -= 2) rest = (1 + 2 * size * size * rest) / n;
        rest = 1 - 2 * bell * size * rest;
    } else {
        for (int n = 40; n > 0; n--) rest = 0.5 * n / (size + rest);
        rest = bell / (size + rest);
    }
    return (float)(x < 0 ? 2 - rest : rest);
}

#define NPUC_FUNCTION(name, result)                                 \
    NPUC_KERNEL float npuc_map_##name(float x, float a, float b) { \
        (void)a, (void)b;                                           \
        return result;                                              \
    }

NPUC_FUNCTION(abs, npuc_abs(x))
NPUC_FUNCTION(ceil, -npuc_floor(-x))
NPUC_FUNCTION(clamp, npuc_clampf(x, a, b))
NPUC_FUNCTION(cos, npuc_sine(x, 1))
NPUC_FUNCTION(elu, x < 0 ? (float)npuc_expm1(x) : x)
NPUC_FUNCTION(exp, npuc_exp(x))
NPUC_FUNCTION(floor, npuc_floor(x))
NPUC_FUNCTION(gelu, 0.5f * x * npuc_erfc(x * -0.70710678f))
NPUC_FUNCTION(gelu_by_tanh, 0.5f * x * (1 + npuc_tanh(0.79788456f * (x + 0.044715f * x * x * x))))
NPUC_FUNCTION(hard_swish, x * npuc_clampf(x + 3, 0, 6) / 6)
NPUC_FUNCTION(leaky_relu, x > 0 ? x : x * a)
NPUC_FUNCTION(log, npuc_log(x))
NPUC_FUNCTION(logistic, npuc_logistic(x))
NPUC_FUNCTION(neg, -x)
NPUC_FUNCTION(round, npuc_round_to_even(x))
NPUC_FUNCTION(rsqrt, 1 / npuc_sqrt(x))
NPUC_FUNCTION(sign, x > 0 ? 1 : x < 0 ? -1 : x)
NPUC_FUNCTION(sin, npuc_sine(x, 0))
NPUC_FUNCTION(sqrt, npuc_sqrt(x))
NPUC_FUNCTION(square, x * x)
NPUC_FUNCTION(tanh, npuc_tanh(x))

#endif
