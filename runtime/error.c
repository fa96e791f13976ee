#include "runtime/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 2, 0))) static void append(Error *error, const char *format,
                                                         va_list arguments) {
    size_t used = strlen(error->message);
    vsnprintf(error->message + used, sizeof error->message - used, format, arguments);
}

void error_append(Error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append(error, format, arguments);
    va_end(arguments);
}

void error_set(Error *error, ErrorKind kind, Place place, const char *format, ...) {
    if (error->kind != ERROR_NONE)
        return;
    error->kind = kind;
    error->message[0] = '\0';
    if (place.file && place.line)
        error_append(error, "%s:%d: ", place.file, place.line);
    else if (place.file)
        error_append(error, "%s: ", place.file);
    va_list arguments;
    va_start(arguments, format);
    append(error, format, arguments);
    va_end(arguments);
}
