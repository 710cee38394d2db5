/* Finds headers in a source, and where the file ends. */
#include "fits/hdu.h"

#include "core/error.h"
#include "core/formats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_HEADER_MIB = 64, /* 838,860 cards, far more than a long processing history */
    FIRST_READ = 4 * HR_FITS_BLOCK
};

static bool starts_with(const char *bytes, size_t size, const char *start) {
    return size >= strlen(start) && memcmp(bytes, start, strlen(start)) == 0;
}

static hr_status not_fits(const char *reason, hr_error *error) {
    return HR_FAIL(error, HR_ERROR_FORMAT, "not a FITS file: %s", reason);
}

hr_status hr_fits_check_signature(hr_source *source, hr_error *error) {
    char start[HR_CARD_BYTES + 2] = ""; /* a card, the byte after it, and a NUL */
    size_t got = 0;
    HR_TRY(hr_source_read_some(source, 0, sizeof start - 1, start, &got, error));
    if (starts_with(start, got, "SIMPLE")) {
        return strpbrk(start, "\r\n") == NULL
                   ? HR_OK
                   : not_fits("its header has line breaks, so it was saved or sent as text", error);
    }
    if (starts_with(start, got, "XTENSION")) {
        return not_fits("it starts with an extension, so its primary HDU is missing", error);
    }
    const char *other = hr_other_format(start);
    if (other != NULL) {
        return not_fits(other, error);
    }
    return not_fits(got == 0 ? "it is empty once unpacked" : "it does not start with SIMPLE",
                    error);
}

/* How many of the bytes are padding, such as writers and transfers append: 0x1a is DOS's EOF. */
static size_t padding_length(const char *bytes, size_t size) {
    size_t length = 0;
    while (length < size && (bytes[length] == '\0' || strchr(" \n\r\x1a", bytes[length]) != NULL)) {
        length++;
    }
    return length;
}

/* The standard allows "special records" here, but nothing tells them from an HDU that has lost its
 * header, or from the rest of one that gives too small a size. */
static hr_status explain_stray_data(hr_source *source, uint64_t offset, uint64_t first_stray,
                                    hr_error *error) {
    char start[HR_KEYWORD_BYTES + 1];
    size_t got = 0;
    HR_TRY(hr_source_read_some(source, first_stray, sizeof start, start, &got, error));
    if (starts_with(start, got, "SIMPLE  =")) {
        return HR_FAIL(error, HR_ERROR_FORMAT, "a second FITS file starts at byte %" PRIu64,
                       first_stray);
    }
    return HR_FAIL(error, HR_ERROR_FORMAT,
                   "the data at byte %" PRIu64 " are not a header: the file is damaged, something "
                   "was appended to it, or the HDU gives a wrong size",
                   offset);
}

/* All of the rest is read, since a header that was wiped looks like padding too. */
static hr_status check_only_padding(hr_source *source, uint64_t offset, const hr_watch *watch,
                                    hr_error *error) {
    char bytes[FIRST_READ];
    size_t got = sizeof bytes;
    for (uint64_t at = offset; got == sizeof bytes; at += got) {
        HR_TRY(hr_source_skip(source, at, watch, error));
        HR_TRY(hr_source_read_some(source, at, sizeof bytes, bytes, &got, error));
        const size_t padding = padding_length(bytes, got);
        if (padding < got) {
            return explain_stray_data(source, offset, at + padding, error);
        }
    }
    return HR_OK;
}

hr_status hr_fits_has_extension(hr_source *source, uint64_t offset, const hr_watch *watch,
                                bool *found, hr_error *error) {
    char keyword[HR_KEYWORD_BYTES];
    size_t got = 0;
    HR_TRY(hr_source_skip(source, offset, watch, error));
    HR_TRY(hr_source_read_some(source, offset, sizeof keyword, keyword, &got, error));
    *found = got > 0 && memcmp(keyword, "XTENSION", got) == 0;
    return *found || got == 0 ? HR_OK : check_only_padding(source, offset, watch, error);
}

/* Counts the cards among the first `size` bytes, up to END if that is among them. */
static hr_status count_cards(hr_header *header, size_t size, bool *ended, hr_error *error) {
    for (; (header->count + 1) * HR_CARD_BYTES <= size; header->count++) {
        const char *card = header->cards + header->count * HR_CARD_BYTES;
        if (memcmp(card, "END", 3) == 0 &&
            padding_length(card + 3, HR_KEYWORD_BYTES - 3) == HR_KEYWORD_BYTES - 3) {
            *ended = true;
            break;
        }
        /* Without this, a header that has lost its END would take the next HDU's, and its data. */
        if (memcmp(card, "XTENSION", HR_KEYWORD_BYTES) == 0 && header->count > 0 &&
            header->count % (HR_FITS_BLOCK / HR_CARD_BYTES) == 0) {
            return HR_FAIL(error, HR_ERROR_FORMAT, "the header has no END card");
        }
    }
    return HR_OK;
}

static hr_status read_header(hr_source *source, uint64_t offset, const hr_watch *watch,
                             hr_header *header, hr_error *error) {
    size_t size = 0;
    size_t room = 0;
    for (bool ended = false; !ended;) {
        if (size >= MAX_HEADER_MIB * HR_MIB) {
            return HR_FAIL(error, HR_ERROR_LIMIT,
                           "the header has no END card within the limit of %d MiB", MAX_HEADER_MIB);
        }
        if (size == room) {
            room = hr_min_u64(hr_max_u64(2 * room, FIRST_READ), MAX_HEADER_MIB * HR_MIB);
            char *cards = realloc(header->cards, room);
            if (cards == NULL) {
                return HR_FAIL_MEMORY(error);
            }
            header->cards = cards;
        }
        /* Under gzip the way back is dear: what hr_fits_has_extension saw is not read again, and
         * only other sources read ahead to save system calls. */
        if (offset > 0 && size == 0) {
            size = HR_KEYWORD_BYTES;
            memcpy(header->cards, "XTENSION", size);
        }
        const size_t wanted = hr_min_u64(room - size, hr_source_is_sequential(source)
                                                          ? HR_FITS_BLOCK - size % HR_FITS_BLOCK
                                                          : room);
        size_t got = 0;
        HR_TRY(hr_source_skip(source, offset + size, watch, error));
        HR_TRY(
            hr_source_read_some(source, offset + size, wanted, header->cards + size, &got, error));
        size += got;
        HR_TRY(count_cards(header, size, &ended, error));
        if (!ended && got < wanted) {
            return HR_FAIL(error, HR_ERROR_FORMAT,
                           "the file is truncated: it ends before the header's END card");
        }
    }
    return HR_OK;
}

static hr_status describe(hr_hdu *hdu, uint64_t offset, int64_t index, hr_error *error) {
    const size_t size = (hdu->header.count + 1) * HR_CARD_BYTES;
    char *trimmed = realloc(hdu->header.cards, size);
    if (trimmed != NULL) {
        hdu->header.cards = trimmed;
    }
    hdu->info.index = index;
    hdu->data_offset = offset + hr_round_up(size, HR_FITS_BLOCK);
    return hr_hdu_describe(hdu, error);
}

hr_status hr_hdu_scan(hr_source *source, uint64_t offset, int64_t index, const hr_watch *watch,
                      hr_hdu **hdu, hr_error *error) {
    *hdu = NULL;
    hr_hdu *found = calloc(1, sizeof *found);
    if (found == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    hr_status status = read_header(source, offset, watch, &found->header, error);
    if (status == HR_OK) {
        status = describe(found, offset, index, error);
    }
    if (status != HR_OK) {
        hr_hdu_free(found);
        return status;
    }
    *hdu = found;
    return HR_OK;
}

void hr_hdu_free(hr_hdu *hdu) {
    free(hdu->header.cards);
    free(hdu);
}

hr_status hr_hdu_check_complete(const hr_hdu *hdu, const hr_source *source, hr_error *error) {
    const uint64_t end = hr_hdu_data_end(hdu);
    const uint64_t size = hr_source_size_bound(source);
    if (hdu->info.stored_bytes > 0 && end > size) {
        return HR_FAIL(error, HR_ERROR_FORMAT,
                       "the file is truncated: the data end at byte %" PRIu64
                       ", but it holds %s%" PRIu64 " bytes",
                       end, hr_source_is_sequential(source) ? "at most " : "", size);
    }
    return HR_OK;
}
