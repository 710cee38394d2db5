/* Where the chunks of a dataset are in its file. */
#ifndef HR_HDF5_INDEX_H
#define HR_HDF5_INDEX_H

#include "context/call.h"
#include "hdf5/description.h"

typedef struct hr_h5_chunk {
    uint64_t number; /* its place among all chunks, in C order */
    uint64_t offset;
    uint32_t size;
    uint32_t skipped; /* bit k is set if filter k was not applied */
} hr_h5_chunk;

/* The chunks that were written, by number. */
typedef struct hr_h5_index {
    size_t count;
    hr_h5_chunk chunks[];
} hr_h5_index;

/* Enters libhdf5 for short whiles, and can be cancelled between them. Release it with free.
 * HR_ERROR_FORMAT if some stored chunks cannot be found, as they would pass for unwritten ones. */
HR_NODISCARD hr_status hr_h5_index_create(const hr_call *call, hid_t dataset,
                                          const hr_h5_description *about, hr_h5_index **index);

/* NULL if the chunk was never written. */
const hr_h5_chunk *hr_h5_index_find(const hr_h5_index *index, uint64_t number);

/* The place of the first element of a chunk. */
void hr_h5_chunk_corner(const hr_h5_description *about, uint64_t number, hsize_t *corner);

#endif
