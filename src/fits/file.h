/* The inside of an open file. */
#ifndef HR_FITS_FILE_H
#define HR_FITS_FILE_H

#include "context/call.h"
#include "fits/hdu.h"

#include <pthread.h>

struct hr_fits {
    hr_source *source;
    char *name;
    /* Held to scan headers, and for the whole of a read from a sequential source, whose readers
     * would otherwise evict each other's decoders. */
    pthread_mutex_t turn;
    pthread_mutex_t lock; /* guards the rest, which only the holder of the turn changes */
    hr_hdu **hdus;        /* those scanned so far */
    int64_t count;
    int64_t capacity;
    uint64_t header_bytes;
    bool ended; /* there are no more */
};

/* Waits for the turn, telling the watch meanwhile. Only a success is followed by an end. */
HR_NODISCARD hr_status hr_fits_begin_turn(hr_fits *file, const hr_watch *watch, hr_error *error);
void hr_fits_end_turn(hr_fits *file);

/* Finds HDU `index`, of whatever kind. */
HR_NODISCARD hr_status hr_fits_any_hdu(hr_fits *file, int64_t index, const hr_watch *watch,
                                       const hr_hdu **hdu, hr_error *error);

/* Checks the HDU's CHECKSUM and DATASUM, if it has them. A sequential source needs the turn. */
HR_NODISCARD hr_status hr_hdu_verify(const hr_call *call, hr_source *source, const hr_hdu *hdu,
                                     const hr_watch *watch);

/* Finds HDU `index`, which must be an image whose pixels can be read. */
HR_NODISCARD hr_status hr_fits_readable_image(hr_fits *file, int64_t index, const hr_watch *watch,
                                              const hr_hdu **hdu, hr_error *error);

/* Puts the file's name and the HDU, unless `index` is negative, before the message of a failure.
 * Returns `status`. */
hr_status hr_fits_blame(const hr_fits *file, int64_t index, hr_status status, hr_error *error);

#endif
