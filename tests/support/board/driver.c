/* A stand-in for Arm's driver, with its rules. The simulator, in Python, does the NPU's work. */
#include "client.h"

struct ethosu_driver {
    uint8_t fast_memory[1 << 21];
};

uint32_t driver_flags, drivers_reserved;
static struct ethosu_driver the_driver __attribute__((aligned(16)));

struct ethosu_driver *ethosu_reserve_driver(void) {
    drivers_reserved++;
    return driver_flags & DRIVER_IS_NULL ? NULL : &the_driver;
}

void ethosu_release_driver(struct ethosu_driver *driver) {
    if (driver == (driver_flags & DRIVER_IS_NULL ? NULL : &the_driver)) drivers_reserved--;
}

int ethosu_invoke_v3(struct ethosu_driver *driver, const void *payload, const int payload_bytes,
                     uint64_t *const bases, const size_t *sizes, const int count, void *user) {
    (void)driver, (void)user;
    if (count < 3 || count > 8 || payload_bytes % 4 || (uintptr_t)payload % 16) return -1;
    if (driver_flags & DRIVER_HAS_FAST_MEMORY) {
        if (sizes[2] > sizeof the_driver.fast_memory) return -1;
        bases[2] = (uintptr_t)the_driver.fast_memory;
    }
    for (int i = 0; i < count; i++)
        if (bases[i] % 16) return -1;

    send_word(NPU_JOB);
    send_word((uint32_t)payload_bytes);
    send(payload, (size_t)payload_bytes);
    send_word((uint32_t)count);
    for (int i = 0; i < count; i++) {
        send_word((uint32_t)(bases[i] - (uintptr_t)arena));
        send_word((uint32_t)sizes[i]);
        send((const void *)(uintptr_t)bases[i], sizes[i]);
    }
    for (int i = 1; i < 3; i++) receive((void *)(uintptr_t)bases[i], sizes[i]);
    return (int)receive_word();
}

#ifndef NO_ASYNC_DRIVER
/* The work is done in the last wait, from the caller's own arrays, which must have lasted. */
static struct {
    const void *payload;
    uint64_t *bases;
    const size_t *sizes;
    int payload_bytes, count, polls;
} job;

struct ethosu_driver *ethosu_reserve_driver_ex(uint32_t product, uint32_t log2_macs) {
    driver_flags &= ~(uint32_t)DRIVER_IS_NULL;
    return product <= 2 && log2_macs >= 5 && log2_macs <= 11 ? &the_driver : NULL;
}

int ethosu_invoke_async(struct ethosu_driver *driver, const void *payload, const int payload_bytes,
                        uint64_t *const bases, const size_t *sizes, const int count, void *user) {
    (void)user;
    if (!driver || job.payload) return -1;
    job.payload = payload, job.payload_bytes = payload_bytes, job.polls = 2;
    job.bases = bases, job.sizes = sizes, job.count = count;
    return 0;
}

int ethosu_wait(struct ethosu_driver *driver, _Bool block) {
    const void *payload = job.payload;
    if (!payload) return -2;
    if (!block && job.polls--) return 1;
    job.payload = NULL;
    return ethosu_invoke_v3(driver, payload, job.payload_bytes, job.bases, job.sizes, job.count, 0);
}
#endif
