#include "tests/cuda/standin/fiber.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { STACK_BYTES = 256 << 10, GUARD_BYTES = 64 << 10, CACHE_LINE = 64 };

#ifdef __x86_64__
// swapcontext makes a system call each time; this only saves the registers that a call preserves.
enum { SAVED_REGISTERS = 6 };
__asm__(".pushsection .text\n"
        ".globl fiber_switch\n"
        "fiber_switch:\n"
        "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov (%rsi), %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "ret\n"
        ".popsection");

static void prepare(Fiber *fiber, char *stack, void (*body)(void)) {
    (void)stack;
    void (**return_address)(void) = (void (**)(void))fiber - 2; // aligned as after a call
    *return_address = body;
    fiber->stack_pointer = return_address - SAVED_REGISTERS;
}
#else
void fiber_switch(Fiber *from, Fiber *to) { swapcontext(from, to); }

static void prepare(Fiber *fiber, char *stack, void (*body)(void)) {
    getcontext(fiber);
    fiber->uc_stack = (stack_t){.ss_sp = stack, .ss_size = (char *)fiber - stack};
    makecontext(fiber, body, 0);
}
#endif

// The fiber sits on top of its stack. Tops are staggered, or they would all share cache sets.
Fiber *fiber_new(void (*body)(void)) {
    static size_t count;
    char *guard = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (guard == MAP_FAILED || mprotect(guard, GUARD_BYTES, PROT_NONE))
        abort();
    size_t lines = sizeof(Fiber) / CACHE_LINE + 1 + count++ * 13 % 512;
    Fiber *fiber = (Fiber *)(guard + GUARD_BYTES + STACK_BYTES - lines * CACHE_LINE);
    prepare(fiber, guard + GUARD_BYTES, body);
    return fiber;
}
