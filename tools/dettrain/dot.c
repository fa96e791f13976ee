// The graph in Graphviz's language. Names hold only letters, digits and "_.-", so none is escaped.
#include "tools/dettrain/dot.h"

#include <stdio.h>
#include <string.h>

// The length of "enc1" in "enc1.conv1", or 0 for a layer outside any block.
static int block_length(const Layer *layer) {
    const char *dot = strchr(layer->name, '.');
    return dot ? (int)(dot - layer->name) : 0;
}

void print_dot(const Graph *graph) {
    puts("digraph model {\n  node [shape=box, style=\"rounded,filled\", fontname=Helvetica];");
    for (int i = 0; i < graph->layer_count; i++) {
        const Layer *layer = graph->layers[i];
        int block = block_length(layer);
        // Subgraphs of one name are one subgraph.
        if (block)
            printf("  subgraph \"cluster_%.*s\" { color=gray;", block, layer->name);
        printf("  \"%s\" [label=\"%s\\n%s%s%s\", fillcolor=%s];%s\n", layer->name, layer->name,
               layer->op ? layer->op->name : "", layer->op ? " " : "",
               layer->is_loss ? "" : shape_text(layer->shape).text,
               layer->tensor_count ? "lightblue" : "white", block ? " }" : "");
        for (int j = 0; j < layer->input_count; j++)
            printf("  \"%s\" -> \"%s\";\n", layer->inputs[j]->name, layer->name);
    }
    puts("}");
}
