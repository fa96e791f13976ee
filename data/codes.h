// A raw label or category is held as one float, its code. A number stands for itself, and colours
// and texts take bit patterns far above any such number.
#pragma once

#include "runtime/memory.h"

#include <jansson.h>

#define LARGEST_CODED_NUMBER 16777215.F

// The texts met so far. Their codes follow the order of reading, so only their spelling may count.
typedef struct {
    Pool *pool;
    json_t *indices;
    const char **texts;
    int count;
} Codebook;

float colour_code(int red, int green, int blue); // a grey is its level
bool code_is_number(float code);

// "1.0" is the number 1, and "128,0,0" is a colour. NaN if the text is not UTF-8.
float text_code(Codebook *book, const char *text);
const char *code_text(Codebook *book, float code);

// Distinct codes, each with its index in the order of users: numbers, colours, then texts.
typedef struct {
    float *codes; // ascending
    int *indices;
    const char **names; // by index
    int count;
} CodeSet;

// The place of a code in `codes`, or -1.
int code_set_find(const CodeSet *set, float code);
void code_set_add(Pool *pool, CodeSet *set, float code);

// Gives out indices and names, once all codes are there.
void code_set_finish(Codebook *book, CodeSet *set);

// Finds two texts that differ only in letter case or a final full stop. Single letters may differ.
bool code_set_lookalikes(Pool *pool, const CodeSet *set, const char *pair[2]);

json_t *code_set_to_json(const CodeSet *set);
bool code_set_from_json(Codebook *book, const json_t *names, CodeSet *set);

// "a, b, c", cut short if there are many.
const char *code_set_text(Pool *pool, const CodeSet *set);
