#include "data/numbers.h"

#include "runtime/half.h"
#include "runtime/memory.h"

#include <ctype.h>
#include <math.h>

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_NUMBER = 400, EXACT_POWERS = 22 };

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

// The estimate is within a few units of a double's last place, so it rounds to the right float
// unless it lies that close to the middle between two.
static bool estimate(uint64_t digits, int exponent, float *value) {
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (exponent < -EXACT_POWERS - 15 || exponent > EXACT_POWERS)
        return false;
    double number = (double)(int64_t)digits;
    if (exponent < -EXACT_POWERS) {
        number /= powers[EXACT_POWERS];
        exponent += EXACT_POWERS;
    }
    number = exponent < 0 ? number / powers[-exponent] : number * powers[exponent];
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    *value = (float)number;
    return (bits & 0x1FFFFFFF) - (0x10000000 - 64) > 128;
}

static bool parse_exactly(const char *text, const char *end, float *value) {
    char copy[LONGEST_NUMBER];
    if (end - text >= LONGEST_NUMBER)
        return false;
    *(char *)mempcpy(copy, text, end - text) = '\0';
    char *comma = strchr(copy, ',');
    if (comma)
        *comma = '.';
    *value = (float)strtod(copy, NULL);
    return true;
}

// Skips a sign, the typographic minus included.
INLINE bool take_minus(const char **text) {
    if (**text == '\xE2' && strncmp(*text, "\xE2\x88\x92", 3) == 0) {
        *text += 3;
        return true;
    }
    bool minus = **text == '-';
    *text += minus || **text == '+';
    return minus;
}

static bool take_exponent(const char **text, int *exponent) {
    if (**text != 'e' && **text != 'E')
        return true;
    ++*text;
    bool minus = **text == '-';
    *text += minus || **text == '+';
    const char *first = *text;
    int power = 0;
    for (; is_digit(**text); ++*text)
        power = min_int(10 * power + **text - '0', 1 << 26);
    *exponent += minus ? -power : power;
    return *text != first;
}

const char *scan_decimal(const char *text, char other_mark, float *value, char *mark) {
    const uint64_t full = 100000000000000000U; // later digits move a double by under one unit
    bool minus = take_minus(&text);
    const char *next = text;
    uint64_t digits = 0;
    int exponent = 0;
    for (; is_digit(*next); next++)
        if (digits < full)
            digits = 10 * digits + (*next - '0');
        else
            exponent++;
    *mark = *next == '.' || *next == other_mark ? *next++ : 0;
    for (; is_digit(*next); next++)
        if (digits < full) {
            digits = 10 * digits + (*next - '0');
            exponent--;
        }
    if (next - text == (*mark != 0) || !take_exponent(&next, &exponent))
        return NULL;
    if (!estimate(digits, exponent, value) && !parse_exactly(text, next, value))
        return NULL;
    *value = *value * (float)(1 - 2 * minus) + 0.0F;
    return next;
}

bool parse_decimal(const char *text, float *value, char *mark) {
    const char *end = scan_decimal(text, ',', value, mark);
    return end && !*end;
}

bool is_grouped(const char *text, char separator) {
    take_minus(&text);
    size_t leading = strspn(text, "0123456789");
    if (leading < 1 || leading > 3 || *text == '0' || text[leading] != separator)
        return false;
    for (text += leading; *text == separator; text += 4)
        if (strspn(text + 1, "0123456789") != 3)
            return false;
    return *text == '\0' || *text == '.' || *text == ',';
}

bool is_missing(const char *text) {
    static const char *const spellings[] = {"", "?", "NA", "N/A", "#N/A", "NaN", "NULL"};
    for (int i = 0; i < COUNT_OF(spellings); i++)
        if (strcasecmp(text, spellings[i]) == 0)
            return true;
    return false;
}

// The end of a name, of a folder's name and of a stem come first, so that a1.png precedes a1-b.png.
static int rank_of(char c) {
    if (c == '/' || c == '.')
        return c == '/' ? 1 : 2;
    return c ? 3 + tolower((unsigned char)c) : 0;
}

int compare_naturally(const char *a, const char *b) {
    int by_bytes = strcmp(a, b);
    while (*a || *b) {
        size_t length = 1;
        int order = rank_of(*a) - rank_of(*b);
        if (is_digit(*a) && is_digit(*b)) {
            a += strspn(a, "0");
            b += strspn(b, "0");
            length = strspn(a, "0123456789");
            size_t other = strspn(b, "0123456789");
            order = length != other ? (length < other ? -1 : 1) : strncmp(a, b, length);
        }
        if (order)
            return order;
        a += length;
        b += length;
    }
    return by_bytes;
}

bool number_type_supported(NumberType type) {
    bool integer = type.kind == 'u' || type.kind == 'i';
    bool wide = type.bytes == 2 || type.bytes == 4 || type.bytes == 8;
    return integer ? wide || type.bytes == 1 : wide && type.kind == 'f';
}

void swap_bytes(void *values, size_t count, int bytes) {
    for (unsigned char *value = values; count--; value += bytes)
        for (int low = 0, high = bytes - 1; low < high; low++, high--) {
            unsigned char byte = value[low];
            value[low] = value[high];
            value[high] = byte;
        }
}

static float integer_at(NumberType type, const void *from, size_t i) {
    bool sign = type.kind == 'i';
    switch (type.bytes) {
    case 1:
        return sign ? (float)((const int8_t *)from)[i] : (float)((const uint8_t *)from)[i];
    case 2:
        return sign ? (float)((const int16_t *)from)[i] : (float)((const uint16_t *)from)[i];
    case 4:
        return sign ? (float)((const int32_t *)from)[i] : (float)((const uint32_t *)from)[i];
    default:
        return sign ? (float)((const int64_t *)from)[i] : (float)((const uint64_t *)from)[i];
    }
}

void numbers_to_floats(NumberType type, const void *from, size_t count, float *to) {
    if (type.kind != 'f')
        for (size_t i = 0; i < count; i++)
            to[i] = integer_at(type, from, i);
    else if (type.bytes == 2)
        for (size_t i = 0; i < count; i++)
            to[i] = half_to_float(((const uint16_t *)from)[i]) + 0.0F;
    else if (type.bytes == 4)
        for (size_t i = 0; i < count; i++)
            to[i] = ((const float *)from)[i] + 0.0F;
    else
        for (size_t i = 0; i < count; i++)
            to[i] = (float)((const double *)from)[i] + 0.0F;
}

size_t find_beyond(const float *values, size_t count, float limit) {
    size_t i = 0;
    while (i < count && fabsf(values[i]) <= limit)
        i++;
    return i;
}
