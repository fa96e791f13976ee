// The reference defines each op forwards only, over cells that differentiate themselves.
#pragma once

#include "tests/ops/reference/reference.h"

#include <math.h>

typedef struct Cell {
    double value, gradient, term_squares;
    struct Cell *from[2]; // what it was computed from
    double slope[2];      // its derivative by each
    struct Cell *older;
} Cell;

static inline void add_gradient(Cell *cell, double term) {
    cell->gradient += term;
    cell->term_squares += term * term;
}

Cell *constant(double value);
Cell *function_of(Cell *x, double value, double slope);
Cell *plus(Cell *a, Cell *b);
Cell *minus(Cell *a, Cell *b);
Cell *times(Cell *a, Cell *b);
Cell *over(Cell *a, Cell *b);

static inline Cell *scaled(Cell *x, double by) { return function_of(x, x->value * by, by); }
static inline Cell *exp_of(Cell *x) { return function_of(x, exp(x->value), exp(x->value)); }
static inline Cell *log_of(Cell *x) { return function_of(x, log(x->value), 1 / x->value); }
static inline Cell *sigmoid_of(Cell *x) {
    return over(constant(1), plus(constant(1), exp_of(scaled(x, -1))));
}

// One layer of a trial. Values are channels last, and tensors are in PyTorch's layouts.
typedef struct Site {
    const Trial *trial;
    const Layer *layer;
    int batch;
    Operands operands;
    struct Site **inputs;
    Cell **tensors[MOST_LAYER_TENSORS];
    Cell **values;
    size_t size;
    Cell *newest;
    void (*backward)(const struct Site *site); // for an op with too many terms to keep as cells
} Site;

static inline Cell **site_at(const Site *site, int sample, int y, int x) {
    Shape shape = site->layer->shape;
    return site->values + (((size_t)sample * shape.height + y) * shape.width + x) * shape.channels;
}

static inline bool is_op(const Site *site, const char *name) {
    return strcmp(site->layer->op->name, name) == 0;
}

static inline bool inside(Shape shape, int y, int x) {
    return y >= 0 && y < shape.height && x >= 0 && x < shape.width;
}

// An option as it was written, or the fallback.
const char *option_text(const Site *site, const char *key, const char *fallback);
double option_number(const Site *site, const char *key, double fallback);

// One axis of "3" or "1x7". The absent axis of a signal takes the fallback.
int option_extent(const Site *site, const char *key, int axis, int fallback);

typedef struct {
    const char *op;
    void (*define)(Site *site); // fills the values; a loss has one
} Definition;

// Each list ends with a null name.
extern const Definition window_definitions[], pointwise_definitions[], loss_definitions[];
