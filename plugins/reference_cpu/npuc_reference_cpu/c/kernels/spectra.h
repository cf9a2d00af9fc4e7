/* Fourier transforms, and the parts of their complex results. */
#ifndef NPUC_SPECTRA_H
#define NPUC_SPECTRA_H

#include "real.h"

/* Each of `batches` images of `rows` by `columns` is cut or padded to `height` by `width`, which are
 * powers of two. `cosines` has the bits of a double for each angle, in steps of 1 / `turn`. */
typedef struct {
    int32_t batches, rows, columns, height, width, turn;
    const int64_t *cosines;
} npuc_rfft_params;

typedef struct {
    double real, imaginary;
} npuc_complex;

/* In place, on `count` values that are `step` apart. */
NPUC_KERNEL void npuc_fft(const npuc_rfft_params *p, npuc_complex *x, int32_t count, int32_t step) {
    for (int32_t i = 1, reversed = 0; i < count; i++) {
        int32_t bit = count;
        do reversed ^= bit >>= 1;
        while (!(reversed & bit));
        if (i >= reversed) continue;
        const npuc_complex held = x[i * step];
        x[i * step] = x[reversed * step], x[reversed * step] = held;
    }
    for (int32_t half = 1; half < count; half *= 2)
        for (int32_t k = 0; k < half; k++) {
            const int32_t angle = p->turn / (2 * half) * k;
            const double c = npuc_from_bits((uint64_t)p->cosines[angle]);
            const double s = npuc_from_bits((uint64_t)p->cosines[angle + p->turn / 4]);
            for (int32_t i = k; i < count; i += 2 * half) {
                npuc_complex *a = x + i * step, *b = a + half * step;
                const double real = b->real * c - b->imaginary * s;
                const double imaginary = b->real * s + b->imaginary * c;
                b->real = a->real - real, b->imaginary = a->imaginary - imaginary;
                a->real += real, a->imaginary += imaginary;
            }
        }
}

/* In double, as in LiteRT. The scratch holds `height` by `width` complex values. */
NPUC_KERNEL void npuc_rfft(const npuc_rfft_params *p, const void *input, void *output,
                           void *scratch) {
    const int32_t width = p->width, bins = width / 2 + 1;
    npuc_complex *grid = scratch;
    float *out = output;
    for (int32_t batch = 0; batch < p->batches; batch++) {
        npuc_memset(grid, 0, (size_t)(p->height * width) * sizeof *grid);
        for (int32_t y = 0; y < npuc_min(p->rows, p->height); y++) {
            const float *row = (const float *)input + (batch * p->rows + y) * p->columns;
            for (int32_t x = 0; x < npuc_min(p->columns, width); x++)
                grid[y * width + x].real = (double)row[x];
            npuc_fft(p, grid + y * width, width, 1);
        }
        for (int32_t x = 0; x < bins; x++) npuc_fft(p, grid + x, p->height, width);
        for (int32_t i = 0; i < p->height * bins; i++) {
            const npuc_complex *bin = grid + i / bins * width + i % bins;
            *out++ = (float)bin->real, *out++ = (float)bin->imaginary;
        }
    }
}

typedef enum { NPUC_REAL, NPUC_IMAG, NPUC_COMPLEX_ABS } npuc_part;

NPUC_KERNEL void npuc_complex_part(npuc_part part, const void *input, void *output, int32_t count) {
    const float *z = input;
    for (int32_t i = 0; i < count; i++, z += 2) {
        const double x = (double)z[0], y = (double)z[1];
        ((float *)output)[i] = part == NPUC_COMPLEX_ABS ? npuc_sqrt(x * x + y * y) : z[part];
    }
}

#endif
