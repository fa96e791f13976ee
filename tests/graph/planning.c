// The invariants of graph/arena.h and graph/schedule.h, on random lists of launches.
#include "graph/arena.h"
#include "graph/schedule.h"
#include "tests/support/test.h"

enum { MOST_LAUNCHES = 60 };

static Builder random_step(TestRandom *random) {
    static const Kernel kernel = {.name = "none"};
    static Device device = {.streams = STREAM_COUNT};
    Builder builder = {.pool = test_pool(), .device = &device};
    int count = draw_int(random, 1, MOST_LAUNCHES);
    Ref *refs = POOL_NEW(test_pool(), Ref, count);
    for (int i = 0; i < count; i++) {
        Region region = draw_int(random, 0, 7) ? REGION_ARENA : REGION_CLEARED;
        refs[i] = new_buffer(&builder, region, draw_int(random, 1, 1 << draw_int(random, 2, 18)));
        builder.stream = draw_int(random, 0, 3) ? STREAM_MAIN : STREAM_SIDE;
        for (int uses = i ? draw_int(random, 0, 3) : 0; uses > 0; uses--) {
            int reach = draw_int(random, 0, 3) ? min_int(i, 3) : i;
            Ref earlier = refs[i - draw_int(random, 1, reach)];
            if (draw_int(random, 0, 4))
                reads(&builder, earlier);
            else
                writes(&builder, earlier);
        }
        if (i && draw_int(random, 0, 2) == 0) {
            Ref earlier = refs[i - draw_int(random, 1, min_int(i, 2))];
            reads(&builder, earlier);
            builder.buffers[refs[i].buffer].bytes = builder.buffers[earlier.buffer].bytes;
            builder.buffers[refs[i].buffer].overwrites = earlier.buffer;
        }
        writes(&builder, refs[i]);
        emit(&builder, &kernel, grid_of(1, 1, 1), &i, sizeof i);
    }
    return builder;
}

static bool overlap(const Builder *builder, int first, int second) {
    const Buffer *a = &builder->buffers[first];
    const Buffer *b = &builder->buffers[second];
    return a->region == b->region && a->offset < b->offset + b->bytes &&
           b->offset < a->offset + a->bytes;
}

static void check_placement(const Builder *builder, MemoryPlan plan, bool reuse) {
    int first[MOST_LAUNCHES + 1] = {0};
    int last[MOST_LAUNCHES + 1] = {0};
    for (int i = builder->access_count - 1; i >= 0; i--) {
        Access access = builder->accesses[i];
        first[access.buffer] = access.launch;
        last[access.buffer] = max_int(last[access.buffer], access.launch);
    }
    for (int a = 1; a < builder->buffer_count; a++) {
        const Buffer *buffer = &builder->buffers[a];
        ck_assert(buffer->offset % 256 == 0 &&
                  buffer->offset + buffer->bytes <= plan.region_bytes[buffer->region]);
        for (int b = 1; b < a; b++)
            if (overlap(builder, a, b))
                ck_assert(reuse && buffer->region == REGION_ARENA &&
                          (last[a] < first[b] || last[b] < first[a] ||
                           (last[b] == first[a] && buffer->overwrites == b)));
    }
    ck_assert_uint_le(plan.live_bytes, plan.region_bytes[REGION_ARENA]);
}

REPEATED_TEST(buffers_overlap_only_when_their_lives_do_not, 10) {
    TestRandom random = {_i};
    size_t totals[2] = {0};
    for (int round = 0; round < 20; round++) {
        Builder builder = random_step(&random);
        int turn = draw_int(&random, 0, builder.launch_count);
        for (int reuse = 0; reuse < 2; reuse++) {
            MemoryPlan plan = place_buffers(&builder, turn, reuse);
            check_placement(&builder, plan, reuse);
            totals[reuse] += plan.region_bytes[REGION_ARENA];
        }
    }
    ck_assert_uint_lt(totals[1], totals[0]);
}

TEST(a_chain_of_launches_in_place_needs_one_buffer) {
    static const Kernel kernel = {.name = "none"};
    Builder builder = {.pool = test_pool(), .device = &(Device){.streams = 1}};
    Ref earlier = {0};
    for (int i = 0; i < 5; i++) {
        Ref later = new_floats(&builder, 1024);
        builder.buffers[later.buffer].overwrites = earlier.buffer;
        reads(&builder, earlier);
        writes(&builder, earlier = later);
        emit(&builder, &kernel, grid_of(1, 1, 1), &i, sizeof i);
    }
    ck_assert_uint_eq(place_buffers(&builder, 2, true).region_bytes[REGION_ARENA], 4096);
}

// Bit j of the result's element i says that launch j has ended before launch i starts.
static uint64_t *find_order(const Builder *builder) {
    uint64_t *before = POOL_NEW(test_pool(), uint64_t, builder->launch_count);
    for (int i = 0; i < builder->launch_count; i++) {
        const Launch *launch = &builder->launches[i];
        for (int j = 0; j < i; j++)
            if (builder->launches[j].stream == launch->stream)
                before[i] |= before[j] | 1ULL << j;
        if (launch->wait_event < 0)
            continue;
        int recorder = 0;
        while (recorder < i && builder->launches[recorder].record_event != launch->wait_event)
            recorder++;
        ck_assert_msg(recorder < i, "a wait for an event that is not yet recorded");
        ck_assert_msg(!(before[i] >> recorder & 1), "a wait that an earlier one implies");
        before[i] |= before[recorder] | 1ULL << recorder;
    }
    return before;
}

REPEATED_TEST(launches_that_conflict_are_ordered, 10) {
    TestRandom random = {_i};
    for (int round = 0; round < 20; round++) {
        Builder builder = random_step(&random);
        place_buffers(&builder, draw_int(&random, 0, builder.launch_count), true);
        schedule_streams(&builder, builder.buffers);
        const uint64_t *before = find_order(&builder);
        int unordered = 0;
        for (const Access *a = builder.accesses; a < builder.accesses + builder.access_count; a++)
            for (const Access *b = builder.accesses; b->launch < a->launch; b++)
                unordered += (a->writes || b->writes) && overlap(&builder, a->buffer, b->buffer) &&
                             !(before[a->launch] >> b->launch & 1);
        ck_assert_int_eq(unordered, 0);
    }
}
