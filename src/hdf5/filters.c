/* A dataset's pipeline of filters. */
#include "hdf5/description.h"

#include <stdio.h>
#include <string.h>

typedef struct filter {
    H5Z_filter_t id;
    unsigned first_parameter;
    char name[32];
} filter;

/* The names that users know, where a file gives others or none. */
static const struct {
    H5Z_filter_t id;
    const char *name;
} known[] = {
    {H5Z_FILTER_DEFLATE, "gzip"},
    {H5Z_FILTER_SHUFFLE, "shuffle"},
    {H5Z_FILTER_FLETCHER32, "fletcher32"},
    {H5Z_FILTER_SZIP, "szip"},
    {H5Z_FILTER_NBIT, "nbit"},
    {H5Z_FILTER_SCALEOFFSET, "scaleoffset"},
    {HR_H5_FILTER_LZF, "lzf"},
    {307, "bzip2"},
    {32001, "blosc"},
    {32004, "lz4"},
    {32008, "bitshuffle"},
    {32013, "zfp"},
    {32015, "zstd"},
    {32026, "blosc2"},
};

static hr_status get_filter(hid_t creation, int place, filter *found, hr_error *error) {
    size_t parameter_count = 1;
    *found = (filter){0};
    found->id = H5Pget_filter2(creation, (unsigned)place, NULL, &parameter_count,
                               &found->first_parameter, sizeof found->name, found->name, NULL);
    HR_H5_TRY(found->id, error, "corrupt metadata");
    found->name[strcspn(found->name, " ;:")] = '\0'; /* some go on with an address */
    for (size_t k = 0; k < HR_COUNT_OF(known); k++) {
        if (known[k].id == found->id) {
            (void)snprintf(found->name, sizeof found->name, "%s", known[k].name);
        }
    }
    if (found->name[0] == '\0' || strcmp(found->name, "Unknown") == 0) {
        (void)snprintf(found->name, sizeof found->name, "%d", found->id);
    }
    return HR_OK;
}

/* The codecs undo a shuffle, one compressor and a checksum, if they were applied in that order. */
static bool take_filter(hr_h5_description *about, const filter *next, uint32_t bit) {
    const bool is_open = about->fletcher_bit == 0;
    const bool is_uncompressed = is_open && about->codec_bit == 0;
    switch (next->id) {
    case H5Z_FILTER_SHUFFLE:
        about->shuffle_bit = bit;
        return bit == 1 && next->first_parameter == about->info.value_bytes;
    case H5Z_FILTER_DEFLATE:
    case HR_H5_FILTER_LZF:
        about->codec = next->id == H5Z_FILTER_DEFLATE ? HR_CODEC_ZLIB : HR_CODEC_LZF;
        about->codec_bit = bit;
        return is_uncompressed;
    case H5Z_FILTER_FLETCHER32:
        about->fletcher_bit = bit;
        return is_open;
    default:
        return false;
    }
}

hr_status hr_h5_describe_filters(hid_t creation, hr_h5_description *about, bool *are_ours,
                                 hr_error *error) {
    const int count = H5Pget_nfilters(creation);
    *are_ours = true;
    for (int place = 0; place < count && place < H5Z_MAX_NFILTERS; place++) {
        filter next;
        HR_TRY(get_filter(creation, place, &next, error));
        *are_ours &= take_filter(about, &next, 1U << place);
        const size_t used = strlen(about->filters);
        (void)snprintf(about->filters + used, sizeof about->filters - used, "%s%s",
                       place > 0 ? "+" : "", next.name);
    }
    return HR_OK;
}

hr_status hr_h5_check_filters(hid_t creation, hr_error *error) {
    const int count = H5Pget_nfilters(creation);
    for (int place = 0; place < count; place++) {
        filter next;
        HR_TRY(get_filter(creation, place, &next, error));
        if (H5Zfilter_avail(next.id) <= 0) {
            return HR_FAIL(error, HR_ERROR_UNSUPPORTED,
                           "it needs the filter %s (number %d), and libhdf5 finds no plugin for "
                           "that; HDF5_PLUGIN_PATH says where to look",
                           next.name, next.id);
        }
    }
    return HR_OK;
}
