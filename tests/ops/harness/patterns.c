#include "tests/ops/harness/patterns.h"

#include "runtime/text.h"

#include <stdlib.h>

const char *draw_text(TestRandom *random, const char *pattern) {
    Pool *pool = test_pool();
    const char *open = strchr(pattern, '{');
    if (!open)
        return pattern;
    const char *close = strchr(open, '}');
    const char *inner = pool_format(pool, "%.*s", (int)(close - open - 1), open + 1);
    const char *dots = strstr(inner, "..");
    int count = 0;
    const char **choices = split_words(pool, inner, "|", &count);
    const char *drawn = dots ? pool_format(pool, "%d",
                                           draw_int(random, (int)strtol(inner, NULL, 10),
                                                    (int)strtol(dots + 2, NULL, 10)))
                             : choices[draw_int(random, 0, count - 1)];
    return pool_format(pool, "%.*s%s%s", (int)(open - pattern), pattern, drawn,
                       draw_text(random, close + 1));
}

void draw_input(TestRandom *random, const char *pattern, TrialSpec *spec) {
    int count = 0;
    const char **words = split_words(test_pool(), draw_text(random, pattern), "x", &count);
    int extents[4] = {0};
    for (int i = 0; i < count; i++)
        extents[i] = (int)strtol(words[i], NULL, 10);
    spec->batch = extents[0];
    spec->input = (Shape){count - 2, count == 4 ? extents[1] : 1,
                          count > 2 ? extents[count - 2] : 1, extents[count - 1]};
}

int draws_factor(void) {
    const char *factor = getenv("DETTRAIN_TEST_DRAWS");
    return factor ? (int)strtol(factor, NULL, 10) : 1;
}
