/* FITS files in a form that suits mutation. */
#ifndef FUZZ_FITS_TEXT_H
#define FUZZ_FITS_TEXT_H

#include "fuzz.h"
#include "support/bytes.h"

/* A file's padding would take most mutations, and an insertion would shift all later cards. So in
 * text a card is a line, and "\n--\n" ends each header and each data unit. */
test_bytes fuzz_fits_from_text(fuzz_input text);

#endif
