// Runs trials as the product runs steps, in memory that starts out poisoned.
#include "graph/lower.h"
#include "graph/step.h"
#include "ops/value_kernels.h"
#include "runtime/threads.h"
#include "tests/cuda/gpu.h"
#include "tests/ops/harness/fences.h"
#include "tests/ops/harness/trial.h"

#include <stdlib.h>

// A NaN as a float, and far from zero as an integer of any width.
#define POISON 0xFFA5C3B7U

typedef struct {
    const char *name;
    size_t size;
    Ref ref;
} Reported;

typedef struct {
    Trial *trial;
    State state;
    Step step;
    Ref inputs, labels, gradient;
    Reported *reported;
    int reported_count;
    Error error;
} Run;

#define MUST(run, call)                                                                            \
    if (!(call))                                                                                   \
    ck_abort_msg("%s\n%s", (run)->error.message, (run)->trial->title)

// Leaves the value held as it was, so that looking changes no later launch.
static void report_value(Builder *builder, Run *run, const char *name, const Value *value) {
    size_t size = builder->batch * shape_size(value->shape);
    Ref ref = new_buffer(builder, REGION_REPORT, size * sizeof(float));
    Value *copy = stored_value(builder, value->shape, ref);
    for (int i = 0, channel = 0; i < value->piece_count; channel += value->pieces[i++].channels) {
        Value *part = value_slice(builder, copy, channel, value->pieces[i].channels);
        EMIT(builder, store_value, grid_over(builder, part->shape), StoreArguments,
             .first = source_from(builder, value->pieces[i].values),
             .sink = sink_of(builder, part));
    }
    *POOL_PUSH(builder->pool, run->reported, run->reported_count) = (Reported){name, size, ref};
}

static int build_trial(Builder *builder, void *context) {
    Run *run = context;
    const Graph *graph = run->trial->graph;
    const Layer *last = run->trial->last;
    Node *nodes = lower_nodes(builder, graph, &run->state);
    run->step.nodes = nodes;
    run->reported = NULL;
    run->reported_count = 0;
    run->inputs = nodes[INPUT_LAYER].output->pieces->values.base.ref;
    run->labels = nodes[LABEL_LAYER].output->pieces->values.base.ref;
    lower_forward(builder, graph, nodes);
    int first = run->step.program.options.without_reuse ? FIRST_OP_LAYER : last->index;
    for (int i = first; i <= last->index; i++)
        if (!graph->layers[i]->is_loss)
            report_value(builder, run, graph->layers[i]->name, nodes[i].output);
    int turn = builder->launch_count;
    if (!builder->training)
        return turn;
    if (!last->is_loss) {
        run->gradient =
            new_buffer(builder, REGION_FEED, trial_size(run->trial, last) * sizeof(float));
        nodes[last->index].output_gradient = stored_value(builder, last->shape, run->gradient);
    }
    for (int index = graph->layer_count - 1; index >= FIRST_OP_LAYER; index--)
        lower_layer_backward(builder, graph, nodes, index);
    if (nodes[INPUT_LAYER].output_gradient)
        report_value(builder, run, "input.gradient", nodes[INPUT_LAYER].output_gradient);
    return turn;
}

static void poison(Run *run, char *memory, size_t bytes) {
    uint32_t *words = allocate(bytes / sizeof *words, sizeof *words);
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        words[i] = POISON;
    bool uploaded = run->state.device->upload(run->state.device, memory, words, bytes, &run->error);
    free(words);
    MUST(run, uploaded);
}

static void load(Run *run, Device *device, Backend backend) {
    const Trial *trial = run->trial;
    const Graph *graph = trial->graph;
    run->state = state_plan(device, graph, KEEP_ALL_GRADIENTS, 0);
    run->state.memory = device->allocate(device, state_bytes(&run->state));
    poison(run, run->state.memory, state_bytes(&run->state));
    for (int i = 0; i < graph->tensor_count; i++)
        MUST(run, state_write(&run->state, SECTION_WEIGHTS, graph->tensors[i], trial->tensors[i],
                              &run->error));
    ProgramOptions options = {.batch = trial->spec.batch,
                              .bits = trial->spec.bits,
                              .seed = trial->spec.seed,
                              .training = !trial->spec.evaluation,
                              .without_fusion = backend.without_fusion,
                              .without_reuse = backend.without_reuse};
    run->step = (Step){.graph = graph, .state = &run->state};
    program_plan(&run->step.program, device, options, build_trial, run);
    MUST(run, step_load(&run->step, &run->error));
    poison(run, run->step.program.memory, program_bytes(&run->step.program));
    fence_launches(&run->step.program, &run->state);
}

static void feed(Run *run) {
    const Trial *trial = run->trial;
    Program *program = &run->step.program;
    char *bytes = program->device->replay_feed(program->replay);
    *(StepInputs *)bytes = (StepInputs){.step = TRIAL_STEP, .dither_key = 0x2545F491U};
    memcpy(bytes + program_offset(program, run->inputs), trial->inputs,
           trial_size(trial, trial->graph->layers[INPUT_LAYER]) * sizeof(float));
    memcpy(bytes + program_offset(program, run->labels), trial->labels,
           trial_size(trial, trial->graph->layers[LABEL_LAYER]) * sizeof(float));
    if (run->gradient.buffer)
        memcpy(bytes + program_offset(program, run->gradient), trial->gradient,
               trial_size(trial, trial->last) * sizeof(float));
}

static Outcome collect(Run *run) {
    Trial *trial = run->trial;
    const Graph *graph = trial->graph;
    StepResult result;
    MUST(run, step_collect(&run->step, &result, &run->error));
    Outcome outcome = {.fault =
                           result.fault ? pool_format(&trial->pool, "%s", result.fault) : NULL};
    for (const Reported *at = run->reported; at < run->reported + run->reported_count; at++)
        memcpy(add_field(trial, &outcome, at->name, at->size),
               result.report + program_offset(&run->step.program, at->ref),
               at->size * sizeof(float));
    if (trial->last->is_loss) {
        double *sums = POOL_NEW(&trial->pool, double, loss_sum_count(graph));
        add_loss_sums(&run->step, &result, trial->spec.batch, sums);
        *add_field(trial, &outcome, "loss", 1) = (float)loss_from_sums(graph, sums);
    }
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = graph->tensors[i];
        if (!tensor->statistic && (!tensor->trained || trial->spec.evaluation))
            continue;
        const char *name =
            pool_format(&trial->pool, "%s%s", tensor->name, tensor->statistic ? "" : ".gradient");
        MUST(run, state_read(&run->state, tensor->statistic ? SECTION_WEIGHTS : SECTION_GRADIENTS,
                             tensor, add_field(trial, &outcome, name, tensor->size), &run->error));
    }
    return outcome;
}

// Devices stay open until the test ends, because opening a GPU is slow.
static Device *device_for(Target target) {
    static Device *devices[TARGET_COUNT];
    static bool tried[TARGET_COUNT];
    if (!tried[target] && target == ON_CUDA)
        devices[target] = open_gpu();
    else if (!tried[target] && cpu_supports(target))
        devices[target] = cpu_open(target);
    tried[target] = true;
    return devices[target];
}

Outcome trial_run(Trial *trial, Backend backend) {
    Run run = {.trial = trial};
    threads_use(backend.threads);
    load(&run, device_for(backend.target), backend);
    feed(&run);
    MUST(&run, step_submit(&run.step, &run.error));
    Outcome outcome = collect(&run);
    step_close(&run.step);
    state_release(&run.state);
    threads_use(1);
    return outcome;
}

void assert_same_bits(const Trial *trial, Outcome expected, Backend backend, Outcome got) {
    const char *where = pool_format(test_pool(), "%s, %d threads%s", target_name(backend.target),
                                    backend.threads, backend.without_fusion ? ", unfused" : "");
    const char *faults[] = {expected.fault ? expected.fault : "nothing",
                            got.fault ? got.fault : "nothing"};
    ck_assert_msg(strcmp(faults[0], faults[1]) == 0, "%s blames %s, not %s, in %s", where,
                  faults[1], faults[0], trial->title);
    for (const Field *field = got.fields; !got.fault && field < got.fields + got.count; field++) {
        const float *wanted = field_values(expected, field->name);
        for (size_t i = 0; i < field->size; i++)
            if (vec_bits(field->values[i]) != vec_bits(wanted[i]))
                ck_abort_msg("%s gives %s[%zu] = %.9g, not %.9g, in %s", where, field->name, i,
                             (double)field->values[i], (double)wanted[i], trial->title);
    }
}

Outcome trial_run_everywhere(Trial *trial) {
    bool odd = trial->spec.seed % 2;
    const Backend others[] = {
        {ON_PORTABLE, 1, false, false},
        {ON_AVX2, 2 + odd, false, false},
        {ON_AVXVNNI, 1, false, false},
        {ON_NEON, 2 + odd, odd, false},
        {ON_AVX512, 3 - odd, false, false},
        {odd ? ON_AVX2 : ON_AVX512, 1, true, false},
        {ON_CUDA, 1, trial->spec.seed % 4 == 3, false},
    };
    Outcome unfused = trial_run(trial, (Backend){ON_PORTABLE, 1, true, true});
    Outcome fused = unfused;
    // A fault in a pending value shows in the layer that reads it.
    if (unfused.fault)
        fused.fault = trial_run(trial, others[0]).fault;
    for (int i = 0; i < COUNT_OF(others); i++)
        if (device_for(others[i].target))
            assert_same_bits(trial, others[i].without_fusion ? unfused : fused, others[i],
                             trial_run(trial, others[i]));
    return fused;
}
