#include "graph/selection.h"

#include "runtime/text.h"

#include <fnmatch.h>
#include <string.h>

Matcher open_matcher(Settings *train, const char *key, const Selection *selection) {
    return (Matcher){train, key, selection, POOL_NEW(train->pool, bool, selection->count), NULL, 0};
}

static bool outranks(const Selection *selection, int a, int b) {
    if (b < 0)
        return true;
    size_t lengths[] = {strlen(selection->patterns[a]), strlen(selection->patterns[b])};
    return lengths[0] == lengths[1] ? a > b : lengths[0] > lengths[1];
}

int match_name(Matcher *matcher, const char *name) {
    const Selection *selection = matcher->selection;
    Pool *pool = matcher->train->pool;
    int best = -1;
    for (int end = 1; selection->count && name[end - 1]; end++) {
        if (name[end] && name[end] != '.')
            continue;
        const char *prefix = pool_format(pool, "%.*s", end, name);
        *POOL_PUSH(pool, matcher->prefixes, matcher->prefix_count) = prefix;
        for (int i = 0; i < selection->count; i++)
            if (fnmatch(selection->patterns[i], prefix, 0) == 0) {
                matcher->used[i] = true;
                best = outranks(selection, i, best) ? i : best;
            }
    }
    return best;
}

void reject_unused_patterns(const Matcher *matcher) {
    for (int i = 0; i < matcher->selection->count && !matcher->train->problem; i++) {
        const char *pattern = matcher->selection->patterns[i];
        if (!matcher->used[i])
            settings_reject(matcher->train, matcher->key, "no weights are named '%s' or '%s.*'%s",
                            pattern, pattern,
                            suggestion(matcher->train->pool, pattern, matcher->prefixes,
                                       matcher->prefix_count));
    }
}
