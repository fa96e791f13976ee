#include "graph/schedule.h"

#include <stdlib.h>

_Static_assert(STREAM_COUNT == 2, "a launch has room for one wait, so for one other stream");

// A stretch of addresses that no buffer starts or ends inside. Launches count from 1 here.
typedef struct {
    uint64_t start;
    int last_use[STREAM_COUNT], last_write[STREAM_COUNT];
} Segment;

static uint64_t start_of(const Buffer *buffer) {
    return (uint64_t)buffer->region << 56 | buffer->offset;
}

static int by_start(const void *left, const void *right) {
    uint64_t a = ((const Segment *)left)->start;
    uint64_t b = ((const Segment *)right)->start;
    return (a > b) - (a < b);
}

static Segment *cut_into_segments(const Buffer *buffers, int buffer_count, size_t *count) {
    Segment *segments = allocate(2 * (size_t)buffer_count, sizeof *segments);
    for (size_t i = 0; i < (size_t)buffer_count; i++) {
        segments[2 * i].start = start_of(&buffers[i]);
        segments[2 * i + 1].start = start_of(&buffers[i]) + buffers[i].bytes;
    }
    qsort(segments, 2 * (size_t)buffer_count, sizeof *segments, by_start);
    *count = 1;
    for (size_t i = 1; i < 2 * (size_t)buffer_count; i++)
        if (segments[i].start != segments[*count - 1].start)
            segments[(*count)++] = segments[i];
    return segments;
}

// Notes an access, and returns the latest launch of the other stream that it conflicts with.
static int note_access(Segment *segment, uint64_t end, Access access, Stream stream) {
    int conflict = 0;
    for (; segment->start < end; segment++) {
        conflict =
            max_int(conflict, (access.writes ? segment->last_use : segment->last_write)[!stream]);
        segment->last_use[stream] = access.launch + 1;
        if (access.writes)
            segment->last_write[stream] = access.launch + 1;
    }
    return conflict;
}

int schedule_streams(Builder *builder, const Buffer *placed) {
    if (builder->device->streams == 1)
        return 0;
    size_t segment_count = 0;
    Segment *segments = cut_into_segments(placed, builder->buffer_count, &segment_count);
    int awaited[STREAM_COUNT] = {0};
    int event_count = 0;
    for (int index = 0, next = 0; index < builder->launch_count; index++) {
        Launch *launch = &builder->launches[index];
        int conflict = 0;
        for (; next < builder->access_count && builder->accesses[next].launch == index; next++) {
            const Buffer *buffer = &placed[builder->accesses[next].buffer];
            Segment key = {.start = start_of(buffer)};
            Segment *first = bsearch(&key, segments, segment_count, sizeof key, by_start);
            conflict = max_int(conflict, note_access(first, key.start + buffer->bytes,
                                                     builder->accesses[next], launch->stream));
        }
        if (conflict > awaited[launch->stream]) {
            awaited[launch->stream] = conflict;
            launch->wait_event = builder->launches[conflict - 1].record_event = event_count++;
        }
    }
    free(segments);
    return event_count;
}
