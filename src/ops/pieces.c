#include "ops/pieces.h"

#include "core/error.h"
#include "ops/checks.h"

/* Of each sequence that is not dense. Gathering this much takes several times as long as a launch.
 */
#define PIECE_BYTES (32 * HR_MIB)
#define BUFFER_ALIGNMENT 256

enum {
    INPUT,
    OTHER,
    OUTPUT,
    SEQUENCES
};

typedef struct sequence {
    const hr_flat *flat;
    char *buffer; /* NULL if it is dense, or absent */
} sequence;

static bool needs_buffer(const hr_flat *flat) {
    return flat != NULL && !hr_flat_is_dense(flat);
}

static void *run_of(const sequence *each, uint64_t first) {
    if (each->flat == NULL || each->buffer != NULL) {
        return each->buffer;
    }
    return first > 0 ? hr_flat_element(each->flat, first) : each->flat->data;
}

static hr_status queue_piece(const hr_call *call, const hr_piecework *work,
                             const sequence *sequences, uint64_t first, uint64_t count) {
    for (const sequence *each = sequences; each < sequences + OUTPUT; each++) {
        if (each->buffer != NULL) {
            HR_TRY(hr_flat_gather_cuda(call, each->flat, first, count, each->buffer));
        }
    }
    const hr_piece piece = {.input = run_of(&sequences[INPUT], first),
                            .other = run_of(&sequences[OTHER], first),
                            .output = run_of(&sequences[OUTPUT], first),
                            .first = first,
                            .count = count,
                            .is_last = first + count == work->count};
    HR_TRY(work->queue(call, &piece, work->state));
    return sequences[OUTPUT].buffer != NULL
               ? hr_flat_scatter_cuda(call, work->output, first, count, piece.output)
               : HR_OK;
}

hr_status hr_pieces_run(const hr_call *call, const hr_piecework *work) {
    sequence sequences[SEQUENCES] = {
        {work->input, NULL}, {work->other, NULL}, {work->output, NULL}};
    uint64_t widest = 0;
    uint64_t buffers = 0;
    for (const sequence *each = sequences; each < sequences + SEQUENCES; each++) {
        if (needs_buffer(each->flat)) {
            widest = hr_max_u64(widest, each->flat->element_bytes);
            buffers++;
        }
    }
    if (widest == 0 || work->count == 0) {
        return queue_piece(call, work, sequences, work->first, work->count - work->first);
    }

    const uint64_t length = hr_min_u64(work->count - work->first, PIECE_BYTES / widest);
    const uint64_t buffer_bytes = hr_round_up(length * widest, BUFFER_ALIGNMENT);
    void *scratch = NULL;
    HR_TRY(hr_check_working_memory(call, buffers * buffer_bytes));
    HR_TRY(hr_call_allocate(call, buffers * buffer_bytes, &scratch));
    char *next = scratch;
    for (sequence *each = sequences; each < sequences + SEQUENCES; each++) {
        if (needs_buffer(each->flat)) {
            each->buffer = next;
            next += buffer_bytes;
        }
    }
    hr_status status = HR_OK;
    for (uint64_t first = work->first; status == HR_OK && first < work->count; first += length) {
        status = queue_piece(call, work, sequences, first, hr_min_u64(length, work->count - first));
    }
    hr_call_release(call, scratch, buffers * buffer_bytes);
    return status;
}
