/* Runs one region of a model on an Ethos-U, through Arm's core driver. The model's header comes
 * first. */
#ifndef NPUC_ETHOSU_CALL_H
#define NPUC_ETHOSU_CALL_H

#include <stddef.h>
#include <stdint.h>

/* Arm's header where it is at hand, so that the compiler checks the calls against that driver. */
#if __has_include(<ethosu_driver.h>)
#include <ethosu_driver.h>
#else
struct ethosu_driver;
struct ethosu_driver *ethosu_reserve_driver(void);
void ethosu_release_driver(struct ethosu_driver *drv);
int ethosu_invoke_v3(struct ethosu_driver *drv, const void *payload, const int payload_bytes,
                     uint64_t *const base_addr, const size_t *base_addr_size,
                     const int num_base_addr, void *user_arg);
#endif

/* What the driver hands to ethosu_inference_begin and ethosu_inference_end. */
#ifndef NPUC_ETHOSU_USER_ARG
#define NPUC_ETHOSU_USER_ARG NULL
#endif

#define NPUC_ETHOSU_BASES NPUC_CALL_BASES

/* A base is at `address` or, if it is `in_arena`, at `offset` there. */
typedef struct {
    const void *address;
    uint32_t in_arena, offset, bytes;
} npuc_ethosu_base;

/* The bases are the constants, the arena, the dedicated SRAM, any further memories for weights,
 * then inputs and outputs. */
typedef struct {
    const void *payload;
    int payload_bytes, count;
    npuc_ethosu_base bases[NPUC_ETHOSU_BASES];
} npuc_ethosu_region;

/* Weak, so that firmware which never polls links with a driver that lacks them. They have names of
 * their own here, since Arm's header declares only some, and with types that differ by release. */
extern int npuc_ethosu_start(struct ethosu_driver *, const void *, int, uint64_t *, const size_t *,
                             int, void *) __asm__("ethosu_invoke_async") __attribute__((weak));
extern int npuc_ethosu_wait(struct ethosu_driver *, _Bool) __asm__("ethosu_wait")
    __attribute__((weak));
extern struct ethosu_driver *npuc_ethosu_reserve(uint32_t product, uint32_t log2_macs)
    __asm__("ethosu_reserve_driver_ex") __attribute__((weak));

/* Gives the driver's result: 1 while the NPU runs, 0 when it is done, and less on a failure. */
static int npuc_ethosu_begin(npuc_call *call, int blocks, const npuc_ethosu_region *region,
                             uint8_t *arena) {
    /* Made afresh for each call, since a driver with fast memory overwrites the third address. */
    for (int i = 0; i < NPUC_ETHOSU_BASES; i++) {
        const npuc_ethosu_base *base = &region->bases[i];
        call->addresses[i] = (uintptr_t)(base->in_arena ? arena + base->offset : base->address);
        call->sizes[i] = base->bytes;
    }
    const uint8_t *payload = region->payload;
    int bytes = region->payload_bytes;
    if (call->cut) bytes = call->cut(call->context, arena, &payload, &call->sizes[1]);
    /* NULL is no failure: a driver for several kinds of NPU then chooses one by the payload. It
     * does so only in a call that blocks, so here it is asked for the one in the config word. */
    call->driver = ethosu_reserve_driver();
    blocks |= !npuc_ethosu_start || !npuc_ethosu_wait;
    if (!blocks && !call->driver && npuc_ethosu_reserve)
        call->driver = npuc_ethosu_reserve(payload[11] >> 4u, payload[8] & 15u);
    if (blocks || !call->driver)
        return -!!ethosu_invoke_v3(call->driver, payload, bytes, call->addresses, call->sizes,
                                   region->count, NPUC_ETHOSU_USER_ARG);
    return npuc_ethosu_start(call->driver, payload, bytes, call->addresses, call->sizes,
                             region->count, NPUC_ETHOSU_USER_ARG) ? -1 : 1;
}

static int npuc_ethosu_run(npuc_call *call, int blocks, const npuc_ethosu_region *region,
                           uint8_t *arena) {
    const int status = call->is_running ? npuc_ethosu_wait(call->driver, blocks)
                                        : npuc_ethosu_begin(call, blocks, region, arena);
    call->is_running = status > 0;
    if (call->is_running) return NPUC_BUSY;
    ethosu_release_driver(call->driver);
    call->cache = (uint8_t *)(uintptr_t)call->addresses[2];
    return status ? NPUC_ERROR_ACCELERATOR : NPUC_OK;
}

#endif
