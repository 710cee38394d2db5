/* Giving kernels dense runs of a sequence on the GPU. */
#ifndef HR_OPS_PIECES_H
#define HR_OPS_PIECES_H

#include "context/call.h"
#include "ops/flat.h"

/* Queue what hr_flat_gather and hr_flat_scatter do on the host. */
HR_NODISCARD hr_status hr_flat_gather_cuda(const hr_call *call, const hr_flat *flat, uint64_t first,
                                           uint64_t count, void *run);
HR_NODISCARD hr_status hr_flat_scatter_cuda(const hr_call *call, const hr_flat *flat,
                                            uint64_t first, uint64_t count, const void *run);

/* The same stretch of one or two sequences, as dense runs. */
typedef struct hr_piece {
    const void *input;
    const void *other; /* of the second input */
    void *output;
    uint64_t first;
    uint64_t count;
    bool is_last;
} hr_piece;

typedef struct hr_piecework {
    const hr_flat *input;
    const hr_flat *other;  /* or NULL */
    const hr_flat *output; /* or NULL; it may be `input` */
    uint64_t first;        /* the elements before this are left out */
    uint64_t count;        /* and so are those from this on */
    hr_status (*queue)(const hr_call *call, const hr_piece *piece, void *state);
    void *state;
} hr_piecework;

/* Calls `queue` for each piece in order, and once even if there is no element. Dense sequences are
 * one piece. Others pass through scratch, in pieces whose length does not depend on the memory
 * limit, since the last bits of a float sum would. */
HR_NODISCARD hr_status hr_pieces_run(const hr_call *call, const hr_piecework *work);

#endif
