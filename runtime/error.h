// Errors travel up as values; only the command's main function prints them and exits.
#pragma once

#include <stdbool.h>

// The values are the command's exit statuses.
typedef enum { ERROR_NONE = 0, ERROR_FAILED = 1, ERROR_INPUT = 2, ERROR_STOPPED = 75 } ErrorKind;

typedef struct {
    ErrorKind kind;
    char message[2048];
} Error;

// Where the user wrote something. `line` is 0 where there are no lines.
typedef struct {
    const char *file;
    int line;
} Place;

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// The first error recorded stays, since later ones are usually its consequences.
PRINTF_LIKE(4) void error_set(Error *error, ErrorKind kind, Place place, const char *format, ...);

// Adds a hint or context to the end of the recorded message.
PRINTF_LIKE(2) void error_append(Error *error, const char *format, ...);

static inline bool error_false(void) { return false; }

// Each of these is false, for `return fail_input(...)`.
#define fail(error, ...) (error_set(error, ERROR_FAILED, (Place){0}, __VA_ARGS__), error_false())
#define fail_input(error, ...) fail_at(error, (Place){0}, __VA_ARGS__)
#define fail_at(error, ...) (error_set(error, ERROR_INPUT, __VA_ARGS__), error_false())
