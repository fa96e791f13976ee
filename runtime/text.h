// Numbers and words as users type them. The program never leaves the C locale.
#pragma once

#include "runtime/memory.h"

// The whole of `text` must be the number. Integers may be written as 1e3; floats must be finite.
bool parse_integer(const char *text, int64_t *value);
bool parse_float(const char *text, float *value);

typedef struct {
    char text[24];
} FloatText;

// The fewest digits that read back as the same float.
FloatText float_text(float value);

// A loss or a metric for people: four decimals, or an exponent if those would hide its digits.
FloatText score_text(double value);

// Splits at any of `separators`, dropping empty words.
const char **split_words(Pool *pool, const char *text, const char *separators, int *count);
char *join_words(Pool *pool, const char *const *words, int count, const char *separator);

// The index of `word`, or -1.
int find_word(const char *word, const char *const *words, int count);

// The candidate that `word` is most likely a misspelling of, or null.
const char *closest_word(const char *word, const char *const *candidates, int count);

// "; did you mean 'x'?", or else "; expected one of a, b, c" for a short list, or else "".
const char *suggestion(Pool *pool, const char *word, const char *const *candidates, int count);
