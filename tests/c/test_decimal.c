/* The command's conversion of doubles to text, against strtod. */
#include "../../cli/decimal.h"
#include "support/check.h"
#include "support/random.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *text_of(double value) {
    static char text[DECIMAL_MOST_BYTES + 1];
    *decimal_write(text, value) = '\0';
    return text;
}

static void assert_reads_back(double value) {
    char *end = NULL;
    const double found = strtod(text_of(value), &end);
    if (*end != '\0' || found != value || signbit(found) != signbit(value)) {
        fail_msg("%a was written as %s", value, text_of(value));
    }
}

static void assert_neighbours_read_back(double value) {
    assert_reads_back(value);
    assert_reads_back(-nextafter(value, 0));
    assert_reads_back(nextafter(value, INFINITY));
}

static void test_spelling(void **state) {
    (void)state;
    static const struct {
        double value;
        const char *text;
    } cases[] = {{0, "0"},
                 {-0.0, "-0"},
                 {1, "1"},
                 {1200, "1200"},
                 {-12345.5, "-12345.5"},
                 {0.25, "0.25"},
                 {0.03125, "0.03125"},
                 {0.0078125, "7.8125e-03"},
                 {0.1, "0.10000000000000001"},
                 {1e16, "10000000000000000"},
                 {1e17, "1e+17"},
                 {-DBL_MIN, "-2.2250738585072014e-308"},
                 {DBL_TRUE_MIN, "4.9406564584124654e-324"},
                 {DBL_MAX, "1.7976931348623157e+308"},
                 {-INFINITY, "-Inf"},
                 {-NAN, "NaN"}};
    for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
        assert_string_equal(text_of(cases[index].value), cases[index].text);
    }
}

static void test_powers_and_their_neighbours(void **state) {
    (void)state;
    for (int exponent = DBL_MIN_EXP - DBL_MANT_DIG; exponent < DBL_MAX_EXP; exponent++) {
        assert_neighbours_read_back(ldexp(1, exponent));
    }
    for (int exponent = -323; exponent <= DBL_MAX_10_EXP; exponent++) {
        char power[16];
        (void)snprintf(power, sizeof power, "1e%d", exponent);
        assert_neighbours_read_back(strtod(power, NULL));
    }
}

static void test_random_doubles(void **state) {
    (void)state;
    test_random random = {1};
    for (uint64_t left = test_case_count(100000); left > 0; left--) {
        double value = 0;
        test_random_fill(&random, &value, sizeof value);
        assert_reads_back(isnan(value) ? 0 : value);
        assert_reads_back(ldexp((double)test_random_next(&random), -(int)(left % 80)));
    }
}

int main(void) {
    decimal_prepare();
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_spelling),
                                       cmocka_unit_test(test_powers_and_their_neighbours),
                                       cmocka_unit_test(test_random_doubles)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
