// Preloaded into the program under test, to fail its allocations and those of its libraries.
//   FAIL_FROM, FAIL_TO   the first and the last allocation to fail, counted from 0
//   ALLOCATION_LOG       a file that gets the address of each allocation's caller
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

// glibc's own, under the names that it exports for this purpose.
void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *memory, size_t size) __asm__("__libc_realloc");
void *real_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");

static long first = -1;
static long last = -1;
static int log_file = -1;
static atomic_long counted;
static bool started;

__attribute__((constructor)) static void start(void) {
    const char *from = getenv("FAIL_FROM");
    const char *to = getenv("FAIL_TO");
    const char *log_path = getenv("ALLOCATION_LOG");
    if (from && to) {
        first = strtol(from, NULL, 10);
        last = strtol(to, NULL, 10);
    }
    if (log_path)
        log_file = open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    started = true;
}

static bool fails(const void *caller) {
    if (!started)
        return false;
    if (log_file >= 0 && write(log_file, &caller, sizeof caller) < 0)
        abort();
    long number = counted++;
    if (number < first || number > last)
        return false;
    errno = ENOMEM;
    return true;
}

#define FAILS() fails(__builtin_return_address(0))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void *malloc(size_t size) { return FAILS() ? NULL : real_malloc(size); }
void *calloc(size_t count, size_t size) { return FAILS() ? NULL : real_calloc(count, size); }
void *realloc(void *memory, size_t size) { return FAILS() ? NULL : real_realloc(memory, size); }

void *aligned_alloc(size_t alignment, size_t size) {
    return FAILS() ? NULL : real_memalign(alignment, size);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
