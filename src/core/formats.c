#include "core/formats.h"

#include "core/basics.h"

#include <string.h>

static const struct {
    const char *magic;
    const char *what;
} other_formats[] = {
    {"BZh", "it is compressed with bzip2; unpack it first"},
    {"\xfd"
     "7zXZ",
     "it is compressed with xz; unpack it first"},
    {"\x28\xb5\x2f\xfd", "it is compressed with zstd; unpack it first"},
    {"\x1f\x9d", "it is compressed with Unix compress (.Z); unpack it first"},
    {"\x1f\x8b", "it was gzipped twice; unpack it once"},
    {"PK\x03\x04", "it is a zip archive; unpack it first"},
    {"\x89HDF", "it is an HDF5 file"},
    {"\x0e\x03\x13\x01", "it is an HDF4 file"},
    {"CDF", "it is a classic netCDF file"},
    {"\x89PNG", "it is a PNG picture"},
    {"\xff\xd8\xff", "it is a JPEG picture"},
    {"#ASDF", "it is an ASDF file"},
    {"<", "it is HTML or XML, perhaps the error page of a failed download"},
    {"version https://git-lfs", "it is a Git LFS pointer; run 'git lfs pull'"},
};

const char *hr_other_format(const char *start) {
    start += strspn(start, " \t\r\n");
    for (size_t k = 0; k < HR_COUNT_OF(other_formats); k++) {
        if (strncmp(start, other_formats[k].magic, strlen(other_formats[k].magic)) == 0) {
            return other_formats[k].what;
        }
    }
    return NULL;
}
