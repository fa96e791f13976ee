#include "runtime/processes/job.h"
#include "runtime/text.h"
#include "tools/dettrain/commands.h"
#include "tools/dettrain/completion.h"
#include "tools/dettrain/launched.h"
#include "tools/dettrain/models.h"
#include "tools/dettrain/streams.h"

#include <fenv.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *name, *usage, *summary, *details;
    int fewest_files, most_files;
    unsigned options;
    CommandFunction *run;
    Sharing sharing;
} Command;

// The first is the default.
static const Command commands[] = {
    {"train", "[train] MODEL.cfg [section.key=value ...]", "train; the pairs override the file",
     "  --out DIR         the run's folder (default: the next free runs/MODEL-N)\n"
     "  --stop-at STEP    save a checkpoint at this step and stop\n"
     "  --resume          go on from the folder's latest checkpoint, if it has one\n"
     "\nSIGINT, SIGTERM and SIGUSR1 save a checkpoint, and exit with status 75.\n"
     "\nExamples:\n"
     "  dettrain unet train.seed=2 --out runs/seed-2\n"
     "  dettrain runs/seed-2/model.cfg --resume\n"
     "  mpirun -n 4 dettrain resnet18\n",
     1, 1, OPTION_OUT | OPTION_STOP_AT | OPTION_RESUME | OPTION_OVERRIDES | OPTION_MODEL,
     command_train, ON_ALL_PROCESSES},
    {"plan", "plan MODEL.cfg [section.key=value ...]", "layers, shapes, work, memory and streams",
     "  --json            print JSON\n"
     "  --dot             print the graph for Graphviz\n"
     "  --processes N     the first of N processes that share the batch, with its exchanges\n"
     "\nExamples:\n"
     "  dettrain plan unet train.batch=32\n"
     "  dettrain plan unet --dot | dot -Tsvg > unet.svg\n",
     1, 1, OPTION_JSON | OPTION_DOT | OPTION_PROCESSES | OPTION_OVERRIDES | OPTION_MODEL,
     command_plan, PLANS_FOR_ALL},
    {"eval", "eval CHECKPOINT [data.key=value ...]", "loss and metrics on the val or test data",
     "  --json            print JSON\n"
     "\nExample: dettrain eval runs/unet-1/final.safetensors data.test=images "
     "data.test_labels=masks\n",
     1, 1, OPTION_JSON | OPTION_OVERRIDES, command_eval, ON_FIRST_PROCESS},
    {"predict", "predict CHECKPOINT INPUT... --out PATH", "masks, classes or raw outputs",
     "  --out PATH        a folder for masks, FILE.png for one mask, FILE.csv for classes and\n"
     "                    scores, or FILE.npy for the raw outputs\n"
     "\nAn input is an image, a folder, a list file, an array or a table.\n"
     "\nExamples:\n"
     "  dettrain predict runs/unet-1/final.safetensors images --out masks\n"
     "  dettrain predict runs/cnn-1/final.safetensors a.png b.png --out classes.csv\n",
     2, INT_MAX, OPTION_OUT | OPTION_OVERRIDES, command_predict, ON_FIRST_PROCESS},
    {"inspect", "inspect CHECKPOINT", "check a file, and show its settings and tensors",
     "  --json            print JSON\n"
     "\nExample: dettrain inspect runs/unet-1/final.safetensors\n",
     1, 1, OPTION_JSON, command_inspect, ON_FIRST_PROCESS},
    {"diff", "diff A B", "why two checkpoints or runs differ",
     "\nThe exit status is 0 if they are identical, and 1 if not.\n"
     "\nExample: dettrain diff runs/unet-1 runs/unet-2\n",
     2, 2, 0, command_diff, ON_FIRST_PROCESS},
    {"verify", "verify RUN|CHECKPOINT [data.key=value ...]", "replay a run here, and compare",
     "  --from STEP       start from the run's last checkpoint that is not past this step\n"
     "  --to STEP         stop at this step\n"
     "\nThe exit status is 0 if the replay agrees, and 1 if not.\n"
     "\nExamples:\n"
     "  dettrain verify runs/unet-1\n"
     "  dettrain verify theirs --from 580 data.train=images data.train_labels=masks\n",
     1, 1, OPTION_FROM | OPTION_TO | OPTION_OVERRIDES, command_verify, ON_FIRST_PROCESS},
    {"summary", "summary RUN...", "mean and deviation over seeds",
     "  --json            print JSON\n"
     "\nExample: dettrain summary runs/seed-*\n",
     1, INT_MAX, OPTION_JSON, command_summary, ON_FIRST_PROCESS},
    {"bench", "bench MODEL.cfg [section.key=value ...]", "time whole training steps",
     "  --seconds S       how long to time for (default: 3)\n"
     "  --profile         break a step down by layer and by kernel\n"
     "  --json            print JSON\n"
     "\nExample: dettrain bench resnet18 --threads 4 --profile\n",
     1, 1, OPTION_JSON | OPTION_SECONDS | OPTION_PROFILE | OPTION_OVERRIDES | OPTION_MODEL,
     command_bench, ON_ALL_PROCESSES},
    {"models", "models [NAME]", "list the models that come with it, or print one",
     "\nSuch a name can stand for MODEL.cfg.\n"
     "\nExamples:\n"
     "  dettrain unet\n"
     "  dettrain models unet > my.cfg\n",
     0, 1, 0, command_models, ON_FIRST_PROCESS},
    {"selftest", "selftest", "does this build give the published bytes here?",
     "  --table           print the hashes in the form that the source holds them\n"
     "\nIt tries every instruction set and the GPU, unless --isa or --device names one.\n"
     "\nExample: dettrain selftest --device cuda\n",
     0, 0, OPTION_TABLE, command_selftest, ON_FIRST_PROCESS},
};

static const char common_help[] =
    "Options, none of which changes a result:\n"
    "  --device DEVICE   auto (a usable GPU, else the CPU), cpu, cuda or cuda:N\n"
    "  --threads N       CPU threads (default: the cores that this process may use)\n"
    "  --isa NAME        auto, portable, avx2, avxvnni, avx512 or neon\n"
    "  --quiet           no progress on standard error\n"
    "  --alone           under mpirun or srun, ignore the other processes\n";

static void print_overview(FILE *stream) {
    fputs("dettrain trains neural networks, to the same bytes on any machine.\n\n", stream);
    for (int i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  dettrain %-42s %s\n", commands[i].usage, commands[i].summary);
    fprintf(stream, "\n%s\n'dettrain COMMAND --help' has each command's own options.\n",
            common_help);
}

static const char **command_names(Pool *pool) {
    const char **names = POOL_NEW(pool, const char *, COUNT_OF(commands));
    for (int i = 0; i < COUNT_OF(commands); i++)
        names[i] = commands[i].name;
    return names;
}

static void complete(Pool *pool, int count, char **words) {
    const char **names = command_names(pool);
    int index = count > 1 ? find_word(words[0], names, COUNT_OF(commands)) : -1;
    const Command *command = &commands[index < 0 ? 0 : index];
    int skipped = index >= 0;
    bool helps = count == 2 && strcmp(words[0], "help") == 0;
    unsigned options = command->options | (command->run == command_models ? OPTION_MODEL : 0);
    if (count == 1 || helps)
        offer_words(pool, words[count - 1], "", names, COUNT_OF(commands), "");
    if (!helps)
        complete_arguments(pool, COMMON_OPTIONS | options, words + skipped, count - skipped);
}

// For a word that is no command: should it be taken for a model, or else for a misspelt command?
static bool could_be_model(Pool *pool, const char *word, Error *error) {
    if (strpbrk(word, "./=") || word[0] == '-' || access(word, F_OK) == 0)
        return true;
    int count = 0;
    const char **names = bundled_model_names(pool, &count);
    if (find_word(word, names, count) >= 0)
        return true;
    for (int i = 0; i < COUNT_OF(commands); i++)
        *POOL_PUSH(pool, names, count) = commands[i].name;
    return fail_input(error, "'%s' is neither a command nor a model%s", word,
                      suggestion(pool, word, names, count));
}

static bool run_command(Pool *pool, int count, char **words, Error *error) {
    int index = find_word(words[1], command_names(pool), COUNT_OF(commands));
    if (index < 0 && !could_be_model(pool, words[1], error))
        return false;
    const Command *command = &commands[index < 0 ? 0 : index];
    int skipped = index >= 0;
    words[skipped] = (char *)command->name;

    Arguments arguments;
    if (!parse_arguments(pool, count - skipped, words + skipped, COMMON_OPTIONS | command->options,
                         &arguments, error))
        return false;
    if (has_option(&arguments, OPTION_HELP)) {
        printf("dettrain %s\n  %s\n\n%s%s", command->usage, command->summary, common_help,
               command->details);
        return true;
    }
    if (arguments.file_count > command->most_files)
        return fail_input(error, "unexpected argument '%s'; usage: dettrain %s",
                          arguments.files[command->most_files], command->usage);
    if (arguments.file_count < command->fewest_files)
        return fail_input(error, "usage: dettrain %s", command->usage);
    return run_launched(command->name, command->run, command->sharing, &arguments, error);
}

int main(int count, char **words) {
    // Linking with -ffast-math, or a library that was, would flush subnormals to zero. Threads
    // inherit the mode from here.
    fesetenv(FE_DFL_ENV);
    streams_open();
    if (count < 2) {
        print_overview(stderr);
        return ERROR_INPUT;
    }
    Pool pool = {0};
    Error error = {0};
    bool helps = find_word(words[1], (const char *[]){"--help", "-h", "help"}, 3) >= 0;
    if (helps && count > 2)
        run_command(&pool, 3, (char *[]){words[0], words[2], "--help", NULL}, &error);
    else if (helps)
        print_overview(stdout);
    else if (strcmp(words[1], "--complete") == 0 && count > 2)
        complete(&pool, count - 2, words + 2);
    else if (strcmp(words[1], "--version") == 0)
        puts("dettrain " VERSION);
    else
        run_command(&pool, count, words, &error);
    streams_close(&error);
    if (error.kind != ERROR_NONE && *error.message)
        fprintf(stderr, "dettrain: %s\n", error.message);
    pool_release(&pool);
    job_leave((int)error.kind);
    return (int)error.kind;
}
