#include "ops/builder.h"

Ref new_buffer(Builder *builder, Region region, size_t bytes) {
    if (builder->buffer_count == 0)
        *POOL_PUSH(builder->pool, builder->buffers, builder->buffer_count) = (Buffer){0};
    *POOL_PUSH(builder->pool, builder->buffers, builder->buffer_count) =
        (Buffer){.region = region, .bytes = bytes};
    return (Ref){.buffer = builder->buffer_count - 1};
}

void *address_of(const Builder *builder, Ref ref) {
    if (!ref.buffer || !builder->placed)
        return NULL;
    const Buffer *buffer = &builder->placed[ref.buffer];
    return builder->bases[buffer->region] + buffer->offset + ref.offset;
}

static void *use(Builder *builder, Ref ref, bool writing) {
    if (!ref.buffer)
        return NULL;
    // A source often names one buffer twice; looking back a few uses is enough to count it once.
    bool repeated = false;
    for (int i = max_int(0, builder->access_count - 8); i < builder->access_count; i++) {
        Access earlier = builder->accesses[i];
        repeated |= earlier.launch == builder->launch_count && earlier.buffer == ref.buffer &&
                    earlier.writes == writing;
    }
    if (!repeated) {
        *POOL_PUSH(builder->pool, builder->accesses, builder->access_count) =
            (Access){builder->launch_count, ref.buffer, writing};
        builder->pending_bytes += builder->buffers[ref.buffer].bytes;
    }
    return address_of(builder, ref);
}

const void *reads(Builder *builder, Ref ref) { return use(builder, ref, false); }
void *writes(Builder *builder, Ref ref) { return use(builder, ref, true); }

Fault fault_here(const Builder *builder) {
    StepReport *report = address_of(builder, builder->step_report);
    return (Fault){report ? &report->fault : NULL, builder->position};
}

void reopen_launch(Builder *builder) { builder->launch_count--; }

Launch *close_launch(Builder *builder) {
    Launch *launch = &builder->launches[builder->launch_count++];
    launch->bytes += builder->pending_bytes;
    builder->pending_bytes = 0;
    builder->offered_moments = NULL;
    return launch;
}

Launch *emit(Builder *builder, const Kernel *kernel, Grid grid, const void *arguments,
             size_t size) {
    *POOL_PUSH(builder->pool, builder->launches, builder->launch_count) = (Launch){
        .kernel = kernel,
        .arguments = pool_copy(builder->pool, arguments, size),
        .grid = grid,
        .stream = (int)builder->stream < builder->device->streams ? builder->stream : STREAM_MAIN,
        .wait_event = -1,
        .record_event = -1,
        .layer = builder->layer,
    };
    reopen_launch(builder);
    return close_launch(builder);
}
