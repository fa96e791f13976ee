#include "graph/arena.h"

#include <stdlib.h>

enum {
    ALIGNMENT = 256,
    // Large tensors are often a power of two in size, and would all start in the same cache sets.
    STAGGERED_FROM = 1 << 16,
    STAGGER = 5 * ALIGNMENT,
    // A side stream's buffers are held for this many more launches at each end. Otherwise their
    // reuse would order the streams so tightly that they never overlapped.
    SIDE_STREAM_SLACK = 8,
    // A kernel on a buffer this large fills a GPU alone, so its memory matters more.
    NO_SLACK_FROM = 16 << 20,
};

typedef struct Lifetime {
    Buffer *buffer;
    size_t bytes;
    int first, last;
    const struct Lifetime *seen_by;
    struct Lifetime *host; // the one that includes this, if any
} Lifetime;

typedef struct {
    Lifetime **items;
    int count;
} Lifetimes;

// Fills `all`, which has a place for each buffer. Returns them in the order of their first uses.
static Lifetimes find_lifetimes(Pool *pool, Builder *builder, Lifetime *all) {
    Lifetimes used = {0};
    for (int i = 0; i < builder->access_count; i++) {
        Access access = builder->accesses[i];
        Buffer *buffer = &builder->buffers[access.buffer];
        Lifetime *life = &all[access.buffer];
        if (buffer->region != REGION_ARENA)
            continue;
        if (!life->buffer) {
            size_t stagger = buffer->bytes >= STAGGERED_FROM ? STAGGER : 0;
            *life = (Lifetime){buffer,        round_up_size(buffer->bytes, ALIGNMENT) + stagger,
                               access.launch, access.launch,
                               NULL,          NULL};
            *POOL_PUSH(pool, used.items, used.count) = life;
        }
        bool on_side = builder->launches[access.launch].stream != STREAM_MAIN;
        int slack = on_side && buffer->bytes < NO_SLACK_FROM ? SIDE_STREAM_SLACK : 0;
        life->first = clamp_int(access.launch - slack, 0, life->first);
        life->last = clamp_int(access.launch + slack, life->last, builder->launch_count - 1);
    }
    return used;
}

// A buffer that starts as the one that it may overwrite ends becomes more of that one's life. That
// saves memory, and a processor need not fetch lines only to replace them.
static Lifetimes join_overwritten(Lifetimes lifetimes, Lifetime *all) {
    Lifetimes left = {lifetimes.items, 0};
    for (int i = 0; i < lifetimes.count; i++) {
        Lifetime *life = lifetimes.items[i];
        Lifetime *earlier = &all[life->buffer->overwrites];
        if (earlier->buffer && earlier->last == life->first) {
            life->host = earlier->host ? earlier->host : earlier;
            life->host->last = life->last;
        } else {
            left.items[left.count++] = life;
        }
    }
    return left;
}

static size_t peak_of_live_bytes(Pool *pool, Lifetimes lifetimes, int launch_count) {
    size_t *change = POOL_NEW(pool, size_t, launch_count + 1);
    for (int i = 0; i < lifetimes.count; i++) {
        change[lifetimes.items[i]->first] += lifetimes.items[i]->bytes;
        change[lifetimes.items[i]->last + 1] -= lifetimes.items[i]->bytes;
    }
    size_t peak = 0;
    for (size_t launch = 0, live = 0; launch < (size_t)launch_count; launch++)
        peak = max_size(peak, live += change[launch]);
    return peak;
}

static int descending(size_t a, size_t b) { return (a < b) - (a > b); }

#define LIFETIME(item) (*(const Lifetime *const *)(item))

static int by_last_use(const void *a, const void *b) {
    int order = descending(LIFETIME(a)->last, LIFETIME(b)->last);
    return order ? order : (int)(LIFETIME(a)->buffer - LIFETIME(b)->buffer);
}

static int by_size(const void *a, const void *b) {
    int order = descending(LIFETIME(a)->bytes, LIFETIME(b)->bytes);
    return order ? order : by_last_use(a, b);
}

static int by_offset(const void *a, const void *b) {
    return descending(LIFETIME(b)->buffer->offset, LIFETIME(a)->buffer->offset);
}

static void sort(Lifetimes lifetimes, int (*compare)(const void *, const void *)) {
    if (lifetimes.count)
        qsort(lifetimes.items, lifetimes.count, sizeof *lifetimes.items, compare);
}

// What the forward pass keeps for the backward pass is all alive at the turn, and is released in
// about the reverse of the order it was made in, so it forms a stack. Returns its height at each
// launch.
static size_t *stack_kept(Pool *pool, Lifetimes kept, int turn, int launch_count) {
    size_t *heights = POOL_NEW(pool, size_t, launch_count + 1);
    size_t top = 0;
    sort(kept, by_last_use);
    for (int i = 0; i < kept.count; i++) {
        Lifetime *life = kept.items[i];
        life->buffer->offset = top;
        heights[life->first] = heights[life->last] = top += life->bytes;
    }
    for (int launch = 1; launch < turn; launch++)
        heights[launch] = max_size(heights[launch], heights[launch - 1]);
    for (int launch = launch_count - 1; launch >= turn; launch--)
        heights[launch] = max_size(heights[launch], heights[launch + 1]);
    return heights;
}

// The rest goes above the stack, largest first, each in the lowest gap among its contemporaries.
// These are few, so the time is about linear in the number of launches.
static void place_temporaries(Pool *pool, Lifetimes temporaries, const size_t *heights,
                              int launch_count) {
    Lifetimes *placed_at = POOL_NEW(pool, Lifetimes, launch_count);
    Lifetimes rivals = {.items = POOL_NEW(pool, Lifetime *, temporaries.count)};
    sort(temporaries, by_size);
    for (int i = 0; i < temporaries.count; i++) {
        Lifetime *life = temporaries.items[i];
        rivals.count = 0;
        for (Lifetimes *at = placed_at + life->first; at <= placed_at + life->last; at++) {
            for (int j = 0; j < at->count; j++)
                if (at->items[j]->seen_by != life) {
                    at->items[j]->seen_by = life;
                    rivals.items[rivals.count++] = at->items[j];
                }
            *POOL_PUSH(pool, at->items, at->count) = life;
        }
        sort(rivals, by_offset);
        size_t offset = max_size(heights[life->first], heights[life->last]);
        for (int j = 0; j < rivals.count && rivals.items[j]->buffer->offset < offset + life->bytes;
             j++)
            offset = max_size(offset, rivals.items[j]->buffer->offset + rivals.items[j]->bytes);
        life->buffer->offset = offset;
    }
}

MemoryPlan place_buffers(Builder *builder, int turn, bool reuse) {
    MemoryPlan plan = {0};
    for (Buffer *buffer = builder->buffers + 1; buffer < builder->buffers + builder->buffer_count;
         buffer++)
        if (buffer->region != REGION_ARENA && buffer->region != REGION_STATE) {
            buffer->offset = plan.region_bytes[buffer->region];
            plan.region_bytes[buffer->region] += round_up_size(buffer->bytes, ALIGNMENT);
        }

    Pool pool = {0};
    Lifetime *by_buffer = POOL_NEW(&pool, Lifetime, builder->buffer_count);
    Lifetimes all = find_lifetimes(&pool, builder, by_buffer);
    if (reuse)
        all = join_overwritten(all, by_buffer);
    Lifetimes kinds[2] = {{0}};
    for (int i = 0; i < all.count; i++) {
        Lifetimes *kind =
            &kinds[!reuse || (all.items[i]->first < turn && all.items[i]->last >= turn)];
        *POOL_PUSH(&pool, kind->items, kind->count) = all.items[i];
    }
    place_temporaries(&pool, kinds[0], stack_kept(&pool, kinds[1], turn, builder->launch_count),
                      builder->launch_count);
    for (Lifetime *life = by_buffer; life < by_buffer + builder->buffer_count; life++)
        if (life->host)
            life->buffer->offset = life->host->buffer->offset;
    size_t *arena_bytes = &plan.region_bytes[REGION_ARENA];
    for (int i = 0; i < all.count; i++)
        *arena_bytes = max_size(*arena_bytes, all.items[i]->buffer->offset + all.items[i]->bytes);
    plan.live_bytes = peak_of_live_bytes(&pool, all, builder->launch_count);
    pool_release(&pool);
    return plan;
}
