#include "runtime/threads.h"
#include "tests/data/fixtures.h"

#include <stdio.h>

static const char *const SPELLINGS[] = {
    "a,b,c\n1.5,-20,x y\n0.25,3000,z\n7,8,z\n",
    "1.5,-20,x y\n0.25,3000,z\n7,8,z\n",
    "\xEF\xBB\xBF"
    "a,b,c\r\n1.5,-20,x y\r\n0.25,3000,z\r\n7,8,z",
    "a,b,c\r1.5,-20,x y\r0.25,3000,z\r7,8,z\r",
    "a\tb\tc\n1.5\t-20\tx y\n.25\t3e3\tz\n+7\t8.\tz\n",
    "sep=;\na;b;c\n1,5;-20;x y\n0,25;3000;z\n7;8;z\n",
    "Results, spring\n\n,,\na,b,c\n1.5,-20,x y\n,,\n0.25,3000,z\n7,8,z\n,,\n\n",
    "Results;;\na;b;c\n1,5;-20;x y\n0,25;3000;z\n7;8;z\n",
    "\"a\",\"b\nb\",\"c\"\"\"\n\"1,5\",\"-20\",\"x y\"\n\"0,25\", \"3000\" ,z\n7,8,z\n",
    "a , b , c,\n 1.5 , -20\xC2\xA0, x y ,\n0.25,3000,z,\n7,8,z,\n",
    "Measured in spring by the second group\n  a     b   c\n  1.5  -20  \"x y\"\n 0.25 3000 z \n7 "
    "\t 8 z\n",
    "# a b c\n1.5 -20 \"x y\"\n0.25 3000 z\n7 8 z\n",
    "a|b|c\n1.5|\xE2\x88\x92"
    "20|x y\n0.25|3000|z\n7|8|z\n",
};

REPEATED_TEST(a_table_reads_the_same_however_it_was_saved, 2 * COUNT_OF(SPELLINGS)) {
    const char *text = SPELLINGS[_i / 2];
    if (_i % 2)
        write_gzip("t", text, strlen(text));
    else
        test_text_file("t", text);
    Dataset *dataset = open_data("train=t label=last shuffle=no");
    Batch batch = training_batch(dataset, 1, 0, 4);
    assert_values(batch.inputs, 1.5F, -20, 0.25F, 3000, 7, 8, 1.5F, -20);
    assert_values(batch.labels, 0, 1, 1, 0);
    test_text_file("clean", SPELLINGS[0]);
    assert_same_data(dataset, open_data("train=clean label=3"));
}

// Long enough for rows, quotes and line ends to straddle the reader's buffer.
REPEATED_TEST(random_tables_give_their_values, 8) {
    enum { ROWS = 3000, COLUMNS = 25 };
    TestRandom random = {_i};
    char delimiter = ",;\t "[_i % 4];
    const float *values = draw_normals(&random, (size_t)ROWS * COLUMNS);
    FILE *file = fopen(test_path("t"), "we");
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        fprintf(file, draw_int(&random, 0, 9) ? "%.9g%c" : "\"%.18e\"%c", (double)values[i],
                delimiter);
        if (i % COLUMNS == COLUMNS - 1)
            fprintf(file, "\"a%c\"\"b\"\"\n%d\"%s", delimiter, i % 2, _i < 4 ? "\n" : "\r\n\r\n");
    }
    fclose(file);
    Dataset *dataset = open_data("train=t label=-1 shuffle=no");
    assert_floats(training_batch(dataset, 1, 0, ROWS).inputs, values, (size_t)ROWS * COLUMNS);
    ck_assert_str_eq(dataset_info(dataset)->class_names[1],
                     pool_format(test_pool(), "a%c\"b\"\n1", delimiter));
    ck_assert_int_eq(dataset_sample_origin(dataset, SPLIT_TRAIN, ROWS - 1).number,
                     (ROWS - 1) * (_i < 4 ? 2 : 3) + 1);
}

// Rows of plain numbers take a path of their own, here mixed at random with rows that cannot.
REPEATED_TEST(plain_rows_give_their_values_and_lines, 6) {
    enum { ROWS = 20000, COLUMNS = 4 };
    static const char *const delimiters[] = {",", "\t", "  "};
    TestRandom random = {_i};
    threads_use(1 + _i / 3 * 2);
    const float *values = draw_normals(&random, (size_t)ROWS * COLUMNS);
    FILE *file = fopen(test_path("t"), "we");
    int lines = 0;
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        fprintf(file, draw_int(&random, 0, 99) ? "%.9g%s" : "\"%.9g\"%s", (double)values[i],
                delimiters[_i % 3]);
        bool gap = draw_int(&random, 0, 49) == 0;
        if (i % COLUMNS == COLUMNS - 1) {
            fprintf(file, "%d%s%s", i / COLUMNS % 3, _i % 2 ? "\r\n" : "\n", gap ? "\n" : "");
            lines += 1 + gap;
        }
    }
    fflush(file);
    Batch batch = training_batch(open_data("train=t label=5 shuffle=no"), 1, 0, ROWS);
    assert_floats(batch.inputs, values, (size_t)ROWS * COLUMNS);
    assert_values(batch.labels + ROWS - 3, 2, 0, 1);
    fprintf(file, "1%s2\n", delimiters[_i % 3]);
    fclose(file);
    const char *message = refusal("train=t label=5");
    assert_contains(message, pool_format(test_pool(), "t:%d: this row has 2 cells", lines + 1));
}

static const struct {
    const char *text, *settings;
    int count;
    float inputs[12]; // of the first rows
} CASES[] = {
    {"a,b c,d,label\n1,2,3,0\n4,5,6,1\n", "columns=D, b c", 4, {3, 2, 6, 5}},
    {"9,1,2,3,0\n9,4,5,7,1\n", "label=last columns=2-3", 4, {1, 2, 4, 5}},
    {",a,label\n0,5,0\n1,6,1\n", "", 2, {5, 6}},
    {"a,label\nTrue,0\nFALSE,1\n", "", 2, {1, 0}},
    {"a,label\n\"1,234.5\",0\n\"1,234\",1\n", "decimal=point", 2, {1234.5F, 1234}},
    {"a;label\n1.234,5;0\n1,234;1\n", "decimal=comma", 2, {1234.5F, 1.234F}},
    {"0,1,2,3,4\n5,3,1,2,0\n4,4,4,4,1\n", "label=\"4\"", 4, {5, 3, 1, 2}},
    {"0,1,2,3,4\n5,3,1,2,0\n4,4,4,4,1\n", "label=5 header=no", 4, {0, 1, 2, 3}},
    {"a,label\n?,0\n1,1\n2,1\n9,0\n", "missing=mean", 2, {4, 1}},
    {"a,label\nNA,0\n-1,1\n-2,1\n9,0\n90,0\n", "missing=median", 2, {4, -1}},
    {"a,label\n,0\n1,1\n", "missing=-9", 2, {-9, 1}},
    {"a,label\nNaN,0\n1,1\n5,\n2,0\n", "missing=drop", 3, {1, 2, 1}},
    {"a,b,label\nq10,5,0\nq9,6,1\n,7,1\n2.0,8,0\n",
     "categorical=a missing=zero",
     12,
     {0, 0, 1, 5, 0, 1, 0, 6, 0, 0, 0, 7}},
    {"a,label\n1,ab\n2,Ab\n", "lookalikes=yes", 2, {1, 2}},
};

REPEATED_TEST(keys_choose_and_encode_columns, COUNT_OF(CASES)) {
    test_text_file("t", CASES[_i].text);
    Dataset *dataset = open_data("train=t shuffle=no %s", CASES[_i].settings);
    assert_floats(training_batch(dataset, 1, 0, 12).inputs, CASES[_i].inputs, CASES[_i].count);
}

TEST(gaps_and_categories_are_fitted_on_the_training_rows_alone) {
    test_text_file("t", "a,b,label\n1,x,0\n3,y,1\n,x,0\n100,z,1\n");
    Dataset *dataset = open_data("train=t val_split=0.5 split=tail missing=mean categorical=b");
    assert_values(whole_sample(dataset, SPLIT_VAL, 0).inputs, 2, 1, 0);
    assert_values(whole_sample(dataset, SPLIT_VAL, 1).inputs, 100, 0, 0);
}

TEST(rows_become_signals_and_labels_numbers) {
    test_text_file("t", "0.5 -1.5 1 2 9 4\n2.5 3.5 5 6 7 8\n");
    Dataset *dataset =
        open_with((DatasetOptions){.real_labels = true}, "train=t label=1-2 shape=2x2");
    ck_assert(shape_equal(dataset_info(dataset)->training.input, (Shape){1, 1, 2, 2}));
    assert_values(whole_sample(dataset, SPLIT_TRAIN, 1).labels, 2.5F, 3.5F);
}

static const char *const FAULTS[][3] = {
    {"a,b,label\n1,2,0\n3,1\n4,5,1\n", "", "t:3: this row has 2 cells, but the others have 3"},
    {"1,0\n1,2,0\n3,4,1\n", "label=last", "t:1: this row has 2 cells"},
    {"a,b,label\n1,2,0\n3,4,1,5\n4,5,1\n", "", "t:3: this row has 4 cells"},
    {"a,b,label\n1,2,0\n\n3,NaN,1\n", "", "t:4: column 2 (b): 'NaN' marks a missing value"},
    {"a,b,label\n1,2,0\n3,,1\n", "", "t:3: column 2 (b): the cell is empty"},
    {"a,b,label\n1,2,0\n3,4,\n", "missing=mean",
     "t:3: column 3 (label): the cell is empty, and it is the label"},
    {"a,b,label\n1,2,0\n3,1e99,1\n", "missing=mean", "too large for float32"},
    {"a,b,label\n1,x,0\n3,y,1\n", "", "column 2 (b): 'x' is not a number"},
    {"a,b,label\n1,,0\n3,,1\n", "missing=mean", "column 'b' has no value"},
    {"a,b,c\n1,2,0\n", "", "needs 'label'"},
    {"a,b,kind\n1,2,0\n", "label=knid", "did you mean 'kind'?"},
    {"a,a,label\n1,2,0\n", "columns=a", "several columns 'a'"},
    {"a,b,label\n1,2,0\n", "columns=a label", "is the label"},
    {"1,2,0\n", "label=0", "numbered from 1 to 3"},
    {"a;label\n1,234;0\n5;1\n", "", "t:2: column 1 (a): in '1,234' the mark could be"},
    {"a;label\n1.234;0\n5;1\n", "", "in '1.234' the mark could be"},
    {"a;label\n1.234;0\n5,5;1\n", "", "'5,5' has a comma, but '1.234' on line 2 has a point"},
    {"1,2,x3,0\n1,2,3,0\n4,5,6,1\n", "label=4", "t:1: 'x3' is not a number"},
    {"0,1,2,3,4\n5,3,1,2,0\n", "label=5", "could be a header or data"},
    {"a,label\n1,0\n2,\"1\n3,1\n", "", "t:3: column 2: the quote is never closed"},
    {"a,label\n1,caf\xE9\n", "", "not UTF-8"},
    {"a,label\n1,Male\n2,male\n", "", "'Male' and 'male' look like one value"},
    {"n,a,label\n1,5,0\n2,6,1\nTotal,11,1\n", "columns=a", "t:4: this is a row of totals"},
    {"a,label\n", "", "no rows of data"},
    {"\n\n", "", "the file is empty"},
};

REPEATED_TEST(faults_in_tables_are_named, COUNT_OF(FAULTS)) {
    test_text_file("t", FAULTS[_i][0]);
    const char *message = refusal("train=t %s", FAULTS[_i][1]);
    assert_contains(message, FAULTS[_i][2]);
}

TEST(tables_past_the_limits_are_refused) {
    size_t size = (1 << 24) + 2;
    char *text = memset(pool_allocate(test_pool(), size, 1), '1', size);
    test_file("t", text, size);
    const char *message = refusal("train=t");
    assert_contains(message, "t:1: the line is longer than the limit");
    for (size_t i = 1; i < size; i += 2)
        text[i] = ',';
    test_file("t", text, 1 << 20);
    message = refusal("train=t");
    assert_contains(message, "t:1: more than the limit of 262144 columns");
}

// Whatever the bytes, the result is data or a message that names a file.
REPEATED_TEST(mangled_tables_are_read_or_refused, COUNT_OF(SPELLINGS)) {
    static const char bytes[] = ",;\t \n\r\"#.-e1a\xC2";
    TestRandom random = {_i};
    for (int trial = 0; trial < 60; trial++) {
        char *text = pool_format(test_pool(), "%s", SPELLINGS[_i]);
        for (int change = 0; change <= trial % 6; change++) {
            int place = draw_int(&random, 0, (int)strlen(text) - 1);
            text[place] = bytes[draw_int(&random, 0, sizeof bytes - 2)];
        }
        test_text_file("t", text);
        Error error = {0};
        Dataset *dataset = dataset_open(data_settings("train=t label=last missing=median"),
                                        (DatasetOptions){.quiet = true}, &error);
        ck_assert_msg(dataset ? !error.kind : strstr(error.message, test_path("t")) != NULL, "%s",
                      error.message);
        dataset_close(dataset);
    }
}
