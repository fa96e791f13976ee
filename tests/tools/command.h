// Runs the real dettrain, the one beside the test program, inside the test's own folder.
#pragma once

#include "runtime/json.h"
#include "tests/support/test.h"

#include <sys/types.h>

typedef struct {
    int status; // the exit status, or 128 plus the signal that ended it
    const char *out, *err;
} Outcome;

typedef struct {
    pid_t id;
    const char *out_path, *err_path;
} Process;

// A test may name another program in that folder.
extern const char *program_name;
const char *beside_tests(const char *name);

// Whether the programs there have a sanitizer's allocator, and its terabytes of address space.
bool is_sanitized(void);

// `words` is split at spaces, and a ^ in it stands for a space within a word.
Process dettrain_start(const char *words);
Process program_start(const char *words); // likewise, but the first word names the program
const char *program_word(void);           // as dettrain_start does
Outcome dettrain_finish(Process process);
#define dettrain(...) dettrain_finish(dettrain_start(pool_format(test_pool(), __VA_ARGS__)))

// These assert the exit status. The first returns standard output, and the second standard error.
const char *outcome_of_success(Outcome outcome);
const char *outcome_of_failure(Outcome outcome, int status);
#define succeeds(...) outcome_of_success(dettrain(__VA_ARGS__))
#define exits(status, ...) outcome_of_failure(dettrain(__VA_ARGS__), status)

// Names are relative to the test's folder.
bool file_exists(const char *name);
char *contents_of(const char *name, size_t *size); // `size` may be null
bool same_bytes(const char *a, const char *b);

// Compares final.safetensors, metrics.csv and trace.txt.
void assert_same_run(const char *a, const char *b);

// Model files that train in milliseconds: a two-level U-Net, and a classifier of three shapes.
extern const char tiny_unet[], tiny_classifier[];

// `text` with its first `old` replaced.
const char *edited(const char *text, const char *old, const char *replacement);

json_t *parsed_json(const char *text); // lasts until the test ends

// Greyscale PNG files.
void write_grey_png(const char *name, int height, int width, const unsigned char *pixels);
unsigned char *read_grey_png(const char *name, int height, int width); // asserts the size

// FOLDER/images/N.png for N from 1, and FOLDER/masks/N.png with 255 for bright pixels and 7 for
// the others. Returns tiny_unet for the folder "d".
const char *write_segmentation_data(const char *folder, int count, int height, int width);

void flip_bit(const char *name, long offset); // a negative offset counts from the end
