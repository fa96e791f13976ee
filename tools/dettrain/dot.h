#pragma once

#include "graph/graph.h"

// The graph for Graphviz, on standard output.
void print_dot(const Graph *graph);
