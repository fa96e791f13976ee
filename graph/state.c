#include "graph/state.h"

#include "runtime/random.h"

#include <stdlib.h>

enum {
    // Sections are read side by side, so their starts are staggered over the cache's sets.
    SECTION_ALIGNMENT = 4096,
    SECTION_STAGGER = 768,
    ZEROS_PER_UPLOAD = 1 << 20,
    PERMUTED_TOGETHER = 64,
    DRAWN_TOGETHER = 4096,
    // The memory that a smaller tensor's gradient takes is not worth two more launches.
    LARGE_TENSOR = 1 << 20,
};

bool state_keeps_gradient(const State *state, const Tensor *tensor) {
    // The arena would not keep the padding of a last row at zero.
    return state->kind == KEEP_ALL_GRADIENTS || tensor->size < LARGE_TENSOR ||
           tensor->size % STATE_WIDTH;
}

State state_plan(Device *device, const Graph *graph, StateKind kind, int moments) {
    State state = {.device = device,
                   .kind = kind,
                   .floats = max_size(graph->state_floats, STATE_WIDTH),
                   .sections = kind == KEEP_WEIGHTS_ONLY ? 1 : SECTION_MOMENTS + moments};
    state.gradient_floats = state.floats;
    for (int i = 0; i < graph->tensor_count; i++)
        if (!state_keeps_gradient(&state, graph->tensors[i]))
            state.gradient_floats -= graph->tensors[i]->size;
    return state;
}

size_t state_section_offset(const State *state, int section) {
    size_t offset = 0;
    for (int i = 0; i < section; i++) {
        size_t floats = i == SECTION_GRADIENTS   ? state->gradient_floats
                        : i == SECTION_ROW_RULES ? row_rule_floats(state->gradient_floats)
                                                 : state->floats;
        offset += round_up_size(floats * sizeof(float), SECTION_ALIGNMENT) + SECTION_STAGGER;
    }
    return offset;
}

// The L2 penalty is for kernels and matrices, not for biases or the scales of norms.
RowRule row_rule_of(const Tensor *tensor) {
    return (RowRule){tensor->trained ? tensor->rate_scale : -1, tensor->rank > 1};
}

static bool write_row_rules(State *state, const Graph *graph, Error *error) {
    size_t rows = state->gradient_floats / STATE_WIDTH;
    RowRule *rules = allocate(rows, sizeof *rules);
    RowRule *next = rules;
    for (int i = 0; i < graph->tensor_count; i++) {
        const Tensor *tensor = graph->tensors[i];
        size_t floats = state_keeps_gradient(state, tensor) ? tensor->size : 0;
        for (size_t at = 0; at < floats; at += STATE_WIDTH)
            *next++ = row_rule_of(tensor);
    }
    char *to = state->memory + state_section_offset(state, SECTION_ROW_RULES);
    bool written = state->device->upload(state->device, to, rules, rows * sizeof *rules, error);
    free(rules);
    return written;
}

bool state_allocate(State *state, const Graph *graph, Error *error) {
    Device *device = state->device;
    size_t bytes = state_bytes(state);
    state->memory = device->allocate(device, bytes);
    if (!state->memory)
        return fail(error, "%s has no room for the model's %zu MiB of state", device->name,
                    bytes >> 20);
    char *zeros = allocate(ZEROS_PER_UPLOAD, 1);
    bool ready = true;
    for (size_t at = 0; at < bytes && ready; at += ZEROS_PER_UPLOAD)
        ready = device->upload(device, state->memory + at, zeros,
                               min_size(ZEROS_PER_UPLOAD, bytes - at), error);
    free(zeros);
    return ready && (state->kind == KEEP_WEIGHTS_ONLY || write_row_rules(state, graph, error));
}

void state_release(State *state) {
    if (state->memory)
        state->device->release(state->device, state->memory, state_bytes(state));
    state->memory = NULL;
}

typedef struct {
    const Tensor *tensor;
    char *theirs; // in PyTorch's layout
    float *ours;
    bool inwards;
} Permutation;

// Where a position within the tensor's other axes lies in our layout.
static size_t inner_offset(const Tensor *tensor, size_t position) {
    size_t offset = 0;
    for (int axis = tensor->rank - 1; axis > 0; position /= tensor->extents[axis--])
        offset += position % tensor->extents[axis] * tensor->strides[axis];
    return offset;
}

// Our layouts keep the first axis contiguous and PyTorch the others, so values cross in square
// tiles that both sides touch in runs.
static void permute(void *context, int index, int thread) {
    (void)thread;
    const Permutation *job = context;
    const Tensor *tensor = job->tensor;
    size_t inner = tensor->size / tensor->extents[0];
    size_t across = divide_up(tensor->extents[0], PERMUTED_TOGETHER);
    size_t first = index % across * PERMUTED_TOGETHER;
    size_t start = index / across * PERMUTED_TOGETHER;
    size_t rows = min_size(PERMUTED_TOGETHER, tensor->extents[0] - first);
    size_t columns = min_size(PERMUTED_TOGETHER, inner - start);
    size_t stride = tensor->strides[0];
    char *theirs = job->theirs + (first * inner + start) * sizeof(float);
    float tile[PERMUTED_TOGETHER][PERMUTED_TOGETHER + 1];
    for (size_t row = 0; row < rows && job->inwards; row++)
        memcpy(tile[row], theirs + row * inner * sizeof(float), columns * sizeof(float));
    for (size_t column = 0; column < columns; column++) {
        float *ours = job->ours + inner_offset(tensor, start + column) + first * stride;
        if (job->inwards)
            for (size_t row = 0; row < rows; row++)
                ours[row * stride] = tile[row][column];
        else
            for (size_t row = 0; row < rows; row++)
                tile[row][column] = ours[row * stride];
    }
    for (size_t row = 0; row < rows && !job->inwards; row++)
        memcpy(theirs + row * inner * sizeof(float), tile[row], columns * sizeof(float));
}

static bool transfer(const State *state, int section, Permutation job, Error *error) {
    Device *device = state->device;
    const Tensor *tensor = job.tensor;
    size_t bytes = tensor->size * sizeof(float);
    size_t inner = round_up_size(tensor->size / tensor->extents[0], PERMUTED_TOGETHER);
    void *stored =
        state->memory + state_section_offset(state, section) + tensor->offset * sizeof(float);
    float *staged = device->target == ON_CUDA ? reallocate(NULL, 1, bytes) : NULL;
    job.ours = staged ? staged : stored;
    bool moved = !staged || job.inwards || device->download(device, staged, stored, bytes, error);
    if (moved)
        run_tasks(divide_up(tensor->extents[0], PERMUTED_TOGETHER) *
                      (int)(inner / PERMUTED_TOGETHER),
                  permute, &job);
    if (staged && job.inwards)
        moved = device->upload(device, stored, staged, bytes, error);
    free(staged);
    return moved;
}

bool state_write(State *state, int section, const Tensor *tensor, const void *values,
                 Error *error) {
    return transfer(state, section, (Permutation){tensor, (char *)values, NULL, true}, error);
}

bool state_read(const State *state, int section, const Tensor *tensor, float *values,
                Error *error) {
    return transfer(state, section, (Permutation){tensor, (char *)values, NULL, false}, error);
}

typedef struct {
    const Tensor *tensor;
    RandomKey key;
    float *values;
} Drawing;

static void draw_initial_values(void *context, int index, int thread) {
    (void)thread;
    const Drawing *job = context;
    const Tensor *tensor = job->tensor;
    size_t first = (size_t)index * DRAWN_TOGETHER;
    RandomBits bits = {{0}};
    for (size_t i = first; i < min_size(first + DRAWN_TOGETHER, tensor->size); i++) {
        if (i % 4 == 0 && tensor->bound > 0)
            bits = random_bits(job->key, 0, i / 4);
        job->values[i] = tensor->bound > 0
                             ? (2 * random_uniform(bits.word[i % 4]) - 1) * tensor->bound
                             : tensor->fill;
    }
}

bool state_initialize(State *state, const Graph *graph, uint64_t seed, Error *error) {
    bool written = true;
    for (int i = 0; i < graph->tensor_count && written; i++) {
        const Tensor *tensor = graph->tensors[i];
        Drawing job = {tensor, random_key(seed, tensor->name),
                       reallocate(NULL, tensor->size, sizeof(float))};
        run_tasks((int)((tensor->size + DRAWN_TOGETHER - 1) / DRAWN_TOGETHER), draw_initial_values,
                  &job);
        written = state_write(state, SECTION_WEIGHTS, tensor, job.values, error);
        free(job.values);
    }
    return written;
}
