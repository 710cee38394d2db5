#include "hdf5/description.h"

#include "codecs/grid.h"
#include "hdf5/dataset.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* So that places in a chunk and its stored size are 32-bit numbers, with room to spare. */
#define MOST_CHUNK_BYTES ((uint64_t)1 << 31)

hr_h5_description *hr_h5_description_create(const char *path) {
    const size_t path_size = strlen(path) + sizeof "/";
    hr_h5_description *about = calloc(1, sizeof *about + path_size);
    if (about == NULL) {
        return NULL;
    }
    (void)snprintf(about->path, path_size, "%s%s", path[0] == '/' ? "" : "/", path);
    about->chunk_elements = 1;
    about->info = (hr_hdf5_dataset){.struct_size = sizeof about->info,
                                    .path = about->path,
                                    .problem = about->problem,
                                    .kind = "",
                                    .shape = about->shape,
                                    .layout = "",
                                    .filters = about->filters};
    return about;
}

static void note_problem(hr_h5_description *about, const hr_error *error) {
    if (about->problem_status == HR_OK) {
        about->problem_status = error->status;
        (void)snprintf(about->problem, sizeof about->problem, "%.255s", error->message);
    }
}

/* Stops at UINT64_MAX, but a later zero still counts. */
static uint64_t times(uint64_t a, uint64_t b) {
    uint64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

static hr_status describe_space(hid_t space, hr_h5_description *about, hr_error *error) {
    hsize_t extents[H5S_MAX_RANK];
    hsize_t limits[H5S_MAX_RANK];
    const int ndim = H5Sget_simple_extent_dims(space, extents, limits);
    HR_H5_TRY(ndim, error, "corrupt metadata");
    if (H5Sget_simple_extent_type(space) == H5S_NULL) {
        return HR_FAIL(error, HR_ERROR_UNSUPPORTED, "it has no shape and no value");
    }
    about->info.ndim = ndim;
    about->elements = 1;
    bool is_within_limits = true;
    for (int axis = 0; axis < ndim; axis++) {
        about->shape[axis] = (int64_t)hr_min_u64(extents[axis], INT64_MAX);
        about->elements = times(about->elements, extents[axis]);
        is_within_limits &= extents[axis] <= limits[axis];
    }
    if (!is_within_limits) {
        return HR_FAIL(error, HR_ERROR_FORMAT,
                       "corrupt metadata: its shape exceeds its own maximum");
    }
    return about->elements <= HR_MAX_PIXELS
               ? HR_OK
               : HR_FAIL(error, HR_ERROR_LIMIT, "it has more than 2^%d elements", HR_GRID_MAX_AXES);
}

static hr_status describe_chunks(hid_t creation, hr_h5_description *about, hr_error *error) {
    hsize_t extents[H5S_MAX_RANK] = {0};
    const int ndim = H5Pget_chunk(creation, H5S_MAX_RANK, extents);
    uint64_t count = 1;
    for (int axis = 0; axis < about->info.ndim; axis++) {
        about->chunk_shape[axis] = (int64_t)hr_min_u64(extents[axis], INT64_MAX);
        about->chunk_elements = times(about->chunk_elements, extents[axis]);
        count =
            times(count, hr_divide_up((uint64_t)about->shape[axis], hr_max_u64(extents[axis], 1)));
    }
    if (ndim != about->info.ndim || ndim == 0 || about->chunk_elements == 0) {
        return HR_FAIL(error, HR_ERROR_FORMAT, "corrupt metadata: its chunks do not fit its shape");
    }
    about->info.chunk_shape = about->chunk_shape;
    about->info.chunk_count = count;
    return count <= HR_MAX_TILES ? HR_OK
                                 : HR_FAIL(error, HR_ERROR_LIMIT, "it has more than 2^32 chunks");
}

static const char *layout_name(hid_t creation) {
    const H5D_layout_t layout = H5Pget_layout(creation);
    return layout == H5D_CHUNKED                 ? "chunked"
           : layout == H5D_COMPACT               ? "compact"
           : layout == H5D_VIRTUAL               ? "virtual"
           : H5Pget_external_count(creation) > 0 ? "external"
                                                 : "contiguous";
}

static hr_status check_place(const hr_hdf5 *file, hid_t creation, hr_error *error) {
    if (!file->follows_external && H5Pget_layout(creation) == H5D_VIRTUAL) {
        return HR_FAIL(error, HR_ERROR_UNSUPPORTED,
                       "it is a virtual dataset, which may draw on any file" HR_H5_NOT_FOLLOWED);
    }
    if (!file->follows_external && H5Pget_external_count(creation) != 0) {
        return HR_FAIL(error, HR_ERROR_UNSUPPORTED,
                       "its values are in external storage" HR_H5_NOT_FOLLOWED);
    }
    return HR_OK;
}

hr_status hr_h5_check_storage(const hr_hdf5 *file, hid_t id, hr_error *error) {
    const hid_t creation = H5Dget_create_plist(id);
    HR_H5_TRY(creation, error, "corrupt metadata");
    hr_status status = check_place(file, creation, error);
    if (status == HR_OK) {
        status = hr_h5_check_filters(creation, error);
    }
    hr_h5_close(creation);
    return status;
}

/* Where libhdf5 leaves the caller's buffer as it is, h5py gives zeros. */
static bool find_fill(hid_t creation, hr_h5_description *about) {
    H5D_fill_time_t time = H5D_FILL_TIME_ERROR;
    H5D_fill_value_t defined = H5D_FILL_VALUE_ERROR;
    if (H5Pget_fill_time(creation, &time) < 0 || H5Pfill_value_defined(creation, &defined) < 0) {
        return false;
    }
    return time == H5D_FILL_TIME_NEVER || defined != H5D_FILL_VALUE_USER_DEFINED ||
           H5Pget_fill_value(creation, about->memory_type, &about->fill) >= 0;
}

/* For values and filters that the codecs know. */
static hr_h5_route choose_route(hid_t id, hid_t creation, hr_h5_description *about) {
    const hr_hdf5_dataset *info = &about->info;
    if (strcmp(info->layout, "contiguous") == 0) {
        about->address = H5Dget_offset(id);
        return about->address != HADDR_UNDEF && info->stored_bytes > 0 ? HR_H5_BY_RUNS
                                                                       : HR_H5_BY_LIBRARY;
    }
    unsigned spared_edges = 0;
    const bool is_regular = info->chunk_shape != NULL &&
                            H5Pget_chunk_opts(creation, &spared_edges) >= 0 && spared_edges == 0;
    return is_regular && about->chunk_elements <= MOST_CHUNK_BYTES / info->value_bytes &&
                   times(info->chunk_count, about->chunk_elements) <= HR_MAX_PIXELS &&
                   find_fill(creation, about)
               ? HR_H5_BY_CHUNKS
               : HR_H5_BY_LIBRARY;
}

static hr_status describe_storage(const hr_hdf5 *file, hid_t id, hid_t creation, bool is_plain,
                                  hr_h5_description *about, hr_error *error) {
    hr_hdf5_dataset *info = &about->info;
    info->layout = layout_name(creation);
    info->stored_bytes = H5Dget_storage_size(id);
    if (info->stored_bytes == 0 && H5Eget_num(H5E_DEFAULT) > 0) {
        return HR_H5_FAIL(error, "corrupt metadata");
    }
    const H5D_layout_t layout = H5Pget_layout(creation);
    if (layout == H5D_CHUNKED) {
        HR_TRY(describe_chunks(creation, about, error));
    }
    bool filters_are_ours = false;
    HR_TRY(hr_h5_describe_filters(creation, about, &filters_are_ours, error));
    HR_TRY(check_place(file, creation, error));
    /* Libhdf5 would read past the bytes that are there. */
    const bool is_block = layout == H5D_COMPACT || layout == H5D_CONTIGUOUS;
    if (is_block && info->dtype != HR_DTYPE_NONE && info->stored_bytes > 0 &&
        info->stored_bytes < times(about->elements, info->value_bytes)) {
        return HR_FAIL(error, HR_ERROR_FORMAT,
                       "corrupt metadata: its %" PRIu64 " bytes cannot be %" PRIu64 " values",
                       info->stored_bytes, about->elements);
    }
    if (is_plain && filters_are_ours) {
        about->route = choose_route(id, creation, about);
    }
    return about->route == HR_H5_BY_LIBRARY ? hr_h5_check_filters(creation, error) : HR_OK;
}

/* Each part is described even if an earlier one has a problem. */
static void describe_open(const hr_hdf5 *file, hid_t id, hr_h5_description *about) {
    hr_error error;
    bool is_plain = false;
    const hid_t space = H5Dget_space(id);
    if ((space < 0 ? HR_H5_FAIL(&error, "corrupt metadata")
                   : describe_space(space, about, &error)) != HR_OK) {
        note_problem(about, &error);
    }
    const hid_t type = H5Dget_type(id);
    if ((type < 0 ? HR_H5_FAIL(&error, "corrupt metadata")
                  : hr_h5_describe_type(type, about, &is_plain, &error)) != HR_OK) {
        note_problem(about, &error);
    }
    if (space >= 0 && H5Sget_simple_extent_type(space) == H5S_NULL) {
        about->info.dtype = HR_DTYPE_NONE;
    }
    const hid_t creation = H5Dget_create_plist(id);
    if ((creation < 0 ? HR_H5_FAIL(&error, "corrupt metadata")
                      : describe_storage(file, id, creation, is_plain, about, &error)) != HR_OK) {
        note_problem(about, &error);
    }
    hr_h5_close(creation);
    hr_h5_close(type);
    hr_h5_close(space);
}

hr_status hr_h5_describe(const hr_hdf5 *file, hr_h5_description *about, hid_t *id,
                         hr_error *error) {
    HR_TRY(hr_h5_open_object(file, file->id, about->path, id, error));
    const H5I_type_t kind = H5Iget_type(*id);
    if (kind != H5I_DATASET) {
        hr_h5_close(*id);
        *id = H5I_INVALID_HID;
        return HR_FAIL(error, HR_ERROR_NOT_FOUND, "it is a %s, not a dataset",
                       kind == H5I_GROUP ? "group" : "named type");
    }
    describe_open(file, *id, about);
    return HR_OK;
}
