/* The firmware that tests run, on the host or in QEMU. It serves `support.firmware.Board`. */
#ifndef CLIENT_H
#define CLIENT_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    size_t arena_bytes;
    void (*reset)(void);
    void *(*input)(void *, size_t);
    void *(*output)(void *, size_t);
    int (*invoke)(void *);
    int (*self_test)(void *);
    int (*program)(void *);
} entry;

/* Generated for each build. */
extern const entry entries[];

/* What the firmware says next. */
enum { DONE, NPU_JOB };
/* How the stand-in driver behaves. */
enum { DRIVER_HAS_FAST_MEMORY = 1, DRIVER_IS_NULL = 2 };

extern uint32_t driver_flags, drivers_reserved;
extern uint8_t *arena;

void receive(void *data, size_t bytes);
uint32_t receive_word(void);
void send(const void *data, size_t bytes);
void send_word(uint32_t word);

#endif
