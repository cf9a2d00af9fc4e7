/* What all kernels share: linkage, element types and moving bytes. */
#ifndef NPUC_BASE_H
#define NPUC_BASE_H

#include <stddef.h>
#include <stdint.h>

/* Kernels are static, so that models never clash, and stay out of line, so that each exists once.
 * GCC must not fit them to one model's records, or it warns of paths that are never taken. */
#if __has_attribute(noclone)
#define NPUC_KERNEL static __attribute__((unused, noinline, noclone))
#else
#define NPUC_KERNEL static __attribute__((unused, noinline))
#endif
#define NPUC_INLINE static inline __attribute__((unused, always_inline))

/* Any compiler needs these three, even a freestanding one, which may lack their header. */
#define npuc_memcpy __builtin_memcpy
#define npuc_memmove __builtin_memmove
#define npuc_memset __builtin_memset

/* Hides a variable's value from the optimizer, at no cost. In an inner loop GCC would otherwise
 * regroup sums and multiply pointers until it runs out of registers, which doubles the work. */
#define NPUC_OPAQUE(variable) __asm__("" : "+r"(variable))
/* The same, and the loads for later work stay behind it. */
#define NPUC_FINISHED(variable) __asm__ volatile("" : "+r"(variable))

#if defined(__ARM_FEATURE_MVE) && !defined(NPUC_NO_HELIUM)
#include <arm_mve.h>
#define NPUC_HELIUM 1
#else
#define NPUC_HELIUM 0
#endif

/* A boolean is a uint8 that holds 0 or 1. */
typedef enum {
    NPUC_INT8, NPUC_UINT8, NPUC_INT16, NPUC_INT32, NPUC_INT64, NPUC_FLOAT32,
    NPUC_UINT16, NPUC_UINT32
} npuc_type;

/* In bytes, of a quantized type. */
NPUC_INLINE int32_t npuc_size(npuc_type type) { return type == NPUC_INT16 ? 2 : 1; }

NPUC_INLINE int32_t npuc_min(int32_t a, int32_t b) { return a < b ? a : b; }

NPUC_INLINE int32_t npuc_max(int32_t a, int32_t b) { return a > b ? a : b; }

NPUC_INLINE int32_t npuc_clamp(int32_t x, int32_t low, int32_t high) {
    return npuc_min(npuc_max(x, low), high);
}

NPUC_INLINE int64_t npuc_clamp64(int64_t x, int64_t low, int64_t high) {
    return x < low ? low : x > high ? high : x;
}

NPUC_INLINE float npuc_clampf(float x, float low, float high) {
    return x < low ? low : x > high ? high : x;
}

/* Sums and products that wrap, as TFLite Micro's do in practice, without being undefined. */
NPUC_INLINE int32_t npuc_wrapping_add(int32_t a, int32_t b) {
    return (int32_t)((uint32_t)a + (uint32_t)b);
}

NPUC_INLINE int32_t npuc_wrapping_multiply(int32_t a, int32_t b) {
    return (int32_t)((uint32_t)a * (uint32_t)b);
}

/* Element i of an array of int8, uint8, int16 or int32. */
NPUC_INLINE int32_t npuc_load(const void *data, int32_t i, npuc_type type) {
    if (type == NPUC_INT8) return ((const int8_t *)data)[i];
    if (type == NPUC_UINT8) return ((const uint8_t *)data)[i];
    if (type == NPUC_INT16) return ((const int16_t *)data)[i];
    return ((const int32_t *)data)[i];
}

NPUC_INLINE void npuc_store(void *data, int32_t i, npuc_type type, int32_t value) {
    if (type == NPUC_INT8 || type == NPUC_UINT8) ((uint8_t *)data)[i] = (uint8_t)value;
    else if (type == NPUC_INT16) ((int16_t *)data)[i] = (int16_t)value;
    else ((int32_t *)data)[i] = value;
}

NPUC_INLINE int64_t npuc_load64(const void *data, int32_t i, npuc_type type) {
    if (type == NPUC_UINT16) return ((const uint16_t *)data)[i];
    if (type == NPUC_UINT32) return ((const uint32_t *)data)[i];
    return type == NPUC_INT64 ? ((const int64_t *)data)[i] : npuc_load(data, i, type);
}

NPUC_INLINE void npuc_store64(void *data, int32_t i, npuc_type type, int64_t value) {
    if (type == NPUC_INT64) ((int64_t *)data)[i] = value;
    else if (type == NPUC_UINT16) ((uint16_t *)data)[i] = (uint16_t)value;
    else npuc_store(data, i, type, (int32_t)value);
}

NPUC_INLINE float npuc_loadf(const void *data, int32_t i, npuc_type type) {
    if (type == NPUC_FLOAT32) return ((const float *)data)[i];
    if (type >= NPUC_INT64) return (float)npuc_load64(data, i, type);
    return (float)npuc_load(data, i, type);
}

#endif
