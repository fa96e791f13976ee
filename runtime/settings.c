#include "runtime/settings.h"

#include "runtime/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_KEYS = 256 };

static Setting *find_key(Setting *items, int count, const char *key) {
    for (int i = 0; i < count; i++)
        if (strcmp(items[i].key, key) == 0)
            return &items[i];
    return NULL;
}

void settings_override(Settings *settings, Setting setting) {
    Setting *earlier = find_key(settings->given, settings->given_count, setting.key);
    *(earlier ? earlier : POOL_PUSH(settings->pool, settings->given, settings->given_count)) =
        setting;
}

bool settings_add(Settings *settings, Setting setting, Error *error) {
    const Setting *earlier = find_key(settings->given, settings->given_count, setting.key);
    if (earlier)
        return fail_at(error, setting.place, "'%s' is set twice in %s, first on line %d",
                       setting.key, settings->owner, earlier->place.line);
    if (settings->given_count == MOST_KEYS)
        return fail_at(error, setting.place, "%s has more than %d keys", settings->owner,
                       MOST_KEYS);
    settings_override(settings, setting);
    return true;
}

const Setting *settings_find(Settings *settings, const char *key) {
    if (find_word(key, settings->known, settings->known_count) < 0)
        *POOL_PUSH(settings->pool, settings->known, settings->known_count) = key;
    const Setting *setting = find_key(settings->given, settings->given_count, key);
    return setting && *setting->value ? setting : NULL;
}

Place settings_place(Settings *settings, const char *key) {
    const Setting *setting = settings_find(settings, key);
    return setting ? setting->place : settings->place;
}

void settings_record(Settings *settings, const char *key, const char *value) {
    Setting setting = {.key = key, .value = pool_format(settings->pool, "%s", value)};
    settings_forget(settings, key);
    Setting *slot = POOL_PUSH(settings->pool, settings->canonical, settings->canonical_count);
    for (; slot > settings->canonical && strcmp(slot[-1].key, key) > 0; slot--)
        *slot = slot[-1];
    *slot = setting;
}

void settings_forget(Settings *settings, const char *key) {
    Setting *recorded = find_key(settings->canonical, settings->canonical_count, key);
    if (!recorded)
        return;
    const Setting *last = settings->canonical + --settings->canonical_count;
    memmove(recorded, recorded + 1, (last - recorded) * sizeof *recorded);
}

void settings_reject(Settings *settings, const char *key, const char *format, ...) {
    if (settings->problem)
        return;
    char cause[sizeof settings->problem->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    settings->problem = POOL_NEW(settings->pool, Error, 1);
    const Setting *setting = settings_find(settings, key);
    if (setting)
        fail_at(settings->problem, setting->place, "%s=%s: %s", key, setting->value, cause);
    else
        fail_at(settings->problem, settings->place, "%s %s", settings->owner, cause);
}

void settings_require(Settings *settings, const char *key) {
    if (!settings_find(settings, key))
        settings_reject(settings, key, "needs a value for '%s'", key);
}

int64_t settings_integer(Settings *settings, const char *key, int64_t fallback, int64_t low,
                         int64_t high) {
    const Setting *setting = settings_find(settings, key);
    int64_t value = fallback;
    if (setting && (!parse_integer(setting->value, &value) || value < low || value > high)) {
        settings_reject(settings, key, "expected a whole number from %" PRId64 " to %" PRId64, low,
                        high);
        return low;
    }
    if (value != fallback)
        settings_record(settings, key, pool_format(settings->pool, "%" PRId64, value));
    return value;
}

float settings_float(Settings *settings, const char *key, float fallback, float low, float high) {
    const Setting *setting = settings_find(settings, key);
    float value = fallback;
    if (setting && (!parse_float(setting->value, &value) || value < low || value > high)) {
        settings_reject(settings, key, "expected a number from %g to %g%s", (double)low,
                        (double)high, strchr(setting->value, ',') ? ", with a decimal point" : "");
        return low;
    }
    if (value != fallback)
        settings_record(settings, key, float_text(value).text);
    return value;
}

static int find_choice(const char *word, const char *const *choices, int count) {
    for (int i = 0; i < count; i++)
        if (strcasecmp(word, choices[i]) == 0)
            return i;
    return -1;
}

bool settings_flag(Settings *settings, const char *key, bool fallback) {
    static const char *const spellings[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    const Setting *setting = settings_find(settings, key);
    int index = setting ? find_choice(setting->value, spellings, COUNT_OF(spellings)) : fallback;
    if (index < 0) {
        settings_reject(settings, key, "expected yes or no");
        return fallback;
    }
    if (index % 2 != fallback)
        settings_record(settings, key, spellings[index % 2]);
    return index % 2;
}

int settings_choice(Settings *settings, const char *key, int fallback, const char *const *choices,
                    int count) {
    const Setting *setting = settings_find(settings, key);
    if (!setting)
        return fallback;
    int index = find_choice(setting->value, choices, count);
    if (index < 0) {
        settings_reject(settings, key, "unknown value%s",
                        suggestion(settings->pool, setting->value, choices, count));
        return fallback;
    }
    if (index != fallback)
        settings_record(settings, key, choices[index]);
    return index;
}

int settings_extents(Settings *settings, const char *key, int low, int high, int *values,
                     int capacity) {
    const Setting *setting = settings_find(settings, key);
    if (!setting)
        return 0;
    int count = 0;
    bool valid = true;
    for (char *rest = pool_format(settings->pool, "%s", setting->value); rest && valid; count++) {
        int word_count = 0;
        const char **words = split_words(settings->pool, strsep(&rest, "xX"), " \t", &word_count);
        int64_t value = 0;
        valid = count < capacity && word_count == 1 && parse_integer(words[0], &value) &&
                value >= low && value <= high;
        if (valid)
            values[count] = (int)value;
    }
    if (!valid)
        settings_reject(
            settings, key, "expected %s from %d to %d",
            capacity == 1
                ? "one whole number"
                : pool_format(settings->pool, "up to %d whole numbers joined by x, each", capacity),
            low, high);
    return valid ? count : 0;
}

const char *settings_path(Settings *settings, const char *key) {
    const Setting *setting = settings_find(settings, key);
    if (!setting)
        return NULL;
    *POOL_PUSH(settings->pool, settings->path_keys, settings->path_key_count) = key;
    const char *home = getenv("HOME");
    if (home && strncmp(setting->value, "~/", 2) == 0)
        return pool_format(settings->pool, "%s%s", home, setting->value + 1);
    if (setting->value[0] == '/' || !setting->folder)
        return setting->value;
    return pool_format(settings->pool, "%s/%s", setting->folder, setting->value);
}

bool settings_finish(Settings *settings, Error *error) {
    // A misspelt key comes first because it explains a missing one.
    for (int i = 0; i < settings->given_count; i++) {
        const Setting *setting = &settings->given[i];
        if (find_word(setting->key, settings->known, settings->known_count) < 0)
            return fail_at(
                error, setting->place, "%s has no key '%s'%s", settings->owner, setting->key,
                suggestion(settings->pool, setting->key, settings->known, settings->known_count));
    }
    return !settings->problem || fail_input(error, "%s", settings->problem->message);
}
