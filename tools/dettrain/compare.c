#include "tools/dettrain/compare.h"

#include "runtime/text.h"
#include "runtime/threads.h"

#include <inttypes.h>

bool same_contents(const TensorFile *a, const TensorFile *b) {
    return a->file.size == b->file.size && memcmp(a->file.bytes, b->file.bytes, a->file.size) == 0;
}

const char *extents_text(Pool *pool, const StoredTensor *tensor) {
    const char *words[MOST_STORED_AXES];
    for (int axis = 0; axis < tensor->rank; axis++)
        words[axis] = pool_format(pool, "%" PRId64, tensor->extents[axis]);
    return tensor->rank ? join_words(pool, words, tensor->rank, "x") : "scalar";
}

typedef struct {
    const TensorFile *file;
    const char *where;
    bool damaged;
} Side;

static const char *position_text(Pool *pool, const StoredTensor *tensor, size_t index) {
    const char *words[MOST_STORED_AXES];
    for (int axis = tensor->rank - 1; axis >= 0; index /= tensor->extents[axis--])
        words[axis] = pool_format(pool, "%zu", index % tensor->extents[axis]);
    return join_words(pool, words, tensor->rank, ", ");
}

static float float_at(const unsigned char *bytes, size_t index) {
    float value = 0;
    memcpy(&value, bytes + index * sizeof value, sizeof value);
    return value;
}

static void explain_values(Pool *pool, const StoredTensor *tensor, const unsigned char *a,
                           const unsigned char *b, const Side sides[2]) {
    size_t count = tensor->bytes / sizeof(float);
    size_t differing = 0;
    size_t first = 0;
    double largest = 0;
    double gap_squares = 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        double value = float_at(a, i);
        squares += value * value;
        if (memcmp(a + i * sizeof(float), b + i * sizeof(float), sizeof(float)) == 0)
            continue;
        double gap = fabs(value - float_at(b, i));
        first = differing++ ? first : i;
        largest = gap <= largest || isnan(largest) ? largest : gap;
        gap_squares += gap * gap;
    }
    printf("    %s[%s] is %.9g %s, but %.9g %s\n", tensor->name, position_text(pool, tensor, first),
           (double)float_at(a, first), sides[0].where, (double)float_at(b, first), sides[1].where);
    printf("    %zu of its %zu values differ, by at most %.3g", differing, count, largest);
    if (squares > 0)
        printf("; the relative L2 distance is %.3g", sqrt(gap_squares / squares));
    putchar('\n');
}

static const char *form_text(Pool *pool, const StoredTensor *tensor) {
    return tensor ? pool_format(pool, "%s %s", tensor->dtype, extents_text(pool, tensor))
                  : "absent";
}

// Either may be null.
static bool tensors_differ(Pool *pool, const StoredTensor *a, const StoredTensor *b,
                           const Side sides[2], bool explained) {
    const char *forms[] = {form_text(pool, a), form_text(pool, b)};
    bool alike = a && b && strcmp(forms[0], forms[1]) == 0;
    const unsigned char *a_values = alike ? sides[0].file->data + a->offset : NULL;
    const unsigned char *b_values = alike ? sides[1].file->data + b->offset : NULL;
    if (alike && memcmp(a_values, b_values, a->bytes) == 0)
        return false;
    if (!explained)
        return true;
    printf("  the first tensor that differs is %s\n", a ? a->name : b->name);
    if (!alike)
        printf("    it is %s %s, but %s %s\n", forms[0], sides[0].where, forms[1], sides[1].where);
    else if (strcmp(a->dtype, "F32") == 0)
        explain_values(pool, a, a_values, b_values, sides);
    return true;
}

static void explain_tensors(const Side sides[2]) {
    Pool pool = {0};
    const TensorFile *a = sides[0].file;
    const TensorFile *b = sides[1].file;
    int total = a->count;
    int differing = 0;
    for (const StoredTensor *tensor = a->tensors; tensor < a->tensors + a->count; tensor++)
        differing +=
            tensors_differ(&pool, tensor, tensor_file_find(b, tensor->name), sides, differing == 0);
    for (int i = 0; i < b->count; i++)
        if (!tensor_file_find(a, b->tensors[i].name)) {
            differing += tensors_differ(&pool, NULL, &b->tensors[i], sides, differing == 0);
            total++;
        }
    if (differing)
        printf("  %d of %d tensors differ\n", differing, total);
    else
        printf("  all %d tensors are equal, so only the headers differ\n", total);
    pool_release(&pool);
}

static void check_side(void *sides, int index, int thread) {
    (void)thread;
    Side *side = (Side *)sides + index;
    side->damaged = is_checkpoint(side->file) && !checkpoint_is_intact(side->file);
}

void explain_contents(const TensorFile *a, const char *where_a, const TensorFile *b,
                      const char *where_b) {
    static const char *const keys[] = {"dettrain_format", "arithmetic", "step"};
    Side sides[] = {{a, where_a, false}, {b, where_b, false}};
    run_tasks(COUNT_OF(sides), check_side, sides);
    for (int i = 0; i < COUNT_OF(sides); i++)
        if (sides[i].damaged)
            printf("  the checksum is wrong %s: the file is damaged or was edited\n",
                   sides[i].where);
    for (int i = 0; i < COUNT_OF(keys); i++) {
        const char *in_a = tensor_file_metadata(a, keys[i]);
        const char *in_b = tensor_file_metadata(b, keys[i]);
        if (in_a && in_b && strcmp(in_a, in_b) != 0)
            printf("  %s: %s %s, but %s %s\n", keys[i], in_a, where_a, in_b, where_b);
    }
    explain_tensors(sides);
}
