#include "graph/model_file.h"

#include "runtime/files.h"
#include "runtime/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum { LARGEST_FILE = 4 << 20, LONGEST_LINE = 16384, MOST_BLOCKS = 1024 };

static const char blanks[] = " \t";
static const char *const section_names[] = {"data", "train", "model", "block"};

typedef struct {
    Pool *pool;
    ModelFile *file;
    Error *error;
    Place place;
    const char *folder;
    Settings *settings; // the open section, if it holds settings
    Block *block;       // or if it holds layers
} Parser;

static char *trim(char *text) {
    text += strspn(text, blanks);
    for (char *end = text + strlen(text); end > text && strchr(blanks, end[-1]);)
        *--end = '\0';
    return text;
}

// In a setting, a # inside quotes or inside a word is text, since paths may hold one.
static char *setting_value(char *text) {
    char *value = text + strspn(text, blanks);
    char *closing = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    if (closing && strchr("#", closing[1 + strspn(closing + 1, blanks)])) {
        *closing = '\0';
        return value + 1;
    }
    for (char *hash = strchr(text, '#'); hash; hash = strchr(hash + 1, '#'))
        if (hash > text && strchr(blanks, hash[-1]))
            *hash = '\0';
    return trim(text);
}

static bool parse_setting(Parser *parser, char *line) {
    char *equals = line + strcspn(line, "=#");
    if (*equals != '=' || equals == line)
        return fail_at(parser->error, parser->place, "expected 'key = value' in %s, but found '%s'",
                       parser->settings->owner, line);
    *equals = '\0';
    Setting setting = {trim(line), setting_value(equals + 1), parser->place, parser->folder};
    if (!*setting.value)
        return fail_at(parser->error, parser->place, "'%s' has no value", setting.key);
    return settings_add(parser->settings, setting, parser->error);
}

// Words, with each = as a word of its own so that spaces around it do not matter.
static const char **split_tokens(Pool *pool, const char *line, int *count) {
    char *spaced = pool_allocate(pool, strlen(line) + 1, 3);
    for (char *end = spaced; *line; line++) {
        if (*line == '=')
            end = stpcpy(end, " = ");
        else
            *end++ = *line;
    }
    return split_words(pool, spaced, blanks, count);
}

static bool is_equals(const char *const *tokens, int count, int index) {
    return index < count && strcmp(tokens[index], "=") == 0;
}

// Reads "word ... key=value ...". A word becomes a Setting with no value.
static bool parse_items(Parser *parser, const char *const *tokens, int count, Setting **items,
                        int *item_count) {
    for (int i = 0; i < count; i++) {
        Setting item = {.key = tokens[i], .place = parser->place, .folder = parser->folder};
        if (is_equals(tokens, count, i))
            return fail_at(parser->error, parser->place, "an '=' has no key before it");
        // Commas may separate words. The last of them is the key, if an = follows.
        bool keyed = is_equals(tokens, count, i + 1);
        int word_count = 0;
        const char **words = split_words(parser->pool, tokens[i], ",", &word_count);
        for (int j = 0; j < word_count; j++) {
            item.key = words[j];
            if (!keyed || j + 1 < word_count)
                *POOL_PUSH(parser->pool, *items, *item_count) = item;
        }
        if (keyed) {
            if (i + 2 == count || is_equals(tokens, count, i + 2) ||
                is_equals(tokens, count, i + 3))
                return fail_at(parser->error, parser->place, "'%s' has no value", item.key);
            char *value = pool_format(parser->pool, "%s", tokens[i += 2]);
            if (value[strlen(value) - 1] == ',')
                value[strlen(value) - 1] = '\0';
            item.value = value;
            *POOL_PUSH(parser->pool, *items, *item_count) = item;
        }
    }
    return true;
}

static bool check_name(Parser *parser, const char *name) {
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_.-", *at))
            return fail_at(parser->error, parser->place,
                           "'%s' is not a name: use ASCII letters, digits, '_', '-' and '.'", name);
    return true;
}

static bool parse_layer(Parser *parser, const char *line) {
    int count = 0;
    const char **tokens = split_tokens(parser->pool, line, &count);
    int op = is_equals(tokens, count, 1) ? 2 : 0;
    if (op >= count || is_equals(tokens, count, op) || is_equals(tokens, count, op + 1))
        return fail_at(parser->error, parser->place,
                       "expected '[name =] op [inputs] [key=value ...]', but found '%s'", line);
    LayerLine layer = {.place = parser->place, .name = op ? tokens[0] : NULL, .op = tokens[op]};
    Setting *items = NULL;
    int item_count = 0;
    if ((layer.name && !check_name(parser, layer.name)) ||
        !parse_items(parser, tokens + op + 1, count - op - 1, &items, &item_count))
        return false;
    for (int i = 0; i < item_count; i++) {
        if (items[i].value)
            *POOL_PUSH(parser->pool, layer.options, layer.option_count) = items[i];
        else if (layer.option_count)
            return fail_at(parser->error, parser->place,
                           "'%s' follows an option: inputs come first, and a value has no spaces",
                           items[i].key);
        else
            *POOL_PUSH(parser->pool, layer.inputs, layer.input_count) = items[i].key;
    }
    *POOL_PUSH(parser->pool, parser->block->lines, parser->block->line_count) = layer;
    return true;
}

static bool open_block(Parser *parser, const char *const *tokens, int count) {
    ModelFile *file = parser->file;
    if (count == 0)
        return fail_at(parser->error, parser->place, "expected [block NAME PARAMETER ...]");
    if (file->block_count == MOST_BLOCKS)
        return fail_at(parser->error, parser->place, "more than %d blocks", MOST_BLOCKS);
    for (int i = 0; i < file->block_count; i++)
        if (strcmp(file->blocks[i].name, tokens[0]) == 0)
            return fail_at(parser->error, parser->place, "block '%s' is already defined on line %d",
                           tokens[0], file->blocks[i].place.line);
    Block *block = parser->block = POOL_PUSH(parser->pool, file->blocks, file->block_count);
    *block = (Block){.place = parser->place, .name = tokens[0]};
    return check_name(parser, block->name) &&
           parse_items(parser, tokens + 1, count - 1, &block->parameters, &block->parameter_count);
}

static bool open_section(Parser *parser, char *line) {
    ModelFile *file = parser->file;
    char *closing = line + strlen(line) - 1;
    int count = 0;
    if (*closing != ']')
        return fail_at(parser->error, parser->place, "a section heading must end with ']'");
    const char **tokens = split_tokens(
        parser->pool, pool_format(parser->pool, "%.*s", (int)(closing - line - 1), line + 1),
        &count);
    const char *name = count ? tokens[0] : "";
    parser->block = strcasecmp(name, "model") == 0 ? &file->model : NULL;
    parser->settings = strcasecmp(name, "data") == 0    ? &file->data
                       : strcasecmp(name, "train") == 0 ? &file->train
                                                        : NULL;
    if (strcasecmp(name, "block") == 0)
        return open_block(parser, tokens + 1, count - 1);
    if ((!parser->block && !parser->settings) || count > 1)
        return fail_at(parser->error, parser->place, "unknown section %s%s", line,
                       suggestion(parser->pool, name, section_names, COUNT_OF(section_names)));
    Place *place = parser->block ? &parser->block->place : &parser->settings->place;
    if (place->line)
        return fail_at(parser->error, parser->place, "%s already stands on line %d", line,
                       place->line);
    *place = parser->place;
    return true;
}

static bool parse_line(Parser *parser, const char *written) {
    char *line = trim(pool_format(parser->pool, "%s", written));
    bool parsed = true;
    if (*line == '[' || parser->block)
        line = trim(strsep(&(char *){line}, "#"));
    if (*line == '[')
        parsed = open_section(parser, line);
    else if (strchr("#;", *line))
        parsed = true;
    else if (parser->settings)
        parsed = parse_setting(parser, line);
    else if (parser->block)
        parsed = parse_layer(parser, line);
    else
        parsed = fail_at(parser->error, parser->place,
                         "expected a section such as [data], [train] or [model] first");
    if (parser->block)
        *POOL_PUSH(parser->pool, parser->file->layer_text, parser->file->layer_text_count) =
            written;
    return parsed;
}

// Text pasted from a web page or a paper has no-break spaces.
static void use_plain_spaces(char *text) {
    char *to = text;
    for (const char *from = text; *from; from++) {
        bool no_break = strncmp(from, "\xC2\xA0", 2) == 0;
        from += no_break;
        *to++ = no_break ? ' ' : *from;
    }
    *to = '\0';
}

bool model_file_parse(Pool *pool, const char *path, const char *text, ModelFile *file,
                      Error *error) {
    Place whole = {.file = path};
    *file = (ModelFile){.path = path,
                        .data = {.pool = pool, .owner = "[data]", .place = whole},
                        .train = {.pool = pool, .owner = "[train]", .place = whole},
                        .model = {.place = whole, .name = "model"}};
    Parser parser = {pool, file, error, whole, parent_folder(pool, path), NULL, NULL};
    char *rest = pool_format(pool, "%s", text + (strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0));
    use_plain_spaces(rest);
    while (*rest) {
        char *line = rest;
        size_t length = strcspn(line, "\r\n");
        rest += length + (strncmp(line + length, "\r\n", 2) == 0 ? 2 : line[length] != '\0');
        line[length] = '\0';
        parser.place.line++;
        if (length > LONGEST_LINE)
            return fail_at(error, parser.place, "the line is longer than %d bytes", LONGEST_LINE);
        if (!parse_line(&parser, line))
            return false;
    }
    if (file->model.line_count == 0)
        return fail_at(error, file->model.place, "there is no [model] section with layers");
    return true;
}

bool model_file_read(Pool *pool, const char *path, ModelFile *file, Error *error) {
    size_t size = 0;
    const char *text = read_file(pool, path, LARGEST_FILE, &size, error);
    if (text && strlen(text) != size)
        return fail_input(
            error,
            "%s: not a model file, which is UTF-8 text; if it is one in UTF-16, save it as UTF-8",
            path);
    return text && model_file_parse(pool, path, text, file, error);
}

bool model_file_override(ModelFile *file, const char *assignment, Error *error) {
    Pool *pool = file->data.pool;
    Place place = {.file = "command line"};
    char *value = pool_format(pool, "%s", assignment);
    char *key = strsep(&value, "=");
    const char *section = strsep(&key, ".");
    int index = find_word(section, section_names, 2);
    if (!value || !key)
        return fail_at(error, place, "expected data.KEY=VALUE or train.KEY=VALUE, but found '%s'",
                       assignment);
    if (index < 0)
        return fail_at(error, place, "'%s' names no section of settings%s", assignment,
                       suggestion(pool, section, section_names, 2));
    if (strpbrk(value, "\r\n") || (strchr(value, '"') && strchr(value, '\'')))
        return fail_at(error, place, "the value of %s cannot be written in a model file", key);
    settings_override(index == 0 ? &file->data : &file->train,
                      (Setting){.key = key, .value = value, .place = place});
    return true;
}

char *settings_text(Pool *pool, const Setting *settings, int count) {
    const char **lines = POOL_NEW(pool, const char *, count);
    for (int i = 0; i < count; i++) {
        const char *value = settings[i].value;
        bool bare = strcmp(setting_value(pool_format(pool, " %s", value)), value) == 0;
        const char *quote = bare ? "" : strchr(value, '"') ? "'" : "\"";
        lines[i] =
            *value ? pool_format(pool, "%s = %s%s%s\n", settings[i].key, quote, value, quote) : "";
    }
    return join_words(pool, lines, count, "");
}

static char *rerun_section(Pool *pool, Settings *section) {
    Setting *settings = pool_copy(pool, section->given, section->given_count * sizeof *settings);
    for (Setting *setting = settings; setting < settings + section->given_count; setting++) {
        if (find_word(setting->key, section->path_keys, section->path_key_count) < 0)
            continue;
        const char *path = settings_path(section, setting->key);
        const char *absolute = real_path(pool, path);
        setting->value = absolute ? absolute : path;
    }
    return pool_format(pool, "%s\n%s\n", section->owner,
                       settings_text(pool, settings, section->given_count));
}

char *model_file_rerun_text(Pool *pool, ModelFile *file) {
    return pool_format(pool, "%s%s%s\n", rerun_section(pool, &file->data),
                       rerun_section(pool, &file->train),
                       join_words(pool, file->layer_text, file->layer_text_count, "\n"));
}
