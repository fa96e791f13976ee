// The command line.
#pragma once

#include "runtime/launch.h"
#include "runtime/memory.h"

typedef enum {
    OPTION_DEVICE = 1 << 0,
    OPTION_THREADS = 1 << 1,
    OPTION_ISA = 1 << 2,
    OPTION_QUIET = 1 << 3,
    OPTION_HELP = 1 << 4,
    OPTION_OUT = 1 << 5,
    OPTION_STOP_AT = 1 << 6,
    OPTION_JSON = 1 << 7,
    OPTION_SECONDS = 1 << 8,
    OPTION_PROFILE = 1 << 9,
    COMMON_OPTIONS = OPTION_DEVICE | OPTION_THREADS | OPTION_ISA | OPTION_QUIET | OPTION_HELP,
} Option;

typedef enum { DEVICE_AUTO, DEVICE_CPU, DEVICE_CUDA } DeviceChoice;

typedef struct {
    const char **files, **overrides; // an override is section.key=value
    int file_count, override_count;
    unsigned given; // of Option
    DeviceChoice device;
    int gpu_index, threads;
    Target isa;
    const char *out;
    int64_t stop_at;
    float seconds;
} Arguments;

static inline bool has_option(const Arguments *arguments, Option option) {
    return arguments->given & option;
}

// `words[0]` is the command's name, and `allowed` its options.
bool parse_arguments(Pool *pool, int count, char **words, unsigned allowed, Arguments *arguments,
                     Error *error);
