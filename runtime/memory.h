// Host memory. A failed allocation ends the program with a message and status 1: files are
// written under temporary names, which are then removed, so there is nothing to unwind.
#pragma once

#include "runtime/error.h"

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

// Zeroed; release with free().
__attribute__((returns_nonnull)) void *allocate(size_t count, size_t size);
__attribute__((returns_nonnull)) void *reallocate(void *memory, size_t count, size_t size);

// Passes on what a library allocated, or ends the program if that is null.
__attribute__((returns_nonnull)) void *allocated(void *memory);

// From any thread. They run only the handlers given to at_quick_exit.
__attribute__((noreturn)) void out_of_memory(void);
__attribute__((noreturn)) void end_program(const char *message, const char *cause);

// Owns many allocations that end together. A zeroed Pool is empty. Not thread-safe.
typedef struct {
    struct PoolBlock *newest;
    char *spare; // in a block that small allocations share
    size_t spare_bytes;
} Pool;

__attribute__((returns_nonnull)) void *pool_allocate(Pool *pool, size_t count, size_t size);
__attribute__((returns_nonnull)) void *pool_copy(Pool *pool, const void *source, size_t bytes);
__attribute__((returns_nonnull))
PRINTF_LIKE(2) char *pool_format(Pool *pool, const char *format, ...);
void pool_release(Pool *pool);

// Makes room for one more element in an array that only this function has grown.
__attribute__((returns_nonnull)) void *pool_grow(Pool *pool, void *array, size_t count,
                                                 size_t size);

#define POOL_NEW(pool, Type, count) ((Type *)pool_allocate(pool, count, sizeof(Type)))

// Adds an element to `array`, and points at it.
#define POOL_PUSH(pool, array, count)                                                              \
    ((array) = pool_grow(pool, array, count, sizeof *(array)), &(array)[(count)++])
