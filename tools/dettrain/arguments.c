#include "tools/dettrain/arguments.h"

#include "runtime/device.h"
#include "runtime/text.h"
#include "runtime/threads.h"
#include "tools/dettrain/models.h"

#include <ctype.h>
#include <getopt.h>
#include <string.h>
#include <unistd.h>

// Values are shifted clear of the characters that getopt_long returns.
enum { VALUE_SHIFT = 8 };
#define LONG_OPTION(name, takes, option)                                                           \
    { name, takes, NULL, (option) << VALUE_SHIFT }

static const struct option long_options[] = {
    LONG_OPTION("device", required_argument, OPTION_DEVICE),
    LONG_OPTION("threads", required_argument, OPTION_THREADS),
    LONG_OPTION("isa", required_argument, OPTION_ISA),
    LONG_OPTION("quiet", no_argument, OPTION_QUIET),
    LONG_OPTION("help", no_argument, OPTION_HELP),
    LONG_OPTION("out", required_argument, OPTION_OUT),
    LONG_OPTION("stop-at", required_argument, OPTION_STOP_AT),
    LONG_OPTION("json", no_argument, OPTION_JSON),
    LONG_OPTION("seconds", required_argument, OPTION_SECONDS),
    LONG_OPTION("profile", no_argument, OPTION_PROFILE),
    LONG_OPTION("resume", no_argument, OPTION_RESUME),
    LONG_OPTION("from", required_argument, OPTION_FROM),
    LONG_OPTION("to", required_argument, OPTION_TO),
    LONG_OPTION("dot", no_argument, OPTION_DOT),
    LONG_OPTION("table", no_argument, OPTION_TABLE),
    LONG_OPTION("alone", no_argument, OPTION_ALONE),
    LONG_OPTION("processes", required_argument, OPTION_PROCESSES),
    {0},
};

static const char *const device_names[] = {"auto", "cpu", "cuda"};

const char **option_names(Pool *pool, unsigned allowed, int *count) {
    const char **names = NULL;
    *count = 0;
    for (const struct option *option = long_options; option->name; option++)
        if (allowed & (unsigned)option->val >> VALUE_SHIFT)
            *POOL_PUSH(pool, names, *count) = option->name;
    return names;
}

static const char **isa_names(Pool *pool, int *count) {
    const char **names = NULL;
    *count = 0;
    *POOL_PUSH(pool, names, *count) = "auto";
    for (int target = 0; target < TARGET_COUNT; target++)
        if (cpu_supports(target))
            *POOL_PUSH(pool, names, *count) = target_name(target);
    return names;
}

bool option_takes_value(Pool *pool, const char *word, const char ***choices, int *count) {
    if (strcmp(word, "--isa") == 0)
        *choices = isa_names(pool, count);
    for (int i = 0; strcmp(word, "--device") == 0 && i < COUNT_OF(device_names); i++)
        *POOL_PUSH(pool, *choices, *count) = device_names[i];
    for (const struct option *option = long_options; option->name; option++)
        if (strcmp(word, pool_format(pool, "--%s", option->name)) == 0)
            return option->has_arg == required_argument;
    return false;
}

static bool parse_device(const char *value, Arguments *arguments, Error *error) {
    int64_t index = 0;
    bool indexed = strncmp(value, "cuda:", 5) == 0 && parse_integer(value + 5, &index) &&
                   index >= 0 && index < 1024;
    int choice = indexed ? DEVICE_CUDA : find_word(value, device_names, COUNT_OF(device_names));
    arguments->device = choice < 0 ? DEVICE_AUTO : choice;
    arguments->gpu_index = (int)index;
    arguments->names_gpu = indexed;
    return choice >= 0 ||
           fail_input(error, "--device %s: expected auto, cpu, cuda or cuda:N", value);
}

static bool parse_isa(Pool *pool, const char *value, Arguments *arguments, Error *error) {
    int count = 0;
    const char **names = isa_names(pool, &count);
    for (int target = 0; target < TARGET_COUNT; target++)
        if (cpu_supports(target) && strcmp(value, target_name(target)) == 0)
            arguments->isa = target;
    return find_word(value, names, count) >= 0 ||
           fail_input(error, "--isa %s: this processor offers %s", value,
                      join_words(pool, names, count, ", "));
}

static bool parse_count(const char *name, const char *value, int64_t low, int64_t high,
                        int64_t *count, Error *error) {
    return (parse_integer(value, count) && *count >= low && *count <= high) ||
           fail_input(error, "--%s %s: expected a whole number from %lld to %lld", name, value,
                      (long long)low, (long long)high);
}

static bool parse_value(Pool *pool, Option option, const char *value, Arguments *arguments,
                        Error *error) {
    int64_t count = 0;
    switch (option) {
    case OPTION_DEVICE:
        return parse_device(value, arguments, error);
    case OPTION_ISA:
        return parse_isa(pool, value, arguments, error);
    case OPTION_THREADS:
        if (!parse_count("threads", value, 1, MOST_THREADS, &count, error))
            return false;
        arguments->threads = (int)count;
        return true;
    case OPTION_PROCESSES:
        if (!parse_count("processes", value, 1, INT32_MAX, &count, error))
            return false;
        arguments->processes.count = (int)count;
        return true;
    case OPTION_OUT:
        arguments->out = value;
        return *value || fail_input(error, "--out needs a path");
    case OPTION_STOP_AT:
        return parse_count("stop-at", value, 0, INT32_MAX, &arguments->stop_at, error);
    case OPTION_FROM:
        return parse_count("from", value, 0, INT32_MAX, &arguments->from, error);
    case OPTION_TO:
        return parse_count("to", value, 0, INT32_MAX, &arguments->to, error);
    case OPTION_SECONDS:
        return (parse_float(value, &arguments->seconds) && arguments->seconds >= 0) ||
               fail_input(error, "--seconds %s: expected a number of seconds", value);
    default:
        return true;
    }
}

static bool fail_unknown_option(Pool *pool, const char *command, const char *word, unsigned allowed,
                                Error *error) {
    int count = 0;
    const char **names = option_names(pool, allowed, &count);
    // The dashes that all options share would make any two short ones look alike.
    const char *closest = closest_word(word + strspn(word, "-"), names, count);
    if (closest)
        return fail_input(error, "%s has no option '%s'; did you mean '--%s'?", command, word,
                          closest);
    return fail_input(error, "%s has no option '%s'; expected one of --%s%s", command, word,
                      join_words(pool, names, count, ", --"),
                      allowed & OPTION_STOP_AT ? ", or a setting such as train.seed=2" : "");
}

const char *shell_word(Pool *pool, const char *word) {
    char *quoted = pool_allocate(pool, strlen(word) + 1, 4);
    char *end = quoted;
    bool plain = *word;
    for (const char *at = word; *at; at++) {
        plain = plain && (isalnum((unsigned char)*at) || strchr("_-+=.,/:@%", *at));
        end = *at == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, at, 1);
    }
    return plain ? word : pool_format(pool, "'%s'", quoted);
}

static const char *command_line(Pool *pool, int count, char *const *words) {
    const char **quoted = POOL_NEW(pool, const char *, count);
    for (int i = 0; i < count; i++)
        quoted[i] = shell_word(pool, words[i]);
    return pool_format(pool, "dettrain %s", join_words(pool, quoted, count, " "));
}

bool parse_arguments(Pool *pool, int count, char **words, unsigned allowed, Arguments *arguments,
                     Error *error) {
    *arguments = (Arguments){.isa = cpu_best_target(),
                             .threads = threads_available(),
                             .typed = command_line(pool, count, words)};
    optind = 0;
    for (int index = 0, found;
         (found = getopt_long(count, words, ":h", long_options, &index)) >= 0;) {
        unsigned option = found == 'h' ? OPTION_HELP : (unsigned)found >> VALUE_SHIFT;
        if (found == ':')
            return fail_input(error, "%s needs a value", words[optind - 1]);
        if (!(option & allowed))
            return fail_unknown_option(pool, words[0],
                                       option ? pool_format(pool, "--%s", long_options[index].name)
                                              : words[optind - 1],
                                       allowed, error);
        arguments->given |= option;
        if (!parse_value(pool, option, optarg, arguments, error))
            return false;
    }
    // A folder such as runs/lr=0.1 is a path, not an override.
    for (int i = optind; i < count; i++) {
        if (allowed & OPTION_OVERRIDES && words[i][strcspn(words[i], "=/")] == '=' &&
            access(words[i], F_OK) != 0)
            *POOL_PUSH(pool, arguments->overrides, arguments->override_count) = words[i];
        else
            *POOL_PUSH(pool, arguments->files, arguments->file_count) = words[i];
    }
    if (allowed & OPTION_MODEL && arguments->file_count && !has_option(arguments, OPTION_HELP))
        arguments->files[0] = model_path(pool, arguments->files[0], error);
    return !error->kind;
}
