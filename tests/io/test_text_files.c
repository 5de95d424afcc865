/* Tables and Matrix Market. */
#include "base/memory.h"
#include "base/text.h"
#include "io/files.h"
#include <float.h>
#include <locale.h>
#include <string.h>

#define BANNER "%%MatrixMarket matrix "

typedef struct refusal {
    const char *text, *words;
} refusal;

static tn_tensor table(const char *text) { return tn_load(dev, file_of("a.csv", text)); }
static tn_tensor market(const char *text) { return tn_load(dev, file_of("a.mtx", text)); }

static tn_tensor table_as(tn_dtype type, const char *text) {
    tn_load_options options = load_as(type);
    return tn_load_with(dev, file_of("a.csv", text), &options);
}

static void tables_as_people_save_them(void **state) {
    (void)state;
    static const char *const forms[] = {
        "1.5,-2,3\n4,5.25,6000\n",
        "1.5,-2,3\n4,5.25,6000",
        "\357\273\2771.5,-2,3\r\n4,5.25,6000\r\n",
        "1.5,-2,3\r4,5.25,6000\r",
        "\xef\xbb\xbfx,y,z\r\n1.5,-2,3\r\n4,5.25,6000\r\n\r\n",
        "Run 7 of 12, 2024-01-05\n\nx,y,z\n1.5,-2,3\n4,5.25,6000\n",
        "Exported,2024,\n,,\nx,y,z\nm,s,kg\n1.5,-2,3\n,,\n4,5.25,6000\n,,\n",
        "2024-01-05\nYear,2024\n1.5,-2,3\n4,5.25,6000\n",
        "The 5\" pipe\n\"x\n(m)\",\"y, z\",2theta\n1.5,-2,3\n4,5.25,6000\n",
        "# x y z\n1.5,-2,3 # first\n  # 7,8,9\n\"# a, b\",,\n4,5.25,6000\n",
        "\"x\",\"y\",\"z\"\n\"1.5\",\"-2\",\" 3 \"\n\"4\",\"5.25\",\"6000\"\n",
        " 1.5 , -2 ,\t3\n+4., 525e-2, 6E3\n",
        "x,y,z\n\"1,5\",-2,3\n4,\"5,25\",6000\n",
        "sep=;\nL\xe4nge;\xb5m;\xc2\xb0\n1,5;-2;3\n4;5,25;6000\n",
        "1.5;-2;3\n4;5.25;6000\n",
        "first x\tsecond y\tz\n1.5\t-2\t3\n4\t5.25\t6000\n",
        "1,5\t-2\t3\n4\t5,25\t6000\n",
        "x,y,z,\n1.5,-2,3,\n4,5.25,6000,\n",
        "x;y;z\n1,5;-2;3;;\n4;5,25;6000;;\n",
        "1.5\t-2\t3\t\n4\t5.25\t6000\t\n",
        "1.5|-2|3\n4|5.25|6000\n",
        "Run 7\n  x   y z\n  1.5  -2\t3  \n\n\"4\" 5.25 6000\n",
        "1,5 -2 3\n4 5,25 6000\n",
        "1.5D+00 -2d0 0.3D1\n4. 525D-2 6.0D+003\n",
        "#######\n### 2024 ###\n#,y,z\n1.5,-2,3\n#######\n### more\n#7,8,9\n4,5.25,6000\n",
        "# name: a\n# type: matrix\n# rows: 2\n# columns: 3\n 1.5 -2 3\n 4 5.25 6000\n\n\n",
        "NA,EU,Asia\n1.5,-2,3\n4,5.25,6000\n",
    };
    tn_tensor expected = tensor_of(TN_F64, TN_SHAPE(2, 3), 1.5, -2, 3, 4, 5.25, 6000);
    for (size_t i = 0; i < TN__COUNT(forms); i++) {
        assert_identical(tn_load(dev, file_of("A.CSV", forms[i])), expected);
        assert_identical(tn_load(dev, gzip_of("a.txt.gz", forms[i], strlen(forms[i]))), expected);
    }
}

static void empty_cells_are_nan_and_single_axes_are_dropped(void **state) {
    (void)state;
    assert_values(table(",2,\n,,\n4,\"\",nan\n"), NAN, 2, NAN, 4, NAN, NAN);
    assert_values(table("1\t\t3\n\t5\t-inf\n"), 1, NAN, 3, NAN, 5, -INFINITY);
    assert_values(table("x,y,\n1,,\n2,,\n"), 1, NAN, 2, NAN);
    assert_values(table("1,\n2,3\n"), 1, NAN, 2, 3);
    assert_identical(table("x\n1\n\n2.5\n"), vector_of(TN_F64, 1, 2.5));
    assert_values(table("Trial\nof 2 May\nmass\n1\n2\n"), 1, 2);
    assert_values(table("Trial\n\nsensor 3\n1\n2\n"), 1, 2);
    assert_identical(table("1,2.5\n"), vector_of(TN_F64, 1, 2.5));
    assert_identical(table("7"), tensor_of(TN_F64, TN_SCALAR, 7));
}

static void missing_values_are_nan_in_any_row(void **state) {
    (void)state;
    assert_values(table("a\n1.5\n\"\"\n3.5\n"), 1.5, NAN, 3.5);
    assert_values(table("a\n\"\"\n1.5\n\"\"\n"), NAN, 1.5, NAN);
    assert_values(table("a\tb\n\\N\t\\N\n1\tNULL\n"), NAN, NAN, 1, NAN);
    assert_values(table("a,b\n<NA>,<NA>\nNA,2\n"), NAN, NAN, NAN, 2);
    assert_values(table("NA\n1\n"), NAN, 1);
    assert_values(table("a,b\n,1\n2,3\n"), NAN, 1, 2, 3);
    assert_values(table("#####\n# mass\n#####\n1\n2\n"), 1, 2);
    assert_values(table("1 234\n5 678\n"), 1, 234, 5, 678);
    assert_fails(table_as(TN_I32, "1,NA"), TN_ERR_FORMAT, "column 2: an empty cell or a missing value");
}

static void empty_rows_are_counted_or_kept(void **state) {
    (void)state;
    const char *wide = file_of("wide.csv", ",,\r\na,b,c\r\n,,\r\n1,2,3\r\n,,\r\n\r\n# note\r\n7,8,9\r\n,,\r\n,,");
    const char *narrow = file_of("narrow.csv", "a\n\n1\n\n# note\n \n2\n\n");
    int64_t skipped = -1;
    tn_load_options options = load_options();
    options.skipped_rows = &skipped;
    assert_values(tn_load_with(dev, wide, &options), 1, 2, 3, 7, 8, 9);
    assert_int_equal(skipped, 1);
    assert_values(tn_load_with(dev, narrow, &options), 1, 2);
    assert_int_equal(skipped, 2);
    options.keep_empty_rows = true;
    assert_values(tn_load_with(dev, wide, &options), 1, 2, 3, NAN, NAN, NAN, 7, 8, 9);
    assert_values(tn_load_with(dev, narrow, &options), 1, NAN, NAN, 2);
    assert_int_equal(skipped, 0);
}

static tn_tensor columns_of(const char *text, const char *columns) {
    tn_load_options options = load_options();
    options.columns = columns;
    return tn_load_with(dev, file_of("a.csv", text), &options);
}

static void columns_are_picked_by_name_or_number(void **state) {
    (void)state;
    static const char *const forms[] = {
        "day,x,y\n2024-01-05,1.5,2\n2024-01-06,NA,4\n",
        "Run 7,,\n,,\nname,x,y\n\"Lee, A #2\",1.5,2\nRoom #3,,4 # late\n",
        "Tag;x;y;\n05.01.2024 12:00;1,5;2;\n06.01.2024 12:00;;4;\n",
        "\"x\" \"y\"\n\"New York\" 1.5 2\n\"Rome\" NA 4\n",
        "# n x y\na 1,5 2\nb nan 4\n",
        ",x,y\n0,1.5,2\n1,,4\n",
        "n\tx\ty\n####\t1.5\t2\n####\t\\N\t4\n",
    };
    static const char *const lists[] = {"x,y", "1,2", "1:", "-2:", "X, -1"};
    for (size_t i = 0; i < TN__COUNT(forms); i++)
        for (size_t j = 0; j < TN__COUNT(lists); j++)
            assert_values(columns_of(forms[i], lists[j]), 1.5, 2, NAN, 4);
    assert_values(columns_of(forms[0], "y,x"), 2, 1.5, 4, NAN);
    assert_identical(columns_of("a,\nb,1\nc,2\n", "1"), vector_of(TN_F64, NAN, 1, 2));
    assert_values(columns_of("x\n1\n2\n", "x"), 1, 2);
    assert_values(columns_of("n,\"a, b\"\nc,1\n", "\"a, b\""), 1);

    const char *years = "land,2019,2020\nPeru,5,7\n";
    assert_values(columns_of(years, "2020"), 7);
    assert_fails(columns_of(years, "1:"), TN_ERR_FORMAT, "could be a header of numbers");
    assert_fails(columns_of("n,x\nAnn,away\nBo,3\n", "1"), TN_ERR_FORMAT, "line 2, column 2: \"away\"");
    assert_fails(columns_of("n,x\n#f00,2\nred,3\n", "x"), TN_ERR_FORMAT, "could be a comment or a row");
    assert_fails(columns_of("n,x\nAnn,2\nBo,3\nTotal,5\n,\n", "x"), TN_ERR_FORMAT,
                 "line 4, column 1: the row \"Total\"");
    assert_fails(columns_of("n,x\n", "x"), TN_ERR_FORMAT, "no row of numbers");
    assert_fails(columns_of("1,2\nn,x\n", "x"), TN_ERR_FORMAT, "no row of numbers");
    assert_fails(columns_of("x,x\n1,2\n", "x"), TN_ERR_FORMAT, "2 columns are named \"x\"");
    assert_fails(columns_of(forms[0], "z"), TN_ERR_ARGUMENT, "no column \"z\"");
    assert_fails(columns_of(forms[0], "3"), TN_ERR_ARGUMENT, "from 0 to 2");
    assert_fails(columns_of(forms[0], "x,1"), TN_ERR_ARGUMENT, "picked twice");
    assert_fails(columns_of(forms[0], ""), TN_ERR_ARGUMENT, "none of its 3 columns");
}

static void doubtful_tables_name_the_line_and_column(void **state) {
    (void)state;
    static const refusal cases[] = {
        {"1,2\n3,x\n", "a.csv: line 2, column 2: \"x\" is not a number"},
        {"1,x,3\n4,5,6\n", "line 1, column 2: \"x\""},
        {"a,b\nN/A,1\n2,3\n", "line 2, column 1: \"N/A\""},
        {"a,b\nNone,None\n2,3\n", "line 2, column 1: \"None\""},
        {"a,b\nNULL,late\n2,3\n", "line 2, column 2: \"late\""},
        {",0,1,2\n0,5,6,7\n1,8,9,10\n", "line 1, column 1: this could be a header of numbers"},
        {"Sales;;\n;2019;2020\n1;5;6\n",
         "line 2, column 1: this could be a header of numbers, or a row; set the number of rows to skip, to 2 or to 1"},
        {"1,2\n########,4\n5,6\n", "line 2, column 1: \"########\" is not a number; widen"},
        {"a,b\n########,########\n5,6\n", "line 2, column 1: \"########\""},
        {"1\t####\n3\t####\n", "line 1, column 2: \"####\""},
        {"1 2\n#### 4\n", "line 2, column 1: \"####\""},
        {"1\n####\n", "line 2, column 1: \"####\""},
        {"x\n####\n2\n", "line 2, column 1: \"####\""},
        {"1;2\n#WERT!;4\n", "line 2, column 1: \"#WERT!\""},
        {"prix\n1 234\n12 000\n", "line 2, column 1: \"1 234\" could have spaces between thousands"},
        {"1 234\n12 000\n", "spaces between thousands"},
        {"1 234\t5 678\n2 345\t6 789\n", "spaces between thousands"},
        {"price\n1,234.5\n2,345.25\n", "under a header of one cell"},
        {"# name: a\n# type: matrix\n 1 2\n\n\n# name: b\n# type: matrix\n 3 4\n",
         "line 6: \"# name: b\" starts a second"},
        {"# name: a\n# type: diagonal matrix\n1\n2\n", "line 2: after Octave's"},
        {"mass\n5kg\n6\n", "line 2, column 1: \"5kg\""},
        {"mass\nabout 5\n6\n", "line 2, column 1: \"about 5\" is not a number; if this line is a header"},
        {"mass\n\xef\xbc\x95\n6\n", "line 2, column 1"},
        {"a,b\n\xe2\x88\x92"
         "1,\xe2\x88\x92"
         "2\n3,4\n",
         "line 2, column 1"},
        {"a,b\n1,2\n#N/A,3\n", "line 3, column 1: \"#N/A\""},
        {"name,x\nfoo,1\nbar,2\n", "line 2, column 1: \"foo\""},
        {"year,2020,2021\n1,2,3\n", "line 1, column 1: \"year\""},
        {"1,2\n3,4\nTotal,6\n", "line 3, column 1"},
        {"1,2\n3,4\na,b\n5,6\n", "line 3, column 1"},
        {"1,2,3\r\n\r\n4,5\r\n", "line 3, column 3: this row has 2 cells"},
        {"1,2\n3,4,5\n", "line 2, column 3: this row has 3 cells"},
        {"1\n2,5\n", "line 2, column 2"},
        {"1,2\n3,\"4\n", "line 2, column 2: a quote"},
        {"1,\"2\n3,4\n", "line 1, column 2: a quote"},
        {"1,2\n3,4 5\n", "line 2, column 2"},
        {"1,2\n3,1e999\n", "line 2, column 2: \"1e999\" does not fit f64"},
        {"1;2,5\n1.234;3\n", "line 2, column 1: \"1.234\" and \"2,5\" on line 1 have different decimal marks"},
        {"1;2\n1.234;3\n", "line 2, column 1: \"1.234\" could hold a decimal mark or a thousands separator"},
        {"1,\"12,345\"\n", "line 1, column 2: \"12,345\" could hold"},
        {"1;2\n1.234,5;3\n", "line 2, column 1"},
        {"x\n1,5\n2\n3,25\n", "line 2, column 1: under a header of one cell"},
        {"Run 7\n1,2,\n3,4,\n", "line 2, column 3: every row ends in a separator"},
        {"a,b\n", "no row of numbers"},
        {"", "no row of numbers"},
    };
    for (size_t i = 0; i < TN__COUNT(cases); i++)
        assert_fails(table(cases[i].text), TN_ERR_FORMAT, cases[i].words);
    assert_fails(tn_load(dev, file_of_bytes("a.txt",
                                            "\xff\xfe"
                                            "1\0\n\0",
                                            6)),
                 TN_ERR_FORMAT, "UTF-16");
}

static void options_settle_what_is_doubtful(void **state) {
    (void)state;
    tn_load_options options = load_options();
    options.skip_rows = 1;
    assert_values(tn_load_with(dev, file_of("a.csv", "0,1\n5,6\n"), &options), 5, 6);
    options = load_options();
    options.decimal_mark = '.';
    assert_values(tn_load_with(dev, file_of("a.csv", "1.234;3\n"), &options), 1.234, 3);
    options.decimal_mark = ',';
    assert_values(tn_load_with(dev, file_of("a.csv", "x\n1,5\n2\n"), &options), 1.5, 2);
    options = load_options();
    options.separator = ',';
    assert_values(tn_load_with(dev, file_of("a.csv", "1,\n2,\n"), &options), 1, NAN, 2, NAN);
    options.format = TN_FORMAT_TABLE;
    assert_values(tn_load_with(dev, file_of("a.log", "title\n1,5\n2,25\n"), &options), 1, 5, 2, 25);
}

static void integers_are_exact_or_refused(void **state) {
    (void)state;
    const int64_t wide[] = {9007199254740993, INT64_MIN, 3, 1000};
    assert_identical(table_as(TN_I64, "9007199254740993,-9223372036854775808,3.0,1e3"),
                     tn_from(dev, TN_I64, TN_SHAPE(4), wide));
    assert_identical(market(BANNER "array integer general\n1 1\n9007199254740993\n"),
                     tn_from(dev, TN_I64, TN_SHAPE(1, 1), wide));
    assert_values(table_as(TN_U8, "x,y,\n1,2,\n"), 1, 2);
    assert_fails(table_as(TN_I64, "9223372036854775808"), TN_ERR_FORMAT, "does not fit i64");
    assert_fails(table_as(TN_U64, "-1"), TN_ERR_FORMAT, "does not fit u64");
    assert_fails(table_as(TN_U8, "256"), TN_ERR_FORMAT, "does not fit u8");
    assert_fails(table_as(TN_BOOL, "2"), TN_ERR_FORMAT, "does not fit bool");
    assert_fails(table_as(TN_I32, "1.5"), TN_ERR_FORMAT, "does not fit i32");
    assert_fails(table_as(TN_F16, "70000"), TN_ERR_FORMAT, "does not fit f16");
    assert_fails(table_as(TN_I32, "1,,3"), TN_ERR_FORMAT, "column 2: an empty cell");
}

static void check_round_trips(void) {
    static const char *const names[] = {"a.csv", "a.tsv", "a.txt.gz", "a.mtx"};
    const uint64_t limits[] = {0, UINT64_MAX, INT64_MAX, (uint64_t)INT64_MIN};
    tn_tensor cases[TN_F64 + 4] = {
        tensor_of(TN_F64, TN_SHAPE(4, 2), 0.1, -0.0, DBL_MAX, DBL_TRUE_MIN, INFINITY, -INFINITY, NAN, NAN),
        tn_from(dev, TN_U64, TN_SHAPE(2, 2), limits), tn_from(dev, TN_I64, TN_SHAPE(2, 2), limits)};
    for (tn_dtype type = TN_BOOL; type <= TN_F64; type++)
        cases[3 + type] = seeded(type, TN_SHAPE(7, 5), type, -100, 100);
    for (size_t i = 0; i < (thorough() ? TN__COUNT(cases) : 1); i++)
        for (size_t name = 0; name < TN__COUNT(names); name++) {
            tn_load_options options = load_as(tn_dtype_of(cases[i]));
            assert_ok(tn_save(cases[i], scratch_path(names[name])));
            assert_identical(tn_load_with(dev, scratch_path(names[name]), &options), cases[i]);
            tn_tensor untyped = tn_load(dev, scratch_path(names[name]));
            assert_array(untyped, 0, (size_t)tn_count(cases[i]), values_of(cases[i]));
            assert_shape(untyped, tn_dtype_of(untyped), tn_shape_of(cases[i]));
        }
}

static void text_comes_back_exactly(void **state) {
    (void)state;
    check_round_trips();
    assert_ok(tn_save(tensor_of(TN_F64, TN_SHAPE(2, 2), 0.1, 2, -1e21, 1.0 / 3), scratch_path("a.tsv")));
    assert_string_equal(contents_of(scratch_path("a.tsv"), NULL), "0.1\t2\n-1e+21\t0.3333333333333333\n");
}

static int restore_locale(void **state) {
    setlocale(LC_ALL, "C");
    return end_test(state);
}

/* Long enough for several pieces, so that other threads parse too. */
static void a_decimal_comma_locale_changes_nothing(void **state) {
    (void)state;
    if (!setlocale(LC_ALL, "de_DE"))
        skip();
    assert_string_equal(localeconv()->decimal_point, ",");
    check_round_trips();
    tn_tensor t = seeded(TN_F64, TN_SHAPE(20000, 3), 1, -1, 1);
    assert_ok(tn_save(t, scratch_path("a.csv")));
    assert_identical(tn_load(dev, scratch_path("a.csv")), t);
    assert_ok(tn_save(t, scratch_path("a.mtx")));
    assert_identical(tn_load(dev, scratch_path("a.mtx")), t);
    assert_string_equal(localeconv()->decimal_point, ",");
}

static void market_forms(void **state) {
    (void)state;
    assert_values(market(BANNER "coordinate real general\n2 3 3\n2 3 1.5\n1 2 7\n2 3 2\n"), 0, 7, 0, 0, 0, 3.5);
    assert_values(market("\xef\xbb\xbf" BANNER "coordinate pattern symmetric\r\n2 2 2\r\n2 1\r\n% note\r\n2 2"), 0, 1,
                  1, 1);
    assert_values(market(BANNER "coordinate integer skew-symmetric\n2 2 1\n1 2 5\n"), 0, 5, -5, 0);
    assert_values(market(BANNER "array real general\n2 3\n1\n2\n3\n4\n5\n6\n"), 1, 3, 5, 2, 4, 6);
    assert_values(market(BANNER "array real hermitian\n2 2\n1\n2\n3\n"), 1, 2, 2, 3);
    assert_values(market(BANNER "array real skew-symmetric\n3 3\n1\n2\n3\n"), 0, -1, -2, 1, 0, -3, 2, 3, 0);
    assert_identical(market("%%MatrixMarket vector coordinate real general\n3 1\n2 4\n"), vector_of(TN_F64, 0, 4, 0));
    assert_values(market(BANNER "coordinate real general\n1 2 2\n1 1 4.0D+00\n1 2 -.25d-1\n"), 4, -0.025);
    assert_values(market(BANNER "array integer general\n1 1\n1.2D1\n"), 12);
    assert_shape(market(BANNER "array real general\n0 3\n"), TN_F64, TN_SHAPE(0, 3));
}

static void bad_market_files_are_named(void **state) {
    (void)state;
    static const refusal cases[] = {
        {BANNER "coordinate real general\n3 3 4\n1 1 1\n2 2 2\n", "promises 4 entries and holds 2"},
        {BANNER "coordinate real general\n3 3 1\n1 1 1\n2 2 2\n", "promises 1 entries and holds 2"},
        {BANNER "array real general\n1 1\n1\n2\n", "promises 1 entries and holds 2"},
        {BANNER "coordinate real general\n3 3 1000000000000\n1 1 1\n", "holds at most"},
        {BANNER "array real general\n1000000 1000000\n1\n", "holds at most"},
        {BANNER "coordinate real general\n% note\n3 3 1\n\n0 1 1\n", "line 5: row 0 is outside 1 to 3"},
        {BANNER "coordinate real general\n3 3 1\n1 4 1\n", "line 3: column 4 is outside 1 to 3"},
        {BANNER "coordinate real general\n3 3 2\n1 1\n2 2 2\n", "line 3: the entry has no value"},
        {BANNER "coordinate real general\n3 3 1\n1 1 1 0\n", "line 3: \"0\" follows"},
        {BANNER "coordinate real general\n3 3 1\n1 1 1,5\n", "line 3: \"1,5\" is not a number"},
        {BANNER "coordinate integer general\n3 3 1\n1 1 1.5\n", "\"1.5\" does not fit i64"},
        {BANNER "coordinate integer general\n1 1 2\n1 1 9223372036854775807\n1 1 1\n", "add up to more than i64"},
        {BANNER "coordinate real symmetric\n2 2 2\n1 2 1\n2 1 1\n", "both sides of the diagonal"},
        {BANNER "coordinate real skew-symmetric\n2 2 1\n1 1 1\n", "must be zero"},
        {BANNER "coordinate real symmetric\n2 3 0\n", "square"},
        {BANNER "coordinate real general\n-1 3 0\n", "line 2: \"-1\" is no count of rows"},
        {BANNER "coordinate real general\n", "ends before its sizes"},
        {BANNER "coordinate quaternion general\n", "\"quaternion\" for its field"},
        {"3 3 1\n1 1 1\n", "not Matrix Market"},
    };
    for (size_t i = 0; i < TN__COUNT(cases); i++)
        assert_fails(market(cases[i].text), TN_ERR_FORMAT, cases[i].words);
}

static void long_files_keep_their_order_and_line_numbers(void **state) {
    (void)state;
    enum { SIDE = 900 }; /* more text than one block */
    double *expected = scratch_memory(sizeof(double) * SIDE * SIDE);
    tn__text text = {0};
    tn__text_format(&text, "%sarray real symmetric\n%d %d\n", BANNER, SIDE, SIDE);
    size_t start = text.length;
    for (int column = 0, value = 0; column < SIDE; column++)
        for (int row = column; row < SIDE; row++, value++) {
            expected[row * SIDE + column] = expected[column * SIDE + row] = value;
            tn__text_format(&text, "%24d\r\n", value);
        }
    assert_array(market(text.data), 0, SIDE * SIDE, expected);
    assert_same(table(text.data + start), counting(TN_F64, TN_SHAPE(SIDE * (SIDE + 1) / 2)), 0);
    text.data[text.length - 3] = 'x';
    assert_fails(market(text.data), TN_ERR_FORMAT, "line 405452: \"40544x\"");
    assert_fails(table(text.data + start), TN_ERR_FORMAT, "line 405450, column 1: \"40544x\"");
    tn__text_free(&text);
}

TEST_MAIN(TEST(tables_as_people_save_them), TEST(empty_cells_are_nan_and_single_axes_are_dropped),
          TEST(missing_values_are_nan_in_any_row), TEST(empty_rows_are_counted_or_kept),
          TEST(columns_are_picked_by_name_or_number), TEST(doubtful_tables_name_the_line_and_column),
          TEST(options_settle_what_is_doubtful), TEST(integers_are_exact_or_refused), TEST(text_comes_back_exactly),
          cmocka_unit_test_setup_teardown(a_decimal_comma_locale_changes_nothing, begin_test, restore_locale),
          TEST(market_forms), TEST(bad_market_files_are_named), TEST(long_files_keep_their_order_and_line_numbers))
