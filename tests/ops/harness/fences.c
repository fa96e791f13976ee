#include "tests/ops/harness/fences.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>

static struct {
    const Program *program;
    const State *state;
    const Launch *originals;
} fenced;

static void mark_all(void (*mark)(const volatile void *, size_t)) {
    const Program *program = fenced.program;
    mark(fenced.state->memory, state_bytes(fenced.state));
    mark(program->memory, program->builder.bases[REGION_REPORT] - program->memory);
}

static void run_fenced(const Launch *launch, void *queue) {
    (void)queue;
    const Builder *builder = &fenced.program->builder;
    int index = (int)(launch - builder->launches);
    mark_all(__asan_poison_memory_region);
    for (const Access *at = builder->accesses; at < builder->accesses + builder->access_count; at++)
        if (at->launch == index)
            __asan_unpoison_memory_region(address_of(builder, (Ref){at->buffer, 0}),
                                          builder->placed[at->buffer].bytes);
    builder->device->time_launch(builder->device, &fenced.originals[index], &(Error){0});
    mark_all(__asan_unpoison_memory_region);
}

void fence_launches(Program *program, const State *state) {
    static const Kernel fence = {"fence", {run_fenced}};
    Builder *builder = &program->builder;
    fenced.program = program;
    fenced.state = state;
    fenced.originals =
        pool_copy(&program->pool, builder->launches, builder->launch_count * sizeof(Launch));
    for (int i = 0; i < builder->launch_count && program->device->target != ON_CUDA; i++)
        builder->launches[i].kernel = &fence;
}
#else
void fence_launches(Program *program, const State *state) { (void)program, (void)state; }
#endif
