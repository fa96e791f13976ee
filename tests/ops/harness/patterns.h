// In a pattern, {1..5} is a random number and {a|b} a random choice.
#pragma once

#include "tests/ops/harness/trial.h"

const char *draw_text(TestRandom *random, const char *pattern);

// Sets the batch and the input from a pattern for "BATCHxSHAPE".
void draw_input(TestRandom *random, const char *pattern, TrialSpec *spec);

// DETTRAIN_TEST_DRAWS=20 asks for 20 times as many draws.
int draws_factor(void);
