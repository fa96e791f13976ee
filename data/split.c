// Cutting a validation set out of the training data.
#include "data/state.h"

#include <stdlib.h>

// Samples of one class form a stratum, and so do ignored ones. Without classes there is one.
typedef struct {
    int *of_sample;
    int *sizes, *quotas;
    int count;
} Strata;

static Strata make_strata(Dataset *dataset, Pool *pool) {
    const Column *labels = &dataset->splits[SPLIT_TRAIN].labels;
    bool by_class = dataset->classes.indexed && labels->stacks[0].format.shape.axes == 0;
    Strata strata = {.count = by_class ? dataset->classes.set.count + 1 : 1};
    strata.of_sample = POOL_NEW(pool, int, labels->count);
    strata.sizes = POOL_NEW(pool, int, strata.count);
    strata.quotas = POOL_NEW(pool, int, strata.count);
    for (int i = 0; i < labels->count; i++) {
        float class = -1;
        if (by_class)
            view_label(dataset, labels, i, whole_view(ONE_FLOAT.shape), 0, &class);
        strata.of_sample[i] = (int)class + 1;
        strata.sizes[strata.of_sample[i]]++;
    }
    return strata;
}

// Rounding the running total makes the quotas add up. A class keeps one sample for training.
static void set_quotas(Strata *strata, int total, int wanted) {
    int64_t seen = 0;
    int given = 0;
    for (int i = 0; i < strata->count; i++) {
        seen += strata->sizes[i];
        int due = (int)((2 * seen * wanted + total) / (2 * (int64_t)total)) - given;
        strata->quotas[i] = max_int(0, min_int(due, strata->sizes[i] - 1));
        given += strata->quotas[i];
    }
}

static bool check_tail(Dataset *dataset, Strata strata, int total, int wanted) {
    for (int i = total - wanted; i < total; i++) {
        int stratum = strata.of_sample[i];
        if (--strata.sizes[stratum] == 0 && stratum > 0)
            return reject_key(&dataset->loader, "split",
                              "the last %d samples hold all of class %s; use split=random", wanted,
                              dataset->classes.set.names[stratum - 1]);
    }
    return true;
}

bool split_samples(Dataset *dataset) {
    Loader *loader = &dataset->loader;
    const DataConfig *config = &loader->config;
    Samples *train = &dataset->splits[SPLIT_TRAIN];
    Samples *val = &dataset->splits[SPLIT_VAL];
    int total = train->count;
    // The margin keeps a half, such as 0.35 of 10, from falling short by the fraction's rounding.
    int wanted = (int)(total * (double)config->val_split * (1 + 0x1p-23) + 0.5);
    Pool pool = {0};
    Strata strata = make_strata(dataset, &pool);
    bool valid =
        !config->split_tail || wanted >= total || check_tail(dataset, strata, total, wanted);
    set_quotas(&strata, total, wanted);
    RandomKey key = random_key(config->split_seed, "split");
    int *kept = POOL_NEW(&loader->pool, int, total);
    int *taken = POOL_NEW(&loader->pool, int, wanted);
    *val = (Samples){train->inputs, train->labels, taken, 0};
    train->chosen = kept;
    train->count = 0;
    for (int i = 0; valid && i < total; i++) {
        int stratum = strata.of_sample[i];
        uint32_t draw = random_below(random_bits(key, 0, i).word[0], strata.sizes[stratum]--);
        bool take = config->split_tail ? i >= total - wanted : (int)draw < strata.quotas[stratum];
        strata.quotas[stratum] -= take;
        *(take ? &taken[val->count++] : &kept[train->count++]) = i;
    }
    pool_release(&pool);
    return valid && ((val->count > 0 && wanted < total) ||
                     reject_key(loader, "val_split", "of %d samples, that leaves none for %s",
                                total, wanted < total ? "validation" : "training"));
}
