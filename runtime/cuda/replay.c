// A recorded step as a CUDA graph.
//
// Steps take turns with CUDA_DEPTH sets of buffers. While one step runs, the next one's feed
// crosses the bus on the upload stream into its own staging area; that step's graph then begins by
// copying it into place, and ends by copying the report to the host. The graph is instantiated once
// for each set, since it holds their addresses.
//
// 1. A set is submitted again only after its last step was collected. That alone keeps an upload
//    from overwriting a staging area in use, and a graph from overwriting an unread report.
// 2. The host writes a feed only after its last upload has finished.
// 3. A graph starts only after its upload has finished.
#include "runtime/cuda/device.h"
#include "runtime/memory.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    void *feed, *report; // pinned host memory
    void *staged;
    cudaEvent_t uploaded, finished;
    cudaGraphExec_t graph;
} Buffers;

struct Replay {
    CudaDevice *device;
    const Recording *recording;
    cudaStream_t main, upload;
    Buffers sets[CUDA_DEPTH];
    uint64_t submitted, collected;
};

static bool create_event(cudaEvent_t *event, Error *error) {
    return CUDA(cudaEventCreateWithFlags, error, event, cudaEventDisableTiming);
}

static bool copy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                 cudaStream_t stream, Error *error) {
    return !bytes || CUDA(cudaMemcpyAsync, error, to, from, bytes, kind, stream);
}

static bool follow(cudaStream_t later, cudaStream_t earlier, cudaEvent_t event, Error *error) {
    return CUDA(cudaEventRecord, error, event, earlier) &&
           CUDA(cudaStreamWaitEvent, error, later, event, 0);
}

static bool enqueue_with_events(CudaDevice *device, const Launch *launch, const cudaEvent_t *events,
                                Error *error) {
    cudaStream_t stream = device->queues[launch->stream].stream;
    return (launch->wait_event < 0 ||
            CUDA(cudaStreamWaitEvent, error, stream, events[launch->wait_event], 0)) &&
           cuda_enqueue(device, launch->stream, launch, error) &&
           (launch->record_event < 0 ||
            CUDA(cudaEventRecord, error, events[launch->record_event], stream));
}

// `events` has one more than the recording's, to fork and join the streams.
static bool enqueue_step(const Replay *replay, const Buffers *set, const cudaEvent_t *events,
                         Error *error) {
    const Recording *step = replay->recording;
    const CudaQueue *queues = replay->device->queues;
    cudaStream_t main = replay->main;
    bool ok =
        copy(step->feed, set->staged, step->feed_bytes, cudaMemcpyDeviceToDevice, main, error) &&
        (!step->cleared_bytes ||
         CUDA(cudaMemsetAsync, error, step->cleared, 0, step->cleared_bytes, main));
    for (int i = STREAM_MAIN + 1; ok && i < STREAM_COUNT; i++)
        ok = follow(queues[i].stream, main, events[step->event_count], error);
    for (int i = 0; ok && i < step->launch_count; i++)
        ok = enqueue_with_events(replay->device, &step->launches[i], events, error);
    for (int i = STREAM_MAIN + 1; ok && i < STREAM_COUNT; i++)
        ok = follow(main, queues[i].stream, events[step->event_count], error);
    return ok &&
           copy(set->report, step->report, step->report_bytes, cudaMemcpyDeviceToHost, main, error);
}

static bool capture(const Replay *replay, Buffers *set, const cudaEvent_t *events, Error *error) {
    // Relaxed, because the libraries may allocate when they first meet a shape.
    if (!CUDA(cudaStreamBeginCapture, error, replay->main, cudaStreamCaptureModeRelaxed))
        return false;
    bool enqueued = enqueue_step(replay, set, events, error);
    cudaGraph_t graph = NULL;
    bool ok = CUDA(cudaStreamEndCapture, error, replay->main, &graph) && enqueued &&
              CUDA(cudaGraphInstantiateWithFlags, error, &set->graph, graph, 0);
    if (graph)
        cudaGraphDestroy(graph);
    return ok;
}

static bool open_buffers(const Recording *step, Buffers *set, Error *error) {
    size_t feed_bytes = max_size(step->feed_bytes, 1);
    if (!CUDA(cudaHostAlloc, error, &set->feed, feed_bytes, cudaHostAllocDefault))
        return false;
    memset(set->feed, 0, feed_bytes);
    return CUDA(cudaHostAlloc, error, &set->report, max_size(step->report_bytes, 1),
                cudaHostAllocDefault) &&
           CUDA(cudaMalloc, error, &set->staged, feed_bytes) &&
           create_event(&set->uploaded, error) && create_event(&set->finished, error);
}

Replay *cuda_replay_open(Device *device, const Recording *recording, Error *error) {
    Replay *replay = allocate(1, sizeof *replay);
    replay->device = (CudaDevice *)device;
    replay->recording = recording;
    replay->main = replay->device->queues[STREAM_MAIN].stream;

    cudaEvent_t *events = allocate(recording->event_count + 1, sizeof(cudaEvent_t));
    bool ok = CUDA(cudaStreamCreateWithFlags, error, &replay->upload, cudaStreamNonBlocking);
    for (int i = 0; ok && i <= recording->event_count; i++)
        ok = create_event(&events[i], error);
    for (int i = 0; ok && i < CUDA_DEPTH; i++)
        ok = open_buffers(recording, &replay->sets[i], error) &&
             capture(replay, &replay->sets[i], events, error);
    for (int i = 0; i <= recording->event_count && events[i]; i++)
        cudaEventDestroy(events[i]);
    free(events);
    if (ok)
        return replay;
    cuda_replay_close(replay);
    return NULL;
}

void cuda_replay_close(Replay *replay) {
    cudaDeviceSynchronize();
    for (Buffers *set = replay->sets; set < replay->sets + CUDA_DEPTH; set++) {
        if (set->graph)
            cudaGraphExecDestroy(set->graph);
        if (set->finished)
            cudaEventDestroy(set->finished);
        if (set->uploaded)
            cudaEventDestroy(set->uploaded);
        if (set->report)
            cudaFreeHost(set->report);
        if (set->feed)
            cudaFreeHost(set->feed);
        cudaFree(set->staged);
    }
    if (replay->upload)
        cudaStreamDestroy(replay->upload);
    free(replay);
}

void *cuda_replay_feed(Replay *replay) {
    Buffers *set = &replay->sets[replay->submitted % CUDA_DEPTH];
    cudaEventSynchronize(set->uploaded); // a failed upload fails every later call too
    return set->feed;
}

bool cuda_replay_submit(Replay *replay, Error *error) {
    if (replay->submitted - replay->collected == CUDA_DEPTH)
        return fail(error, "more than %d steps were submitted at once", CUDA_DEPTH);
    Buffers *set = &replay->sets[replay->submitted++ % CUDA_DEPTH];
    return copy(set->staged, set->feed, replay->recording->feed_bytes, cudaMemcpyHostToDevice,
                replay->upload, error) &&
           follow(replay->main, replay->upload, set->uploaded, error) &&
           CUDA(cudaGraphLaunch, error, set->graph, replay->main) &&
           CUDA(cudaEventRecord, error, set->finished, replay->main);
}

const void *cuda_replay_collect(Replay *replay, Error *error) {
    Buffers *set = &replay->sets[replay->collected++ % CUDA_DEPTH];
    return cuda_ok(cudaEventSynchronize(set->finished), "a step", error) ? set->report : NULL;
}
