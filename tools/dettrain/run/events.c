// A record is a length, a checksum of it, an Event in protobuf's wire format, and its checksum.
#include "tools/dettrain/run/events.h"

#include <math.h>
#include <string.h>
#include <time.h>

typedef enum { WIRE_VARINT = 0, WIRE_DOUBLE = 1, WIRE_BYTES = 2, WIRE_FLOAT = 5 } WireType;

// Field numbers of Event, Summary, Summary.Value and SessionLog.
enum { WALL_TIME = 1, STEP = 2, FILE_VERSION = 3, SUMMARY = 5, SESSION_LOG = 7 };
enum { SUMMARY_VALUE = 1, VALUE_TAG = 1, VALUE_SIMPLE = 2, LOG_STATUS = 1, STATUS_START = 1 };

typedef struct {
    size_t size;
    unsigned char bytes[1024];
} Message;

static void put_varint(Message *message, uint64_t value) {
    for (; value > 127; value >>= 7)
        message->bytes[message->size++] = value | 128;
    message->bytes[message->size++] = value;
}

static void put_integer(Message *message, int field, uint64_t value) {
    put_varint(message, field << 3 | WIRE_VARINT);
    put_varint(message, value);
}

static void put_field(Message *message, int field, WireType type, const void *bytes, size_t size) {
    put_varint(message, field << 3 | type);
    if (type == WIRE_BYTES)
        put_varint(message, size);
    memcpy(message->bytes + message->size, bytes, size);
    message->size += size;
}

// CRC-32C, which zlib lacks, rotated and offset as the format asks.
static void write_with_checksum(FILE *stream, const void *bytes, size_t size) {
    uint32_t crc = ~0U;
    for (size_t i = 0; i < size; i++) {
        crc ^= ((const unsigned char *)bytes)[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (0x82F63B78U & -(crc & 1));
    }
    uint32_t masked = (~crc >> 15 | ~crc << 17) + 0xA282EAD8U;
    fwrite(bytes, 1, size, stream);
    fwrite(&masked, sizeof masked, 1, stream);
}

static void write_event(FILE *stream, int64_t step, int field, const void *bytes, size_t size) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double seconds = (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
    Message event = {0};
    put_field(&event, WALL_TIME, WIRE_DOUBLE, &seconds, sizeof seconds);
    put_integer(&event, STEP, step);
    put_field(&event, field, WIRE_BYTES, bytes, size);
    uint64_t length = event.size;
    write_with_checksum(stream, &length, sizeof length);
    write_with_checksum(stream, event.bytes, event.size);
}

void events_begin(FILE *stream, int64_t step) {
    static const char version[] = "brain.Event:2";
    Message start = {0};
    put_integer(&start, LOG_STATUS, STATUS_START);
    write_event(stream, 0, FILE_VERSION, version, strlen(version));
    write_event(stream, step, SESSION_LOG, start.bytes, start.size);
}

void events_add(FILE *stream, int64_t step, const char *const *names, const double *values,
                int count) {
    Message summary = {0};
    for (int i = 0; i < count; i++) {
        float number = (float)values[i];
        Message value = {0};
        put_field(&value, VALUE_TAG, WIRE_BYTES, names[i], strlen(names[i]));
        put_field(&value, VALUE_SIMPLE, WIRE_FLOAT, &number, sizeof number);
        if (!isnan(number))
            put_field(&summary, SUMMARY_VALUE, WIRE_BYTES, value.bytes, value.size);
    }
    write_event(stream, step, SUMMARY, summary.bytes, summary.size);
}
