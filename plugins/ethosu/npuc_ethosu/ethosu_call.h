/* Runs one region of a model on an Ethos-U, through Arm's core driver. */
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

#define NPUC_ETHOSU_BASES 8

/* A base is at `address` or, if it is `in_arena`, at `offset` there. */
typedef struct {
    const void *address;
    uint32_t in_arena, offset, bytes;
} npuc_ethosu_base;

/* The bases are the constants, the arena, the dedicated SRAM, then inputs and outputs. */
typedef struct {
    const void *payload;
    int payload_bytes, count;
    npuc_ethosu_base bases[NPUC_ETHOSU_BASES];
} npuc_ethosu_region;

static int npuc_ethosu_run(const npuc_ethosu_region *region, uint8_t *arena) {
    /* Made afresh for each call, since a driver with fast memory overwrites the third address. */
    uint64_t addresses[NPUC_ETHOSU_BASES];
    size_t sizes[NPUC_ETHOSU_BASES];
    for (int i = 0; i < NPUC_ETHOSU_BASES; i++) {
        const npuc_ethosu_base *base = &region->bases[i];
        addresses[i] = (uintptr_t)(base->in_arena ? arena + base->offset : base->address);
        sizes[i] = base->bytes;
    }
    /* NULL is no failure: a driver for several kinds of NPU then chooses one by the payload. */
    struct ethosu_driver *driver = ethosu_reserve_driver();
    const int status = ethosu_invoke_v3(driver, region->payload, region->payload_bytes, addresses,
                                        sizes, region->count, NPUC_ETHOSU_USER_ARG);
    ethosu_release_driver(driver);
    return status;
}

#endif
