/* The public face of typed cards. */
#include "fits/typed.h"

#include "core/error.h"

#include <fenv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The cards as stored are followed by room for an image's own, and then by the texts of both. */
struct hr_fits_header {
    const hr_fits_card *cards;
    size_t count;
    hr_fits_card stored[];
};

hr_status hr_fits_header_parse(const char *cards, int64_t count, hr_fits_header **header,
                               hr_error *error) {
    HR_REQUIRE(header, error);
    *header = NULL;
    HR_REQUIRE(cards, error);
    if (count < 0 || count > INT32_MAX) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "a header cannot have %" PRId64 " cards", count);
    }
    const size_t room = 2 * (size_t)count + HR_MOST_ADDED_CARDS;
    hr_fits_header *made =
        malloc(sizeof *made + room * sizeof(hr_fits_card) + (size_t)count * HR_CARD_TEXT_BYTES);
    if (made == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    made->cards = made->stored;
    femode_t callers_arithmetic; /* strtod obeys the rounding mode */
    (void)fegetmode(&callers_arithmetic);
    (void)fesetmode(FE_DFL_MODE);
    made->count = hr_cards_parse(cards, (size_t)count, made->stored, (char *)(made->stored + room));
    (void)fesetmode(&callers_arithmetic);
    if (hr_cards_are_compressed(made->stored, made->count)) {
        hr_fits_card *image = made->stored + made->count;
        made->cards = image;
        made->count = hr_cards_of_image(made->stored, made->count, image);
    }
    *header = made;
    return HR_OK;
}

void hr_fits_header_free(hr_fits_header *header) {
    free(header);
}

const hr_fits_card *hr_fits_header_card(const hr_fits_header *header, int64_t index) {
    return header != NULL && (uint64_t)index < header->count ? &header->cards[index] : NULL;
}

const hr_fits_card *hr_fits_header_find(const hr_fits_header *header, const char *keyword) {
    if (header == NULL || keyword == NULL) {
        return NULL;
    }
    const hr_fits_card *found = hr_cards_find(header->cards, header->count, keyword);
    if (found == NULL && strlen(keyword) < HR_CARD_BYTES) {
        char prefixed[sizeof HR_HIERARCH + HR_CARD_BYTES] = HR_HIERARCH;
        memcpy(prefixed + strlen(HR_HIERARCH), keyword, strlen(keyword) + 1);
        found = hr_cards_find(header->cards, header->count, prefixed);
    }
    return found;
}
