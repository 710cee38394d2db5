/* Nothing here uses <ctype.h> or the process's locale, which the host program may have changed. */
#include "fits/cards.h"

#include "core/error.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

static size_t skip_blanks(const char *card, size_t at) {
    while (at < HR_CARD_BYTES && (card[at] == ' ' || card[at] == '\t' || card[at] == '\0')) {
        at++;
    }
    return at;
}

/* Whether the keyword ends at `at` and has a value. The equals sign belongs in column 9, but a card
 * typed by hand may have it sooner, and ignoring such a BZERO would change every pixel. */
static bool value_follows(const char *card, size_t at) {
    at = skip_blanks(card, at);
    if (at > HR_KEYWORD_BYTES || card[at] != '=') {
        return false;
    }
    at = skip_blanks(card, at + 1);
    return at < HR_CARD_BYTES && card[at] != '/';
}

/* The first card from `first` on that starts with `stem`, or the count of cards. */
static size_t next_with_stem(const hr_header *header, size_t first, const char *stem) {
    const uint64_t lower_case = 0x2020202020202020;
    const size_t length = strlen(stem);
    uint64_t wanted = 0;
    uint64_t mask = 0;
    memcpy(&wanted, stem, length);
    memset(&mask, 0xff, length);
    mask &= ~lower_case;
    for (; first < header->count; first++) {
        uint64_t keyword = 0;
        memcpy(&keyword, header->cards + first * HR_CARD_BYTES, sizeof keyword);
        if (((keyword ^ wanted) & mask) == 0) {
            break;
        }
    }
    return first;
}

const char *hr_header_find(hr_header *header, const char *keyword) {
    const char *first = NULL;
    for (size_t k = 0; (k = next_with_stem(header, k, keyword)) < header->count; k++) {
        const char *card = header->cards + k * HR_CARD_BYTES;
        if (value_follows(card, strlen(keyword))) {
            hr_header_compare(header, first, card);
            first = first != NULL ? first : card;
        }
    }
    return first;
}

size_t hr_header_find_indexed(hr_header *header, const char *stem, size_t count,
                              const char **cards) {
    size_t highest = 0;
    memset((void *)cards, 0, count * sizeof *cards);
    for (size_t k = 0; (k = next_with_stem(header, k, stem)) < header->count; k++) {
        const char *card = header->cards + k * HR_CARD_BYTES;
        size_t at = strlen(stem);
        size_t index = 0;
        for (; at < HR_KEYWORD_BYTES && card[at] >= '0' && card[at] <= '9'; at++) {
            index = 10 * index + (size_t)(card[at] - '0');
        }
        if (index >= 1 && index <= count && value_follows(card, at)) {
            hr_header_compare(header, cards[index - 1], card);
            cards[index - 1] = cards[index - 1] != NULL ? cards[index - 1] : card;
            highest = hr_max_u64(highest, index);
        }
    }
    return highest;
}

static size_t equals_sign(const char *card) {
    return (size_t)((const char *)memchr(card, '=', HR_KEYWORD_BYTES + 1) - card);
}

hr_card_text hr_card_string(const char *card) {
    hr_card_text value = {""};
    if (card == NULL) {
        return value;
    }
    size_t at = skip_blanks(card, equals_sign(card) + 1);
    const bool quoted = card[at] == '\'';
    size_t length = 0;
    size_t kept = 0;
    for (at = skip_blanks(card, at + quoted); at < HR_CARD_BYTES; at++) {
        const char letter = card[at];
        if (quoted && letter == '\'' && at + 1 < HR_CARD_BYTES && card[at + 1] == '\'') {
            at++;
        } else if (letter == (quoted ? '\'' : '/')) {
            break;
        }
        value.text[length++] = (char)(letter >= ' ' && letter <= '~' ? letter : '?');
        kept = skip_blanks(card, at) == at ? length : kept;
    }
    value.text[kept] = '\0';
    return value;
}

static int keyword_length(const char *card) {
    size_t length = equals_sign(card);
    while (card[length - 1] == ' ') {
        length--;
    }
    return (int)length;
}

static hr_status bad_value(const char *card, const char *expected, hr_error *error) {
    return HR_FAIL(error, HR_ERROR_FORMAT, "%.*s is '%s', which is not %s", keyword_length(card),
                   card, hr_card_string(card).text, expected);
}

static bool parse_integer(const char *text, hr_number *number) {
    const char *digits = text + (*text == '-' || *text == '+');
    if (*digits == '\0' || digits[strspn(digits, DIGITS)] != '\0') {
        return false;
    }
    uint64_t magnitude = 0;
    for (; *digits != '\0'; digits++) {
        if (__builtin_mul_overflow(magnitude, 10, &magnitude) ||
            __builtin_add_overflow(magnitude, *digits - '0', &magnitude)) {
            return false;
        }
    }
    const double size = (double)magnitude;
    *number = (hr_number){*text == '-' ? 0 - size : size, true, magnitude};
    return true;
}

static bool parse_real(char *text, hr_number *number) {
    if (text[strspn(text, DIGITS "+-.EeDd")] != '\0') {
        return false;
    }
    char *fortran_exponent = strpbrk(text, "Dd");
    if (fortran_exponent != NULL) {
        *fortran_exponent = 'E';
    }
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (plain == NULL) {
        return false;
    }
    char *end = NULL;
    const double real = strtod_l(text, &end, plain);
    freelocale(plain);
    const bool is_integer = fabs(real) < 0x1p64 && real == trunc(real);
    *number = (hr_number){real, is_integer, is_integer ? (uint64_t)fabs(real) : 0};
    return end != text && *end == '\0' && isfinite(real);
}

bool hr_number_parse(char *text, hr_number *number) {
    return parse_integer(text, number) || parse_real(text, number);
}

hr_status hr_card_number(const char *card, hr_number *value, hr_error *error) {
    if (card == NULL) {
        return HR_OK;
    }
    hr_card_text token = hr_card_string(card);
    hr_number number;
    if (!hr_number_parse(token.text, &number)) {
        return bad_value(card, "a number", error);
    }
    *value = number;
    return HR_OK;
}

static bool same_value(const char *first, const char *second) {
    hr_number a = {0};
    hr_number b = {0};
    if (hr_card_number(first, &a, NULL) == HR_OK && hr_card_number(second, &b, NULL) == HR_OK) {
        return a.real == b.real && a.magnitude == b.magnitude;
    }
    return hr_same_name(hr_card_string(first).text, hr_card_string(second).text);
}

void hr_header_compare(hr_header *header, const char *first, const char *second) {
    if (header->conflict[0] == NULL && first != NULL && second != NULL &&
        !same_value(first, second)) {
        header->conflict[0] = first;
        header->conflict[1] = second;
    }
}

hr_status hr_header_explain_conflict(const hr_header *header, hr_error *error) {
    const char *first = header->conflict[0];
    const char *second = header->conflict[1];
    return HR_FAIL(error, HR_ERROR_FORMAT,
                   "the header has both %.*s = %s and %.*s = %s; remove the wrong one",
                   keyword_length(first), first, hr_card_string(first).text, keyword_length(second),
                   second, hr_card_string(second).text);
}

hr_status hr_card_real(const char *card, double *value, hr_error *error) {
    hr_number number = {.real = *value};
    HR_TRY(hr_card_number(card, &number, error));
    *value = number.real;
    return HR_OK;
}

bool hr_number_to_int64(const hr_number *number, int64_t *value) {
    const bool negative = number->real < 0;
    if (!number->is_integer || number->magnitude > (uint64_t)INT64_MAX + negative) {
        return false;
    }
    *value = (int64_t)(negative ? 0 - number->magnitude : number->magnitude);
    return true;
}

hr_status hr_card_integer(const char *card, int64_t least, int64_t most, int64_t *value,
                          hr_error *error) {
    if (card == NULL) {
        return HR_OK;
    }
    hr_number number = {0};
    int64_t integer = 0;
    HR_TRY(hr_card_number(card, &number, error));
    if (!hr_number_to_int64(&number, &integer) || integer < least || integer > most) {
        char expected[64];
        (void)snprintf(expected, sizeof expected, "an integer from %" PRId64 " to %" PRId64, least,
                       most);
        return bad_value(card, expected, error);
    }
    *value = integer;
    return HR_OK;
}

hr_status hr_card_logical(const char *card, bool *value, hr_error *error) {
    if (card == NULL) {
        return HR_OK;
    }
    const hr_card_text token = hr_card_string(card);
    if (!hr_same_name(token.text, "T") && !hr_same_name(token.text, "F")) {
        return bad_value(card, "T or F", error);
    }
    *value = hr_upper(token.text[0]) == 'T';
    return HR_OK;
}

hr_status hr_header_require(hr_header *header, const char *keyword, int64_t least, int64_t most,
                            int64_t *value, hr_error *error) {
    const char *card = hr_header_find(header, keyword);
    if (card == NULL) {
        return HR_FAIL(error, HR_ERROR_FORMAT, "the header has no %s", keyword);
    }
    return hr_card_integer(card, least, most, value, error);
}

bool hr_same_name(const char *a, const char *b) {
    while (*a != '\0' && hr_upper(*a) == hr_upper(*b)) {
        a++;
        b++;
    }
    return a[strspn(a, " ")] == '\0' && b[strspn(b, " ")] == '\0';
}
