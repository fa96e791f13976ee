#include "data/features.h"

#include "runtime/maths.h"

#include <stdlib.h>

enum { MOST_CATEGORIES = 4096, MOST_ENCODED = 1 << 20 };

static const char *feature_name(Loader *loader, int feature) {
    if (loader->features.names)
        return pool_format(&loader->pool, "column '%s'", loader->features.names[feature]);
    return pool_format(&loader->pool, "input column %d", feature + 1);
}

static bool fills_gaps(const Loader *loader) {
    return loader->config.table.missing >= MISSING_MEAN;
}

static const float *training_row(Loader *loader, const Samples *train, int position,
                                 Scratch *scratch) {
    return column_raster(loader->store, &train->inputs, samples_index(train, position), scratch)
        .values;
}

// Orders floats as their unsigned keys, and back.
static uint32_t sort_key(float value) {
    return vec_bits(value) ^ (vec_bits(value) >> 31 ? ~0U : 1U << 31);
}
static float key_value(uint32_t key) { return vec_from_bits(key ^ (key >> 31 ? 1U << 31 : ~0U)); }

// Each column's value of a rank, found four bits at a pass, so that no column need fit in memory.
static uint32_t *select_keys(Loader *loader, const Samples *train, int *ranks) {
    int count = loader->features.count;
    uint32_t *keys = POOL_NEW(&loader->pool, uint32_t, count);
    Scratch scratch = {0};
    for (int shift = 28; shift >= 0; shift -= 4) {
        int(*tallies)[16] = allocate(count, sizeof *tallies);
        for (int position = 0; position < train->count; position++) {
            const float *row = training_row(loader, train, position, &scratch);
            for (int i = 0; i < count; i++)
                if (!isnan(row[i]) && (sort_key(row[i]) ^ keys[i]) >> shift < 16)
                    tallies[i][sort_key(row[i]) >> shift & 15]++;
        }
        for (int i = 0; i < count; i++) {
            uint32_t digit = 0;
            for (; digit < 15 && ranks[i] >= tallies[i][digit]; digit++)
                ranks[i] -= tallies[i][digit];
            keys[i] |= digit << shift;
        }
        free(tallies);
    }
    scratch_release(&scratch);
    return keys;
}

static void find_medians(Loader *loader, const Samples *train, const int *present) {
    Features *features = &loader->features;
    int *ranks = POOL_NEW(&loader->pool, int, features->count);
    const uint32_t *middles[2];
    for (int upper = 0; upper < 2; upper++) {
        for (int i = 0; i < features->count; i++)
            ranks[i] = (present[i] - 1 + upper) / 2;
        middles[upper] = select_keys(loader, train, ranks);
    }
    for (int i = 0; i < features->count; i++)
        if (!features->categorical[i])
            features->fills[i] =
                (float)(((double)key_value(middles[0][i]) + key_value(middles[1][i])) / 2);
}

static bool tally_row(Loader *loader, const float *row, double *sums, int *present) {
    Features *features = &loader->features;
    for (int i = 0; i < features->count; i++) {
        if (isnan(row[i]))
            continue;
        present[i]++;
        sums[i] += row[i];
        if (features->categorical[i])
            code_set_add(&loader->pool, &features->categories[i], row[i]);
        if (features->categories[i].count > MOST_CATEGORIES)
            return reject_key(loader, "categorical", "%s has more than %d categories",
                              feature_name(loader, i), MOST_CATEGORIES);
    }
    return true;
}

static bool measure(Loader *loader, const Samples *train) {
    Features *features = &loader->features;
    const TableConfig *config = &loader->config.table;
    double *sums = POOL_NEW(&loader->pool, double, features->count);
    int *present = POOL_NEW(&loader->pool, int, features->count);
    Scratch scratch = {0};
    bool valid = true;
    for (int position = 0; valid && position < train->count; position++)
        valid = tally_row(loader, training_row(loader, train, position, &scratch), sums, present);
    scratch_release(&scratch);
    for (int i = 0; valid && i < features->count; i++) {
        if (!present[i] && (features->categorical[i] || config->missing != MISSING_VALUE))
            return fail_input(
                loader->error,
                "%s: %s has no value in the training rows; choose the inputs with 'columns'",
                train->inputs.stacks[0].file, feature_name(loader, i));
        if (!features->categorical[i])
            features->fills[i] = config->missing == MISSING_MEAN ? (float)(sums[i] / present[i])
                                                                 : config->missing_value;
    }
    if (valid && config->missing == MISSING_MEDIAN)
        find_medians(loader, train, present);
    for (int i = 0; valid && i < features->count; i++)
        if (present[i] < train->count)
            note(loader, "Gaps in %s: %d training rows get %s", feature_name(loader, i),
                 train->count - present[i],
                 features->categorical[i] ? "no category"
                                          : floats_text(&loader->pool, &features->fills[i], 1));
    return valid;
}

static void record(Loader *loader) {
    const Features *features = &loader->features;
    json_t *table =
        json_pack("{si, sb}", "inputs", features->count, "labels", features->beside_labels);
    json_object_set_new(loader->fitted, "table", table);
    if (features->width)
        json_object_set_new(table, "width", json_integer(features->width));
    if (fills_gaps(loader))
        put_floats(table, "fill", features->fills, features->count);
    json_t *names = json_array();
    json_t *categories = json_array();
    for (int i = 0; i < features->count; i++) {
        json_array_append_new(names, features->names ? json_string(features->names[i]) : NULL);
        json_array_append_new(categories, code_set_to_json(&features->categories[i]));
    }
    if (!features->width)
        json_object_set(table, "names", names);
    if (loader->config.table.categorical.count)
        json_object_set(table, "categories", categories);
    json_decref(names);
    json_decref(categories);
}

bool features_fit(Loader *loader, const Samples *train) {
    Features *features = &loader->features;
    bool needs_fitting = loader->config.table.categorical.count || fills_gaps(loader);
    if (!train->inputs.stacks[0].raw)
        return !needs_fitting ||
               reject_key(loader, "train", "'categorical' and 'missing' need a table to train on");
    if (needs_fitting && !measure(loader, train))
        return false;
    for (int i = 0; i < features->count; i++)
        if (features->categorical[i]) {
            code_set_finish(&loader->book, &features->categories[i]);
            if (!check_spellings(loader, &features->categories[i], train->inputs.stacks[0].file))
                return false;
            note(loader, "Categories of %s: %s", feature_name(loader, i),
                 code_set_text(&loader->pool, &features->categories[i]));
        }
    record(loader);
    return true;
}

void features_allocate(Loader *loader, int count, bool named) {
    Pool *pool = &loader->pool;
    loader->features = (Features){.count = count,
                                  .names = named ? POOL_NEW(pool, const char *, count) : NULL,
                                  .categorical = POOL_NEW(pool, bool, count),
                                  .categories = POOL_NEW(pool, CodeSet, count),
                                  .fills = POOL_NEW(pool, float, count)};
}

bool features_restore(Loader *loader) {
    const json_t *table = json_object_get(loader->fitted, "table");
    if (!table)
        return (!loader->config.table.categorical.count && !fills_gaps(loader)) ||
               reject_fitted(loader);
    json_int_t count = json_integer_value(json_object_get(table, "inputs"));
    const json_t *names = json_object_get(table, "names");
    if (count < 1 || count > MOST_COLUMNS)
        return reject_fitted(loader);
    features_allocate(loader, (int)count, names);
    Features *features = &loader->features;
    features->beside_labels = json_is_true(json_object_get(table, "labels"));
    features->width = (int)json_integer_value(json_object_get(table, "width"));
    for (int i = 0; i < count; i++) {
        const json_t *categories = json_array_get(json_object_get(table, "categories"), i);
        features->categorical[i] = json_array_size(categories);
        if (features->categorical[i] &&
            !code_set_from_json(&loader->book, categories, &features->categories[i]))
            return reject_fitted(loader);
        if (names)
            features->names[i] = json_string_value(json_array_get(names, i));
        if (names && !features->names[i])
            return reject_fitted(loader);
    }
    if (loader->config.table.missing == MISSING_VALUE)
        for (int i = 0; i < count; i++)
            features->fills[i] = loader->config.table.missing_value;
    else if (fills_gaps(loader))
        features->fills = get_floats(&loader->pool, table, "fill", features->count);
    return features->fills || reject_fitted(loader);
}

bool given_shape(Loader *loader, const char *file, size_t values, Shape *shape) {
    Extents given = loader->config.shape;
    *shape = (Shape){0, 1, 1, (int)values};
    if (!given.count)
        return true;
    const int *last = &given.values[given.count - 1];
    *shape = (Shape){given.count - 1, given.count > 2 ? last[-2] : 1,
                     given.count > 1 ? last[-1] : 1, *last};
    double size = (double)shape->height * shape->width * shape->channels;
    return size == (double)values ||
           reject_key(loader, "shape", "that is %.0f values, but a sample of %s has %zu", size,
                      file, values);
}

// Returns how many of the row's categories the training rows did not have.
static int encode_row(const Features *features, const float *row, float *out) {
    int unknown = 0;
    for (int i = 0; i < features->count; i++) {
        const CodeSet *set = &features->categories[i];
        if (!features->categorical[i]) {
            *out++ = isnan(row[i]) ? features->fills[i] : row[i];
            continue;
        }
        memset(out, 0, set->count * sizeof *out);
        int place = code_set_find(set, row[i]);
        if (place >= 0)
            out[set->indices[place]] = 1;
        unknown += place < 0 && !isnan(row[i]);
        out += set->count;
    }
    return unknown;
}

typedef struct {
    const Column *from;
    Column to;
    Scratch row, block;
    int unknown, first_unknown;
} Encoding;

static bool encode_stack(Loader *loader, Encoding *encoding, const Stack *stack) {
    Format format = stack->format;
    int block = samples_per_block(format_bytes(format));
    for (int first = stack->first, end = first + stack->count; first < end; first += block) {
        Stack part = stack_part(stack, first, min_int(block, end - first), format);
        float *out = scratch_get(&encoding->block, part.count * format_bytes(format));
        for (int i = 0; i < part.count; i++) {
            Raster row = column_raster(loader->store, encoding->from, first + i, &encoding->row);
            if (!encoding->unknown)
                encoding->first_unknown = first + i;
            encoding->unknown +=
                encode_row(&loader->features, row.values, out + i * shape_size(format.shape));
        }
        if (!loader_add(loader, &encoding->to, part, out))
            return false;
    }
    return true;
}

bool features_encode(Loader *loader, Column *inputs) {
    const Features *features = &loader->features;
    if (!features->count)
        return true;
    size_t values = 0;
    for (int i = 0; i < features->count; i++)
        values += max_int(1, features->categories[i].count);
    if (values > MOST_ENCODED)
        return reject_key(loader, "categorical", "that makes more than %d inputs", MOST_ENCODED);
    bool changes = fills_gaps(loader) || loader->config.table.categorical.count;
    Encoding encoding = {.from = inputs};
    bool valid = true;
    for (int i = 0; valid && i < inputs->stack_count; i++) {
        Stack stack = inputs->stacks[i];
        if (stack.raw) {
            valid = given_shape(loader, stack.file, values, &stack.format.shape);
            stack.original = stack.format.shape;
        }
        if (valid && stack.raw && changes)
            valid = encode_stack(loader, &encoding, &stack);
        else
            column_add(&loader->pool, &encoding.to, stack);
    }
    if (encoding.unknown)
        note(loader,
             "%d cells hold a category that the training rows lack, and get none; the first is in "
             "%s",
             encoding.unknown, column_place(&loader->pool, inputs, encoding.first_unknown));
    scratch_release(&encoding.row);
    scratch_release(&encoding.block);
    *inputs = encoding.to;
    return valid;
}
