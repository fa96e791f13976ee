#include "ops/metrics/curve.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DIGIT_BITS = 11, DIGITS = 3, DIGIT_VALUES = 1 << DIGIT_BITS };

void curve_add(Curve *curve, float score, bool positive) {
    ScoreList *list = &curve->sides[positive];
    if (list->count == list->capacity) {
        list->capacity += list->capacity / 4 + 64;
        list->keys = reallocate(list->keys, list->capacity, sizeof *list->keys);
    }
    score += 0.0F; // -0 ties with 0
    uint32_t bits;
    memcpy(&bits, &score, sizeof bits);
    list->keys[list->count++] = bits ^ ((0U - (bits >> 31)) | 0x80000000U);
    curve->sorted = false;
}

void curve_release(Curve *curve) {
    free(curve->sides[0].keys);
    free(curve->sides[1].keys);
}

static uint32_t digit_of(uint32_t key, int digit) {
    return (key >> (digit * DIGIT_BITS)) % DIGIT_VALUES;
}

// Radix sort, lowest digit first.
static void sort_scores(ScoreList *list) {
    size_t starts[DIGITS][DIGIT_VALUES + 1] = {0}, count = list->count;
    uint32_t *from = list->keys, *to = allocate(count, sizeof *to);
    for (size_t i = 0; i < count; i++)
        for (int digit = 0; digit < DIGITS; digit++)
            starts[digit][digit_of(from[i], digit) + 1]++;
    for (int digit = 0; digit < DIGITS; digit++) {
        size_t *next = starts[digit];
        for (int value = 1; value < DIGIT_VALUES; value++)
            next[value] += next[value - 1];
        for (size_t i = 0; i < count; i++)
            to[next[digit_of(from[i], digit)]++] = from[i];
        uint32_t *spare = from;
        from = to;
        to = spare;
    }
    free(to);
    *list = (ScoreList){from, count, count};
}

// The key at `rank` from the highest score, or -1 past the end.
static int64_t ranked_key(const ScoreList *list, size_t rank, bool mirrored) {
    if (rank == list->count)
        return -1;
    return mirrored ? ~list->keys[rank] : list->keys[list->count - 1 - rank];
}

static size_t count_from(const ScoreList *list, size_t rank, int64_t lowest, bool mirrored) {
    size_t end = rank;
    while (ranked_key(list, end, mirrored) >= lowest)
        end++;
    return end - rank;
}

CurveAreas curve_areas(Curve *curve, bool mirrored) {
    ScoreList *positives = &curve->sides[!mirrored], *negatives = &curve->sides[mirrored];
    if (!positives->count || !negatives->count)
        return (CurveAreas){NAN, NAN};
    if (!curve->sorted) {
        sort_scores(positives);
        sort_scores(negatives);
        curve->sorted = true;
    }
    // Lower the threshold through each distinct score of a positive.
    __uint128_t half_wins = 0;
    double precisions = 0;
    for (size_t hits = 0, false_alarms = 0; hits < positives->count;) {
        int64_t threshold = ranked_key(positives, hits, mirrored);
        size_t new_hits = count_from(positives, hits, threshold, mirrored);
        false_alarms += count_from(negatives, false_alarms, threshold + 1, mirrored);
        size_t ties = count_from(negatives, false_alarms, threshold, mirrored);
        false_alarms += ties;
        hits += new_hits;
        half_wins += (__uint128_t)new_hits * (2 * (negatives->count - false_alarms) + ties);
        precisions += (double)new_hits * ((double)hits / (double)(hits + false_alarms));
    }
    double pairs = (double)positives->count * (double)negatives->count;
    return (CurveAreas){(double)half_wins / (2 * pairs), precisions / (double)positives->count};
}
