/* Firmware that runs the probe. Its driver passes each job to the simulator through two pipes. */
#include <stdio.h>
#include <stdlib.h>

#include <ethosu_driver.h>

int npuc_probe(void);

static FILE *jobs, *results;

struct ethosu_driver *ethosu_reserve_driver(void) { return NULL; }

void ethosu_release_driver(struct ethosu_driver *drv) { (void)drv; }

static void send(const void *data, uint32_t bytes) {
    fwrite(&bytes, 4, 1, jobs);
    fwrite(data, 1, bytes, jobs);
    fflush(jobs);
}

int ethosu_invoke_v3(struct ethosu_driver *drv, const void *payload, const int payload_bytes,
                     uint64_t *const bases, const size_t *sizes, const int count, void *user) {
    (void)drv, (void)user;
    for (int i = 0; i < count; i++)
        if (bases[i] % 16 || (uintptr_t)payload % 16) return -1;
    send(payload, (uint32_t)payload_bytes);
    for (int i = 0; i < 2; i++) send((const void *)(uintptr_t)bases[i], (uint32_t)sizes[i]);
    if (fread((void *)(uintptr_t)bases[1], 1, sizes[1], results) != sizes[1]) exit(100);
    return -fgetc(results);
}

int main(void) {
    jobs = fopen("jobs", "wb");
    results = fopen("results", "rb");
    return npuc_probe();
}
