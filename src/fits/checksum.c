/* CHECKSUM and DATASUM: ones' complement sums of big-endian 32-bit words (FITS 4.0, 4.4.2.7). */
#include "core/cpu.h"
#include "core/error.h"
#include "fits/file.h"
#include "loader/crew.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BUFFER_BYTES (128 * HR_KIB) /* summed while it is in a core's own cache */
#define PIECE_BYTES HR_MIB          /* worth waking a thread for */
#define MOST_WORKERS 16U            /* which take all that memory can give */

/* Carries go round to the lowest bit, so the parts of a sum may be added in any order. */
static uint32_t folded(uint64_t sum) {
    while (sum > UINT32_MAX) {
        sum = (sum >> 32) + (uint32_t)sum;
    }
    return (uint32_t)sum;
}

HR_INLINE uint64_t add_words(const uint32_t *words, size_t count) {
    uint64_t sum = 0;
    for (size_t index = 0; index < count; index++) {
        sum += be32toh(words[index]);
    }
    return sum;
}

#if HR_HAVE_X86_LEVELS
HR_TARGET_AVX2 static uint64_t add_words_avx2(const uint32_t *words, size_t count) {
    return add_words(words, count);
}
#endif

static uint32_t sum_words(const uint32_t *words, size_t count, hr_simd simd) {
#if HR_HAVE_X86_LEVELS
    if (simd >= HR_SIMD_AVX2) {
        return folded(add_words_avx2(words, count));
    }
#endif
    (void)simd;
    return folded(add_words(words, count));
}

/* The header's blocks, or the data's. */
typedef struct summing {
    const hr_call *call;
    hr_source *source;
    const hr_watch *watch;
    uint64_t offset;
    uint64_t size;  /* with the padding */
    uint64_t least; /* without it: a file may lack the padding at its end */
    int padding;    /* which then counts as this */
    uint32_t *buffers;
    uint32_t sums[MOST_WORKERS];
} summing;

static hr_status sum_piece(void *shared, size_t piece, int32_t worker, hr_error *error) {
    summing *self = shared;
    uint32_t *words = self->buffers + (size_t)worker * (BUFFER_BYTES / sizeof *words);
    const uint64_t end = hr_min_u64((piece + 1) * PIECE_BYTES, self->size);
    uint64_t sum = self->sums[worker];
    for (uint64_t at = piece * PIECE_BYTES; at < end; at += BUFFER_BYTES) {
        const size_t size = hr_min_u64(end - at, BUFFER_BYTES);
        size_t got = 0;
        HR_TRY(hr_source_read_some(self->source, self->offset + at, size, words, &got, error));
        if (got < size && at + got < self->least) {
            return HR_FAIL(error, HR_ERROR_FORMAT, "the file is truncated");
        }
        memset((uint8_t *)words + got, self->padding, size - got);
        sum += sum_words(words, size / sizeof *words, self->call->context->simd);
    }
    self->sums[worker] = folded(sum);
    return worker == 0 ? hr_watch_tell(self->watch, end, self->size, error) : HR_OK;
}

static hr_status sum_blocks(summing self, uint32_t *sum) {
    const hr_call *call = self.call;
    self.size = hr_round_up(self.least, HR_FITS_BLOCK);
    *sum = 0;
    if (self.size == 0) {
        return HR_OK;
    }
    HR_TRY(hr_source_skip(self.source, self.offset, self.watch, call->error));
    const uint64_t pieces = hr_divide_up(self.size, PIECE_BYTES);
    const uint64_t width =
        hr_source_is_sequential(self.source) ? 1 : hr_min_u64(pieces, MOST_WORKERS);
    self.buffers = malloc(hr_min_u64(width * BUFFER_BYTES, self.size));
    if (self.buffers == NULL) {
        return HR_FAIL_MEMORY(call->error);
    }
    hr_crew crew;
    hr_crew_init(&crew, call, 0);
    const hr_status status = hr_crew_run_each(&crew, pieces, width, sum_piece, &self);
    hr_crew_destroy(&crew);
    free(self.buffers);
    for (size_t worker = 0; worker < width; worker++) {
        *sum = folded((uint64_t)*sum + self.sums[worker]);
    }
    return status;
}

/* A blank value says that the sum is not known. The header is a copy, since a search notes
 * conflicts, and one here does not concern the pixels. */
static const char *find_text(hr_header header, const char *keyword) {
    const char *card = hr_header_find(&header, keyword);
    return card != NULL && hr_card_string(card).text[0] != '\0' ? card : NULL;
}

uint64_t hr_hdu_checksums(const hr_hdu *hdu) {
    return (find_text(hdu->header, "CHECKSUM") != NULL ? HR_FITS_CHECKSUM : 0U) |
           (find_text(hdu->header, "DATASUM") != NULL ? HR_FITS_DATASUM : 0U);
}

static hr_status check_datasum(const char *card, uint32_t sum, hr_error *error) {
    int64_t stated = 0;
    HR_TRY(hr_card_integer(card, 0, UINT32_MAX, &stated, error));
    if (stated != sum) {
        return HR_FAIL(error, HR_ERROR_FORMAT,
                       "DATASUM does not match: the header says %" PRId64
                       ", but the data sum to %" PRIu32 ", so they have changed",
                       stated, sum);
    }
    return HR_OK;
}

hr_status hr_hdu_verify(const hr_call *call, hr_source *source, const hr_hdu *hdu,
                        const hr_watch *watch) {
    const char *checksum = find_text(hdu->header, "CHECKSUM");
    const char *datasum = find_text(hdu->header, "DATASUM");
    if (checksum == NULL && datasum == NULL) {
        return HR_OK;
    }
    HR_TRY(hr_hdu_check_complete(hdu, source, call->error));
    uint32_t header_sum = 0;
    uint32_t data_sum = 0;
    summing part = {.call = call, .source = source, .watch = watch, .padding = ' '};
    part.least = (hdu->header.count + 1) * HR_CARD_BYTES;
    part.offset = hdu->data_offset - hr_round_up(part.least, HR_FITS_BLOCK);
    HR_TRY(checksum != NULL ? sum_blocks(part, &header_sum) : HR_OK);
    part.least = hdu->info.stored_bytes;
    part.offset = hdu->data_offset;
    part.padding =
        hr_same_name(hr_card_string(find_text(hdu->header, "XTENSION")).text, "TABLE") ? ' ' : 0;
    HR_TRY(sum_blocks(part, &data_sum));
    HR_TRY(datasum != NULL ? check_datasum(datasum, data_sum, call->error) : HR_OK);
    if (checksum != NULL && folded((uint64_t)header_sum + data_sum) != UINT32_MAX) {
        return HR_FAIL(call->error, HR_ERROR_FORMAT, "CHECKSUM does not match%s",
                       datasum != NULL ? " though DATASUM does, so the header has changed"
                                       : ", so the header or the data have changed");
    }
    return HR_OK;
}

static hr_status find_and_verify(const hr_call *call, hr_fits *file, int64_t index) {
    const hr_watch watch = {.progress = call->progress, .progress_data = call->progress_data};
    const hr_hdu *hdu = NULL;
    HR_TRY(hr_fits_any_hdu(file, index, &watch, &hdu, call->error));
    const bool in_turn = hr_source_is_sequential(file->source);
    HR_TRY(in_turn ? hr_fits_begin_turn(file, &watch, call->error) : HR_OK);
    const hr_status status = hr_hdu_verify(call, file->source, hdu, &watch);
    if (in_turn) {
        hr_fits_end_turn(file);
    }
    return hr_fits_blame(file, index, status, call->error);
}

hr_status hr_fits_verify(hr_context *context, hr_fits *file, int64_t index,
                         const hr_options *options, hr_error *error) {
    HR_REQUIRE(file, error);
    hr_call call;
    HR_TRY(hr_call_begin(&call, context, options, error));
    const hr_status status = find_and_verify(&call, file, index);
    hr_call_end(&call);
    return status;
}
