// Runs a kernel's blocks one after another, and a block's threads as fibers.
#include "tests/cuda/standin/fiber.h"
#include "tests/cuda/standin/internal.h"

#include <string.h>
#include <sys/mman.h>

enum { WARP = 32, MOST_THREADS = 1024, MOST_COPIES = 64, COPY_BYTES = 16, PAGE = 4096 };

typedef struct {
    void *to;
    const void *from; // null for zeros
    int group;
} Copy;

typedef struct {
    Fiber *fiber; // null until the thread starts
    Index3 index;
    unsigned members;
    WarpAction *action;
    int barriers, copy_waits, groups;
    unsigned copies_started, copies_done;
    Copy copies[MOST_COPIES];
} Thread;

// Each mask has a bit for each lane.
typedef struct {
    unsigned live, ready, at_barrier, at_collective, converging, converged;
    void *parts[WARP];
    Thread lanes[WARP];
} Warp;

Running running;

static struct {
    const KernelCall *kernel;
    const void *arguments;
    bool backwards, faulted;
    Warp warps[MOST_THREADS / WARP], *warp;
    Fiber scheduler;
    Fiber *spare[MOST_THREADS];
    int spare_count;
} block;

static Thread *this_thread(void) { return &block.warp->lanes[running.lane]; }

// Picks the warp's next ready lane, if it has one.
static Thread *take_lane(void) {
    Warp *warp = block.warp;
    if (!warp->ready && warp->converging) {
        warp->ready = warp->converged = warp->converging;
        warp->converging = 0;
    }
    if (!warp->ready || block.faulted)
        return NULL;
    running.lane = block.backwards ? 31 - __builtin_clz(warp->ready) : __builtin_ctz(warp->ready);
    warp->ready &= ~(1U << running.lane);
    running.thread = this_thread()->index;
    return this_thread();
}

static void run_threads(void);

static void switch_to(Fiber *from, Thread *next) {
    if (next && !next->fiber)
        next->fiber = block.spare_count ? block.spare[--block.spare_count] : fiber_new(run_threads);
    Fiber *to = next ? next->fiber : &block.scheduler;
    if (to != from)
        fiber_switch(from, to);
}

// A fiber runs one thread after another, so a kernel that never waits never switches in a warp.
static void run_threads(void) {
    for (;;) {
        block.kernel->call(block.kernel->entry, block.arguments);
        Fiber *fiber = this_thread()->fiber;
        block.warp->live &= ~(1U << running.lane);
        Thread *next = take_lane();
        if (next && !next->fiber) {
            next->fiber = fiber;
        } else {
            block.spare[block.spare_count++] = fiber;
            switch_to(fiber, next);
        }
    }
}

static void wait_in(unsigned *state) {
    Fiber *fiber = this_thread()->fiber;
    *state |= 1U << running.lane;
    switch_to(fiber, take_lane());
}

void kernel_fault(const char *reason) {
    break_device(reason);
    block.faulted = true;
    switch_to(this_thread()->fiber, NULL);
}

void block_barrier(void) {
    if (++this_thread()->barriers != standin.skipped_barrier)
        wait_in(&block.warp->at_barrier);
}

unsigned converged_lanes(void) {
    wait_in(&block.warp->converging);
    return block.warp->converged;
}

void warp_collective(unsigned members, void *part, WarpAction *act) {
    Warp *warp = block.warp;
    unsigned self = 1U << running.lane, others = members & ~self;
    if (!(members & self))
        kernel_fault("a lane is missing from its own mask");
    warp->parts[running.lane] = part;
    this_thread()->members = members;
    this_thread()->action = act;
    bool all_here = !(others & ~warp->at_collective);
    for (unsigned left = others; all_here && left; left &= left - 1) {
        const Thread *other = &warp->lanes[__builtin_ctz(left)];
        all_here = other->members == members && other->action == act;
    }
    if (!all_here) {
        wait_in(&warp->at_collective);
        return;
    }
    act(members, warp->parts);
    warp->at_collective &= ~others;
    warp->ready |= others;
}

bool in_shared_memory(const void *address, size_t bytes) {
    size_t offset = (uintptr_t)address - (uintptr_t)running.shared;
    return offset < block.kernel->shared_bytes && offset + bytes <= block.kernel->shared_bytes;
}

void start_copy(void *to, const void *from, bool present) {
    Thread *thread = this_thread();
    if (((uintptr_t)to | (uintptr_t)from) % COPY_BYTES || !in_shared_memory(to, COPY_BYTES) ||
        !in_device_memory(from, COPY_BYTES))
        kernel_fault("cp.async takes aligned addresses in shared and in global memory");
    if (thread->copies_started - thread->copies_done == MOST_COPIES)
        kernel_fault("more copies are in flight than the stand-in holds");
    memset(to, GARBAGE, COPY_BYTES);
    thread->copies[thread->copies_started++ % MOST_COPIES] =
        (Copy){to, present ? from : NULL, thread->groups};
}

void close_copy_group(void) { this_thread()->groups++; }

void finish_copy_groups(int pending) {
    static const char zeros[COPY_BYTES];
    Thread *thread = this_thread();
    if (++thread->copy_waits == standin.skipped_copy_wait)
        return;
    for (; thread->copies_done < thread->copies_started; thread->copies_done++) {
        const Copy *copy = &thread->copies[thread->copies_done % MOST_COPIES];
        if (copy->group >= thread->groups - pending)
            break;
        memcpy(copy->to, copy->from ? copy->from : zeros, COPY_BYTES);
    }
}

static void start_block(unsigned threads) {
    memset(running.shared, GARBAGE, block.kernel->shared_bytes);
    for (unsigned i = 0; i < threads; i++) {
        Warp *warp = &block.warps[i / WARP];
        if (i % WARP == 0) {
            warp->live = warp->ready = threads - i >= WARP ? ~0U : (1U << (threads - i)) - 1;
            warp->at_barrier = warp->at_collective = warp->converging = 0;
        }
        Thread *thread = &warp->lanes[i % WARP];
        thread->fiber = NULL;
        thread->barriers = thread->copy_waits = thread->groups = 0;
        thread->copies_started = thread->copies_done = 0;
    }
}

// Runs each warp as far as it can go, and says whether all then wait at a barrier.
static bool run_to_barrier(unsigned threads) {
    unsigned warps = (threads + WARP - 1) / WARP, waiting = 0;
    for (unsigned i = 0; i < warps && !block.faulted; i++) {
        Warp *warp = block.warp = &block.warps[block.backwards ? warps - 1 - i : i];
        switch_to(&block.scheduler, take_lane());
        if (warp->at_collective)
            break_device("some lanes of a mask never reach its instruction");
        waiting += __builtin_popcount(warp->at_barrier);
        warp->ready = warp->at_barrier;
        warp->at_barrier = 0;
    }
    if (waiting && waiting != threads)
        break_device("some threads of a block never reach its barrier");
    return waiting && !device_status();
}

static Index3 unflatten(size_t index, Index3 size) {
    return (Index3){index % size.x, index / size.x % size.y, index / size.x / size.y};
}

// Shared memory ends at a page that faults.
static char *shared_memory_end(void) {
    static char *end;
    if (!end) {
        size_t bytes = round_up_size(SHARED_LIMIT, 16 * PAGE);
        char *start = mmap(NULL, 2 * bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(start, bytes, PROT_READ | PROT_WRITE);
        end = start + bytes;
    }
    return end;
}

void run_kernel(const KernelCall *kernel, const void *arguments, bool backwards) {
    block.kernel = kernel;
    block.arguments = arguments;
    block.backwards = backwards;
    running.threads = kernel->threads;
    running.blocks = kernel->blocks;
    running.shared = shared_memory_end() - round_up_size(kernel->shared_bytes, 128);
    unsigned threads = kernel->threads.x * kernel->threads.y * kernel->threads.z;
    for (unsigned i = 0; i < threads; i++)
        block.warps[i / WARP].lanes[i % WARP].index = unflatten(i, kernel->threads);
    size_t blocks = (size_t)kernel->blocks.x * kernel->blocks.y * kernel->blocks.z;
    for (size_t i = 0; i < blocks && !device_status(); i++) {
        running.block = unflatten(backwards ? blocks - 1 - i : i, kernel->blocks);
        start_block(threads);
        while (run_to_barrier(threads)) {
        }
    }
    standin.kernels_run++;
}
