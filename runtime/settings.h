// The key=value pairs of a section or a layer, with typed readers.
//
// A reader that meets a bad value records the error and returns a value in range, so callers read
// all their keys and then check once, with settings_finish. Readers also build the canonical form
// that checkpoints store. It omits defaults, so that a key added later changes no checkpoint.
#pragma once

#include "runtime/memory.h"

typedef struct {
    const char *key, *value;
    Place place;
    const char *folder; // relative paths start here; null for the current folder
} Setting;

typedef struct {
    Pool *pool;
    const char *owner; // for messages: "[train]" or "conv"
    Place place;
    Setting *given;
    int given_count;
    const char **known; // every key that a reader asked for
    int known_count;
    Setting *canonical; // sorted by key
    int canonical_count;
    const char **path_keys; // those read as paths
    int path_key_count;
    Error *problem; // the first bad value, if any
} Settings;

// Refuses a key that is already there.
bool settings_add(Settings *settings, Setting setting, Error *error);
void settings_override(Settings *settings, Setting setting);

// Null if the key is absent or its value is empty. Marks the key as known.
const Setting *settings_find(Settings *settings, const char *key);

// The key's line, or the section's if the key is absent.
Place settings_place(Settings *settings, const char *key);

void settings_require(Settings *settings, const char *key);
int64_t settings_integer(Settings *settings, const char *key, int64_t fallback, int64_t low,
                         int64_t high);
float settings_float(Settings *settings, const char *key, float fallback, float low, float high);
bool settings_flag(Settings *settings, const char *key, bool fallback);
int settings_choice(Settings *settings, const char *key, int fallback, const char *const *choices,
                    int count);

// Reads "3" or "1x7" into up to `capacity` values and returns how many there were: 0 if absent.
// The caller records the canonical form, which depends on what the values mean.
int settings_extents(Settings *settings, const char *key, int low, int high, int *values,
                     int capacity);

// The path as seen from the current folder, or null. Paths stay out of the canonical form.
const char *settings_path(Settings *settings, const char *key);

// For values that the caller interprets: their canonical spelling, and their errors.
void settings_forget(Settings *settings, const char *key); // a key that does not determine a run
void settings_record(Settings *settings, const char *key, const char *value);
PRINTF_LIKE(3) void settings_reject(Settings *settings, const char *key, const char *format, ...);

// Reports an unknown key, or else the first bad value.
bool settings_finish(Settings *settings, Error *error);
