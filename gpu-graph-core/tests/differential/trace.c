// Runs each kernel of `kernels.h`, and prints whether it Loaded from and Stored to each buffer.
#include <stdint.h>
#include <stdio.h>

enum { BUFFERS = 4, LENGTH = 4096, MIDDLE = LENGTH / 2 };

static _Alignas(64) int buffers[BUFFERS][LENGTH];
static char seen[BUFFERS][2];

static void note(void *address, int column, char mark) {
    uintptr_t buffer = ((uintptr_t)address - (uintptr_t)buffers) / sizeof buffers[0];
    if (buffer < BUFFERS) seen[buffer][column] = mark;
}

// Clang calls these before each access of so many bytes.
#define HOOKS(bytes) \
    void __sanitizer_cov_load##bytes(void *address) { note(address, 0, 'L'); } \
    void __sanitizer_cov_store##bytes(void *address) { note(address, 1, 'S'); }
HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)

typedef void Kernel(int *, int *, int *, int *, int);

static void trace(Kernel *kernel) {
    for (int b = 0; b < BUFFERS; b++) seen[b][0] = seen[b][1] = '-';
    for (int i = 0; i < 4; i++)
        kernel(buffers[0] + MIDDLE, buffers[1] + MIDDLE, buffers[2] + MIDDLE, buffers[3] + MIDDLE, i);
    for (int b = 0; b < BUFFERS; b++) printf("%.2s ", seen[b]);
    putchar('\n');
}

int main(void) {
#define KERNEL(name) Kernel name; trace(name);
#include "kernels.h"
}
