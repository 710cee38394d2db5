#include "hdf5/signature.h"

#include "core/error.h"
#include "core/formats.h"

#include <endian.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SIGNATURE "\x89HDF\r\n\x1a\n"
#define LEAST_USER_BLOCK 512U /* and larger ones double */

static const char *const zarr_names[] = {".zgroup", ".zarray", ".zattrs", "zarr.json"};

static hr_status not_hdf5(const char *reason, hr_error *error) {
    return HR_FAIL(error, HR_ERROR_FORMAT, "not an HDF5 file: %s", reason);
}

hr_status hr_h5_refuse_zarr_folder(const char *path, hr_error *error) {
    for (size_t k = 0; k < HR_COUNT_OF(zarr_names); k++) {
        char inside[PATH_MAX];
        (void)snprintf(inside, sizeof inside, "%s/%s", path, zarr_names[k]);
        if (access(inside, F_OK) == 0) {
            return not_hdf5("it is a Zarr store", error);
        }
    }
    return HR_OK;
}

/* A zip archive ends with a list of its members' names. */
static bool lists_zarr_names(hr_source *source) {
    char end[32 * HR_KIB];
    const uint64_t size = hr_source_size_bound(source);
    const size_t length = hr_min_u64(size, sizeof end);
    bool found = false;
    if (hr_source_read(source, size - length, length, end, NULL) == HR_OK) {
        for (size_t k = 0; k < HR_COUNT_OF(zarr_names); k++) {
            found |= memmem(end, length, zarr_names[k], strlen(zarr_names[k])) != NULL;
        }
    }
    return found;
}

static const char *what_it_is(hr_source *source, const char *start) {
    if (strncmp(start, "PK", 2) == 0 && lists_zarr_names(source)) {
        return "it is a zipped Zarr store";
    }
    if (strncmp(start, "SIMPLE", 6) == 0) {
        return "it is a FITS file";
    }
    if (strncmp(start, SIGNATURE, 4) == 0) {
        return "its signature is damaged, as if it was saved or sent as text";
    }
    const char *other = hr_other_format(start);
    return other != NULL ? other : "it has no HDF5 signature";
}

static uint64_t load_address(const uint8_t *bytes, size_t size) {
    uint64_t address = 0;
    memcpy(&address, bytes, size);
    return le64toh(address);
}

/* Libhdf5 refuses a truncated file too, but in words that depend on where it was cut. A superblock
 * has a row of addresses, of which the first is its own and the third the end of the file. */
static hr_status check_length(hr_source *source, uint64_t offset, hr_error *error) {
    uint8_t superblock[96]; /* no file is shorter than the oldest kind */
    HR_TRY(hr_source_read(source, offset, sizeof superblock, superblock, error));
    const uint8_t version = superblock[8];
    const size_t size = superblock[version < 2 ? 13 : 9];
    const uint8_t *addresses = superblock + (version == 0 ? 24 : version == 1 ? 28 : 12);
    if (version > 3 || size > sizeof(uint64_t)) {
        return HR_OK;
    }
    const uint64_t end =
        offset + load_address(addresses + 2 * size, size) - load_address(addresses, size);
    return end <= hr_source_size_bound(source)
               ? HR_OK
               : HR_FAIL(error, HR_ERROR_FORMAT,
                         "the file is truncated: it has %" PRIu64 " of its %" PRIu64 " bytes",
                         hr_source_size_bound(source), end);
}

hr_status hr_h5_check_signature(hr_source *source, hr_error *error) {
    char start[80] = "";
    size_t got = 0;
    HR_TRY(hr_source_read_some(source, 0, sizeof start - 1, start, &got, error));
    if (hr_source_is_sequential(source)) {
        return strncmp(start, SIGNATURE, strlen(SIGNATURE)) == 0
                   ? HR_FAIL(error, HR_ERROR_UNSUPPORTED,
                             "the whole HDF5 file is compressed with gzip; unpack it first")
                   : not_hdf5("it is compressed with gzip", error);
    }
    for (uint64_t offset = 0; offset < hr_source_size_bound(source);
         offset = hr_max_u64(2 * offset, LEAST_USER_BLOCK)) {
        char found[sizeof SIGNATURE] = "";
        HR_TRY(hr_source_read_some(source, offset, sizeof found - 1, found, &got, error));
        if (strcmp(found, SIGNATURE) == 0) {
            return check_length(source, offset, error);
        }
    }
    return not_hdf5(what_it_is(source, start), error);
}
