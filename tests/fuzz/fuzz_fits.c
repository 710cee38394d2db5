/* A whole FITS file in memory: its listing, cards, checksums, images and sections. A section must
 * match the whole image, and that the same image from a gzipped copy and on the GPU. */
#include "core/view.h"
#include "fits_text.h"
#include "support/deflate.h"
#include "support/gpu.h"

#include <headrace/headrace.h>

enum {
    MOST_HDUS = 6,
    MOST_PIXELS = 20000
};

enum {
    IS_TEXT = 1,
    READS_RAW = 2,
    COMPARES_GZIPPED = 4 | 8
};

static void check_text(const char *text) {
    for (; *text != '\0'; text++) {
        FUZZ_REQUIRE(*text >= ' ' && *text <= '~');
    }
}

/* Damage is never blamed on the device or the system, and always explained. */
static bool succeeds(hr_status status, const hr_error *error) {
    if (status != HR_OK) {
        FUZZ_REQUIRE(status == HR_ERROR_FORMAT || status == HR_ERROR_UNSUPPORTED ||
                     status == HR_ERROR_LIMIT || status == HR_ERROR_NOT_FOUND);
        FUZZ_REQUIRE(error->status == status && error->message[0] != '\0');
        check_text(error->message);
    }
    return status == HR_OK;
}

static void check_cards(const hr_fits_hdu *hdu) {
    hr_fits_header *header = NULL;
    FUZZ_REQUIRE(hr_fits_header_parse(hdu->cards, hdu->card_count, &header, NULL) == HR_OK);
    const hr_fits_card *card = NULL;
    for (int64_t index = 0; (card = hr_fits_header_card(header, index)) != NULL; index++) {
        check_text(card->keyword);
        check_text(card->text);
        check_text(card->comment);
        FUZZ_REQUIRE(card->type != HR_CARD_REAL || __builtin_isfinite(card->real));
        FUZZ_REQUIRE(index % 8 != 0 || hr_fits_header_find(header, card->keyword) != NULL);
    }
    hr_fits_header_free(header);
}

/* `data` is NULL if the read has failed. */
static test_bytes read_pixels(hr_context *context, hr_fits *file, int64_t index,
                              const hr_fits_read_options *reading) {
    const hr_options options = {.struct_size = sizeof options,
                                .threads = 1,
                                .decompression_backend = HR_DECOMPRESSION_CUDA};
    test_bytes pixels = {0};
    hr_array *array = NULL;
    hr_error error;
    if (succeeds(hr_fits_read(context, file, index, reading, &options, &array, &error), &error)) {
        const hr_view *view = hr_array_view(array);
        size_t size = hr_dtype_size(view->dtype);
        for (int32_t axis = 0; axis < view->ndim; axis++) {
            size *= (size_t)view->shape[axis];
        }
        test_device_read(context, test_bytes_add(&pixels, NULL, size), view->data, size);
        hr_array_free(array);
    }
    return pixels;
}

/* Frees `other`. */
static void check_same(const test_bytes *pixels, test_bytes other) {
    FUZZ_REQUIRE((pixels->data == NULL) == (other.data == NULL) && pixels->size == other.size);
    FUZZ_REQUIRE(other.data == NULL || memcmp(pixels->data, other.data, other.size) == 0);
    free(other.data);
}

/* A damaged image may have sound sections. */
static void check_section(hr_context *context, hr_fits *file, const hr_fits_hdu *hdu,
                          hr_fits_read_options reading, const test_bytes *whole, uint64_t seed) {
    test_random random = {seed};
    hr_subscript subscripts[HR_MAX_AXES];
    int64_t extents[HR_MAX_AXES];
    size_t count = 1;
    for (int32_t axis = 0; axis < hdu->ndim; axis++) {
        const int64_t start = (int64_t)test_random_below(&random, (uint64_t)hdu->shape[axis]);
        const int64_t step = (int64_t[]){1, 1, 3, -1, -2}[test_random_below(&random, 5)];
        subscripts[axis] = (hr_subscript){start, HR_OPEN_END, step, HR_SUBSCRIPT_SLICE};
        extents[axis] = 1 + (step > 0 ? (hdu->shape[axis] - 1 - start) / step : start / -step);
        count *= (size_t)extents[axis];
    }
    reading.section = &(hr_section){subscripts, hdu->ndim};
    const test_bytes part = read_pixels(context, file, hdu->index, &reading);
    const size_t width = hr_dtype_size(reading.raw ? hdu->raw_dtype : hdu->dtype);
    FUZZ_REQUIRE(whole->data == NULL || (part.data != NULL && part.size == count * width));
    for (size_t index = 0; whole->data != NULL && index < count; index++) {
        int64_t place = 0;
        int64_t rest = (int64_t)index;
        int64_t stride = (int64_t)width;
        for (int32_t axis = hdu->ndim; axis-- > 0; stride *= hdu->shape[axis]) {
            place +=
                stride * (subscripts[axis].start + rest % extents[axis] * subscripts[axis].step);
            rest /= extents[axis];
        }
        FUZZ_REQUIRE(memcmp(part.data + index * width, whole->data + place, width) == 0);
    }
    free(part.data);
}

typedef struct fits_case {
    hr_context *cpu;
    hr_context *gpu; /* these two may be NULL */
    hr_fits *gzipped;
    hr_fits *file;
    hr_fits_read_options reading;
    uint32_t section_seed;
} fits_case;

/* Of a large image only the first pixel is read. */
static void check_image(const fits_case *tested, const hr_fits_hdu *hdu) {
    hr_fits_read_options reading = tested->reading;
    double pixels = 1;
    for (int32_t axis = 0; axis < hdu->ndim; axis++) {
        pixels *= (double)hdu->shape[axis];
    }
    if (hdu->problem[0] != '\0') {
        FUZZ_REQUIRE(read_pixels(tested->cpu, tested->file, hdu->index, &reading).data == NULL);
    } else if (pixels > MOST_PIXELS) {
        hr_subscript corner[HR_MAX_AXES];
        for (int32_t axis = 0; axis < hdu->ndim; axis++) {
            corner[axis] = (hr_subscript){.kind = HR_SUBSCRIPT_INDEX};
        }
        reading.section = &(hr_section){corner, hdu->ndim};
        free(read_pixels(tested->cpu, tested->file, hdu->index, &reading).data);
    } else {
        const test_bytes whole = read_pixels(tested->cpu, tested->file, hdu->index, &reading);
        check_section(tested->cpu, tested->file, hdu, reading, &whole, tested->section_seed);
        if (tested->gzipped != NULL) {
            check_same(&whole, read_pixels(tested->cpu, tested->gzipped, hdu->index, &reading));
        }
        if (tested->gpu != NULL) {
            check_same(&whole, read_pixels(tested->gpu, tested->file, hdu->index, &reading));
            check_section(tested->gpu, tested->file, hdu, reading, &whole, tested->section_seed);
        }
        free(whole.data);
    }
}

static void check_hdus(const fits_case *tested) {
    const hr_fits_hdu *hdu = NULL;
    hr_error error;
    for (int64_t index = 0;
         index < MOST_HDUS &&
         succeeds(hr_fits_hdu_at(tested->file, index, NULL, &hdu, &error), &error);
         index++) {
        check_text(hdu->name);
        check_text(hdu->problem);
        check_text(hdu->compression);
        check_text(hdu->quantization);
        check_cards(hdu);
        (void)succeeds(hr_fits_verify(tested->cpu, tested->file, index, NULL, &error), &error);
        if (hdu->kind == HR_FITS_IMAGE) {
            check_image(tested, hdu);
        }
    }
    (void)succeeds(hr_fits_find_hdu(tested->file, "SCI", 2, NULL, &hdu, &error), &error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static hr_context *cpu;
    if (cpu == NULL) {
        const hr_context_options options = {.struct_size = sizeof options, .threads = 1};
        FUZZ_REQUIRE(hr_context_create(&options, &cpu, NULL) == HR_OK);
    }
    fuzz_input input = {data, size};
    const uint32_t flags = fuzz_take(&input, 1);
    fits_case tested = {.cpu = cpu,
                        .gpu = fuzz_gpu(data, size, 8),
                        .reading = {.struct_size = sizeof tested.reading, .raw = flags & READS_RAW},
                        .section_seed = fuzz_take(&input, 1)};
    const test_bytes text = flags & IS_TEXT ? fuzz_fits_from_text(input) : (test_bytes){0};
    input = flags & IS_TEXT ? (fuzz_input){text.data, text.size} : input;
    uint8_t *bytes = fuzz_copy(input.data, input.size);
    test_bytes gzipped = {0};
    hr_error error;
    if (succeeds(hr_fits_open_memory(bytes, input.size, NULL, &tested.file, &error), &error)) {
        if ((flags & COMPARES_GZIPPED) == COMPARES_GZIPPED && bytes[0] == 'S') {
            gzipped = test_deflate(&(test_deflate_settings){.codec = HR_CODEC_GZIP, .level = 1},
                                   bytes, input.size);
            FUZZ_REQUIRE(hr_fits_open_memory(gzipped.data, gzipped.size, NULL, &tested.gzipped,
                                             NULL) == HR_OK);
        }
        check_hdus(&tested);
    }
    hr_fits_close(tested.gzipped);
    hr_fits_close(tested.file);
    free(gzipped.data);
    free(bytes);
    free(text.data);
    return 0;
}
