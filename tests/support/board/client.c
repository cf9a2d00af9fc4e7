#include "client.h"

#include <stdio.h>
#include <stdlib.h>

/* AddressSanitizer sees any access past an allocation. Elsewhere guard bytes show stray writes. */
#ifdef __SANITIZE_ADDRESS__
#define GUARD 0
#else
#define GUARD 256
#endif

/* A counter of the mps3-an547, which QEMU ties to the number of instructions. */
#ifdef __arm__
#define TICKS (*(volatile uint32_t *)0x49302018)
#else
#define TICKS 0u
#endif

/* The stack is measured by how much of a pattern below it a call leaves. */
#ifdef __arm__
enum { STACK_WORDS = 4096, PATTERN = 0x5A17C3E1 };

static inline __attribute__((always_inline)) volatile uint32_t *stack_top(void) {
    volatile uint32_t *top;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    return top;
}

static inline __attribute__((always_inline)) void paint_stack(void) {
    for (int i = 1; i <= STACK_WORDS; i++) stack_top()[-i] = PATTERN;
}

static inline __attribute__((always_inline)) uint32_t stack_bytes(void) {
    int words = STACK_WORDS;
    while (words && stack_top()[-words] == PATTERN) words--;
    return 4 * (uint32_t)words;
}
#else
#define paint_stack()
#define stack_bytes() 0u
#endif

enum { QUIT, RESET, INVOKE, SELF_TEST, PROGRAM };

uint8_t *arena;
static FILE *requests, *replies;

void receive(void *data, size_t bytes) {
    fflush(replies);
    if (bytes && fread(data, bytes, 1, requests) != 1) exit(3);
}

uint32_t receive_word(void) {
    uint32_t word;
    receive(&word, sizeof word);
    return word;
}

void send(const void *data, size_t bytes) {
    if (bytes && fwrite(data, bytes, 1, replies) != 1) exit(3);
}

void send_word(uint32_t word) { send(&word, sizeof word); }

static uint8_t noise(uint32_t seed, size_t i) {
    const uint32_t mixed = (seed * 7919u + (uint32_t)i) * 2654435761u;
    return (uint8_t)((mixed ^ mixed >> 15) * 2246822519u >> 24);
}

/* Each call gets a new arena, full of new noise, `shift` bytes past a multiple of 16. */
static void serve(uint32_t command, const entry *model) {
    static uint32_t seed;
    const uint32_t shift = receive_word();
    const size_t total = model->arena_bytes + shift + 2 * GUARD;
    uint8_t *memory = malloc(total);
    driver_flags = receive_word();
    seed++;
    for (size_t i = 0; i < total; i++) memory[i] = noise(seed, i);
    arena = memory + GUARD - (uintptr_t)memory % 16 + shift;
    for (uint32_t i = 0, count = receive_word(); i < count; i++) {
        const uint32_t bytes = receive_word();
        receive(model->input(arena, i), bytes);
    }
    uint32_t sizes[1024];
    const uint32_t outputs = receive_word();
    receive(sizes, outputs * sizeof sizes[0]);

    paint_stack();
    const uint32_t start = TICKS;
    int (*const functions[])(void *) = {model->invoke, model->self_test, model->program};
    const int status = functions[command - INVOKE](arena);
    const uint32_t ticks = TICKS - start, stack = stack_bytes();

    fflush(stdout);
    uint32_t strays = 0;
    for (size_t i = 0; i < total; i++)
        if (memory + i < arena || memory + i >= arena + model->arena_bytes)
            strays += memory[i] != noise(seed, i);
    const uint32_t reply[] = {DONE, (uint32_t)status, ticks, stack, strays, drivers_reserved};
    send(reply, sizeof reply);
    for (uint32_t i = 0; i < outputs; i++) send(model->output(arena, i), sizes[i]);
    free(memory);
}

int main(void) {
    requests = fopen("requests", "rb");
    replies = fopen("replies", "wb");
    if (!requests || !replies) return 2;
    for (uint32_t command; (command = receive_word()) != QUIT;) {
        const entry *model = &entries[receive_word()];
        if (command == RESET) model->reset();
        else serve(command, model);
    }
    return 0;
}
