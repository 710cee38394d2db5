#include "h5ad/groups.h"

#include <inttypes.h>
#include <math.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

typedef int (*order_fn)(const void *, const void *);

/* The end comes first, then a number, then any other character. */
static int rank_of(char character) {
    return character == '\0'                      ? 0
           : character >= '0' && character <= '9' ? 1
                                                  : 2 + (unsigned char)character;
}

static int natural_order(const char *a, const char *b) {
    for (;;) {
        if (rank_of(*a) != rank_of(*b) || *a == '\0') {
            return rank_of(*a) - rank_of(*b);
        }
        size_t length = 1;
        if (rank_of(*a) == 1) {
            a += strspn(a, "0");
            b += strspn(b, "0");
            length = strspn(a, DIGITS);
            const size_t other = strspn(b, DIGITS);
            const int order = length != other ? ORDER(length, other) : memcmp(a, b, length);
            if (order != 0) {
                return order;
            }
        }
        a += length;
        b += length;
    }
}

/* Unicode's decompositions from U+00C0 to U+017F: a letter, and an accent with 'A' for U+0300. */
static const char letters[] = "AAAAAA CEEEEIIII NOOOOO  UUUUY  aaaaaa ceeeeiiii nooooo  uuuuy y"
                              "AaAaAaCcCcCcCcDd  EeEeEeEeEeGgGgGgGgHh  IiIiIiIiI   JjKk LlLlLl "
                              "   NnNnNn   OoOoOo  RrRrRrSsSsSsSsTtTt  UuUuUuUuUuUuWwYyYZzZzZz ";
static const char accents[] = "ABCDIK hABCIABCI DABCDI  ABCIB  ABCDIK hABCIABCI DABCDI  ABCIB I"
                              "EEGGiiBBCCHHMMMM  EEGGHHiiMMCCGGHHhhCC  DDEEGGiiH   CChh BBhhMM "
                              "   BBhhMM   EEGGLL  BBhhMMBBCChhMMhhMM  DDEEGGKKLLiiCCCCIBBHHMM ";

/* Puts each accent after its letter, as hr.ranksum does to sort. NULL if out of memory. */
static const char *decomposed(hr_arena *arena, const char *text) {
    char *key = hr_arena_take(arena, strlen(text) + 1, 2);
    for (char *end = key; key != NULL && *text != '\0'; text++) {
        const unsigned lead = (unsigned char)text[0] - 0xC3U;
        const unsigned trail = (unsigned char)text[1] - 0x80U;
        const unsigned place = lead * 64 + trail;
        if (lead < 3 && trail < 64 && letters[place] != ' ') {
            end += sprintf(end, "%c\xCC%c", letters[place], 0x80 + accents[place] - 'A');
            text++;
        } else {
            *end++ = *text;
        }
    }
    return key;
}

typedef struct first_seen {
    hr_value value;  /* first, so that the orders of values apply */
    const char *key; /* of a text, to sort it by */
    int32_t code;
} first_seen;

/* These compare hr_values, but for order_texts, which compares first_seens. */

static int order_bytes(const void *a, const void *b) {
    return strcmp(((const hr_value *)a)->text, ((const hr_value *)b)->text);
}

static int order_texts(const void *a, const void *b) {
    const int order = natural_order(((const first_seen *)a)->key, ((const first_seen *)b)->key);
    return order != 0 ? order : order_bytes(a, b);
}

static int order_floats(const void *a, const void *b) {
    return ORDER(((const hr_scalar *)a)->as_float, ((const hr_scalar *)b)->as_float);
}

static int order_signed(const void *a, const void *b) {
    return ORDER(((const hr_scalar *)a)->as_int, ((const hr_scalar *)b)->as_int);
}

static int order_unsigned(const void *a, const void *b) {
    return ORDER(((const hr_scalar *)a)->as_uint, ((const hr_scalar *)b)->as_uint);
}

static void keep_key(void *key) {
    (void)key;
}

/* Numbers the values in the order in which they first appear. */
static bool number_values(const hr_values *values, order_fn order, int32_t *codes, first_seen *seen,
                          int32_t *count) {
    void *tree = NULL;
    uint64_t i = 0;
    for (; i < values->count; i++) {
        const hr_value value = values->items[i];
        if (codes[i] < 0 || (values->kind == HR_H5AD_FLOAT && isnan(value.number.as_float))) {
            codes[i] = -1;
            continue;
        }
        seen[*count] = (first_seen){.value = value, .code = *count};
        const first_seen *const *found = tsearch(&seen[*count], &tree, order);
        if (found == NULL) {
            break;
        }
        codes[i] = (*found)->code;
        *count += codes[i] == *count;
    }
    tdestroy(tree, keep_key);
    return i == values->count;
}

hr_status hr_find_distinct(hr_visit *visit, const hr_values *values, int32_t *codes,
                           hr_values *distinct) {
    const order_fn order = values->kind == HR_H5AD_TEXT    ? order_texts
                           : values->kind == HR_H5AD_FLOAT ? order_floats
                           : values->dtype == HR_UINT64    ? order_unsigned
                                                           : order_signed;
    /* Only the pages that distinct values reach are ever touched. */
    first_seen *seen = hr_arena_take(&visit->arena, values->count, sizeof *seen);
    int32_t count = 0;
    if (seen == NULL ||
        !number_values(values, order == order_texts ? order_bytes : order, codes, seen, &count)) {
        return HR_FAIL_MEMORY(visit->error);
    }
    for (int32_t place = 0; place < count && order == order_texts; place++) {
        seen[place].key = decomposed(&visit->arena, seen[place].value.text);
        HR_TRY_TAKEN(seen[place].key, visit->error);
    }
    qsort(seen, (size_t)count, sizeof *seen, order);
    *distinct = (hr_values){values->kind, values->dtype, (uint64_t)count,
                            hr_arena_take(&visit->arena, (uint64_t)count, sizeof(hr_value))};
    int32_t *places = hr_arena_take(&visit->arena, (uint64_t)count, sizeof *places);
    HR_TRY_TAKEN(distinct->items, visit->error);
    HR_TRY_TAKEN(places, visit->error);
    for (int32_t place = 0; place < count; place++) {
        distinct->items[place] = seen[place].value;
        places[seen[place].code] = place;
    }
    for (uint64_t i = 0; i < values->count; i++) {
        codes[i] = codes[i] >= 0 ? places[codes[i]] : -1;
    }
    return HR_OK;
}

/* The fewest digits that read back to the value, with an exponent outside 1e-4 to 1e16. */
static const char *spell_float(hr_arena *arena, double value, bool is_single) {
    char text[40];
    int decimals = -1;
    do {
        (void)snprintf(text, sizeof text, "%.*e", ++decimals, value);
    } while (decimals < 16 && (is_single ? strtof(text, NULL) : strtod(text, NULL)) != value);
    const char *mark = strchr(text, 'e');
    const long exponent = mark != NULL ? strtol(mark + 1, NULL, 10) : 0;
    if (mark != NULL && exponent >= -4 && exponent < 16) {
        (void)snprintf(text, sizeof text, "%.*f",
                       decimals > exponent ? decimals - (int)exponent : 1, strtod(text, NULL));
    }
    char *comma = strchr(text, ','); /* from the program's locale */
    if (comma != NULL) {
        *comma = '.';
    }
    return hr_arena_print(arena, "%s", text);
}

const char *hr_spell_value(hr_arena *arena, const hr_values *values, uint64_t place) {
    const hr_value value = values->items[place];
    switch (values->kind) {
    case HR_H5AD_TEXT:
        return hr_arena_print(arena, "%s", value.text);
    case HR_H5AD_BOOLEAN:
        return value.number.as_int != 0 ? "True" : "False";
    case HR_H5AD_FLOAT:
        return spell_float(arena, value.number.as_float, values->dtype == HR_FLOAT32);
    default:
        return values->dtype == HR_UINT64 ? hr_arena_print(arena, "%" PRIu64, value.number.as_uint)
                                          : hr_arena_print(arena, "%" PRId64, value.number.as_int);
    }
}
