/* Taking a window's batches to the GPU through a ring of pinned slots, and queueing their kernels.
 */
#ifndef HR_LOADER_TRANSFER_H
#define HR_LOADER_TRANSFER_H

#include "codecs/tile_stream.h"
#include "loader/crew.h"
#include "loader/engine.h"

enum {
    HR_MOST_READERS = 16, /* together they read about as fast as PCIe 5 carries */
    HR_MOST_SLOTS = 16    /* a longer ring gains nothing */
};

/* Ordinary memory that goes with each slot: readers' buffers, or one tile stream. */
#define HR_BYTES_BESIDE_SLOT HR_TILE_STREAM_BYTES

/* `slots` has room for `slot_count`, from 1 to HR_MOST_SLOTS. It takes those that it needs from the
 * pool, and they are in use until the workspace has been waited for. A call that times its phases
 * gets no kernels. */
HR_NODISCARD hr_status hr_transfer_batches(hr_crew *crew, hr_engine *engine,
                                           const hr_window *window, hr_slot **slots,
                                           size_t slot_count);

#endif
