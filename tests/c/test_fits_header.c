/* Typed cards and checksums through the C interface. The Python tests hold them to astropy's. */
#include "support/check.h"
#include "support/gpu.h"
#include "support/guarded.h"
#include "support/random.h"
#include "support/watcher.h"

#include <headrace/headrace.h>

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CARD ((size_t)80)
#define BLOCK (36 * CARD)

static const char *const table_cards[] = {
    "XTENSION= 'BINTABLE'",
    "ZIMAGE  = T",
    "ZNAXIS1 = 12 / width",
    "ZNAXIS  = 1",
    "ZBITPIX = 64",
    "TFORM1  = '1PB'",
    "ZBLANK  = -1",
    "BZERO   = 9223372036854775808",
    "HIERARCH ESO Tenth = 0.1",
    "TITLE   = 'it''s &' / one",
    "CONTINUE  'long' / two",
    "PAIR    = (1, -2D0)",
};

static void write_cards(char *cards, const char *const *lines, size_t count) {
    memset(cards, ' ', count * CARD);
    for (size_t index = 0; index < count; index++) {
        memcpy(cards + index * CARD, lines[index], strlen(lines[index]));
    }
}

static void a_compressed_image_has_its_own_cards(void **state) {
    (void)state;
    char cards[HR_COUNT_OF(table_cards) * CARD];
    write_cards(cards, table_cards, HR_COUNT_OF(table_cards));
    hr_fits_header *header = NULL;
    hr_error error;
    (void)fesetround(FE_DOWNWARD);
    assert_ok(hr_fits_header_parse(cards, HR_COUNT_OF(table_cards), &header, &error), error);
    assert_int_equal(fegetround(), FE_DOWNWARD);
    (void)fesetround(FE_TONEAREST);
    memset(cards, 0, sizeof cards);

    static const char *const keywords[] = {"XTENSION", "BITPIX", "NAXIS", "NAXIS1",
                                           "PCOUNT",   "GCOUNT", "BZERO", "HIERARCH ESO Tenth",
                                           "TITLE",    "PAIR",   "BLANK"};
    for (size_t index = 0; index < HR_COUNT_OF(keywords); index++) {
        const hr_fits_card *card = hr_fits_header_card(header, (int64_t)index);
        assert_string_equal(card->keyword, keywords[index]);
        assert_int_equal(card->struct_size, sizeof *card);
    }
    assert_null(hr_fits_header_card(header, HR_COUNT_OF(keywords)));
    assert_null(hr_fits_header_card(header, -1));
    assert_null(hr_fits_header_find(header, "ZBITPIX"));
    assert_int_equal(hr_fits_header_find(header, "naxis1")->integer, 12);
    assert_int_equal(hr_fits_header_find(header, "BZERO")->type, HR_CARD_LARGE_INTEGER);
    assert_true(hr_fits_header_find(header, "BZERO")->real == 0x1p63);
    assert_true(hr_fits_header_find(header, "eso tenth")->real == 0.1);
    assert_true(hr_fits_header_find(header, "PAIR")->imaginary == -2);
    assert_string_equal(hr_fits_header_find(header, "TITLE")->text, "it's long");
    assert_string_equal(hr_fits_header_find(header, "TITLE")->comment, "one two");
    hr_fits_header_free(header);

    assert_int_equal(hr_fits_header_parse(cards, -1, &header, NULL), HR_ERROR_ARGUMENT);
    assert_null(header);
    assert_int_equal(hr_fits_header_parse(NULL, 1, &header, NULL), HR_ERROR_ARGUMENT);
    assert_int_equal(hr_fits_header_parse(cards, 1, NULL, NULL), HR_ERROR_ARGUMENT);
}

static void assert_printable(const char *text) {
    for (; *text != '\0'; text++) {
        assert_in_range(*text, ' ', '~');
    }
}

static void any_bytes_give_printable_cards(void **state) {
    (void)state;
    static const char telling[] = "'&/=(,) 9ED.-\t\xff";
    test_random random = {1};
    for (uint64_t round = 0; round < test_case_count(3000); round++) {
        const size_t count = 1 + test_random_below(&random, HR_COUNT_OF(table_cards));
        char *cards = (char *)test_guarded_new(NULL, count * CARD, TEST_GUARD_END);
        write_cards(cards, table_cards, count);
        for (uint64_t hits = test_random_scaled(&random, 4 * count * CARD); hits > 0; hits--) {
            const size_t at = test_random_below(&random, count * CARD);
            const size_t run = hr_min_u64(1 + test_random_scaled(&random, 4), count * CARD - at);
            memset(cards + at, telling[test_random_below(&random, sizeof telling)], run);
        }
        hr_fits_header *header = NULL;
        assert_int_equal(hr_fits_header_parse(cards, (int64_t)count, &header, NULL), HR_OK);
        const hr_fits_card *card = NULL;
        for (int64_t index = 0; (card = hr_fits_header_card(header, index)) != NULL; index++) {
            assert_printable(card->keyword);
            assert_printable(card->text);
            assert_printable(card->comment);
        }
        hr_fits_header_free(header);
        test_guarded_free(cards, count * CARD);
    }
}

static void datasum_is_the_plain_sum(hr_context *context) {
    const size_t size = 2 * HR_MIB + 1001;
    uint8_t *bytes = calloc(1, BLOCK + size + 3);
    assert_non_null(bytes);
    test_random_fill(&(test_random){2}, bytes + BLOCK, size);
    uint64_t sum = 0;
    for (size_t at = 0; at < size; at++) {
        sum += (uint64_t)bytes[BLOCK + at] << (24 - 8 * (at % 4));
    }
    char lines[2][CARD];
    (void)snprintf(lines[0], CARD, "NAXIS1  = %zu", size);
    (void)snprintf(lines[1], CARD, "DATASUM = '%u'", (unsigned)(sum % UINT32_MAX));
    const char *const cards[] = {"SIMPLE  = T", "BITPIX  = 8", "NAXIS   = 1",
                                 lines[0],      lines[1],      "END"};
    write_cards((char *)bytes, cards, HR_COUNT_OF(cards));

    hr_fits *file = NULL;
    const hr_fits_hdu *hdu = NULL;
    hr_error error;
    assert_ok(hr_fits_open_memory(bytes, BLOCK + size, NULL, &file, &error), error);
    assert_ok(hr_fits_hdu_at(file, 0, NULL, &hdu, &error), error);
    assert_int_equal(hdu->checksums, HR_FITS_DATASUM);
    hr_options options = {.struct_size = sizeof options, .threads = 3};
    assert_ok(hr_fits_verify(context, file, 0, &options, &error), error);
    assert_int_equal(hr_fits_verify(context, file, 1, NULL, NULL), HR_ERROR_NOT_FOUND);
    bytes[BLOCK + size - 1]++;
    assert_int_equal(hr_fits_verify(context, file, 0, &options, &error), HR_ERROR_FORMAT);
    assert_non_null(strstr(error.message, "HDU 0: DATASUM does not match"));
    options =
        (hr_options){.struct_size = sizeof options, .threads = 1, .progress = test_cancel_at_once};
    assert_int_equal(hr_fits_verify(context, file, 0, &options, NULL), HR_ERROR_CANCELLED);
    hr_fits_close(file);
    free(bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_compressed_image_has_its_own_cards),
        cmocka_unit_test(any_bytes_give_printable_cards),
        TEST_ON_EVERY_LEVEL(datasum_is_the_plain_sum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
