/* Starts a Cortex-M under QEMU, which loads every section in place, with semihosting for files. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CPACR (*(volatile uint32_t *)0xE000ED88)
#define CFSR (*(volatile uint32_t *)0xE000ED28)

void initialise_monitor_handles(void);
int main(void);
extern char stack_top[];

void _fini(void) {}

void reset(void) {
    CPACR |= 0xFu << 20; /* floating point and Helium */
    __asm__ volatile("dsb\nisb");
    initialise_monitor_handles();
    exit(main());
}

static void fault(void) {
    printf("fault, with CFSR %08lx\n", CFSR);
    exit(4);
}

__attribute__((section(".vectors"), used)) static const struct {
    char *stack;
    void (*handlers[6])(void);
} vectors = {stack_top, {reset, fault, fault, fault, fault, fault}};
