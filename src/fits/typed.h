/* The steps from a header's bytes to its typed cards. */
#ifndef HR_FITS_TYPED_H
#define HR_FITS_TYPED_H

#include "fits/cards.h"

#include <headrace/fits_header.h>

#define HR_HIERARCH "HIERARCH "

enum {
    HR_CARD_TEXT_BYTES = HR_CARD_BYTES + 4, /* a card's strings are apart in it, and end in NULs */
    HR_MOST_ADDED_CARDS = 3                 /* XTENSION, PCOUNT and GCOUNT */
};

/* typed_cards.c: fills `typed` and `texts`, which have room for `count` cards, and returns how many
 * there are once long strings are joined. */
size_t hr_cards_parse(const char *cards, size_t count, hr_fits_card *typed, char *texts);

/* typed_cards.c: the first with this keyword, whatever its case; NULL if there is none. */
const hr_fits_card *hr_cards_find(const hr_fits_card *cards, size_t count, const char *keyword);

/* image_header.c: whether these are the cards of a table that holds a compressed image. */
bool hr_cards_are_compressed(const hr_fits_card *cards, size_t count);

/* image_header.c: writes that image's own cards, at most HR_MOST_ADDED_CARDS more than the table's,
 * and returns their number. */
size_t hr_cards_of_image(const hr_fits_card *table, size_t count, hr_fits_card *image);

#endif
