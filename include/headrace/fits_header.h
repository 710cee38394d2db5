/* The cards of a FITS header as typed values. */
#ifndef HEADRACE_FITS_HEADER_H
#define HEADRACE_FITS_HEADER_H

#include <headrace/status.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Never changes once it is made, so any number of threads may use one. */
typedef struct hr_fits_header hr_fits_header;

typedef enum hr_fits_card_type {
    HR_CARD_UNDEFINED = 0,     /* nothing follows the equals sign */
    HR_CARD_LOGICAL = 1,       /* `integer` is 1 or 0 */
    HR_CARD_INTEGER = 2,       /* `integer`, and `real` too */
    HR_CARD_LARGE_INTEGER = 3, /* past int64_t: `text` has it exactly, and `real` rounded */
    HR_CARD_REAL = 4,          /* `real`, which is finite */
    HR_CARD_COMPLEX = 5,       /* `real` and `imaginary` */
    HR_CARD_STRING = 6,        /* `text`; also any value that is of no other type, as written */
    HR_CARD_COMMENTARY = 7,    /* `text`: COMMENT, HISTORY and any card without an equals sign */
    HR_CARD_TYPE_RANGE = INT32_MAX
} hr_fits_card_type;

/* Owned by the header. Later releases may add fields at the end. Strings are printable ASCII, with
 * '?' for any other byte, have no trailing blanks, and are never NULL. */
typedef struct hr_fits_card {
    size_t struct_size;  /* set by the library; fields past it are not there */
    const char *keyword; /* in upper case; a long one is "HIERARCH " and its words as written */
    hr_fits_card_type type;
    int64_t integer;
    double real;
    double imaginary;
    const char *text; /* a string is joined with its CONTINUE cards; other values are as written */
    const char *comment;
} hr_fits_card;

/* Parses `count` cards of 80 bytes, such as the `cards` of an hr_fits_hdu, and keeps no pointer to
 * them. The header of a compressed image becomes that of the image: ZBITPIX turns into BITPIX and
 * so on, and what describes the table or the compression is left out. No card makes it fail. */
HR_API HR_NODISCARD hr_status hr_fits_header_parse(const char *cards, int64_t count,
                                                   hr_fits_header **header, hr_error *error);

/* NULL is ignored. */
HR_API void hr_fits_header_free(hr_fits_header *header);

/* Card `index`, from 0. NULL past the last one, which is how to list a header. */
HR_API const hr_fits_card *hr_fits_header_card(const hr_fits_header *header, int64_t index);

/* The first card with this keyword, ignoring case, or NULL. "HIERARCH " may be left out. */
HR_API const hr_fits_card *hr_fits_header_find(const hr_fits_header *header, const char *keyword);

#ifdef __cplusplus
}
#endif
#endif
