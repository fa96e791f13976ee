// Chooses each product's engine on the GPU itself.
//
// 1. No engine is used for a shape before it has given the plain kernel's bits for that shape, on
//    this device and in this process. The cache spares the plain kernel's run and the timing, by
//    keeping its digest and the winner's name.
// 2. A device answers each question the same way every time, since a step is built twice.
// 3. A library that gives other bits once is not tried again.
#include "ops/product/cuda/engines.h"
#include "ops/product/product.h"
#include "ops/product/trial.h"
#include "runtime/cuda/cublas.h"
#include "runtime/cuda/cudnn.h"
#include "runtime/files.h"
#include "runtime/sha256.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CANDIDATES = TILE_SHAPE_COUNT + 2, TIMINGS = 5, LONGEST_ENTRY = 256 };

// The work below which timing would show only noise, and from which a library might win.
static const double FEW_OPERATIONS = 2e7, MANY_OPERATIONS = 2e9;
enum { LIBRARY_CHANNELS = 128 };

// A later candidate must be this much faster: the libraries take more memory and start-up time.
static const double MARGIN = 0.95;

typedef struct {
    Sha256 key;
    const Engine *engine;
} Choice;

typedef struct Choices {
    Choice *made;
    const Engine **inexact;
    int count, inexact_count;
} Choices;

typedef struct {
    Product products[MOST_CANDIDATES]; // each accepted by its engine
    int count;
} Candidates;

static void consider(const Builder *builder, const Product *product, const Engine *engine,
                     Candidates *candidates) {
    Product candidate = {product->kind, product->geometry, product->limit, .engine = engine};
    if (engine->accept(builder, &candidate))
        candidates->products[candidates->count++] = candidate;
}

static void consider_fused(const Builder *builder, const Product *product, Candidates *candidates) {
    static const int narrow[] = {TILE_128_16, TILE_64_16, -1},
                     medium[] = {TILE_128_32, TILE_64_16, -1};
    static const int wide[] = {TILE_128_32, TILE_128_64, TILE_64_64, -1};
    int columns = product_size(product).columns;
    for (const int *shape = columns <= 16   ? narrow
                            : columns <= 32 ? medium
                                            : wide;
         *shape >= 0; shape++)
        if (!candidates->count || product_operations(&product->geometry) >= FEW_OPERATIONS)
            consider(builder, product, &fused_engines[*shape], candidates);
}

// DETTRAIN_ENGINE names an engine to use wherever it can be, to test or measure it.
static Candidates list_candidates(const Builder *builder, const Product *product) {
    const Geometry *geometry = &product->geometry;
    const char *wanted = getenv("DETTRAIN_ENGINE");
    const Engine *const others[] = {&cublas_engine, &cudnn_engine, &plain_engine};
    Candidates candidates = {0};
    for (int i = 0; wanted && i < TILE_SHAPE_COUNT + COUNT_OF(others); i++) {
        const Engine *engine =
            i < COUNT_OF(others) ? others[i] : &fused_engines[i - COUNT_OF(others)];
        if (strcmp(engine->name, wanted) == 0)
            consider(builder, product, engine, &candidates);
    }
    if (candidates.count)
        return candidates;

    consider_fused(builder, product, &candidates);
    int channels = min_int(geometry->input.channels, geometry->output.channels) / geometry->groups;
    bool large = product_operations(geometry) >= MANY_OPERATIONS && channels >= LIBRARY_CHANNELS;
    bool needed = !candidates.count;
    CudaDevice *device = (CudaDevice *)builder->device;
    if (needed || (large && cublas_version(device)))
        consider(builder, product, &cublas_engine, &candidates);
    if (large && cudnn_version(device))
        consider(builder, product, &cudnn_engine, &candidates);
    return candidates;
}

static Sha256 key_of(CudaDevice *device, const Candidates *candidates) {
    Sha256Stream *stream = sha256_begin();
    const Product *product = candidates->products;
    int facts[] = {device->architecture,   device->queues->multiprocessors,
                   device->driver_version, CUDART_VERSION,
                   product->kind,          product->limit};
    sha256_add(stream, device->model, strlen(device->model));
    sha256_add(stream, facts, sizeof facts);
    sha256_add(stream, &product->geometry, sizeof product->geometry);
    for (; product < candidates->products + candidates->count; product++) {
        int version = product->engine == &cublas_engine  ? cublas_version(device)
                      : product->engine == &cudnn_engine ? cudnn_version(device)
                                                         : 0;
        sha256_add(stream, product->engine->name, strlen(product->engine->name));
        sha256_add(stream, &version, sizeof version);
    }
    return sha256_end(stream);
}

// Null if the user has no home.
static const char *cache_path(Pool *pool, Sha256 key) {
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && *cache == '/')
        return pool_format(pool, "%s/dettrain/engines/%.32s", cache, key.hex);
    return home ? pool_format(pool, "%s/.cache/dettrain/engines/%.32s", home, key.hex) : NULL;
}

static const char *cache_entry(Pool *pool, const Engine *engine, uint64_t digest) {
    return pool_format(pool, "%s %016" PRIx64 "\n", engine->name, digest);
}

static const Engine *recall(CudaDevice *device, const char *path, const Candidates *candidates) {
    size_t size = 0;
    const char *entry =
        path ? read_file(&device->pool, path, LONGEST_ENTRY, &size, &(Error){0}) : NULL;
    for (int i = 0; entry && i < candidates->count; i++) {
        const Product *product = &candidates->products[i];
        Trial trial;
        if (strncmp(entry, product->engine->name, strlen(product->engine->name)) == 0 &&
            run_trial(&device->base, product, 0, &trial, &(Error){0}) &&
            strcmp(entry, cache_entry(&device->pool, product->engine, trial.digest)) == 0)
            return product->engine;
    }
    return NULL;
}

static void report_dropped(const Builder *builder, const Product *product, const char *reason) {
    static const char *const kinds[] = {"direct", "transposed", "weight gradient"};
    fprintf(stderr, "dettrain: not using %s for the %s product of '%s': %s\n",
            product->engine->name, kinds[product->kind], builder->layer, reason);
}

// Whether the candidate gives the reference's bits.
static bool passes(const Builder *builder, const Product *product, Trial reference, int timings,
                   Trial *trial) {
    CudaDevice *device = (CudaDevice *)builder->device;
    Choices *choices = device->choices;
    for (int i = 0; i < choices->inexact_count; i++)
        if (choices->inexact[i] == product->engine)
            return false;
    Error error = {0};
    if (run_trial(builder->device, product, timings, trial, &error) &&
        trial->digest != reference.digest) {
        fail(&error, "its sums are not exact on this GPU, so no other layer will try it");
        *POOL_PUSH(&device->pool, choices->inexact, choices->inexact_count) = product->engine;
    }
    if (error.kind)
        report_dropped(builder, product, error.message);
    return !error.kind;
}

static const Engine *hold_contest(const Builder *builder, const char *path,
                                  const Candidates *candidates) {
    CudaDevice *device = (CudaDevice *)builder->device;
    Candidates plain = {0};
    consider(builder, candidates->products, &plain_engine, &plain);
    Error error = {0};
    Trial reference, trial, best = {0};
    if (!run_trial(builder->device, plain.products, 0, &reference, &error)) {
        report_dropped(builder, candidates->products, error.message);
        return NULL;
    }
    const Engine *winner = NULL;
    for (int i = 0; i < candidates->count; i++)
        if (passes(builder, &candidates->products[i], reference,
                   candidates->count > 1 ? TIMINGS : 0, &trial) &&
            (!winner || trial.seconds < MARGIN * best.seconds)) {
            winner = candidates->products[i].engine;
            best = trial;
        }
    // A cache that cannot be written only makes the next start slower.
    if (winner && path && make_folders(parent_folder(&device->pool, path), &error)) {
        const char *entry = cache_entry(&device->pool, winner, reference.digest);
        write_file(path, entry, strlen(entry), &error);
    }
    return winner;
}

static const Engine *choose(const Builder *builder, const Candidates *candidates) {
    CudaDevice *device = (CudaDevice *)builder->device;
    if (!device->choices)
        device->choices = POOL_NEW(&device->pool, Choices, 1);
    Choices *choices = device->choices;
    Sha256 key = key_of(device, candidates);
    for (int i = 0; i < choices->count; i++)
        if (strcmp(choices->made[i].key.hex, key.hex) == 0)
            return choices->made[i].engine;
    const char *path = cache_path(&device->pool, key);
    const Engine *engine = recall(device, path, candidates);
    if (!engine)
        engine = hold_contest(builder, path, candidates);
    *POOL_PUSH(&device->pool, choices->made, choices->count) = (Choice){key, engine};
    return engine;
}

const Engine *cuda_engine_for(const Builder *builder, Product *product) {
    Candidates candidates = list_candidates(builder, product);
    if (builder->engines != ENGINES_FASTEST)
        candidates.count = min_int(candidates.count, 1);
    const Engine *engine = candidates.products[0].engine;
    if (engine && builder->engines != ENGINES_UNCHECKED)
        engine = choose(builder, &candidates);
    for (int i = 0; i < candidates.count; i++)
        if (candidates.products[i].engine == engine)
            *product = candidates.products[i];
    return engine;
}
