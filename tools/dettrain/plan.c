// dettrain plan
#include "tools/dettrain/commands.h"
#include "tools/dettrain/dot.h"
#include "tools/dettrain/run/row.h"
#include "tools/dettrain/traffic.h"

#include <sys/resource.h>

typedef struct {
    size_t parameters;
    double operations;
    const char *engines; // of its products, in the order they run
} Cost;

// By layer, with the totals last.
static Cost *find_costs(Experiment *experiment, const Recording *recording) {
    const Graph *graph = experiment->graph;
    Cost *costs = POOL_NEW(&experiment->pool, Cost, graph->layer_count + 1);
    Cost *total = &costs[graph->layer_count];
    json_t *indices = json_object();
    for (int i = 0; i < graph->layer_count; i++) {
        const Layer *layer = graph->layers[i];
        json_object_set_new(indices, layer->name, json_integer(i));
        for (int j = 0; j < layer->tensor_count; j++)
            costs[i].parameters += layer->tensors[j].statistic ? 0 : layer->tensors[j].size;
        total->parameters += costs[i].parameters;
    }
    for (int i = 0; i < recording->launch_count; i++) {
        const Launch *launch = &recording->launches[i];
        Cost *cost = &costs[json_integer_value(json_object_get(indices, launch->layer))];
        cost->operations += launch->operations;
        if (launch->operations > 0 && experiment->device->target == ON_CUDA)
            cost->engines = pool_format(&experiment->pool, "%s %s",
                                        cost->engines ? cost->engines : " ", launch->kernel->name);
        total->operations += launch->operations;
    }
    json_decref(indices);
    return costs;
}

static json_t *shape_json(const Layer *layer) {
    Shape shape = layer->shape;
    int extents[] = {shape.height, shape.width, shape.channels};
    json_t *json = json_array();
    for (int axis = 2 - shape.axes; axis < 3 && !layer->is_loss; axis++)
        json_array_append_new(json, json_integer(extents[axis]));
    return json;
}

static json_t *settings_json(const Settings *settings) {
    json_t *json = json_object();
    for (int i = 0; i < settings->canonical_count; i++)
        json_object_set_new(json, settings->canonical[i].key,
                            json_text(settings->canonical[i].value));
    return json;
}

static json_t *layer_json(const Layer *layer, Cost cost) {
    json_t *inputs = json_array();
    for (int i = 0; i < layer->input_count; i++)
        json_array_append_new(inputs, json_string(layer->inputs[i]->name));
    return json_pack("{s:s, s:s, s:o, s:o, s:o, s:I, s:f}", "name", layer->name, "op",
                     layer->op->name, "inputs", inputs, "options", settings_json(&layer->options),
                     "shape", shape_json(layer), "parameters", (json_int_t)cost.parameters,
                     "operations", cost.operations);
}

static json_t *launches_json(const Recording *recording) {
    json_t *json = json_array();
    for (int i = 0; i < recording->launch_count; i++) {
        const Launch *launch = &recording->launches[i];
        json_array_append_new(
            json, json_pack("{s:s, s:s, s:i, s:i, s:i, s:I, s:f}", "kernel", launch->kernel->name,
                            "layer", launch->layer, "stream", (int)launch->stream, "waits",
                            launch->wait_event, "records", launch->record_event, "bytes",
                            (json_int_t)launch->bytes, "operations", launch->operations));
    }
    return json;
}

// A run's peak resident memory. This process holds the data and the plan already; a run adds the
// model if it is on the CPU, and the two copies through which a tensor is initialised or saved. It
// also adds the products' tables, and the forward half of them again while it evaluates.
static size_t process_bytes(const Experiment *experiment, const Program *program) {
    size_t largest = 0;
    for (int i = 0; i < experiment->graph->tensor_count; i++)
        largest = max_size(largest, experiment->graph->tensors[i]->size * sizeof(float));
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    size_t model = state_bytes(&experiment->state) + program_bytes(program);
    return (size_t)usage.ru_maxrss * 1024 + 2 * largest + program->builder.table_bytes * 3 / 2 +
           (experiment->device->target == ON_CUDA ? 0 : model);
}

static void print_json(const Experiment *experiment, const Program *program, const Cost *costs) {
    const Graph *graph = experiment->graph;
    json_t *layers = json_array();
    for (int i = FIRST_OP_LAYER; i < graph->layer_count; i++)
        json_array_append_new(layers, layer_json(graph->layers[i], costs[i]));
    size_t state = state_bytes(&experiment->state);
    json_t *memory = json_pack("{s:I, s:I, s:I, s:I, s:I, s:I}", "resident_data_bytes",
                               (json_int_t)experiment->resident.bytes, "process_bytes",
                               (json_int_t)process_bytes(experiment, program), "total_bytes",
                               (json_int_t)state + (json_int_t)program_bytes(program),
                               "state_bytes", (json_int_t)state, "arena_bytes",
                               (json_int_t)program->plan.region_bytes[REGION_ARENA], "live_bytes",
                               (json_int_t)program->plan.live_bytes);
    json_print(json_pack(
        "{s:s, s:i, s:i, s:I, s:o, s:o, s:o, s:o, s:i, s:I, s:f, s:o, s:i, s:i, s:o*, s:o, s:o}",
        "device", experiment->device->name, "batch", experiment->train.batch, "bits",
        experiment->train.bits, "steps", (json_int_t)experiment->train.steps, "train",
        settings_json(&experiment->file.train), "data", settings_json(&experiment->file.data),
        "input", shape_json(graph->layers[INPUT_LAYER]), "label",
        shape_json(graph->layers[LABEL_LAYER]), "classes", experiment->info->classes, "parameters",
        (json_int_t)costs[graph->layer_count].parameters, "operations",
        costs[graph->layer_count].operations, "memory", memory, "streams",
        experiment->device->streams, "events", program->recording.event_count, "exchanges",
        traffic_json(&program->recording, experiment->processes), "layers", layers, "launches",
        launches_json(&program->recording)));
}

static double mebibytes(size_t bytes) { return (double)bytes / (1 << 20); }

static void print_table(const Experiment *experiment, const Program *program, const Cost *costs) {
    const Graph *graph = experiment->graph;
    int width = (int)strlen("layer");
    for (int i = 0; i < graph->layer_count; i++)
        width = max_int(width, (int)strlen(graph->layers[i]->name));
    printf("%-*s  %-13s %-14s %11s %9s%s\n", width, "layer", "op", "shape", "parameters", "GFLOP",
           experiment->device->target == ON_CUDA
               ? "  engines: forward, weight gradient, input gradient"
               : "");
    for (int i = 0; i < graph->layer_count; i++) {
        const Layer *layer = graph->layers[i];
        printf("%-*s  %-13s %-*s", width, layer->name, layer->op ? layer->op->name : "",
               costs[i].parameters ? 14 : 0,
               layer->is_loss ? "loss" : shape_text(layer->shape).text);
        if (costs[i].parameters)
            printf(" %11zu", costs[i].parameters);
        if (costs[i].operations > 0)
            printf(" %9.3f", costs[i].operations * 1e-9);
        puts(costs[i].engines ? costs[i].engines : "");
    }
    const Cost *total = &costs[graph->layer_count];
    size_t state = state_bytes(&experiment->state);
    printf("\nparameters  %zu\n", total->parameters);
    printf("work        %.2f GFLOP a step, with a batch of %d and %d-bit products\n",
           total->operations * 1e-9, experiment->train.batch, experiment->train.bits);
    printf("memory      %.1f MiB: %.1f of state, and an arena of %.1f for a peak of %.1f\n",
           mebibytes(state + program_bytes(program)), mebibytes(state),
           mebibytes(program->plan.region_bytes[REGION_ARENA]),
           mebibytes(program->plan.live_bytes));
    if (experiment->resident.bytes)
        printf("data        %.1f MiB more, since the training set stays on the GPU\n",
               mebibytes(experiment->resident.bytes));
    printf("process     about %.0f MiB of host memory, with the data and the program\n",
           mebibytes(process_bytes(experiment, program)));
    printf("schedule    %d launches on %d stream%s with %d events\ndevice      %s\n",
           program->recording.launch_count, experiment->device->streams,
           experiment->device->streams == 1 ? "" : "s", program->recording.event_count,
           experiment->device->name);
    json_t *traffic = traffic_json(&program->recording, experiment->processes);
    print_traffic(traffic, (int)strlen("parameters  "));
    json_decref(traffic);
}

bool command_plan(const Arguments *arguments, Error *error) {
    Experiment experiment = {0};
    bool opened = experiment_from_model_file(&experiment, arguments, error) &&
                  row_prepare(&(Row){0}, &experiment, error);
    if (opened && has_option(arguments, OPTION_DOT)) {
        print_dot(experiment.graph);
    } else if (opened) {
        Step step;
        experiment_plan_training(&experiment, &step);
        const Cost *costs = find_costs(&experiment, &step.program.recording);
        (has_option(arguments, OPTION_JSON) ? print_json : print_table)(&experiment, &step.program,
                                                                        costs);
        step_close(&step);
    }
    experiment_close(&experiment);
    return opened;
}
