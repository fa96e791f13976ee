#include "data/codes.h"

#include "data/config.h"
#include "data/numbers.h"
#include "runtime/maths.h"
#include "runtime/text.h"

#include <ctype.h>
#include <stdlib.h>

enum { FIRST_TEXT = 0x60000000, FIRST_COLOUR = 0x5F000000, MOST_LISTED = 24 };

float colour_code(int red, int green, int blue) {
    if (red == green && green == blue)
        return (float)red;
    return vec_from_bits(FIRST_COLOUR + (red << 16 | green << 8 | blue));
}

bool code_is_number(float code) { return code < vec_from_bits(FIRST_COLOUR); }

static bool parse_colour(const char *text, float *code) {
    int levels[3];
    for (int i = 0; i < 3; i++) {
        char *end = NULL;
        long level = strtol(text, &end, 10);
        if (end == text || level < 0 || level > 255 || *end != (i < 2 ? ',' : '\0'))
            return false;
        levels[i] = (int)level;
        text = end + 1;
    }
    *code = colour_code(levels[0], levels[1], levels[2]);
    return true;
}

float text_code(Codebook *book, const char *text) {
    float code = 0;
    char mark = 0;
    if (parse_decimal(text, &code, &mark) && fabsf(code) <= LARGEST_CODED_NUMBER &&
        !is_grouped(text, ','))
        return code;
    if (parse_colour(text, &code))
        return code;
    const json_t *index = json_object_get(book->indices, text);
    if (index)
        return vec_from_bits(FIRST_TEXT + json_integer_value(index));
    if (json_object_set_new(book->indices, text, json_integer(book->count)) != 0)
        return NAN;
    *POOL_PUSH(book->pool, book->texts, book->count) = pool_format(book->pool, "%s", text);
    return vec_from_bits(FIRST_TEXT + book->count - 1);
}

const char *code_text(Codebook *book, float code) {
    uint32_t bits = vec_bits(code);
    if (code_is_number(code) && code == floorf(code))
        return pool_format(book->pool, "%.0f", (double)code);
    if (code_is_number(code))
        return pool_format(book->pool, "%s", float_text(code).text);
    if (bits >= FIRST_TEXT)
        return book->texts[bits - FIRST_TEXT];
    return pool_format(book->pool, "%u,%u,%u", bits >> 16 & 255, bits >> 8 & 255, bits & 255);
}

static int count_below(const CodeSet *set, float code) {
    int low = 0;
    for (int high = set->count; low < high;) {
        int middle = (low + high) / 2;
        if (set->codes[middle] < code)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int code_set_find(const CodeSet *set, float code) {
    int place = count_below(set, code);
    return place < set->count && set->codes[place] == code ? place : -1;
}

void code_set_add(Pool *pool, CodeSet *set, float code) {
    int place = count_below(set, code);
    if (place < set->count && set->codes[place] == code)
        return;
    set->codes = pool_grow(pool, set->codes, set->count, sizeof code);
    memmove(set->codes + place + 1, set->codes + place, (set->count++ - place) * sizeof code);
    set->codes[place] = code;
}

typedef struct {
    const char *name;
    int place;
} Named;

static int compare_named(const void *a, const void *b) {
    return compare_naturally(((const Named *)a)->name, ((const Named *)b)->name);
}

void code_set_finish(Codebook *book, CodeSet *set) {
    Named *named = POOL_NEW(book->pool, Named, set->count);
    for (int i = 0; i < set->count; i++)
        named[i] = (Named){code_text(book, set->codes[i]), i};
    int first_text = count_below(set, vec_from_bits(FIRST_TEXT));
    qsort(named + first_text, set->count - first_text, sizeof *named, compare_named);
    set->indices = POOL_NEW(book->pool, int, set->count);
    set->names = POOL_NEW(book->pool, const char *, set->count);
    for (int i = 0; i < set->count; i++) {
        set->indices[named[i].place] = i;
        set->names[i] = named[i].name;
    }
}

bool code_set_lookalikes(Pool *pool, const CodeSet *set, const char *pair[2]) {
    json_t *seen = json_object();
    const json_t *earlier = NULL;
    for (int i = 0; !earlier && i < set->count; i++) {
        char *key = pool_format(pool, "%s", set->names[i]);
        size_t length = strlen(key);
        for (size_t j = 0; length > 1 && j < length; j++)
            key[j] = (char)(j == length - 1 && key[j] == '.' ? 0 : tolower((unsigned char)key[j]));
        earlier = json_object_get(seen, key);
        pair[0] = set->names[json_integer_value(earlier)];
        pair[1] = set->names[i];
        json_object_set_new(seen, key, json_integer(i));
    }
    json_decref(seen);
    return earlier;
}

json_t *code_set_to_json(const CodeSet *set) {
    json_t *names = json_array();
    for (int i = 0; i < set->count; i++)
        json_array_append_new(names, json_string(set->names[i]));
    return names;
}

bool code_set_from_json(Codebook *book, const json_t *names, CodeSet *set) {
    if (json_array_size(names) > MOST_CLASSES)
        return false;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!name)
            return false;
        code_set_add(book->pool, set, text_code(book, name));
    }
    code_set_finish(book, set);
    return set->count > 0;
}

const char *code_set_text(Pool *pool, const CodeSet *set) {
    const char *listed = join_words(pool, set->names, min_int(set->count, MOST_LISTED), ", ");
    if (set->count <= MOST_LISTED)
        return listed;
    return pool_format(pool, "%s and %d more", listed, set->count - MOST_LISTED);
}
