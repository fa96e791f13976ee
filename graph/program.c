#include "graph/program.h"

#include "graph/schedule.h"

// The report follows the cleared region so that one fill also clears its StepReport.
static const Region memory_order[] = {REGION_ARENA, REGION_FEED, REGION_CLEARED, REGION_REPORT};

static int run_pass(Program *program, const State *state) {
    ProgramOptions options = program->options;
    Builder *builder = &program->builder;
    Share share = share_of(options.batch, options.processes);
    *builder = (Builder){.pool = &program->pool,
                         .device = program->device,
                         .batch = share.count,
                         .processes = options.processes,
                         .spans_machines = options.spans_machines,
                         .first_sample = share.first,
                         .samples_elsewhere = options.batch - share.count,
                         .bits = options.bits,
                         .seed = options.seed,
                         .training = options.training,
                         .engines = options.engines,
                         .fusion = !options.without_fusion,
                         .placed = program->placed};
    char *next = program->memory;
    for (int i = 0; i < COUNT_OF(memory_order) && state; i++) {
        builder->bases[REGION_STATE] = state->memory;
        builder->bases[memory_order[i]] = next;
        next += program->plan.region_bytes[memory_order[i]];
    }
    builder->step_inputs = new_buffer(builder, REGION_FEED, sizeof(StepInputs));
    builder->step_report = new_buffer(builder, REGION_REPORT, sizeof(StepReport));
    return program->build(builder, program->context);
}

static void record(Program *program) {
    Builder *builder = &program->builder;
    const size_t *bytes = program->plan.region_bytes;
    program->recording = (Recording){
        .launches = builder->launches,
        .launch_count = builder->launch_count,
        .event_count = schedule_streams(builder, program->placed),
        .feed = builder->bases[REGION_FEED],
        .report = builder->bases[REGION_REPORT],
        .cleared = builder->bases[REGION_CLEARED],
        .feed_bytes = bytes[REGION_FEED],
        .report_bytes = bytes[REGION_REPORT],
        .cleared_bytes = bytes[REGION_CLEARED] + sizeof(StepReport),
    };
}

void program_plan(Program *program, Device *device, ProgramOptions options, BuildProgram *build,
                  void *context) {
    *program = (Program){.device = device, .options = options, .build = build, .context = context};
    int turn = run_pass(program, NULL);
    program->plan = place_buffers(&program->builder, turn, !options.without_reuse);
    program->placed = program->builder.buffers;
    record(program);
}

size_t program_bytes(const Program *program) {
    size_t bytes = 0;
    for (int i = 0; i < COUNT_OF(memory_order); i++)
        bytes += program->plan.region_bytes[memory_order[i]];
    return bytes;
}

bool program_load(Program *program, const State *state, Error *error) {
    Device *device = program->device;
    const Program *lender = program->lender;
    if (lender && lender->plan.region_bytes[REGION_ARENA] < program_bytes(program))
        lender = program->lender = NULL;
    program->memory = lender ? lender->builder.bases[REGION_ARENA]
                             : device->allocate(device, program_bytes(program));
    if (!program->memory)
        return fail(error, "%s has no room for a step's %zu MiB", device->name,
                    program_bytes(program) >> 20);
    run_pass(program, state);
    record(program);
    program->replay = device->replay_open(device, &program->recording, error);
    return program->replay != NULL;
}

void program_close(Program *program) {
    if (program->replay)
        program->device->replay_close(program->replay);
    if (program->memory && !program->lender)
        program->device->release(program->device, program->memory, program_bytes(program));
    pool_release(&program->pool);
    *program = (Program){0};
}
