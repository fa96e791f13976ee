#include "data/numbers.h"
#include "tests/support/test.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// Half of the cases lie on or next to the middle between two floats.
TEST(decimals_round_as_strtod_does) {
    TestRandom random = {1};
    for (int i = 0; i < 100000; i++) {
        double number = draw_normal(&random);
        number *= pow(10, draw_int(&random, -46, 39));
        if (i % 2 && isfinite((float)number))
            number = ((double)(float)number + nextafterf((float)number, 0)) / 2;
        char text[128];
        snprintf(text, sizeof text, i % 3 ? "%.*e" : "%.*f", draw_int(&random, 0, 24), number);
        float value = 0;
        char mark = 0;
        if (!parse_decimal(text, &value, &mark) || value != (float)strtod(text, NULL))
            ck_abort_msg("%s gave %.9g", text, (double)value);
    }
}

TEST(only_decimals_are_numbers) {
    static const char *const texts[] = {"",     "-",   ".",     "e5",  "1e",  "1e+",
                                        "0x10", "1 2", "1.2.3", "inf", "nan", "5%"};
    float value = 0;
    char mark = 0;
    for (int i = 0; i < COUNT_OF(texts); i++)
        ck_assert_msg(!parse_decimal(texts[i], &value, &mark), "%s", texts[i]);
    ck_assert(parse_decimal("-1,5E2", &value, &mark) && value == -150 && mark == ',');
    ck_assert(parse_decimal("-0", &value, &mark) && !signbit(value));
}

TEST(names_have_a_natural_order) {
    static const char *const names[] = {"02.png",
                                        "2.png",
                                        "10.png",
                                        "a/z.png",
                                        "a b/a.png",
                                        "A1.png",
                                        "a1.png",
                                        "a1-b.png",
                                        "a2.png",
                                        "a10.png",
                                        "a99999999999999999999.png",
                                        "B.png"};
    for (int i = 0; i < COUNT_OF(names); i++)
        for (int j = 0; j < COUNT_OF(names); j++) {
            int order = compare_naturally(names[i], names[j]);
            ck_assert_msg((order > 0) - (order < 0) == (i > j) - (i < j), "%s, %s", names[i],
                          names[j]);
        }
}
