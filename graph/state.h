// What lasts from step to step on a device: weights and optimizer moments, beside the gradients
// and each row's rate. Each section is one array, with every tensor at its own offset.
#pragma once

#include "graph/graph.h"

typedef enum {
    SECTION_WEIGHTS,
    SECTION_GRADIENTS,
    SECTION_ROW_RATES, // then, for each row, 1 if the L2 penalty covers it
    SECTION_MOMENTS,   // the first; the others follow
} Section;

typedef struct {
    Device *device;
    size_t floats; // in a section
    int sections;
    char *memory;
} State;

// Settles the layout without allocating. A state that is not for training has only the weights.
State state_plan(Device *device, const Graph *graph, bool training, int moments);
size_t state_section_offset(const State *state, int section); // in bytes

static inline size_t state_bytes(const State *state) {
    return state_section_offset(state, state->sections);
}

// Everything starts at zero, apart from the rates of the tensors that are trained.
bool state_allocate(State *state, const Graph *graph, Error *error);
void state_release(State *state);

// Gives each tensor its initial values, which depend on the seed and its name alone.
bool state_initialize(State *state, const Graph *graph, uint64_t seed, Error *error);

// `values` is in PyTorch's layout and need not be aligned.
bool state_write(State *state, int section, const Tensor *tensor, const void *values, Error *error);
bool state_read(const State *state, int section, const Tensor *tensor, float *values, Error *error);
