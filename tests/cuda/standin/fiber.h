// Stacks that take turns on one thread.
#pragma once

#ifdef __x86_64__
typedef struct {
    void *stack_pointer;
} Fiber;
#else
#include <ucontext.h>
typedef ucontext_t Fiber;
#endif

// Lasts as long as the process. `body` must not return.
Fiber *fiber_new(void (*body)(void));
void fiber_switch(Fiber *from, Fiber *to);
