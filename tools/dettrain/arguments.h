// The command line.
#pragma once

#include "runtime/launch.h"
#include "runtime/memory.h"
#include "runtime/processes/share.h"

#define VERSION "0.1.0"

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
    OPTION_RESUME = 1 << 10,
    OPTION_FROM = 1 << 11,
    OPTION_TO = 1 << 12,
    OPTION_DOT = 1 << 13,
    OPTION_TABLE = 1 << 14,
    OPTION_OVERRIDES = 1 << 15, // section.key=value
    OPTION_ALONE = 1 << 16,
    OPTION_PROCESSES = 1 << 17,
    OPTION_MODEL = 1 << 18, // the first file may be the name of a bundled model
    COMMON_OPTIONS =
        OPTION_ALONE | OPTION_DEVICE | OPTION_THREADS | OPTION_ISA | OPTION_QUIET | OPTION_HELP,
} Option;

typedef enum { DEVICE_AUTO, DEVICE_CPU, DEVICE_CUDA } DeviceChoice;

typedef struct {
    const char **files, **overrides; // an override is section.key=value
    int file_count, override_count;
    unsigned given; // of Option
    DeviceChoice device;
    int gpu_index, threads;
    bool names_gpu;
    Processes processes;  // that share the batch
    Processes neighbours; // those of them on this machine; zeroed unless they are really running
    Target isa;
    const char *out;
    int64_t stop_at, from, to;
    float seconds;
    const char *typed; // the whole command, for a shell
} Arguments;

static inline bool has_option(const Arguments *arguments, Option option) {
    return arguments->given & option;
}

// `words[0]` is the command's name, and `allowed` its options.
bool parse_arguments(Pool *pool, int count, char **words, unsigned allowed, Arguments *arguments,
                     Error *error);

// The names of the options in `allowed`, without their dashes.
const char **option_names(Pool *pool, unsigned allowed, int *count);

// Whether a value follows `word`. If it is one of a few, they are added to `choices`.
bool option_takes_value(Pool *pool, const char *word, const char ***choices, int *count);

// Quoted, if a shell would otherwise take it for anything but one word.
const char *shell_word(Pool *pool, const char *word);
