// Numbers as files hold them, in text or in binary.
#pragma once

#include "runtime/integers.h"

// Reads a decimal number with either mark, rounded to float64 and then to float32, as an array of
// float64 would be. It may overflow to infinity. `mark` receives '.', ',' or 0 if there is none.
bool parse_decimal(const char *text, float *value, char *mark);

// The same for a number that starts a text, with a point or `other_mark`. Returns its end, or null.
const char *scan_decimal(const char *text, char other_mark, float *value, char *mark);

// Whether the digits before the decimal mark could be thousands grouped by `separator`: 1,234.5
bool is_grouped(const char *text, char separator);

// "", "?", "NA", "NaN" and the like.
bool is_missing(const char *text);

// Digits compare as numbers and ASCII letters without their case; remaining ties go by bytes.
int compare_naturally(const char *a, const char *b);

// NumPy's kinds: 'u', 'i' or 'f'.
typedef struct {
    char kind;
    int bytes;
} NumberType;

bool number_type_supported(NumberType type);
void swap_bytes(void *values, size_t count, int bytes);

// From the host's byte order, to nearest. A negative zero loses its sign.
void numbers_to_floats(NumberType type, const void *from, size_t count, float *to);

// The index of the first value whose magnitude is not at most `limit`, or else `count`.
size_t find_beyond(const float *values, size_t count, float limit);
