/* What a dataset's metadata say. All of this stands between hr_h5_enter and hr_h5_leave. */
#ifndef HR_HDF5_DESCRIPTION_H
#define HR_HDF5_DESCRIPTION_H

#include "codecs/tile.h"
#include "hdf5/file.h"

typedef enum hr_h5_route {
    HR_H5_BY_LIBRARY, /* H5Dread */
    HR_H5_BY_RUNS,    /* the loader, from `address` on */
    HR_H5_BY_CHUNKS   /* the loader, with the filters below */
} hr_h5_route;

typedef struct hr_h5_description {
    hr_hdf5_dataset info;
    hr_status problem_status;
    uint64_t elements;
    hid_t memory_type; /* one of libhdf5's own, for `info.dtype` */
    /* The same in the stored byte order. Some releases drop the sign of an integer with spare bits
     * if they change its order in the same step. */
    hid_t ordered_type;
    hr_h5_route route;
    bool is_big_endian;
    uint64_t address;
    uint64_t chunk_elements; /* 1 unless chunked */
    uint64_t fill;           /* the bits of an element that was never written */
    hr_codec codec;
    /* Each filter's bit in a chunk's mask of skipped filters, or 0 if there is no such filter. */
    uint32_t shuffle_bit;
    uint32_t codec_bit;
    uint32_t fletcher_bit;

    /* What `info` points to. */
    int64_t shape[H5S_MAX_RANK];
    int64_t chunk_shape[H5S_MAX_RANK];
    char filters[96];
    char problem[256];
    char path[];
} hr_h5_description;

/* Describes nothing but the path as yet. NULL if out of memory. Release it with free. */
hr_h5_description *hr_h5_description_create(const char *path);

/* Opens the dataset at the description's path, and fills it in. It fails only if there is no such
 * dataset to open: whatever else is wrong becomes the description's problem. */
HR_NODISCARD hr_status hr_h5_describe(const hr_hdf5 *file, hr_h5_description *about, hid_t *id,
                                      hr_error *error);

/* types.c: fills in the kind, the types, the element's size and the byte order. *is_plain says
 * whether the stored values are those of the dtype, but for that order. */
HR_NODISCARD hr_status hr_h5_describe_type(hid_t type, hr_h5_description *about, bool *is_plain,
                                           hr_error *error);

/* filters.c: fills in the filters. *are_ours says whether the codecs can undo them. */
HR_NODISCARD hr_status hr_h5_describe_filters(hid_t creation, hr_h5_description *about,
                                              bool *are_ours, hr_error *error);

/* HR_ERROR_UNSUPPORTED names a filter that libhdf5 lacks. */
HR_NODISCARD hr_status hr_h5_check_filters(hid_t creation, hr_error *error);

#endif
