// A whole training or evaluation step of a model, as the host sees it.
#pragma once

#include "graph/program.h"
#include "ops/optimizer/optimizer.h"

// Whole samples in device memory, from which a step gathers its batch. No bytes means none.
typedef struct {
    float *inputs, *labels;
    size_t bytes;
} ResidentData;

typedef struct {
    Program program;
    const Graph *graph;
    const State *state;
    const Optimizer *optimizer; // null for evaluation
    bool reports_outputs;
    const ResidentData *resident; // null if the batch is fed
    const Node *nodes;
    Ref outputs, indices;
    Ref reports; // the StepReport of each process
    int pending; // submitted and not yet collected
} Step;

// Set graph, state, optimizer, reports_outputs and resident first. The step must then stay where it
// is.
void step_plan(Step *step, ProgramOptions options);

static inline bool step_load(Step *step, Error *error) {
    return program_load(&step->program, step->state, error);
}
static inline void step_close(Step *step) { program_close(&step->program); }

// A device runs a few steps behind the host. Collect one before feeding a step that is full.
static inline bool step_is_full(const Step *step) {
    return step->pending == step->program.device->depth;
}

typedef struct {
    StepInputs *scalars;
    float *inputs, *labels;
    int32_t *indices; // in their place, if the data is resident
} Feed;

Feed step_feed(Step *step);
bool step_submit(Step *step, Error *error);

// Valid until the next submit.
typedef struct {
    const char *fault; // where a NaN or an infinity first arose, or null
    uint64_t digest;   // of the weights and running statistics after the update
    const float *outputs;
    const char *report;
} StepResult;

// Waits for the oldest pending step.
bool step_collect(Step *step, StepResult *result, Error *error);

// Each loss's terms are summed over samples in order, in double, so batching changes nothing.
int loss_sum_count(const Graph *graph);
void add_loss_sums(const Step *step, const StepResult *result, int samples, double *sums);
double loss_from_sums(const Graph *graph, const double *sums);
