// What lasts from step to step on a device: weights and optimizer moments, beside the gradients
// and each row's rule. Each section is one array, with every tensor at its own offset, except that
// the gradients and the rules close up over any tensor whose gradient is not kept here.
#pragma once

#include "graph/graph.h"
#include "ops/optimizer/optimizer_kernels.h"

enum {
    SECTION_WEIGHTS,
    SECTION_GRADIENTS,
    SECTION_ROW_RULES,
    SECTION_MOMENTS, // the first; the others follow
};

typedef enum {
    KEEP_WEIGHTS_ONLY,
    KEEP_SMALL_GRADIENTS, // a large tensor's lies in the arena, until that tensor is updated
    KEEP_ALL_GRADIENTS,   // as clipping needs
} StateKind;

typedef struct {
    Device *device;
    StateKind kind;
    size_t floats, gradient_floats; // in the weights or a moment, and in the gradients
    int sections;
    char *memory;
} State;

// Settles the layout without allocating.
State state_plan(Device *device, const Graph *graph, StateKind kind, int moments);
bool state_keeps_gradient(const State *state, const Tensor *tensor);

RowRule row_rule_of(const Tensor *tensor);

// The room that the rules for `floats` of the state take.
static inline size_t row_rule_floats(size_t floats) {
    return floats / STATE_WIDTH * (sizeof(RowRule) / sizeof(float));
}

size_t state_section_offset(const State *state, int section); // in bytes

static inline size_t state_bytes(const State *state) {
    return state_section_offset(state, state->sections);
}

// Everything starts at zero, apart from the rules.
bool state_allocate(State *state, const Graph *graph, Error *error);
void state_release(State *state);

// Gives each tensor its initial values, which depend on the seed and its name alone.
bool state_initialize(State *state, const Graph *graph, uint64_t seed, Error *error);

// `values` is in PyTorch's layout and need not be aligned. Gradients need KEEP_ALL_GRADIENTS.
bool state_write(State *state, int section, const Tensor *tensor, const void *values, Error *error);
bool state_read(const State *state, int section, const Tensor *tensor, float *values, Error *error);
