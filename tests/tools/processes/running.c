// Starting, stopping and failing as a job.
#include "runtime/threads.h"
#include "tests/tools/processes/mpirun.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

MPI_TEST(a_run_resumes_on_any_number_of_processes, 1) {
    test_text_file("m.cfg",
                   edited(tiny_unet, "[train]\n", "[train]\neval_every=3\nbest=val_loss\n"));
    succeeds("m.cfg --out whole");
    outcome_of_success(mpirun("-n 3 @ m.cfg --out broken --stop-at 4"));
    succeeds("broken/model.cfg --resume --stop-at 8");
    // Only the first process needs to see the folder.
    outcome_of_success(mpirun("-n 1 @ m.cfg --out broken --resume : -n 2 @ m.cfg --out absent"));
    assert_same_job("whole", "broken");
    ck_assert(same_bytes("whole/best.safetensors", "broken/best.safetensors"));
    ck_assert(!file_exists("absent"));
}

static const char endless[] = "m.cfg train.steps=1e8 train.save_every=2";

// Each process leaves its id in the file pid-RANK.
static Process start_endless(void) {
    test_text_file("m.cfg", tiny_classifier);
    test_text_file("start", "echo $$ >pid-$OMPI_COMM_WORLD_RANK\nexec \"$@\"\n");
    Process job = mpirun_start(pool_format(test_pool(), "-n 3 sh start @ %s --out job", endless));
    while (!file_exists("job/step-000004.safetensors"))
        usleep(1000);
    return job;
}

static pid_t id_of(int rank) {
    return (pid_t)strtol(contents_of(pool_format(test_pool(), "pid-%d", rank), NULL), NULL, 10);
}

static void assert_it_resumes(void) {
    int steps = 3;
    for (const char *at = contents_of("job/trace.txt", NULL); *at; at++)
        steps += *at == '\n';
    succeeds("%s --out whole --stop-at %d", endless, steps);
    Outcome resumed = dettrain("%s --out job --resume --stop-at %d", endless, steps);
    assert_contains(outcome_of_failure(resumed, 0), "resuming at step");
    ck_assert(!strstr(resumed.err, "passing over"));
    const char *name = pool_format(test_pool(), "whole/step-%06d.safetensors", steps);
    ck_assert(same_bytes(name, edited(name, "whole", "job")));
    ck_assert(same_bytes("whole/trace.txt", "job/trace.txt"));
}

MPI_TEST(a_signal_to_mpirun_or_to_any_process_saves_first, 2) {
    Process job = start_endless();
    kill(_i ? id_of(2) : job.id, _i ? SIGTERM : SIGUSR1);
    assert_contains(only_message(outcome_of_failure(dettrain_finish(job), 75)),
                    _i ? "stopped by SIGTERM" : "stopped by SIGUSR1");
    assert_contains(contents_of("job/run.json", NULL), "\"status\": \"stopped\"");
    assert_it_resumes();
}

// A job that lingered would end with the status of mpirun's time limit.
MPI_TEST(a_killed_process_ends_the_job, 2) {
    Process job = start_endless();
    kill(id_of(_i), SIGKILL);
    outcome_of_failure(dettrain_finish(job), 128 + SIGKILL);
    assert_it_resumes();
}

static void write_table(const char *name, int outlier_row) {
    const char *text = "x,y,kind\n";
    for (int i = 0; i < 12; i++)
        text = pool_format(test_pool(), "%s%d%s,%d.5,%s\n", text, 1 + i % 3,
                           i == outlier_row ? "e30" : "", i % 7, i % 2 ? "a" : "b");
    test_text_file(name, text);
}

static void write_table_model(void) {
    write_table("plain.csv", -1);
    write_table("outlier.csv", 11);
    test_text_file("m.cfg", "[data]\ntrain=plain.csv\nval=plain.csv\nlabel=kind\nshuffle=no\n"
                            "normalize=none\n[train]\nsteps=3\nbatch=6\n[model]\n"
                            "dense units=3\nhuge = scale by=1e12\nbatchnorm\n"
                            "out = dense units=2\nsoftmax_xent out label\n");
}

// The outlier falls to the last process. The others first meet a NaN in batch norm.
MPI_TEST(an_overflow_in_one_process_is_reported_as_ever, 2) {
    write_table_model();
    const char *words = _i ? "m.cfg data.val=outlier.csv" : "m.cfg data.train=outlier.csv";
    const char *alone = only_message(exits(1, "%s --out run", words));
    assert_contains(alone, "the output of 'huge'");
    ck_assert_int_eq(rename(test_path("run"), test_path("alone")), 0);
    ck_assert_str_eq(only_message(outcome_of_failure(mpirun("-n 3 @ %s --out run", words), 1)),
                     alone);
    ck_assert(same_bytes("alone/trace.txt", "run/trace.txt"));
    assert_contains(contents_of("run/run.json", NULL), "\"status\": \"failed\"");
}

MPI_TEST(processes_that_differ_refuse_to_start, 1) {
    write_table_model();
    const char *err = outcome_of_failure(
        mpirun_each("m.cfg --out job",
                    (const char *[]){"", "train.lr=0.5", "", "data.val=outlier.csv",
                                     "data.train=absent.csv", NULL}),
        2);
    assert_contains(only_message(err), "3 of the 5 processes cannot train with the first");
    assert_contains(err, "train.lr: the default in process 0, but 0.5 in process 1 on ");
    assert_contains(strstr(err, "the val data: digest"), "in process 3 on ");
    assert_contains(strstr(err, "process 4 on "), "absent.csv");
    ck_assert(!strstr(err, "process 2") && !file_exists("job"));
}

MPI_TEST(more_processes_than_samples_are_refused, 1) {
    test_text_file("m.cfg", tiny_unet);
    assert_contains(only_message(outcome_of_failure(mpirun("-n 3 @ m.cfg train.batch=2"), 2)),
                    "a batch of 2 cannot be shared by 3 processes");
    ck_assert(!file_exists("runs"));
}

// mpirun would hold each of two processes to one core.
MPI_TEST(bench_shares_the_batch_and_the_cores, 2) {
    test_text_file("m.cfg", tiny_unet);
    int count = 1 + _i;
    json_t *results = parsed_json(outcome_of_success(
        mpirun("-n %d @ bench m.cfg --seconds 0 --profile --json --device cpu", count)));
    const char *threads = strstr(json_string_value(json_object_get(results, "device")), ", ");
    ck_assert_int_ge(strtol(threads + 2, NULL, 10), threads_available() / count);
    json_t *plan = parsed_json(succeeds("plan m.cfg --processes %d --json", count));
    json_t *exchanges = json_object_get(results, "exchanges");
    ck_assert_int_eq(exchanges != NULL, count > 1);
    json_object_del(exchanges, "ms_per_step");
    ck_assert(!exchanges || json_equal(exchanges, json_object_get(plan, "exchanges")));
}

// The rest need no MPI: a launcher is known by its variables.
static void pretend_launched(const char *count_variable, const char *rank_variable, int rank) {
    test_text_file("m.cfg", tiny_classifier);
    setenv(count_variable, "2", 1);
    setenv(rank_variable, rank ? "1" : "0", 1);
}

TEST(plan_counts_the_bytes_of_a_step) {
    test_text_file("m.cfg", tiny_classifier);
    json_t *plan = parsed_json(succeeds("plan m.cfg train.batch=9 --processes 3 --json"));
    json_t *exchanges = json_object_get(plan, "exchanges");
    // Of each weight: sums from two processes for a third of them, and floats for the rest.
    int weights = (144 * 9 + 9 * 3) / 3 * (2 * 8 + 2 * 4);
    int ranges = (144 + 9 + 9 + 3) * 4;
    int by_sample = 6 * (9 + 3 + 2 * 2) * 4;
    ck_assert_int_eq(json_integer_value(json_object_get(exchanges, "overlapped_bytes")), weights);
    ck_assert_int_eq(json_integer_value(json_object_get(exchanges, "bytes")),
                     weights + ranges + by_sample + 2 * 12);
    // For each layer its bias, its ranges and two for its weights; the loss twice; the report.
    ck_assert_int_eq(json_integer_value(json_object_get(exchanges, "count")), 2 * 4 + 2 + 1);
    assert_contains(succeeds("plan m.cfg --processes 3"), "11 a step among 3 processes");
}

REPEATED_TEST(a_job_that_cannot_be_joined_is_refused, 2) {
    if (_i) {
        pretend_launched("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", 0);
        setenv("PMIX_RANK", "0", 1);
        test_text_file("libraries/libmpi.so.40", "");
        setenv("LD_LIBRARY_PATH", test_path("libraries"), 1);
    } else {
        pretend_launched("SLURM_STEP_NUM_TASKS", "SLURM_PROCID", 1);
    }
    assert_contains(exits(2, "m.cfg"), _i ? "Open MPI does not load" : "srun --mpi=pmix");
    ck_assert(!file_exists("runs"));
    succeeds("m.cfg --alone");
    ck_assert(file_exists("runs/m-1/final.safetensors"));
}

TEST(other_commands_run_once) {
    test_text_file("m.cfg", tiny_classifier);
    succeeds("m.cfg --out run");
    const char *alone = succeeds("eval run");
    pretend_launched("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", 1);
    ck_assert_str_eq(succeeds("eval run"), "");
    ck_assert_str_eq(succeeds("eval run --alone"), alone);
    pretend_launched("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", 0);
    Outcome first = dettrain("eval run");
    ck_assert_str_eq(outcome_of_success(first), alone);
    assert_contains(first.err, "only the first of the 2 processes");
    assert_contains(succeeds("plan m.cfg"), "among 2 processes");
}
