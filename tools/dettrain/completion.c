#include "tools/dettrain/completion.h"

#include "data/dataset.h"
#include "graph/train_options.h"
#include "tools/dettrain/arguments.h"
#include "tools/dettrain/models.h"

#include <stdio.h>
#include <string.h>

void offer_words(Pool *pool, const char *typed, const char *prefix, const char *const *words,
                 int count, const char *suffix) {
    for (int i = 0; i < count; i++) {
        const char *word = pool_format(pool, "%s%s%s", prefix, words[i], suffix);
        if (strncmp(word, typed, strlen(typed)) == 0)
            puts(word);
    }
}

// The readers of an empty section ask for every key before they refuse it.
static void offer_keys(Pool *pool, const char *typed) {
    Settings train = {.pool = pool, .owner = ""};
    Settings data = train;
    read_train_options(&train, &(TrainOptions){0}, &(Error){0});
    dataset_close(dataset_open(&data, (DatasetOptions){.quiet = true}, &(Error){0}));
    offer_words(pool, typed, "data.", data.known, data.known_count, "=");
    offer_words(pool, typed, "train.", train.known, train.known_count, "=");
}

void complete_arguments(Pool *pool, unsigned allowed, char *const *words, int count) {
    const char *typed = words[count - 1];
    const char **offered = NULL;
    int offers = 0;
    if (count > 1 && option_takes_value(pool, words[count - 2], &offered, &offers)) {
        offer_words(pool, typed, "", offered, offers, "");
    } else if (*typed == '-') {
        offered = option_names(pool, allowed, &offers);
        offer_words(pool, typed, "--", offered, offers, "");
    } else if (count == 1 && allowed & OPTION_MODEL) {
        offered = bundled_model_names(pool, &offers);
        offer_words(pool, typed, "", offered, offers, "");
    } else if (count > 1 && allowed & OPTION_OVERRIDES && strchr(typed, '.')) {
        offer_keys(pool, typed);
    }
}
