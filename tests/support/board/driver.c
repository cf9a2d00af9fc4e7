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
