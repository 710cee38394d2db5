/* What there is to say about an HDU or a dataset. */
#include "job.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

label part_label(const part *named) {
    return named->hdu != NULL ? label_of("HDU %" PRId64, named->hdu->index)
                              : label_of("%s", named->dataset->path);
}

const char *part_type_name(const part *named) {
    const bool is_bool = named->dataset != NULL && strcmp(named->dataset->kind, "bool") == 0;
    return is_bool ? "bool" : hr_dtype_name(named->dtype);
}

double part_bytes(const part *measured) {
    double bytes = (double)(measured->hdu != NULL ? hr_dtype_size(measured->hdu->raw_dtype)
                                                  : measured->dataset->value_bytes);
    for (int32_t axis = 0; axis < measured->ndim; axis++) {
        bytes *= (double)measured->shape[axis];
    }
    return bytes;
}

double part_ratio(const part *measured) {
    const hr_fits_hdu *hdu = measured->hdu;
    const hr_hdf5_dataset *dataset = measured->dataset;
    /* The stored bytes of strings may leave out their text. */
    const bool has_ratio = hdu != NULL
                               ? hdu->tile_shape != NULL
                               : dataset->chunk_shape != NULL && dataset->dtype != HR_DTYPE_NONE;
    const uint64_t stored = hdu != NULL ? hdu->stored_bytes : dataset->stored_bytes;
    return has_ratio && stored > 0 ? part_bytes(measured) / (double)stored : (double)NAN;
}

label part_title(const part *named) {
    const label name = named->hdu != NULL ? hdu_label(named->hdu) : label_of("%s", "");
    return label_of("%s%s%s", part_label(named).text, name.text[0] != '\0' ? " " : "", name.text);
}

label part_form(const part *image) {
    return label_of("%s %s", part_type_name(image),
                    image->ndim > 0 ? extents_label(image->shape, image->ndim, " x ").text
                                    : "scalar");
}

const hr_scalar *part_blank(const part *image, const arguments *asked) {
    return image->hdu == NULL ? NULL : asked->raw ? image->hdu->raw_blank : image->hdu->blank;
}

void part_write_json(json *out, const char *path, const part *image) {
    json_string(out, "file", path);
    if (image->hdu != NULL) {
        json_int(out, "hdu", image->hdu->index);
        json_string(out, "name", image->hdu->name);
        json_int(out, "version", image->hdu->version);
    } else {
        json_null(out, "hdu");
        json_string(out, "name", image->dataset->path);
        json_null(out, "version");
        json_string(out, "dataset", image->dataset->path);
    }
    json_string(out, "dtype", part_type_name(image));
    json_extents(out, "shape", image->shape, image->ndim);
}
