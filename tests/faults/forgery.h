// Checkpoints as someone who knows the format could make them.
#pragma once

#include "tests/tools/command.h"

// Copies a checkpoint with the first `old` in its header's JSON replaced, and the checksum right.
void forge_checkpoint(const char *from, const char *to, const char *old, const char *replacement);
