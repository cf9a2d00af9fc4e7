/* Feeds a model rows from a frame that lies outside its arena. */
#ifndef CAMERA_H
#define CAMERA_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* It fails when it is asked for `failing_row`, or for any row but the next. */
typedef struct {
    const uint8_t *frame;
    size_t rows, row_bytes, failing_row, next;
    int calls_after_failure, has_failed;
} camera;

static inline int camera_fill(void *user, void *rows, size_t first, size_t count) {
    camera *c = user;
    c->calls_after_failure += c->has_failed;
    c->has_failed |= first != c->next || !count || first + count > c->rows;
    c->has_failed |= first <= c->failing_row && c->failing_row < first + count;
    if (c->has_failed) return -7;
    memcpy(rows, c->frame + first * c->row_bytes, count * c->row_bytes);
    c->next += count;
    return 0;
}

/* Stand-ins for <name>_input and <name>_invoke. */
#define CAMERA(name, NAME)                                                                     \
    static uint8_t name##_pixels[NAME##_INPUT_0_BYTES];                                        \
    static void *name##_frame(void *memory, size_t i) {                                        \
        return i ? name##_input(memory, i) : name##_pixels;                                    \
    }                                                                                          \
    static int name##_from_camera(void *memory) {                                              \
        camera c = {name##_pixels, NAME##_INPUT_0_ROWS, NAME##_INPUT_0_ROW_BYTES, SIZE_MAX, 0, \
                    0, 0};                                                                     \
        const int status = name##_invoke_rows(memory, camera_fill, &c);                        \
        return status || c.next * c.row_bytes == NAME##_INPUT_0_BYTES ? status : -1;           \
    }

#endif
