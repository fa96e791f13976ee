// Selecting tensors by name.
#pragma once

#include "runtime/settings.h"

// Each pattern is a tensor's name or a dotted prefix of it, and may hold the shell's wildcards.
typedef struct {
    const char **patterns;
    float *scales; // for lr_scale
    int count;
} Selection;

// Matches names against a selection, and then reports a pattern that matched none of them.
typedef struct {
    Settings *train;
    const char *key;
    const Selection *selection;
    bool *used;
    const char **prefixes; // of the names seen
    int prefix_count;
} Matcher;

Matcher open_matcher(Settings *train, const char *key, const Selection *selection);

// The longest pattern that matches, and the last of equals; or -1.
int match_name(Matcher *matcher, const char *name);

void reject_unused_patterns(const Matcher *matcher);
