#include "runtime/text.h"
#include "runtime/threads.h"
#include "tools/dettrain/commands.h"

#include <errno.h>
#include <fenv.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define VERSION "0.1.0"

typedef struct {
    const char *name, *usage, *summary, *details;
    int fewest_files, most_files;
    unsigned options;
    bool (*run)(const Arguments *arguments, Error *error);
} Command;

// The first is the default.
static const Command commands[] = {
    {"train", "[train] MODEL.cfg [section.key=value ...]", "train; the pairs override the file",
     "  --out DIR         the run's folder (default: the next free runs/MODEL-N)\n"
     "  --stop-at STEP    save a checkpoint at this step and stop\n"
     "\nExample: dettrain models/unet.cfg train.seed=2 --out runs/seed-2\n",
     1, 1, OPTION_OUT | OPTION_STOP_AT, command_train},
    {"plan", "plan MODEL.cfg [section.key=value ...]", "layers, shapes, work, memory and streams",
     "  --json            print JSON\n"
     "\nExample: dettrain plan models/unet.cfg train.batch=32\n",
     1, 1, OPTION_JSON, command_plan},
    {"eval", "eval CHECKPOINT [data.key=value ...]", "loss and metrics on the val or test data",
     "  --json            print JSON\n"
     "\nExample: dettrain eval runs/unet-1/final.safetensors data.test=images "
     "data.test_labels=masks\n",
     1, 1, OPTION_JSON, command_eval},
    {"bench", "bench MODEL.cfg [section.key=value ...]", "time whole training steps",
     "  --seconds S       how long to time for (default: 3)\n"
     "  --profile         break a step down by layer and by kernel\n"
     "  --json            print JSON\n"
     "\nExample: dettrain bench models/resnet18.cfg --threads 4 --profile\n",
     1, 1, OPTION_JSON | OPTION_SECONDS | OPTION_PROFILE, command_bench},
};

static const char common_help[] =
    "Options, none of which changes a result:\n"
    "  --device DEVICE   auto (a usable GPU, else the CPU), cpu, cuda or cuda:N\n"
    "  --threads N       CPU threads (default: the cores that this process may use)\n"
    "  --isa NAME        auto, portable, avx2 or avx512\n"
    "  --quiet           no progress on standard error\n";

static void print_overview(FILE *stream) {
    fputs("dettrain trains neural networks, to the same bytes on any machine.\n\n", stream);
    for (int i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  dettrain %-42s %s\n", commands[i].usage, commands[i].summary);
    fprintf(stream, "\n%s\n'dettrain COMMAND --help' has each command's own options.\n",
            common_help);
}

static bool run_command(Pool *pool, int count, char **words, Error *error) {
    const char *names[COUNT_OF(commands)];
    for (int i = 0; i < COUNT_OF(commands); i++)
        names[i] = commands[i].name;
    int index = find_word(words[1], names, COUNT_OF(names));
    if (index < 0 && !strpbrk(words[1], "./=") && words[1][0] != '-' && access(words[1], F_OK) != 0)
        return fail_input(error, "'%s' is neither a command nor a file%s", words[1],
                          suggestion(pool, words[1], names, COUNT_OF(names)));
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
    threads_use(arguments.threads);
    return command->run(&arguments, error);
}

int main(int count, char **words) {
    // Linking with -ffast-math, or a library that was, would flush subnormals to zero. Threads
    // inherit the mode from here.
    fesetenv(FE_DFL_ENV);
    if (count < 2) {
        print_overview(stderr);
        return ERROR_INPUT;
    }
    Pool pool = {0};
    Error error = {0};
    if (find_word(words[1], (const char *[]){"--help", "-h", "help"}, 3) >= 0)
        print_overview(stdout);
    else if (strcmp(words[1], "--version") == 0)
        puts("dettrain " VERSION);
    else
        run_command(&pool, count, words, &error);
    if (fflush(stdout) != 0 || ferror(stdout))
        fail(&error, "cannot write the results: %s", strerror(errno));
    if (error.kind != ERROR_NONE && *error.message)
        fprintf(stderr, "dettrain: %s\n", error.message);
    pool_release(&pool);
    return (int)error.kind;
}
