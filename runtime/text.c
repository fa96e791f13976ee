#include "runtime/text.h"

#include "runtime/integers.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_COMPARED = 64, MOST_COMPARED = 10000, LONGEST_LISTED = 48 };

static bool looks_decimal(const char *text) {
    return *text && text[strspn(text, "0123456789+-.eE")] == '\0';
}

bool parse_integer(const char *text, int64_t *value) {
    if (!looks_decimal(text))
        return false;
    char *end = NULL;
    errno = 0;
    *value = strtoll(text, &end, 10);
    if (*end == '\0')
        return errno == 0;
    // Without an exponent, 1.000 could mean one or a thousand.
    double number = strtod(text, &end);
    if (*end != '\0' || !strpbrk(text, "eE") || fabs(number) > 0x1p53)
        return false;
    *value = (int64_t)number;
    return (double)*value == number;
}

bool parse_float(const char *text, float *value) {
    char *end = NULL;
    *value = strtof(text, &end) + 0.0F;
    return looks_decimal(text) && *end == '\0' && isfinite(*value);
}

FloatText float_text(float value) {
    FloatText out;
    for (int digits = 6; digits <= 9; digits++) {
        snprintf(out.text, sizeof out.text, "%.*g", digits, (double)value);
        if (strtof(out.text, NULL) == value)
            break;
    }
    return out;
}

FloatText score_text(double value) {
    FloatText out;
    bool plain = value == 0 || (fabs(value) >= 0.0005 && fabs(value) < 1e9);
    snprintf(out.text, sizeof out.text, plain ? "%.4f" : "%.2e", value);
    return out;
}

const char **split_words(Pool *pool, const char *text, const char *separators, int *count) {
    const char **words = NULL;
    char *rest = NULL;
    *count = 0;
    for (char *word = strtok_r(pool_format(pool, "%s", text), separators, &rest); word;
         word = strtok_r(NULL, separators, &rest))
        *POOL_PUSH(pool, words, *count) = word;
    return words;
}

char *join_words(Pool *pool, const char *const *words, int count, const char *separator) {
    size_t size = 1;
    for (int i = 0; i < count; i++)
        size += strlen(words[i]) + strlen(separator);
    char *text = pool_allocate(pool, size, 1);
    char *end = text;
    for (int i = 0; i < count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), words[i]);
    return text;
}

int find_word(const char *word, const char *const *words, int count) {
    for (int i = 0; i < count; i++)
        if (strcmp(word, words[i]) == 0)
            return i;
    return -1;
}

// Insertions, deletions, substitutions and swaps of neighbours, ignoring letter case.
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = {{0}};
    for (int i = 0; i <= a_length; i++)
        for (int j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            int differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            int best = min_int(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = min_int(best, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = min_int(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    return cost[a_length][b_length];
}

const char *closest_word(const char *word, const char *const *candidates, int count) {
    int length = (int)strnlen(word, LONGEST_COMPARED);
    int best_distance = length / 3 + 2;
    const char *best = NULL;
    for (int i = 0; i < min_int(count, MOST_COMPARED); i++) {
        int candidate_length = (int)strnlen(candidates[i], LONGEST_COMPARED);
        int distance = edit_distance(word, length, candidates[i], candidate_length);
        int shorter = min_int(length, candidate_length);
        // Such as `batch_size` for `batch`.
        if (shorter >= 3 && strncmp(word, candidates[i], shorter) == 0)
            distance = min_int(distance, 2);
        if (distance < best_distance && distance < candidate_length) {
            best_distance = distance;
            best = candidates[i];
        }
    }
    return best;
}

const char *suggestion(Pool *pool, const char *word, const char *const *candidates, int count) {
    const char *closest = closest_word(word, candidates, count);
    if (closest)
        return pool_format(pool, "; did you mean '%s'?", closest);
    if (count == 0 || count > LONGEST_LISTED)
        return "";
    const char *distinct[LONGEST_LISTED];
    int listed = 0;
    for (int i = 0; i < count; i++)
        if (find_word(candidates[i], candidates, i) < 0)
            distinct[listed++] = candidates[i];
    return pool_format(pool, "; expected one of %s", join_words(pool, distinct, listed, ", "));
}
