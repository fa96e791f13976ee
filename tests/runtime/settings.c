#include "runtime/settings.h"
#include "runtime/text.h"
#include "tests/support/test.h"

#include <math.h>

// Reads one key, whose name says its type. Returns its canonical value, or else the error.
static const char *reading(const char *key, const char *value) {
    Settings settings = {.pool = test_pool(), .owner = "[s]"};
    Error *error = POOL_NEW(test_pool(), Error, 1);
    ck_assert(settings_add(&settings, (Setting){key, value, {"f", 3}, NULL}, error));
    settings_integer(&settings, "integer", 5, -10, 5000);
    settings_float(&settings, "float", 0.5F, -1, 1);
    settings_flag(&settings, "flag", false);
    settings_choice(&settings, "choice", 0, (const char *[]){"plain", "fancy"}, 2);
    settings_extents(&settings, "extents", 1, 9, (int[2]){0}, 2);
    if (!settings_finish(&settings, error))
        return error->message;
    return settings.canonical_count ? settings.canonical[0].value : "default";
}

static const char *const readings[][3] = {
    {"integer", "+007", "7"},
    {"integer", "1e3", "1000"},
    {"integer", "5", "default"},
    {"integer", "1.000", "f:3: integer=1.000: expected a whole number from -10 to 5000"},
    {"integer", "1,000", "expected a whole"},
    {"integer", "0x10", "expected a whole"},
    {"integer", "15e-1", "expected a whole"},
    {"integer", "99999999999999999999", "expected a whole"},
    {"float", "1E-3", "0.001"},
    {"float", ".50", "default"},
    {"float", "nan", "expected a number"},
    {"float", "0.1x", "expected a number"},
    {"float", "2", "from -1 to 1"},
    {"flag", "TRUE", "yes"},
    {"flag", "off", "default"},
    {"flag", "maybe", "expected yes or no"},
    {"choice", "Fancy", "fancy"},
    {"choice", "fnacy", "did you mean 'fancy'?"},
    {"choice", "zzzzzz", "expected one of plain, fancy"},
    {"extents", "3 X 4", "default"},
    {"extents", "3x4x5", "up to 2 whole numbers"},
    {"extents", "3x", "up to 2 whole numbers"},
    {"flaot", "1", "f:3: [s] has no key 'flaot'; did you mean 'float'?"},
};

REPEATED_TEST(values_are_read_or_refused, COUNT_OF(readings)) {
    const char *result = reading(readings[_i][0], readings[_i][1]);
    if (strchr(readings[_i][2], ' '))
        assert_contains(result, readings[_i][2]);
    else
        ck_assert_str_eq(result, readings[_i][2]);
}

TEST(every_float_reads_back_from_its_text) {
    TestRandom random = {1};
    for (int i = 0; i < 20000; i++) {
        uint32_t bits = (uint32_t)draw_bits(&random);
        float value = 0;
        float again = 0;
        memcpy(&value, &bits, sizeof value);
        FloatText text = float_text(value);
        if (isfinite(value) && (!parse_float(text.text, &again) || again != value))
            ck_abort_msg("%a became %s", (double)value, text.text);
    }
}

TEST(paths_start_from_their_file) {
    Settings settings = {.pool = test_pool()};
    settings_override(&settings, (Setting){.key = "a", .value = "x y/é", .folder = "models"});
    settings_override(&settings, (Setting){.key = "b", .value = "/x", .folder = "models"});
    settings_override(&settings, (Setting){.key = "c", .value = "x"});
    ck_assert_str_eq(settings_path(&settings, "a"), "models/x y/é");
    ck_assert_str_eq(settings_path(&settings, "b"), "/x");
    ck_assert_str_eq(settings_path(&settings, "c"), "x");
    ck_assert_int_eq(settings.canonical_count, 0);
}
