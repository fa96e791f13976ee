// Fails a command's allocations and system calls in turn. After each fault:
// 1. The command gives the right results, or else status 1 or 2 and a message with the cause.
// 2. Every file is whole, apart from the end of a log, and none is temporary.
// 3. The newest checkpoint is no older than before, and --resume gives an unbroken run's bytes.
//
// `make test` takes a sample of the faults. It is all of them for the commands that contain the
// value of EVERY_FAULT, as in `make faults` or `make faults EVERY_FAULT=predict`.
#include "graph/checkpoint.h"
#include "tests/faults/images.h"
#include "tests/faults/inject.h"
#include "tests/faults/tree.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>

#define TRAIN "../images.cfg --out run --threads 1 --device cpu "
#define TRAIN_TABLE "../table.cfg --out run --threads 1 --device cpu "

enum { SAMPLES_PER_SITE = 2 };

static const Injection no_fault = {.kind = FAULT_NONE};

typedef struct {
    const char *setup; // makes the files that the command starts with
    const char *command;
    const char *recovery; // for training
    bool spills;
} Scenario;

static const Scenario scenarios[] = {
    {NULL, TRAIN, TRAIN "--resume", false},
    {TRAIN_TABLE "--stop-at 1", TRAIN_TABLE "--resume", TRAIN_TABLE "--resume", true},
    {TRAIN, "predict run ../d/images --out a/masks --threads 2 --device cpu", NULL, false},
    {TRAIN_TABLE, "predict run ../t.csv.gz --out old.csv --threads 1 --device cpu", NULL, false},
    {TRAIN_TABLE, "predict run ../a.npz --out a/raw.npy --threads 1 --device cpu", NULL, false},
    {TRAIN_TABLE, "verify run --threads 1 --device cpu", NULL, false},
    {TRAIN_TABLE, "eval run --json --threads 1 --device cpu", NULL, false},
    {TRAIN_TABLE,
     "plan ../table.cfg train.init=run/final.safetensors --dot --threads 1 --device cpu", NULL,
     false},
    {TRAIN_TABLE, "inspect run --json --threads 2", NULL, false},
    {TRAIN_TABLE, "diff run run --threads 1", NULL, false},
    {TRAIN_TABLE, "summary run --threads 1", NULL, false},
};

// Each image is upside down by a tag, which a library that is short of memory might pass over.
static void write_turned_images(void) {
    enum { HEIGHT = 16, WIDTH = 24, SIGNATURE_AND_HEADER = 33 };
    static const char exif[] = "eXIfMM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1\0\3\0\0\0\0\0";
    TestRandom random = {1};
    for (const char *name = "abc"; *name; name++)
        write_png(pool_format(test_pool(), "d/masks/%c.png", *name),
                  random_picture(&random, HEIGHT, WIDTH, 1, 1), false);
    write_png("plain.png", random_picture(&random, HEIGHT, WIDTH, 1, 8), false);
    size_t size = 0;
    const char *png = file_bytes("plain.png", &size);
    FILE *file = fopen(test_text_file("d/images/a.png", ""), "we");
    fwrite(png, 1, SIGNATURE_AND_HEADER, file);
    put_png_chunk(file, exif, sizeof exif);
    fwrite(png + SIGNATURE_AND_HEADER, 1, size - SIGNATURE_AND_HEADER, file);
    fclose(file);

    write_jpeg("d/images/b.jpg", ORIENTATION_BOTRIGHT, true);

    TIFF *tiff = start_tiff("d/images/c.tif", HEIGHT, WIDTH);
    TIFFSetField(tiff, TIFFTAG_ORIENTATION, ORIENTATION_BOTRIGHT);
    TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, "a description");
    ck_assert_int_gt(TIFFWriteEncodedStrip(tiff, 0, (void *)png, HEIGHT * WIDTH), 0);
    TIFFClose(tiff);
}

// One file for each library that reads data.
static void write_inputs(void) {
    static const char train[] = "[train]\nsteps = 2\nbatch = 2\nsave_every = 1\neval_every = 1\n"
                                "keep = 1\nbest = val_loss\noptimizer = sgd\n";
    static const char table[] = "a,b,label\n1,2,0\n3,1,1\n2,5,0\n";
    Pool *pool = test_pool();
    write_turned_images();
    test_text_file(
        "images.cfg",
        pool_format(pool,
                    "[data]\ntrain = d/images\ntrain_labels = d/masks\nval_split = 0.3\n%s"
                    "[model]\nz = conv filters=2 size=1\nsoftmax_xent z label\n",
                    train));
    write_gzip("t.csv.gz", table, strlen(table));
    write_npy("x.npy", "<f4", "2,2", (float[]){1, 2, 3, 4}, 4 * sizeof(float));
    write_npy("y.npy", "|u1", "2,", (uint8_t[]){0, 1}, 2);
    write_npz((const char *[]){"x.npy", "x.npy", "y.npy", "y.npy"}, 4);
    test_text_file("table.cfg", pool_format(pool,
                                            "[data]\ntrain = t.csv.gz\nval = a.npz\n%s"
                                            "[model]\nz = dense units=2\nsoftmax_xent z label\n",
                                            train));
    test_text_file("work/old.csv", "earlier predictions\n");
}

typedef struct {
    const Scenario *scenario;
    Tree before, after; // with no fault
    Injected clean;
    json_t *recovered; // the states that --resume has been tried on
    char fault_text[200];
} Sweep;

#define expect(sweep, condition, format, ...)                                                      \
    ((condition) ? (void)0 : ck_abort_msg("%s: " format, (sweep)->fault_text, __VA_ARGS__))

static bool matches(const TreeEntry *entry, const char *pattern) {
    return fnmatch(pattern, entry->path, 0) == 0;
}

static bool has_times(const TreeEntry *entry) {
    return matches(entry, "*/run.json") || matches(entry, "*/events.out.*");
}

static bool is_log(const TreeEntry *entry) {
    return matches(entry, "run/*.csv") || matches(entry, "run/trace.txt");
}

// Checks each checkpoint. -1 if there is none.
static int64_t newest_step(const Sweep *sweep, Tree tree) {
    int64_t newest = -1;
    for (int i = 0; i < tree.count; i++) {
        if (!matches(&tree.entries[i], "*.safetensors"))
            continue;
        Checkpoint checkpoint;
        Error error = {0};
        const char *path = test_file("checked", tree.entries[i].bytes, tree.entries[i].size);
        expect(sweep, checkpoint_open(&checkpoint, path, &error), "%s: %s", tree.entries[i].path,
               error.message);
        newest = checkpoint.step > newest ? checkpoint.step : newest;
        checkpoint_close(&checkpoint);
    }
    return newest;
}

static void check_files_are_whole(const Sweep *sweep, Tree tree) {
    for (int i = 0; i < tree.count; i++) {
        const TreeEntry *entry = &tree.entries[i];
        const TreeEntry *complete = tree_find(sweep->after, entry->path);
        if (matches(entry, "*/run.json"))
            parsed_json(entry->bytes);
        bool whole = has_times(entry) || matches(entry, "*.safetensors") ||
                     same_entry(entry, complete) ||
                     same_entry(entry, tree_find(sweep->before, entry->path)) ||
                     (is_log(entry) && strncmp(entry->bytes, complete->bytes, entry->size) == 0);
        expect(sweep, whole, "%s is partial, wrong or temporary", entry->path);
    }
    expect(sweep, newest_step(sweep, tree) >= newest_step(sweep, sweep->before), "%s",
           "a checkpoint was lost");
    for (int i = 0; i < sweep->before.count; i++) {
        const TreeEntry *entry = &sweep->before.entries[i];
        const TreeEntry *now = tree_find(tree, entry->path);
        expect(sweep,
               matches(entry, "*/step-*") || (now && (!is_log(entry) || now->size >= entry->size)),
               "%s was lost or cut", entry->path);
    }
}

static void check_results(const Sweep *sweep, Tree tree) {
    for (int i = 0; i < sweep->after.count; i++) {
        const TreeEntry *entry = &sweep->after.entries[i];
        expect(sweep, has_times(entry) || same_entry(entry, tree_find(tree, entry->path)),
               "%s is missing or wrong", entry->path);
    }
}

static void check_recovery(Sweep *sweep, Pool *pool, Tree tree) {
    const char *state = "";
    for (int i = 0; i < tree.count; i++)
        if (!matches(&tree.entries[i], "*/events.out.*"))
            state = pool_format(pool, "%s %s:%zu", state, tree.entries[i].path,
                                has_times(&tree.entries[i])
                                    ? strstr(tree.entries[i].bytes, "finished") != NULL
                                    : tree.entries[i].size);
    if (json_object_get(sweep->recovered, state))
        return;
    json_object_set_new(sweep->recovered, state, json_true());
    Outcome outcome = run_with_fault(pool, sweep->scenario->recovery, no_fault).outcome;
    expect(sweep, outcome.status == 0, "--resume then says %s", outcome.err);
    check_results(sweep, tree_read(pool));
}

static bool names_cause(const char *errors, int cause) {
    const char *message = strstr(errors, "dettrain: ");
    return message && (cause == ENOMEM ? strstr(message, "memory") || strstr(message, "no room")
                                       : strstr(message, strerror(cause)) != NULL);
}

// Returns whether the command went on to the end.
static bool try_fault(Sweep *sweep, Injection fault) {
    Pool pool = {0};
    tree_restore(sweep->before);
    Injected run = run_with_fault(&pool, sweep->scenario->command, fault);
    Outcome outcome = run.outcome;
    Call call = (fault.index < run.call_count ? run : sweep->clean).calls[fault.index];
    snprintf(sweep->fault_text, sizeof sweep->fault_text, "'%s' with %s %ld%s failed",
             sweep->scenario->command, call.name, fault.index,
             fault.lasting ? " and those after it" : "");
    Tree tree = tree_read(&pool);
    check_files_are_whole(sweep, tree);
    if (outcome.status == 0) {
        expect(sweep, strcmp(outcome.out, sweep->clean.outcome.out) == 0, "it printed %.999s",
               outcome.out);
        check_results(sweep, tree);
    } else {
        // With several threads, the calls come in no fixed order.
        int cause = fault.lasting && fault.kind == FAULT_SYSTEM_CALL ? ENOSPC : call.cause;
        bool explained = names_cause(outcome.err, cause) || names_cause(outcome.err, call.cause);
        expect(sweep,
               outcome.status <= ERROR_INPUT && explained && !strstr(outcome.out, "NOT verified"),
               "status %d: %.999s%.999s", outcome.status, outcome.out, outcome.err);
        if (sweep->scenario->recovery)
            check_recovery(sweep, &pool, tree);
    }
    bool ended_at_once = strstr(outcome.err, "dettrain: out of memory\n");
    pool_release(&pool);
    return !ended_at_once;
}

// A sample in which every site is about as likely, however often it is used.
static bool is_sampled(const Injected *clean, long index, TestRandom *random) {
    int alike = 0;
    for (long i = 0; i < clean->call_count; i++)
        alike += clean->calls[i].site == clean->calls[index].site;
    return draw_int(random, 1, alike) <= SAMPLES_PER_SITE;
}

static void sweep_scenario(int index, FaultKind kind) {
    if (!can_inject(kind))
        return;
    Pool *pool = test_pool();
    const Scenario *scenario = &scenarios[index];
    Sweep sweep = {.scenario = scenario, .recovered = json_object()};
    write_inputs();
    if (scenario->setup)
        outcome_of_success(run_with_fault(pool, scenario->setup, no_fault).outcome);
    sweep.before = tree_read(pool);
    sweep.clean =
        run_with_fault(pool, scenario->command, (Injection){kind, -1, false, scenario->spills});
    outcome_of_success(sweep.clean.outcome);
    sweep.after = tree_read(pool);
    ck_assert_int_gt(sweep.clean.call_count, 10);
    TestRandom random = {index};
    const char *wanted = getenv("EVERY_FAULT");
    bool every = wanted && strstr(scenario->command, wanted);
    long runs = 0;
    for (long at = 0; at < sweep.clean.call_count; at++) {
        if (!every && !is_sampled(&sweep.clean, at, &random))
            continue;
        bool went_on = try_fault(&sweep, (Injection){kind, at, false, scenario->spills});
        bool lasts = kind == FAULT_ALLOCATION ? went_on : sweep.clean.calls[at].uses_disk;
        if (lasts)
            try_fault(&sweep, (Injection){kind, at, true, scenario->spills});
        runs += 1 + lasts;
    }
    if (every)
        printf("%6ld runs for %5ld %s of %s\n", runs, sweep.clean.call_count,
               kind == FAULT_ALLOCATION ? "allocations" : "system calls", scenario->command);
    json_decref(sweep.recovered);
}

REPEATED_TEST(any_system_call_may_fail, COUNT_OF(scenarios)) {
    sweep_scenario(_i, FAULT_SYSTEM_CALL);
}

REPEATED_TEST(any_allocation_may_fail, COUNT_OF(scenarios)) {
    sweep_scenario(_i, FAULT_ALLOCATION);
}
