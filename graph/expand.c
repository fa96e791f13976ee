// From the lines of a model file to layers: blocks are expanded and names resolved.
#include "graph/graph.h"
#include "runtime/json.h"
#include "runtime/text.h"

#include <string.h>

enum { MOST_LAYERS = 100000, DEEPEST_BLOCKS = 32, LONGEST_NAME = 200, LONGEST_VALUE = 16384 };
// Work is counted in bytes copied or compared, so one limit bounds both time and memory.
enum { MOST_WORK = 64 << 20, COMPARISON_WORK = 4, NAME_WORK = 32, BLOCK_WORK = 256 };

// One use of a block, or the model itself.
typedef struct Scope {
    const struct Scope *outer;
    const Block *block;
    const char *prefix; // of its layers' names
    Settings arguments;
    Layer *input;
    int depth;
    json_t *unnamed; // how many of each op it has named for itself
} Scope;

typedef struct {
    Pool *pool;
    const ModelFile *file;
    Graph *graph;
    json_t *names;  // layer indices by full name
    json_t *blocks; // their indices by name
    Error *error;
    size_t work; // so far
} Expander;

static bool spend(Expander *expander, size_t work, Place place) {
    expander->work += work;
    return expander->work <= MOST_WORK ||
           fail_at(expander->error, place,
                   "the blocks expand to more than %d MiB of names and options", MOST_WORK >> 20);
}

// For a key that is looked up among `count` others.
static size_t key_work(const char *key, int count) {
    return sizeof(Setting) + strlen(key) + (size_t)count * COMPARISON_WORK;
}

static Layer *add_layer(Expander *expander, const char *name, Place place) {
    Graph *graph = expander->graph;
    Layer *layer = POOL_NEW(expander->pool, Layer, 1);
    *layer = (Layer){.name = name, .place = place, .index = graph->layer_count};
    return *POOL_PUSH(expander->pool, graph->layers, graph->layer_count) = layer;
}

static Layer *layer_named(const Expander *expander, const char *name) {
    json_t *index = json_object_get(expander->names, name);
    return index ? expander->graph->layers[json_integer_value(index)] : NULL;
}

static bool bind_name(Expander *expander, const char *name, const Layer *layer, Place place) {
    const Layer *earlier = layer_named(expander, name);
    if (earlier && earlier->op)
        return fail_at(expander->error, place, "the name '%s' is already taken, on line %d", name,
                       earlier->place.line);
    json_object_set_new(expander->names, name, json_integer(layer->index));
    return true;
}

static Layer *resolve(Expander *expander, const Scope *scope, const char *name, Place place) {
    if (strcmp(name, "input") == 0)
        return scope->input;
    for (const Scope *at = scope; at; at = at->outer) {
        const char *full = pool_format(expander->pool, "%s%s", at->prefix, name);
        if (!spend(expander, NAME_WORK + strlen(full), place))
            return NULL;
        Layer *layer = layer_named(expander, full);
        if (layer)
            return layer;
    }
    const char **nearby = NULL;
    int count = 0;
    const char *known = NULL;
    json_t *index = NULL;
    json_object_foreach(expander->names, known, index) {
        if (strncmp(known, scope->prefix, strlen(scope->prefix)) == 0)
            *POOL_PUSH(expander->pool, nearby, count) = known + strlen(scope->prefix);
    }
    const char *closest = closest_word(name, nearby, count);
    fail_at(expander->error, place, "no earlier layer is named '%s'", name);
    if (closest)
        error_append(expander->error, "; did you mean '%s'?", closest);
    return NULL;
}

// The parameter that `text` starts with. The longest wins, so that `1x$k` and `$kx1` both work.
static const Setting *leading_argument(Expander *expander, const Scope *scope, const char *text) {
    const Setting *best = NULL;
    for (int i = 0; i < scope->arguments.given_count; i++) {
        const Setting *argument = &scope->arguments.given[i];
        size_t length = strlen(argument->key);
        expander->work += COMPARISON_WORK + length;
        if (strncmp(text, argument->key, length) == 0 && (!best || length > strlen(best->key)))
            best = argument;
    }
    return best;
}

static bool substitute(Expander *expander, const Scope *scope, Setting *option) {
    char value[LONGEST_VALUE + 1];
    size_t length = 0;
    for (const char *rest = option->value; *rest;) {
        const Setting *argument = *rest == '$' ? leading_argument(expander, scope, rest + 1) : NULL;
        if (*rest == '$' && !argument)
            return fail_at(expander->error, option->place, "'%s' is not a parameter of this %s%s",
                           rest, scope->outer ? "block" : "section",
                           suggestion(expander->pool, rest + 1, scope->arguments.known,
                                      scope->arguments.known_count));
        size_t added = argument ? strlen(argument->value) : 1;
        if (length + added > LONGEST_VALUE)
            return fail_at(expander->error, option->place, "the value of '%s' grows past %d bytes",
                           option->key, LONGEST_VALUE);
        if (argument && !spend(expander, 0, option->place))
            return false;
        memcpy(value + length, argument ? argument->value : rest, added);
        length += added;
        rest += argument ? 1 + strlen(argument->key) : 1;
    }
    option->value = pool_format(expander->pool, "%.*s", (int)length, value);
    return true;
}

static bool read_options(Expander *expander, const Scope *scope, const LayerLine *line,
                         Settings *options) {
    *options = (Settings){.pool = expander->pool, .owner = line->op, .place = line->place};
    for (int i = 0; i < line->option_count; i++) {
        Setting option = line->options[i];
        if ((strchr(option.value, '$') && !substitute(expander, scope, &option)) ||
            !settings_add(options, option, expander->error) ||
            !spend(expander, key_work(option.key, i) + strlen(option.value), line->place))
            return false;
    }
    return true;
}

static const Block *find_block(const Expander *expander, const char *name) {
    json_t *index = json_object_get(expander->blocks, name);
    return index ? &expander->file->blocks[json_integer_value(index)] : NULL;
}

static bool fail_unknown_op(Expander *expander, const LayerLine *line) {
    int op_count = 0;
    int count = 0;
    const char *const *ops = op_names(&op_count);
    const char **names = NULL;
    for (int i = 0; i < op_count; i++)
        *POOL_PUSH(expander->pool, names, count) = ops[i];
    const char *block = NULL;
    json_t *index = NULL;
    json_object_foreach(expander->blocks, block, index) {
        *POOL_PUSH(expander->pool, names, count) = block;
    }
    return fail_at(expander->error, line->place, "unknown op '%s'%s", line->op,
                   suggestion(expander->pool, line->op, names, count));
}

static Layer *expand_scope(Expander *expander, Scope *scope);

static Layer *expand_block(Expander *expander, Scope *scope, Place place) {
    const Block *block = scope->block;
    for (const Scope *at = scope->outer; at; at = at->outer)
        if (at->block == block)
            fail_at(expander->error, place, "block '%s' uses itself", block->name);
    if (scope->depth > DEEPEST_BLOCKS)
        fail_at(expander->error, place, "blocks are nested more than %d deep", DEEPEST_BLOCKS);
    if (block->line_count == 0)
        fail_at(expander->error, block->place, "block '%s' has no layers", block->name);
    spend(expander, BLOCK_WORK + strlen(block->name) + strlen(scope->prefix), place);
    for (int i = 0; i < block->parameter_count && !expander->error->kind; i++) {
        const Setting *parameter = &block->parameters[i];
        spend(expander, key_work(parameter->key, block->parameter_count), place);
        if (parameter->value && !settings_find(&scope->arguments, parameter->key))
            settings_override(&scope->arguments, *parameter);
        settings_require(&scope->arguments, parameter->key);
    }
    if (expander->error->kind || !settings_finish(&scope->arguments, expander->error))
        return NULL;
    return expand_scope(expander, scope);
}

// A line with no name is called after its op: relu_1, relu_2.
static const char *full_name(Expander *expander, const Scope *scope, const LayerLine *line) {
    if (line->name)
        return pool_format(expander->pool, "%s%s", scope->prefix, line->name);
    json_int_t number = json_integer_value(json_object_get(scope->unnamed, line->op)) + 1;
    json_object_set_new(scope->unnamed, line->op, json_integer(number));
    return pool_format(expander->pool, "%s%s_%d", scope->prefix, line->op, (int)number);
}

static bool check_line(Expander *expander, const LayerLine *line, const Op *op, const char *name) {
    int count = max_int(1, line->input_count);
    int fewest = op ? op->fewest_inputs : 1;
    int most = op ? op->most_inputs : 1;
    if (count < fewest || count > most)
        return fail_at(expander->error, line->place, "%s takes %s%d input%s, but has %d", line->op,
                       fewest == most   ? ""
                       : count < fewest ? "at least "
                                        : "at most ",
                       count < fewest ? fewest : most, most == 1 ? "" : "s", count);
    if (line->name &&
        (strcmp(line->name, "input") == 0 || strcmp(line->name, "label") == 0 ||
         strncmp(name, "optimizer.", strlen("optimizer.")) == 0 || strcmp(name, "optimizer") == 0))
        return fail_at(expander->error, line->place, "the name '%s' is reserved", line->name);
    if (strlen(name) > LONGEST_NAME)
        return fail_at(expander->error, line->place, "a name is longer than %d bytes",
                       LONGEST_NAME);
    if (expander->graph->layer_count >= MOST_LAYERS)
        return fail_at(expander->error, line->place, "the model has more than %d layers",
                       MOST_LAYERS);
    return true;
}

static bool resolve_like(Expander *expander, const Scope *scope, Layer *layer) {
    const Setting *like = layer->op->takes_like ? settings_find(&layer->options, "like") : NULL;
    if (!like)
        return true;
    layer->like = resolve(expander, scope, like->value, layer->place);
    if (layer->like)
        settings_record(&layer->options, "like", layer->like->name);
    return layer->like != NULL;
}

static Layer *expand_line(Expander *expander, const Scope *scope, const LayerLine *line,
                          Layer *previous) {
    // A block hides an op of its name, so that adding an op never breaks a model file.
    const Block *block = find_block(expander, line->op);
    const Op *op = block ? NULL : find_op(line->op);
    if (!op && !block) {
        fail_unknown_op(expander, line);
        return NULL;
    }
    const char *name = full_name(expander, scope, line);
    Settings options;
    if (!check_line(expander, line, op, name) || !read_options(expander, scope, line, &options))
        return NULL;
    int input_count = max_int(1, line->input_count);
    Layer **inputs = POOL_NEW(expander->pool, Layer *, input_count);
    for (int i = 0; i < input_count; i++) {
        inputs[i] =
            line->input_count ? resolve(expander, scope, line->inputs[i], line->place) : previous;
        if (!inputs[i])
            return NULL;
    }
    Layer *layer = NULL;
    if (block) {
        const char *prefix = pool_format(expander->pool, "%s.", name);
        Scope inner = {scope, block, prefix, options, inputs[0], scope->depth + 1, NULL};
        layer = expand_block(expander, &inner, line->place);
    } else {
        layer = add_layer(expander, name, line->place);
        layer->op = op;
        layer->inputs = inputs;
        layer->input_count = input_count;
        layer->options = options;
        if (!resolve_like(expander, scope, layer))
            return NULL;
        expander->graph->real_labels &= op->real_labels || !op->loss_terms;
        expander->graph->independent |= op->independent;
    }
    return layer && bind_name(expander, name, layer, line->place) ? layer : NULL;
}

static Layer *expand_scope(Expander *expander, Scope *scope) {
    scope->unnamed = json_object();
    Layer *previous = scope->input;
    for (int i = 0; i < scope->block->line_count && previous; i++)
        previous = expand_line(expander, scope, &scope->block->lines[i], previous);
    json_decref(scope->unnamed);
    return previous;
}

Graph *graph_expand(Pool *pool, const ModelFile *file, Error *error) {
    Expander expander = {pool,  file, POOL_NEW(pool, Graph, 1), json_object(), json_object(),
                         error, 0};
    for (int i = 0; i < file->block_count; i++)
        json_object_set_new(expander.blocks, file->blocks[i].name, json_integer(i));
    expander.graph->real_labels = true;
    Place place = file->data.place;
    Scope model = {
        .block = &file->model, .prefix = "", .input = add_layer(&expander, "input", place)};
    bind_name(&expander, "input", model.input, place);
    bind_name(&expander, "label", add_layer(&expander, "label", place), place);
    bool expanded = expand_scope(&expander, &model) != NULL;
    json_decref(expander.names);
    json_decref(expander.blocks);
    return expanded ? expander.graph : NULL;
}
