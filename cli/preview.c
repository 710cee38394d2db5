/* headrace preview: an image as a PNG. */
#include "job.h"
#include "output.h"
#include "pixels.h"
#include "stretch.h"

#include <errno.h>
#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>

enum {
    STRIP_HEIGHT = 32 /* a single row is repeated, to be seen */
};

/* No stretch gives a colour, so a missing pixel cannot pass for a dark or a bright one. */
static const png_byte missing_colour[3] = {40, 70, 130};

typedef struct preview {
    size_t rows; /* of the plane that is shown */
    size_t columns;
    int32_t outer_axes; /* those that count planes */
    size_t bin;         /* pixels along each side of one of the picture's */
    picture binned;
    stretch shades;
    png_image png;
} preview;

static size_t divide_up(size_t count, size_t size) {
    return (count + size - 1) / size;
}

/* The first plane is the last two axes, leaving aside a channel axis of length 1. */
static void choose_plane(const part *image, size_t longest_side, preview *made) {
    int32_t ndim = image->ndim;
    while (ndim > 2 && image->shape[ndim - 1] == 1) {
        ndim--;
    }
    made->columns = ndim > 0 ? (size_t)image->shape[ndim - 1] : 1;
    made->rows = ndim > 1 ? (size_t)image->shape[ndim - 2] : 1;
    made->outer_axes = ndim > 2 ? ndim - 2 : 0;
    made->bin = divide_up(made->rows > made->columns ? made->rows : made->columns, longest_side);
    made->binned.width = divide_up(made->columns, made->bin);
    made->binned.height = divide_up(made->rows, made->bin);
}

static bool add_row(pixels *image, const preview *made, size_t row, double *sums, double *counts) {
    for (size_t start = 0; start < made->columns; start += PIXEL_RUN) {
        const size_t length = made->columns - start < PIXEL_RUN ? made->columns - start : PIXEL_RUN;
        double values[PIXEL_RUN];
        if (!pixels_widen(image, row * made->columns + start, length, values)) {
            return false;
        }
        for (size_t i = 0, bin = start / made->bin; i < length; bin++) {
            const size_t bin_end = (bin + 1) * made->bin - start;
            double sum = 0;
            size_t count = 0;
            for (; i < bin_end && i < length; i++) {
                sum += isnan(values[i]) ? 0 : values[i];
                count += isnan(values[i]) ? 0U : 1U;
            }
            sums[bin] += sum;
            counts[bin] += (double)count;
        }
    }
    return true;
}

/* Each bin is the mean of those of its pixels that are not missing, and NaN if all are. */
static bool bin_plane(pixels *image, preview *made) {
    picture *binned = &made->binned;
    binned->values = zeroed(binned->width * binned->height, sizeof *binned->values);
    double *counts = zeroed(binned->width, sizeof *counts);
    bool is_read = true;
    for (size_t row = 0; is_read && row < made->rows; row++) {
        double *sums = &binned->values[row / made->bin * binned->width];
        is_read = add_row(image, made, row, sums, counts);
        const bool ends_bins = (row + 1) % made->bin == 0 || row + 1 == made->rows;
        for (size_t bin = 0; ends_bins && bin < binned->width; bin++) {
            sums[bin] /= counts[bin];
            counts[bin] = 0;
        }
    }
    free(counts);
    return is_read;
}

static bool has_missing(const picture *shown) {
    for (size_t index = 0; index < shown->width * shown->height; index++) {
        if (isnan(shown->values[index])) {
            return true;
        }
    }
    return false;
}

/* The caller frees the result. */
static png_byte *paint(const preview *made, bool starts_at_bottom) {
    const picture *shown = &made->binned;
    const size_t channels = PNG_IMAGE_PIXEL_CHANNELS(made->png.format);
    png_byte *bytes = zeroed(shown->width * made->png.height, channels);
    png_byte *next = bytes;
    for (size_t line = 0; line < made->png.height; line++) {
        const size_t row = (starts_at_bottom ? made->png.height - 1 - line : line) % shown->height;
        for (size_t column = 0; column < shown->width; column++, next += channels) {
            const double value = shown->values[row * shown->width + column];
            if (isnan(value)) {
                memcpy(next, missing_colour, channels);
            } else {
                memset(next, (int)lrint(255 * stretch_apply(&made->shades, value)), channels);
            }
        }
    }
    return bytes;
}

static bool write_png(output *out, preview *made, bool starts_at_bottom) {
    const picture *shown = &made->binned;
    made->png = (png_image){.version = PNG_IMAGE_VERSION,
                            .width = (png_uint_32)shown->width,
                            .height = made->rows == 1 ? STRIP_HEIGHT : (png_uint_32)shown->height,
                            .format = has_missing(shown) ? PNG_FORMAT_RGB : PNG_FORMAT_GRAY};
    png_byte *bytes = paint(made, starts_at_bottom);
    const bool is_written = png_image_write_to_stdio(&made->png, out->stream, 0, bytes, 0, NULL);
    const char *reason = ferror(out->stream) ? strerror(errno) : made->png.message;
    free(bytes);
    return is_written ? output_commit(out) : output_fail(out, reason);
}

/* Of a FITS cube, no other plane is read. */
static pixels read_plane(job *self, const input *from, int32_t outer_axes) {
    hr_subscript firsts[MAX_AXES];
    const hr_section section = {firsts, outer_axes};
    part plane = from->parts[0];
    if (outer_axes > 0 && plane.hdu != NULL && plane.section == NULL) {
        for (int32_t axis = 0; axis < outer_axes; axis++) {
            firsts[axis] = (hr_subscript){.kind = HR_SUBSCRIPT_INDEX};
        }
        plane.section = &section;
        plane.ndim -= outer_axes;
        plane.shape += outer_axes;
    }
    input narrowed = *from; /* --device auto weighs its parts */
    narrowed.parts = &plane;
    return pixels_read(self, &narrowed, &plane);
}

static bool make_preview(job *self, const input *from, output *out, preview *made) {
    if (part_bytes(from->parts) == 0) {
        job_fail(self, from->path, "%s: %s: there is no pixel to show", from->path,
                 part_label(from->parts).text);
        return false;
    }
    choose_plane(from->parts, (size_t)self->asked->size, made);
    pixels image = read_plane(self, from, made->outer_axes);
    const bool is_binned = image.array != NULL && bin_plane(&image, made);
    pixels_free(&image);
    return is_binned && stretch_choose(self, &made->binned, &made->shades) &&
           write_png(out, made, from->fits != NULL);
}

static const char *stretch_name(const arguments *asked) {
    return asked->asinh ? "asinh" : "zscale";
}

static void print_summary(const arguments *asked, const part *image, const preview *made) {
    const stretch *shades = &made->shades;
    print_visible(stdout, asked->output);
    (void)fputs(": ", stdout);
    print_visible(stdout, part_title(image).text);
    (void)printf(" (%s)", part_form(image).text);
    for (int32_t axis = 0; axis < made->outer_axes; axis++) {
        if (image->shape[axis] > 1) {
            (void)fputs(", first plane", stdout);
            break;
        }
    }
    if (made->bin > 1) {
        (void)printf(", binned by %zu", made->bin);
    }
    if (shades->low < shades->high) {
        (void)printf(", %s from %g to %g\n", stretch_name(asked), shades->low, shades->high);
    } else if (isnan(shades->low)) {
        (void)puts(", with no finite value");
    } else {
        (void)printf(", constant at %g\n", shades->low);
    }
}

static void write_summary(job *self, const input *from, const preview *made) {
    json *out = &self->json;
    part_write_json(out, from->path, from->parts);
    json_string(out, "device", device_label(hr_context_device(self->context)).text);
    job_json_routes(self, &self->all_reads);
    json_string(out, "output", self->asked->output);
    json_uint(out, "width", made->png.width);
    json_uint(out, "height", made->png.height);
    json_uint(out, "bin", made->bin);
    json_string(out, "stretch", stretch_name(self->asked));
    json_double(out, "low", made->shades.low);
    json_double(out, "high", made->shades.high);
    json_double(out, "softening", self->asked->asinh ? made->shades.softening : (double)NAN);
}

void run_preview(job *self) {
    output out;
    input from = output_open(self, &out) ? input_open(self, 0, FIRST_IMAGE) : (input){0};
    if (from.part_count > 1) {
        job_fail(self, NULL, "preview shows one image, but %zu are chosen", from.part_count);
    }
    preview made = {0};
    const bool is_made = self->failure_count == 0 && from.part_count == 1 &&
                         job_open_named_device(self) && make_preview(self, &from, &out, &made);
    output_close(&out);
    progress_clear(&self->progress);
    if (is_made && self->asked->json) {
        write_summary(self, &from, &made);
    } else if (is_made) {
        print_summary(self->asked, from.parts, &made);
    }
    free(made.binned.values);
    input_close(&from);
}
