#include "runtime/memory.h"

#include "runtime/integers.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef __has_feature
#define __has_feature(name) 0 // NOLINT(bugprone-reserved-identifier): clang's, which gcc lacks
#endif

// AddressSanitizer sees an overrun only at the end of a block.
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
enum { LARGEST_SHARED = 0 };
#else
enum { LARGEST_SHARED = 1 << 10 };
#endif
enum { SHARED_BLOCK = 16 << 10 };

struct PoolBlock {
    struct PoolBlock *older;
    max_align_t payload[];
};

void end_program(const char *message, const char *cause) {
    // A second thread must not exit while the first is still cleaning up.
    static pthread_mutex_t ending = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&ending);
    fprintf(stderr, "dettrain: %s%s%s\n", message, cause ? ": " : "", cause ? cause : "");
    quick_exit(ERROR_FAILED);
}

void out_of_memory(void) { end_program("out of memory", NULL); }

void *allocated(void *memory) {
    if (!memory)
        out_of_memory();
    return memory;
}

// Never 0, which the allocator may answer with null; an overflow becomes an impossible size.
static size_t total_bytes(size_t count, size_t size) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        return PTRDIFF_MAX / 2;
    return bytes ? bytes : 1;
}

void *allocate(size_t count, size_t size) { return allocated(calloc(1, total_bytes(count, size))); }

void *reallocate(void *memory, size_t count, size_t size) {
    return allocated(realloc(memory, total_bytes(count, size)));
}

static void *add_block(Pool *pool, size_t bytes) {
    struct PoolBlock *block = allocate(1, sizeof *block + bytes);
    block->older = pool->newest;
    pool->newest = block;
    return block->payload;
}

void *pool_allocate(Pool *pool, size_t count, size_t size) {
    size_t bytes = total_bytes(count, size);
    if (bytes > LARGEST_SHARED)
        return add_block(pool, bytes);
    bytes = round_up_size(bytes, _Alignof(max_align_t));
    if (bytes > pool->spare_bytes) {
        pool->spare = add_block(pool, SHARED_BLOCK);
        pool->spare_bytes = SHARED_BLOCK;
    }
    pool->spare += bytes;
    pool->spare_bytes -= bytes;
    return pool->spare - bytes;
}

void *pool_copy(Pool *pool, const void *source, size_t bytes) {
    void *copy = pool_allocate(pool, 1, bytes);
    return bytes ? memcpy(copy, source, bytes) : copy;
}

char *pool_format(Pool *pool, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = pool_allocate(pool, size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void *pool_grow(Pool *pool, void *array, size_t count, size_t size) {
    // The capacity is the next power of two, so it need not be stored.
    if (count & (count - 1))
        return array;
    void *grown = pool_allocate(pool, count ? 2 * count : 1, size);
    return count ? memcpy(grown, array, count * size) : grown;
}

void pool_release(Pool *pool) {
    while (pool->newest) {
        struct PoolBlock *older = pool->newest->older;
        free(pool->newest);
        pool->newest = older;
    }
    *pool = (Pool){0};
}
