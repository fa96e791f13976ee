#include "graph/step.h"

#include "graph/update.h"
#include "ops/exchanges.h"
#include "ops/gather_kernels.h"
#include "ops/value_kernels.h"

#include <string.h>

static void report_outputs(Builder *builder, Step *step, Value *output) {
    size_t size = shape_size(output->shape);
    step->outputs = new_buffer(builder, REGION_REPORT, builder->batch * size * sizeof(float));
    EMIT(builder, store_value, grid_over(builder, output->shape), StoreArguments,
         .first = source_of(builder, output),
         .sink = sink_of(builder, stored_value(builder, output->shape, step->outputs)));
    step->outputs = gather_batch(builder, step->outputs, size, REGION_REPORT);
}

// Every process learns the whole batch's losses, and the others' faults and digests.
static void share_reports(Builder *builder, Step *step, Node *nodes) {
    builder->layer = "report";
    for (Node *node = nodes + FIRST_OP_LAYER; node < nodes + step->graph->layer_count; node++)
        if (node->loss_terms.buffer)
            node->loss_terms =
                gather_batch(builder, node->loss_terms, node->layer->op->loss_terms, REGION_REPORT);
    step->reports = gather_table(builder, builder->step_report, builder->processes.count,
                                 sizeof(StepReport) / sizeof(float), REGION_REPORT);
}

// The layer's tensor moves from the feed to the arena.
static void gather(Builder *builder, const Step *step, const Node *node, const float *samples) {
    Ref batch = node->output->pieces->values.base.ref;
    size_t size = shape_size(node->layer->shape);
    builder->buffers[batch.buffer].region = REGION_ARENA;
    builder->layer = node->layer->name;
    EMIT(builder, gather_samples, grid_of(builder->batch, 1, (int)size), GatherSamplesArguments,
         .samples = samples, .indices = reads(builder, step->indices),
         .batch = writes(builder, batch), .sample_floats = size);
}

static int build_step(Builder *builder, void *context) {
    Step *step = context;
    Node *nodes = lower_nodes(builder, step->graph, step->state);
    step->nodes = nodes;
    if (step->resident) {
        step->indices = new_buffer(builder, REGION_FEED, builder->batch * sizeof(int32_t));
        gather(builder, step, &nodes[INPUT_LAYER], step->resident->inputs);
        gather(builder, step, &nodes[LABEL_LAYER], step->resident->labels);
    }
    lower_forward(builder, step->graph, nodes);
    if (step->reports_outputs)
        report_outputs(builder, step, nodes[step->graph->output->index].output);
    int turn = builder->launch_count;
    if (step->optimizer)
        lower_backward_and_update(builder, step->graph, nodes, step->state, step->optimizer);
    share_reports(builder, step, nodes);
    return turn;
}

void step_plan(Step *step, ProgramOptions options) {
    options.training = step->optimizer != NULL;
    program_plan(&step->program, step->state->device, options, build_step, step);
}

static size_t feed_offset(const Step *step, int layer) {
    return program_offset(&step->program, step->nodes[layer].output->pieces->values.base.ref);
}

Feed step_feed(Step *step) {
    char *feed = step->program.device->replay_feed(step->program.replay);
    if (step->resident)
        return (Feed){.scalars = (StepInputs *)feed,
                      .indices = (int32_t *)(feed + program_offset(&step->program, step->indices))};
    return (Feed){.scalars = (StepInputs *)feed,
                  .inputs = (float *)(feed + feed_offset(step, INPUT_LAYER)),
                  .labels = (float *)(feed + feed_offset(step, LABEL_LAYER))};
}

bool step_submit(Step *step, Error *error) {
    step->pending++;
    return step->program.device->replay_submit(step->program.replay, error);
}

// The first process answers for all, and the others find nothing wrong.
static bool merge_reports(const StepReport *reports, Processes processes, uint32_t *fault,
                          Error *error) {
    int count = processes.rank == 0 ? max_int(1, processes.count) : 0;
    for (int rank = 0; rank < count; rank++)
        *fault = reports[rank].fault > *fault ? reports[rank].fault : *fault;
    for (int rank = 1; rank < count && !*fault; rank++)
        if (memcmp(reports[rank].digest, reports->digest, sizeof reports->digest) != 0)
            return fail(error,
                        "processes 0 and %d no longer hold the same weights; run 'dettrain "
                        "selftest' on their machines",
                        rank);
    return true;
}

bool step_collect(Step *step, StepResult *result, Error *error) {
    Program *program = &step->program;
    step->pending--;
    const char *bytes = program->device->replay_collect(program->replay, error);
    if (!bytes)
        return false;
    const StepReport *report = (const StepReport *)(bytes + program_offset(program, step->reports));
    uint32_t fault = 0;
    if (!merge_reports(report, program->options.processes, &fault, error))
        return false;
    *result = (StepResult){
        .fault = fault ? describe_position(&program->pool, step->graph, ~fault) : NULL,
        .digest = (uint64_t)report->digest[0] << 32 | report->digest[1],
        .report = bytes,
    };
    if (step->reports_outputs)
        result->outputs = (const float *)(bytes + program_offset(program, step->outputs));
    return true;
}

int loss_sum_count(const Graph *graph) {
    int count = 0;
    for (int i = FIRST_OP_LAYER; i < graph->layer_count; i++)
        count += graph->layers[i]->op->loss_terms;
    return count;
}

void add_loss_sums(const Step *step, const StepResult *result, int samples, double *sums) {
    for (int i = FIRST_OP_LAYER; i < step->graph->layer_count; i++) {
        int count = step->graph->layers[i]->op->loss_terms;
        const float *terms =
            (const float *)(result->report +
                            program_offset(&step->program, step->nodes[i].loss_terms));
        for (size_t term = 0; term < (size_t)samples * count; term++)
            sums[term % count] += terms[term];
        sums += count;
    }
}

double loss_from_sums(const Graph *graph, const double *sums) {
    double loss = 0;
    for (int i = FIRST_OP_LAYER; i < graph->layer_count; i++) {
        const Layer *layer = graph->layers[i];
        if (layer->op->loss_terms)
            loss += layer->op->loss_value(layer, sums);
        sums += layer->op->loss_terms;
    }
    return loss;
}
