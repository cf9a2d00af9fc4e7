/* The matrix engine's driver, which the board's support package supplies. */
#ifndef MATRIX_DRIVER_H
#define MATRIX_DRIVER_H

#include <stddef.h>

/* Runs a program to its end. Returns 0 on success. */
int matrix_run(const void *program, size_t program_bytes, const void *constants, void *arena);

#endif
