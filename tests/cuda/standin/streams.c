// Streams, events and graphs: nodes that run in any order that their edges allow.
#include "runtime/clock.h"
#include "runtime/memory.h"
#include "tests/cuda/standin/internal.h"

#include <stdlib.h>
#include <string.h>

// A node follows its stream's previous node and perhaps one other, each an index or -1.
typedef struct {
    int stream, previous, awaited;
    Work *run; // null for an event's record or wait
    void *payload;
    bool done;
    double finished_at;
} Node;

typedef struct CUgraph_st {
    Pool pool;
    Node *nodes;
    int count, first_pending;
    int references, launches;
    cudaStream_t origin; // while capturing
} Graph;

// A node of the live graph, or of one being captured.
typedef struct {
    Graph *graph;
    int node;
} Mark;

struct CUstream_st {
    int id;
    Mark last, last_live;
    cudaStream_t next;
};

struct CUevent_st {
    Mark recorded;
    bool timed;
};

static Graph live;
static cudaStream_t streams;

bool is_capturing(cudaStream_t stream) { return stream->last.graph != &live; }

bool any_stream_is_capturing(void) {
    cudaStream_t stream = streams;
    while (stream && !is_capturing(stream))
        stream = stream->next;
    return stream;
}

static void add_node(cudaStream_t stream, Node node) {
    Graph *graph = stream->last.graph;
    node.stream = stream->id;
    node.previous = stream->last.node;
    stream->last.node = graph->count;
    *POOL_PUSH(&graph->pool, graph->nodes, graph->count) = node;
}

cudaError_t enqueue_work(cudaStream_t stream, Work *run, const void *payload, size_t bytes) {
    if (!stream)
        return refuse("the default stream is not ordered with non-blocking ones");
    void *copy = pool_copy(&stream->last.graph->pool, payload, bytes);
    add_node(stream, (Node){.awaited = -1, .run = run, .payload = copy});
    return device_status();
}

static bool is_done(const Graph *graph, int node) { return node < 0 || graph->nodes[node].done; }

// Of the nodes that may run, takes one from the first stream, or if `backwards` from the last.
static bool run_one_node(Graph *graph, bool backwards) {
    while (graph->first_pending < graph->count && graph->nodes[graph->first_pending].done)
        graph->first_pending++;
    Node *chosen = NULL;
    for (int i = graph->first_pending; i < graph->count; i++) {
        Node *node = &graph->nodes[i];
        if (!node->done && is_done(graph, node->previous) && is_done(graph, node->awaited) &&
            (!chosen || (node->stream > chosen->stream) == backwards))
            chosen = node;
    }
    if (!chosen)
        return false;
    if (chosen->run && !device_status())
        chosen->run(chosen->payload, backwards);
    chosen->done = true;
    chosen->finished_at = seconds_now();
    return true;
}

static cudaError_t wait_for(int node) {
    static unsigned waits;
    if (is_done(&live, node))
        return device_status();
    // The order changes in a pattern that does not repeat with any loop of the host's.
    bool backwards = __builtin_parity(waits++);
    standin.host_waits++;
    expose_device_memory(true);
    while (!is_done(&live, node))
        run_one_node(&live, backwards);
    expose_device_memory(false);
    return device_status();
}

void finish_all_work(void) {
    for (int node = live.count - 1; node >= live.first_pending; node--)
        wait_for(node);
}

cudaError_t cudaDeviceSynchronize(void) {
    finish_all_work();
    return device_status();
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    static int ids;
    (void)flags;
    *stream = allocate(1, sizeof **stream);
    **stream = (struct CUstream_st){.id = ids++, .last = {&live, -1}, .next = streams};
    streams = *stream;
    return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    cudaStream_t *link = &streams;
    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    free(stream);
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return is_capturing(stream) ? refuse("a capturing stream cannot be waited for")
                                : wait_for(stream->last.node);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    *event = allocate(1, sizeof **event);
    **event = (struct CUevent_st){{&live, -1}, !(flags & cudaEventDisableTiming)};
    return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    free(event);
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    add_node(stream, (Node){.awaited = -1});
    event->recorded = stream->last;
    return device_status();
}

static void enter_capture(cudaStream_t stream, Graph *graph) {
    stream->last_live = stream->last;
    stream->last = (Mark){graph, -1};
}

static bool is_being_captured(const Graph *graph) {
    for (cudaStream_t stream = streams; stream; stream = stream->next)
        if (stream->last.graph == graph)
            return graph != &live;
    return false;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    (void)flags;
    Mark mark = event->recorded;
    if (!is_capturing(stream) && is_being_captured(mark.graph))
        enter_capture(stream, mark.graph);
    if (mark.graph != stream->last.graph)
        return refuse("a stream can wait only for an event recorded in the same capture");
    bool ignored = standin.ignore_stream_waits && !is_capturing(stream);
    add_node(stream, (Node){.awaited = ignored ? -1 : mark.node});
    return device_status();
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return event->recorded.graph == &live ? wait_for(event->recorded.node)
                                          : refuse("a captured event cannot be waited for");
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    Mark from = start->recorded, to = end->recorded;
    if (!start->timed || !end->timed || from.graph != &live || to.graph != &live || from.node < 0 ||
        to.node < 0 || !is_done(&live, from.node) || !is_done(&live, to.node))
        return refuse("only timing events that have happened have a time between them");
    *milliseconds =
        (float)(1e3 * (live.nodes[to.node].finished_at - live.nodes[from.node].finished_at));
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    (void)mode;
    if (is_capturing(stream))
        return refuse("the stream is capturing already");
    Graph *graph = allocate(1, sizeof *graph);
    *graph = (Graph){.references = 1, .origin = stream};
    enter_capture(stream, graph);
    return cudaSuccess;
}

// Whether all work leads to the node `last`. Edges point at earlier nodes.
static bool is_joined(Graph *graph, int last) {
    bool *reached = POOL_NEW(&graph->pool, bool, graph->count + 1) + 1;
    reached[last] = true;
    for (int i = graph->count - 1; i >= 0; i--) {
        const Node *node = &graph->nodes[i];
        if (reached[i])
            reached[node->previous] = reached[node->awaited] = true;
        else if (node->run)
            return false;
    }
    return true;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *result) {
    Graph *graph = stream->last.graph;
    *result = NULL;
    if (graph->origin != stream)
        return refuse("a capture must end in the stream where it began");
    bool joined = is_joined(graph, stream->last.node);
    for (cudaStream_t each = streams; each; each = each->next)
        if (each->last.graph == graph)
            each->last = each->last_live;
    if (!joined) {
        cudaGraphDestroy(graph);
        return refuse("every stream of a capture must be joined to the first");
    }
    *result = graph;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *instance, cudaGraph_t graph,
                                          unsigned long long flags) {
    (void)flags;
    graph->references++;
    *instance = graph;
    return cudaSuccess;
}

static void run_graph_once(Graph *graph, bool backwards) {
    graph->first_pending = 0;
    for (int i = 0; i < graph->count; i++)
        graph->nodes[i].done = false;
    while (run_one_node(graph, backwards)) {
    }
}

static void run_graph(const void *payload, bool backwards) {
    Graph *graph = *(Graph *const *)payload;
    if (graph->launches++) {
        run_graph_once(graph, backwards);
    } else {
        unsigned char *before = save_memory();
        run_graph_once(graph, backwards);
        unsigned char *after = save_memory();
        restore_memory(before);
        run_graph_once(graph, !backwards);
        if (!restore_memory(after))
            break_device("a race: the result depends on the order of streams or threads");
        free(before);
        free(after);
    }
    cudaGraphDestroy(graph);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
    instance->references++;
    return enqueue_work(stream, run_graph, &instance, sizeof(cudaGraphExec_t));
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    if (--graph->references == 0) {
        pool_release(&graph->pool);
        free(graph);
    }
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) { return cudaGraphDestroy(instance); }
