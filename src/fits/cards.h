/* Finding the cards of a header and reading their values. */
#ifndef HR_FITS_CARDS_H
#define HR_FITS_CARDS_H

#include "core/basics.h"

#include <headrace/status.h>

enum {
    HR_CARD_BYTES = 80,
    HR_KEYWORD_BYTES = 8,
    HR_MAX_INDEX = 999 /* of keywords such as NAXISn */
};

typedef struct hr_header {
    char *cards;
    size_t count;
    /* The first two cards that a search found to give one keyword different values, or NULLs. */
    const char *conflict[2];
} hr_header;

typedef struct hr_card_text {
    char text[HR_CARD_BYTES];
} hr_card_text;

typedef struct hr_number {
    double real;
    bool is_integer;    /* however it is written, and below 2^64 in magnitude */
    uint64_t magnitude; /* exact, if is_integer */
} hr_number;

/* The first card that gives `keyword` a value, whatever its case; NULL if there is none. */
const char *hr_header_find(hr_header *header, const char *keyword);

/* The same for STEM1 to STEMcount, in one pass. Returns the highest index found, or 0. */
size_t hr_header_find_indexed(hr_header *header, const char *stem, size_t count,
                              const char **cards);

/* Notes the conflict if both cards are there and their values differ. */
void hr_header_compare(hr_header *header, const char *first, const char *second);

/* Fails, naming the cards of the conflict that has been noted. */
HR_NODISCARD hr_status hr_header_explain_conflict(const hr_header *header, hr_error *error);

/* Each of the rest takes a card that was found, or NULL, which leaves *value as it is. */

HR_NODISCARD hr_status hr_card_number(const char *card, hr_number *value, hr_error *error);
HR_NODISCARD hr_status hr_card_real(const char *card, double *value, hr_error *error);
HR_NODISCARD hr_status hr_card_integer(const char *card, int64_t least, int64_t most,
                                       int64_t *value, hr_error *error);
HR_NODISCARD hr_status hr_card_logical(const char *card, bool *value, hr_error *error);

/* The value without its quotes and outer blanks, in printable ASCII; "" for NULL. */
hr_card_text hr_card_string(const char *card);

/* hr_card_integer for a keyword that must be there. */
HR_NODISCARD hr_status hr_header_require(hr_header *header, const char *keyword, int64_t least,
                                         int64_t most, int64_t *value, hr_error *error);

/* False if the text, which it may change, is no finite number. */
bool hr_number_parse(char *text, hr_number *number);

/* False if the number is no int64_t. */
bool hr_number_to_int64(const hr_number *number, int64_t *value);

HR_INLINE int hr_upper(char letter) {
    return letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter;
}

/* Compares as FITS does names: without regard to ASCII case or trailing blanks. */
bool hr_same_name(const char *a, const char *b);

#endif
