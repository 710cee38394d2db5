/* The digits are one product in long double, rounded to an integer from 10^16 up to 10^17. With
 * 64 bits or more of precision they are off by at most 0.52, while half the gap to the next double
 * is at least 10^16 x 2^-54 = 0.55. Fewer digits would often do for a reader that rounds correctly,
 * but R's does not, and needs that margin. */
#include "decimal.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64 && LDBL_MAX_10_EXP > 340, "long double must outdo double");

enum {
    DIGITS = 17,
    LOWEST_EXPONENT = -324,
    HIGHEST_EXPONENT = 308,
    /* pandas reads 17 digits and counts leading zeros among them, so there must be few. */
    LOWEST_PLAIN_EXPONENT = -2
};

#define PAST_DIGITS UINT64_C(100000000000000000)

/* For each decimal exponent, the power of ten that makes DIGITS digits of such a number. */
static long double scales[HIGHEST_EXPONENT - LOWEST_EXPONENT + 1];

void decimal_prepare(void) {
    for (int exponent = LOWEST_EXPONENT; exponent <= HIGHEST_EXPONENT; exponent++) {
        char power[16];
        (void)snprintf(power, sizeof power, "1e%d", DIGITS - 1 - exponent);
        scales[exponent - LOWEST_EXPONENT] = strtold(power, NULL);
    }
}

static uint64_t scaled(double value, int exponent) {
    return (uint64_t)llrintl(value * scales[exponent - LOWEST_EXPONENT]);
}

/* Writes `count` digits, with leading zeros. */
static char *write_digits(char *text, uint32_t number, int count) {
    for (int place = count - 1; place >= 0; place--, number /= 10) {
        text[place] = (char)('0' + number % 10);
    }
    return text + count;
}

/* Returns the decimal exponent of the first digit. */
static int find_digits(double value, char digits[DIGITS]) {
    /* The floor of ilogb x log10(2), which is the exponent or one less. */
    int exponent = (ilogb(value) * 78913) >> 18;
    uint64_t number = scaled(value, exponent);
    if (number >= PAST_DIGITS) {
        number = scaled(value, ++exponent);
    }
    /* In halves, whose divisions overlap. */
    (void)write_digits(write_digits(digits, (uint32_t)(number / 100000000), DIGITS - 8),
                       (uint32_t)(number % 100000000), 8);
    return exponent;
}

static char *write_magnitude(char *text, double value) {
    char digits[DIGITS];
    const int exponent = find_digits(value, digits);
    const bool is_plain = exponent >= LOWEST_PLAIN_EXPONENT && exponent < DIGITS;
    const size_t whole = !is_plain ? 1 : exponent >= 0 ? (size_t)exponent + 1 : 0;
    size_t count = DIGITS;
    while (count > whole && digits[count - 1] == '0') {
        count--;
    }
    if (whole == 0) {
        text = mempcpy(text, "0.0", (size_t)(1 - exponent));
    } else {
        text = mempcpy(text, digits, whole);
        text = mempcpy(text, ".", count > whole);
    }
    text = mempcpy(text, digits + whole, count - whole);
    if (is_plain) {
        return text;
    }
    text = mempcpy(text, exponent < 0 ? "e-" : "e+", 2);
    return write_digits(text, (uint32_t)abs(exponent), abs(exponent) < 100 ? 2 : 3);
}

char *decimal_write(char *text, double value) {
    if (isnan(value)) {
        return mempcpy(text, "NaN", 3);
    }
    *text = '-';
    text += signbit(value) != 0;
    return isinf(value) ? mempcpy(text, "Inf", 3)
           : value == 0 ? mempcpy(text, "0", 1)
                        : write_magnitude(text, fabs(value));
}
