/* A compressed image's own header, from that of the table which holds it (FITS 4.0, section 10.1).
 */
#include "fits/typed.h"

#include <string.h>

/* The table's structure, columns and sums, and how the image was compressed. # is an index. */
static const char *const left_out[] = {
    "XTENSION", "SIMPLE",   "BITPIX",   "NAXIS",    "NAXIS#",  "PCOUNT",   "GCOUNT", "EXTEND",
    "CHECKSUM", "DATASUM",  "TFIELDS",  "THEAP",    "TTYPE#",  "TFORM#",   "TUNIT#", "TNULL#",
    "TSCAL#",   "TZERO#",   "TDISP#",   "TDIM#",    "ZIMAGE",  "ZCMPTYPE", "ZTILE#", "ZNAME#",
    "ZVAL#",    "ZMASKCMP", "ZQUANTIZ", "ZDITHER0", "ZSCALE",  "ZZERO",    "ZBLANK", "ZSIMPLE",
    "ZTENSION", "ZBITPIX",  "ZNAXIS",   "ZNAXIS#",  "ZPCOUNT", "ZGCOUNT"};

static const char *const renamed[][2] = {{"ZEXTEND", "EXTEND"},
                                         {"ZBLOCKED", "BLOCKED"},
                                         {"ZHECKSUM", "CHECKSUM"},
                                         {"ZDATASUM", "DATASUM"}};

/* The index that follows `stem` in the keyword, or 0 if it is any other keyword. */
static size_t index_after(const char *keyword, const char *stem, size_t length) {
    if (strncmp(keyword, stem, length) != 0) {
        return 0;
    }
    size_t index = 0;
    for (keyword += length; *keyword >= '0' && *keyword <= '9'; keyword++) {
        index = 10 * index + (size_t)(*keyword - '0');
    }
    return *keyword == '\0' ? index : 0;
}

static bool is_left_out(const hr_fits_card *card) {
    for (size_t k = 0; k < HR_COUNT_OF(left_out); k++) {
        const char *name = left_out[k];
        if (*name != *card->keyword) {
            continue;
        }
        const size_t length = strcspn(name, "#");
        if (name[length] == '#' ? index_after(card->keyword, name, length) > 0
                                : strcmp(card->keyword, name) == 0) {
            return true;
        }
    }
    /* Writers give this name to the table of an image that has none. */
    return strcmp(card->keyword, "EXTNAME") == 0 && strcmp(card->text, "COMPRESSED_IMAGE") == 0;
}

bool hr_cards_are_compressed(const hr_fits_card *cards, size_t count) {
    const hr_fits_card *type = hr_cards_find(cards, hr_min_u64(count, 1), "XTENSION");
    if (type == NULL ||
        (!hr_same_name(type->text, "BINTABLE") && !hr_same_name(type->text, "A3DTABLE"))) {
        return false;
    }
    const hr_fits_card *flag = hr_cards_find(cards, count, "ZIMAGE");
    return flag != NULL && hr_same_name(flag->text, "T");
}

static hr_fits_card *add_as(hr_fits_card *next, const hr_fits_card *card, const char *keyword) {
    if (card == NULL) {
        return next;
    }
    *next = *card;
    next->keyword = keyword;
    return next + 1;
}

/* The type and counts of an image extension are fixed, so the table need not state them. */
static hr_fits_card *add_fixed(hr_fits_card *next, const hr_fits_card *stated, hr_fits_card card) {
    *next = card;
    next->struct_size = sizeof *next;
    next->comment = stated != NULL ? stated->comment : "";
    return next + 1;
}

static hr_fits_card *add_axes(hr_fits_card *next, const hr_fits_card *table, size_t count) {
    const hr_fits_card *axes = hr_cards_find(table, count, "ZNAXIS");
    const hr_fits_card *extents[HR_MAX_INDEX + 1] = {0};
    for (const hr_fits_card *card = table + count; card-- > table + 1;) {
        const size_t axis = index_after(card->keyword, "ZNAXIS", strlen("ZNAXIS"));
        extents[hr_min_u64(axis, HR_MAX_INDEX)] = card;
    }
    next = add_as(next, axes, "NAXIS");
    for (size_t axis = 1; axes != NULL && axis <= HR_MAX_INDEX && (double)axis <= axes->real;
         axis++) {
        next =
            extents[axis] != NULL ? add_as(next, extents[axis], extents[axis]->keyword + 1) : next;
    }
    return next;
}

size_t hr_cards_of_image(const hr_fits_card *table, size_t count, hr_fits_card *image) {
    const hr_fits_card *simple = hr_cards_find(table, count, "ZSIMPLE");
    const hr_fits_card *bitpix = hr_cards_find(table, count, "ZBITPIX");
    hr_fits_card *next =
        simple != NULL
            ? add_as(image, simple, "SIMPLE")
            : add_fixed(
                  image, hr_cards_find(table, count, "ZTENSION"),
                  (hr_fits_card){.keyword = "XTENSION", .type = HR_CARD_STRING, .text = "IMAGE"});
    next = add_axes(add_as(next, bitpix, "BITPIX"), table, count);
    if (simple == NULL) {
        next = add_fixed(next, hr_cards_find(table, count, "ZPCOUNT"),
                         (hr_fits_card){.keyword = "PCOUNT", .type = HR_CARD_INTEGER, .text = "0"});
        next = add_fixed(next, hr_cards_find(table, count, "ZGCOUNT"),
                         (hr_fits_card){.keyword = "GCOUNT",
                                        .type = HR_CARD_INTEGER,
                                        .integer = 1,
                                        .real = 1,
                                        .text = "1"});
    }
    for (const hr_fits_card *card = table; card < table + count; card++) {
        const char *keyword = card->keyword;
        for (size_t k = 0; k < HR_COUNT_OF(renamed); k++) {
            keyword = strcmp(card->keyword, renamed[k][0]) == 0 ? renamed[k][1] : keyword;
        }
        next = is_left_out(card) ? next : add_as(next, card, keyword);
    }
    if (bitpix != NULL && bitpix->real > 0 && hr_cards_find(table, count, "BLANK") == NULL) {
        next = add_as(next, hr_cards_find(table, count, "ZBLANK"), "BLANK");
    }
    return (size_t)(next - image);
}
