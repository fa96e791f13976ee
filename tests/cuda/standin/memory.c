// Device and pinned memory, and copies between them.
#include "runtime/memory.h"
#include "tests/cuda/standin/internal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 256, GUARD = 64 << 10, MOST_ALLOCATIONS = 4096 };

// An allocation ends as near as its alignment allows to pages that always fault.
typedef struct {
    unsigned char *pages, *start;
    size_t bytes;
    bool pinned, used; // `used` is false for a workspace that the stand-ins never touch
} Allocation;

static Allocation allocations[MOST_ALLOCATIONS];
static int count;

static size_t mapped_bytes(const Allocation *allocation) {
    return round_up_size(allocation->bytes, GUARD);
}

static Allocation *holder(const void *address, size_t bytes) {
    for (Allocation *each = allocations; each < allocations + count; each++) {
        size_t offset = (uintptr_t)address - (uintptr_t)each->start;
        if (offset <= each->bytes && bytes <= each->bytes - offset)
            return each;
    }
    return NULL;
}

bool in_device_memory(const void *address, size_t bytes) {
    const Allocation *found = holder(address, bytes);
    return found && !found->pinned;
}

static bool in_pinned_memory(const void *address, size_t bytes) {
    const Allocation *found = holder(address, bytes);
    return found && found->pinned;
}

bool points_at_host_memory(const void *address) {
    for (const Allocation *each = allocations; each < allocations + count; each++)
        if ((uintptr_t)address - (uintptr_t)each->pages < mapped_bytes(each) + GUARD)
            return false;
    // Two small ints can look like a low address, where nothing is in a position-independent
    // program.
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    unsigned char resident = 0;
    return (uintptr_t)address >> 40 &&
           mincore((char *)address - (uintptr_t)address % page, 1, &resident) == 0 && resident & 1;
}

void expose_device_memory(bool exposed) {
    for (const Allocation *each = allocations; each < allocations + count; each++)
        if (!each->pinned && each->used)
            mprotect(each->pages, mapped_bytes(each), exposed ? PROT_READ | PROT_WRITE : PROT_NONE);
}

void set_aside(const void *workspace) { holder(workspace, 0)->used = false; }

static size_t total_bytes(bool (*counts)(const Allocation *)) {
    size_t total = 0;
    for (const Allocation *each = allocations; each < allocations + count; each++)
        total += counts(each) ? each->bytes : 0;
    return total;
}

static bool on_device(const Allocation *allocation) { return !allocation->pinned; }
static bool in_use(const Allocation *allocation) { return allocation->used; }

unsigned char *save_memory(void) {
    unsigned char *saved = allocate(total_bytes(in_use) + 1, 1), *next = saved;
    for (const Allocation *each = allocations; each < allocations + count; each++)
        if (each->used)
            next = mempcpy(next, each->start, each->bytes);
    return saved;
}

bool restore_memory(const unsigned char *saved) {
    bool equal = true;
    for (const Allocation *each = allocations; each < allocations + count; each++)
        if (each->used) {
            equal &= memcmp(each->start, saved, each->bytes) == 0;
            memcpy(each->start, saved, each->bytes);
            saved += each->bytes;
        }
    return equal;
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
    *total = standin.memory;
    *available = standin.memory - total_bytes(on_device);
    return cudaSuccess;
}

static cudaError_t allocate_pages(void **memory, size_t bytes, bool pinned) {
    Allocation made = {.bytes = bytes, .pinned = pinned, .used = true};
    if (count == MOST_ALLOCATIONS || (!pinned && bytes > standin.memory - total_bytes(on_device)))
        return cudaErrorMemoryAllocation;
    size_t mapped = mapped_bytes(&made);
    made.pages = mmap(NULL, mapped + GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (made.pages == MAP_FAILED)
        return cudaErrorMemoryAllocation;
    mprotect(made.pages, mapped, PROT_READ | PROT_WRITE);
    madvise(made.pages, mapped, MADV_HUGEPAGE);
    memset(made.pages, GARBAGE, mapped);
    if (!pinned)
        mprotect(made.pages, mapped, PROT_NONE);
    *memory = made.start = made.pages + mapped - round_up_size(bytes, ALIGNMENT);
    allocations[count++] = made;
    return cudaSuccess;
}

static cudaError_t free_pages(void *memory, bool pinned) {
    Allocation *found = holder(memory, 0);
    if (!found || found->start != memory || found->pinned != pinned) {
        break_device("memory was freed twice, or by the wrong function");
        return device_status();
    }
    finish_all_work();
    munmap(found->pages, mapped_bytes(found) + GUARD);
    *found = allocations[--count];
    return device_status();
}

cudaError_t cudaMalloc(void **memory, size_t bytes) { return allocate_pages(memory, bytes, false); }
cudaError_t cudaFree(void *memory) { return memory ? free_pages(memory, false) : cudaSuccess; }
cudaError_t cudaFreeHost(void *memory) { return free_pages(memory, true); }

cudaError_t cudaHostAlloc(void **memory, size_t bytes, unsigned flags) {
    (void)flags;
    return allocate_pages(memory, bytes, true);
}

typedef struct {
    void *to;
    const void *from; // null to fill with `value`
    size_t bytes;
    int value;
} Transfer;

static void transfer(const void *payload, bool backwards) {
    (void)backwards;
    const Transfer *job = payload;
    if (job->from)
        memcpy(job->to, job->from, job->bytes);
    else
        memset(job->to, job->value, job->bytes);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    if (in_device_memory(to, bytes) != (kind != cudaMemcpyDeviceToHost) ||
        in_device_memory(from, bytes) != (kind != cudaMemcpyHostToDevice))
        return refuse("a copy's direction must match its addresses, within their allocations");
    if ((uintptr_t)to - (uintptr_t)from < bytes || (uintptr_t)from - (uintptr_t)to < bytes)
        return refuse("a copy must not overlap itself");
    bool pageable = (kind == cudaMemcpyHostToDevice && !in_pinned_memory(from, bytes)) ||
                    (kind == cudaMemcpyDeviceToHost && !in_pinned_memory(to, bytes));
    if (pageable && is_capturing(stream))
        return refuse("a graph cannot copy pageable memory");
    return enqueue_work(stream, transfer, &(Transfer){to, from, bytes, 0}, sizeof(Transfer));
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t bytes, cudaStream_t stream) {
    if (!bytes || !in_device_memory(to, bytes))
        return refuse("cudaMemsetAsync takes some bytes of one device allocation");
    return enqueue_work(stream, transfer, &(Transfer){to, NULL, bytes, value}, sizeof(Transfer));
}
