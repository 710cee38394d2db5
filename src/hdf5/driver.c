#include "hdf5/driver.h"

#include <stdlib.h>
#include <string.h>

#if H5_VERSION_GE(1, 14, 0)
#include <H5FDdevelop.h>
#endif

/* H5F_ACC_RDONLY, whose macro aborts if the library's release is not the headers'. */
#define READ_ONLY 0U

typedef struct driven_file {
    H5FD_t base;
    hr_source *source;
    haddr_t address_end;
} driven_file;

/* What the callbacks are told, under the lock. */
static hr_source *offered;   /* for the next open to take */
static hr_h5_stored *sought; /* a read of raw data is only noted here */

static void complain(const hr_error *error) {
    (void)H5Epush2(H5E_DEFAULT, "headrace", __func__, __LINE__, H5E_ERR_CLS, H5E_VFL, H5E_READERROR,
                   "%s", error->message);
}

static H5FD_t *open_offered(const char *name, unsigned flags, hid_t access, haddr_t most) {
    (void)name, (void)flags, (void)access, (void)most;
    driven_file *file = offered != NULL ? calloc(1, sizeof *file) : NULL;
    if (file == NULL) {
        return NULL;
    }
    file->source = offered;
    offered = NULL;
    return &file->base;
}

static H5FD_t *open_any(const char *name, unsigned flags, hid_t access, haddr_t most) {
    hr_error error;
    if (offered == NULL && hr_source_open(name, &offered, &error) != HR_OK) {
        hr_error_prefix(&error, "%s", name);
        complain(&error);
        return NULL;
    }
    H5FD_t *file = open_offered(name, flags, access, most);
    hr_source_close(offered);
    offered = NULL;
    return file;
}

static herr_t close_file(H5FD_t *file) {
    hr_source_close(((driven_file *)file)->source);
    free(file);
    return 0;
}

static herr_t query(const H5FD_t *file, unsigned long *features) {
    (void)file;
    *features = H5FD_FEAT_DATA_SIEVE;
    return 0;
}

static haddr_t get_address_end(const H5FD_t *file, H5FD_mem_t type) {
    (void)type;
    return ((const driven_file *)file)->address_end;
}

static herr_t set_address_end(H5FD_t *file, H5FD_mem_t type, haddr_t address) {
    (void)type;
    ((driven_file *)file)->address_end = address;
    return 0;
}

static haddr_t get_size(const H5FD_t *file, H5FD_mem_t type) {
    (void)type;
    return hr_source_size_bound(((const driven_file *)file)->source);
}

static herr_t get_source(H5FD_t *file, hid_t access, void **source) {
    (void)access;
    *source = ((driven_file *)file)->source;
    return 0;
}

/* Libhdf5 reads metadata ahead, and expects zeros past the end of the file. */
static herr_t read_bytes(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t address,
                         size_t size, void *buffer) {
    (void)transfer;
    if (type == H5FD_MEM_DRAW && sought != NULL) {
        sought->offset = address;
        sought->size = size;
        return 0;
    }
    hr_source *source = ((driven_file *)file)->source;
    hr_error error;
    size_t got = size;
    if ((type == H5FD_MEM_DRAW
             ? hr_source_read(source, address, size, buffer, &error)
             : hr_source_read_some(source, address, size, buffer, &got, &error)) != HR_OK) {
        complain(&error);
        return -1;
    }
    memset((char *)buffer + got, 0, size - got);
    return 0;
}

static herr_t refuse_write(H5FD_t *file, H5FD_mem_t type, hid_t transfer, haddr_t address,
                           size_t size, const void *buffer) {
    (void)file, (void)type, (void)transfer, (void)address, (void)size, (void)buffer;
    return -1;
}

/* Libhdf5 opens the files that one file names with that file's driver. */
static hid_t driver_id(bool opens_others) {
    static hid_t ids[2];
    const H5FD_class_t driver = {
#if H5_VERSION_GE(1, 14, 0)
        .version = H5FD_CLASS_VERSION,
        .value = H5_VFD_RESERVED + 72 + opens_others, /* any two of the 256 for private use */
#endif
        .name = opens_others ? "headrace_external" : "headrace",
        .maxaddr = INT64_MAX,
        .fc_degree = H5F_CLOSE_WEAK,
        .open = opens_others ? open_any : open_offered,
        .close = close_file,
        .query = query,
        .get_eoa = get_address_end,
        .set_eoa = set_address_end,
        .get_eof = get_size,
        .get_handle = get_source,
        .read = read_bytes,
        .write = refuse_write,
        .fl_map = H5FD_FLMAP_DICHOTOMY
    };
    if (ids[opens_others] <= 0) {
        ids[opens_others] = H5FDregister(&driver);
    }
    return ids[opens_others];
}

hr_status hr_h5_driver_open(hr_source *source, const char *name, bool opens_others, hid_t *file,
                            hr_error *error) {
    offered = source;
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    /* A page buffer would stand between hr_h5_find_chunk and the driver. */
    const bool is_set = access >= 0 && H5Pset_page_buffer_size(access, 0, 0, 0) >= 0 &&
                        H5Pset_driver(access, driver_id(opens_others), NULL) >= 0;
    *file = is_set ? H5Fopen(name, READ_ONLY, access) : H5I_INVALID_HID;
    const hr_status status =
        *file >= 0 ? HR_OK : HR_H5_FAIL(error, "the file is corrupt, or too new for libhdf5");
    hr_h5_close(access);
    hr_source_close(offered);
    offered = NULL;
    return status;
}

hr_status hr_h5_source_of(hid_t object, hr_source **source, hr_error *error) {
    const hid_t file = H5Iget_file_id(object);
    void *handle = NULL;
    const hr_status status = file >= 0 && H5Fget_vfd_handle(file, H5P_DEFAULT, &handle) >= 0
                                 ? HR_OK
                                 : HR_H5_FAIL(error, "cannot find its file");
    hr_h5_close(file);
    *source = handle;
    return status;
}

/* Asking for a chunk's address takes time in proportion to the number of chunks, but reading one
 * looks it up in their tree. So this starts a read, and the driver only notes where it is. */
bool hr_h5_find_chunk(hid_t dataset, const hsize_t *corner, hr_h5_stored *chunk) {
    *chunk = (hr_h5_stored){0};
    char unused = 0;
    sought = chunk;
#if H5_VERSION_GE(2, 0, 0)
    const herr_t result =
        H5Dread_chunk2(dataset, H5P_DEFAULT, corner, &chunk->skipped, &unused, &(size_t){SIZE_MAX});
#else
    const herr_t result = H5Dread_chunk(dataset, H5P_DEFAULT, corner, &chunk->skipped, &unused);
#endif
    sought = NULL;
    return result >= 0 && chunk->size > 0;
}
