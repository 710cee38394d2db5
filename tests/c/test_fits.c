/* The C interface to FITS files. What pixels mean is tested in Python, against other readers. */
#include "core/threads.h"
#include "fits/file.h"
#include "support/check.h"
#include "support/fits_sample.h"
#include "support/gpu.h"

#include <headrace/headrace.h>

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct fixture {
    test_bytes bytes;
    hr_fits *file;
    hr_context *cpu;
    hr_error error;
} fixture;

static int set_up(void **state) {
    fixture *f = *state = calloc(1, sizeof *f);
    f->bytes = test_fits_sample();
    return hr_context_create(NULL, &f->cpu, NULL) != HR_OK ||
           hr_fits_open_memory(f->bytes.data, f->bytes.size, "sample", &f->file, NULL) != HR_OK;
}

static int tear_down(void **state) {
    fixture *f = *state;
    hr_fits_close(f->file);
    hr_context_destroy(f->cpu);
    free(f->bytes.data);
    free(f);
    return 0;
}

static const hr_fits_read_options raw = {.struct_size = sizeof raw, .raw = 1};

/* Asserts nothing itself, so that any thread may call it. */
static bool reads_right(hr_context *context, hr_fits *file, int64_t index) {
    hr_array *array = NULL;
    if (hr_fits_read(context, file, index, &raw, NULL, &array, NULL) != HR_OK) {
        return false;
    }
    union {
        int16_t shorts[PIXELS];
        float floats[PIXELS];
    } pixels;
    const bool is_float = index == HDUS - 1;
    const hr_view host = {.data = &pixels,
                          .dtype = is_float ? HR_FLOAT32 : HR_INT16,
                          .ndim = 2,
                          .shape = (int64_t[]){ROWS, COLUMNS}};
    bool right = hr_copy(context, hr_array_view(array), &host, NULL, NULL) == HR_OK;
    for (size_t k = 0; right && k < PIXELS; k++) {
        right =
            (is_float ? pixels.floats[k] : (float)pixels.shorts[k]) == (float)test_fits_pixel(k);
    }
    hr_array_free(array);
    return right;
}

static void hdus_are_described(void **state) {
    fixture *f = *state;
    const hr_fits_hdu *hdu = NULL;
    assert_ok(hr_fits_hdu_at(f->file, 0, NULL, &hdu, &f->error), f->error);
    assert_true(hdu->kind == HR_FITS_EMPTY && hdu->ndim == 0 && hdu->dtype == HR_DTYPE_NONE);
    assert_string_equal(hdu->name, "PRIMARY");
    assert_int_equal(hdu->struct_size, sizeof *hdu);
    assert_int_equal(hdu->card_count, 3);
    assert_memory_equal(hdu->cards, f->bytes.data, (size_t)3 * CARD);

    assert_ok(hr_fits_find_hdu(f->file, NULL, 0, NULL, &hdu, &f->error), f->error);
    assert_true(hdu->index == 1 && hdu->dtype == HR_UINT16 && hdu->raw_dtype == HR_INT16);
    assert_true(hdu->bscale == 1 && hdu->bzero == 32768);
    assert_true(hdu->blank->as_uint == 1 && hdu->raw_blank->as_int == -32767);
    assert_int_equal(hdu->stored_bytes, 2 * PIXELS);
    assert_null(hdu->tile_shape);
    assert_string_equal(hdu->compression, "");

    assert_ok(hr_fits_find_hdu(f->file, "sci", 0, NULL, &hdu, &f->error), f->error);
    assert_true(hdu->index == 2 && hdu->version == 1 && hdu->ndim == 2 && hdu->tile_count == ROWS);
    assert_memory_equal(hdu->shape, ((int64_t[]){ROWS, COLUMNS}), 2 * sizeof(int64_t));
    assert_memory_equal(hdu->tile_shape, ((int64_t[]){1, COLUMNS}), 2 * sizeof(int64_t));
    assert_string_equal(hdu->compression, "RICE_1");
    assert_string_equal(hdu->quantization, "");
    assert_string_equal(hdu->problem, "");

    assert_ok(hr_fits_find_hdu(f->file, "SCI ", 2, NULL, &hdu, &f->error), f->error);
    assert_int_equal(hdu->index, 3);
    assert_int_equal(hr_fits_find_hdu(f->file, "SC", 0, NULL, &hdu, NULL), HR_ERROR_NOT_FOUND);
    assert_int_equal(hr_fits_hdu_at(f->file, HDUS, NULL, &hdu, &f->error), HR_ERROR_NOT_FOUND);
    assert_null(hdu);
    assert_string_equal(f->error.message,
                        "sample: there is no HDU 5; the file has 5 HDUs: 0 PRIMARY (no pixels), "
                        "1 RAW (image), 2 SCI (image), 3 SCI:2 (image), 4 (image)");
}

static void the_output_must_match_and_nothing_around_it_is_written(void **state) {
    fixture *f = *state;
    int16_t pixels[PIXELS + 2] = {0};
    const hr_view out = {
        .data = pixels + 1, .dtype = HR_INT16, .ndim = 2, .shape = (int64_t[]){ROWS, COLUMNS}};
    hr_view wrong[] = {out, out, out, out, out};
    wrong[0].dtype = HR_UINT16;
    wrong[1].shape = (int64_t[]){COLUMNS, ROWS};
    wrong[2].strides = (int64_t[]){1, ROWS};
    wrong[3].data = NULL;
    wrong[4].device.kind = HR_DEVICE_CUDA;
    for (size_t k = 0; k < HR_COUNT_OF(wrong); k++) {
        assert_int_equal(hr_fits_read_into(f->cpu, f->file, 2, NULL, NULL, &wrong[k], NULL),
                         HR_ERROR_ARGUMENT);
    }
    assert_ok(hr_fits_read_into(f->cpu, f->file, 2, NULL, NULL, &out, &f->error), f->error);
    for (size_t k = 0; k < PIXELS + 2; k++) {
        assert_int_equal(pixels[k], k == 0 || k > PIXELS ? 0 : test_fits_pixel(k - 1));
    }
}

static void older_and_shorter_structs_are_accepted(void **state) {
    fixture *f = *state;
    hr_read_report report = {.struct_size = offsetof(hr_read_report, cuda_tiles), .cuda_tiles = 99};
    const hr_fits_read_options options = {
        .struct_size = offsetof(hr_fits_read_options, raw), .report = &report, .raw = 1};
    hr_array *array = NULL;
    assert_ok(hr_fits_read(f->cpu, f->file, 1, &options, NULL, &array, &f->error), f->error);
    assert_int_equal(hr_array_view(array)->dtype, HR_UINT16);
    assert_true(report.cpu_tiles == 1 && report.cuda_tiles == 99);
    assert_int_equal(report.cpu_bytes, 2 * PIXELS);
    hr_array_free(array);
}

static void wrong_calls_are_refused(void **state) {
    fixture *f = *state;
    hr_fits *file = NULL;
    hr_array *array = NULL;
    const hr_fits_hdu *hdu = NULL;
    const hr_fits_read_options unsized_report = {.struct_size = sizeof unsized_report,
                                                 .report = &(hr_read_report){0}};
    const hr_status results[] = {
        hr_fits_open(NULL, &file, NULL),
        hr_fits_open("name", NULL, NULL),
        hr_fits_open_memory(NULL, 1, NULL, &file, &f->error),
        hr_fits_hdu_at(NULL, 0, NULL, &hdu, NULL),
        hr_fits_hdu_at(f->file, -1, NULL, &hdu, NULL),
        hr_fits_find_hdu(f->file, NULL, 0, NULL, NULL, NULL),
        hr_fits_hdu_at(f->file, 0, &(hr_options){0}, &hdu, NULL),
        hr_fits_read(f->cpu, f->file, 0, NULL, NULL, &array, NULL),
        hr_fits_read(NULL, f->file, 1, NULL, NULL, &array, NULL),
        hr_fits_read(f->cpu, NULL, 1, NULL, NULL, &array, NULL),
        hr_fits_read(f->cpu, f->file, 1, NULL, NULL, NULL, NULL),
        hr_fits_read(f->cpu, f->file, 1, &(hr_fits_read_options){0}, NULL, &array, NULL),
        hr_fits_read(f->cpu, f->file, 1, &unsized_report, NULL, &array, NULL),
        hr_fits_read_into(f->cpu, f->file, 1, NULL, NULL, NULL, NULL),
    };
    for (size_t k = 0; k < HR_COUNT_OF(results); k++) {
        assert_int_equal(results[k], HR_ERROR_ARGUMENT);
    }
    assert_true(file == NULL && array == NULL && hdu == NULL);
    hr_fits_close(NULL);
}

static void a_failed_read_leaves_the_file_usable(void **state) {
    fixture *f = *state;
    uint8_t *first_gzip_tile = memmem(f->bytes.data, f->bytes.size, "\x1f\x8b\x08", 3);
    first_gzip_tile[30] ^= 1;
    hr_array *array = NULL;
    assert_int_equal(hr_fits_read(f->cpu, f->file, 3, NULL, NULL, &array, &f->error),
                     HR_ERROR_FORMAT);
    assert_null(array);
    assert_ptr_equal(strstr(f->error.message, "sample: HDU 3: tile 0: "), f->error.message);
    first_gzip_tile[30] ^= 1;
    assert_true(reads_right(f->cpu, f->file, 3));
}

typedef struct watcher {
    uint64_t calls;
    uint64_t cancel_at; /* the call that asks to stop; 0 for none */
    double fraction;
} watcher;

static int watch(void *user_data, uint64_t done, uint64_t total) {
    watcher *seen = user_data;
    const double fraction = (double)done / (double)total;
    assert_true(fraction >= seen->fraction && fraction <= 1);
    seen->fraction = fraction;
    return ++seen->calls == seen->cancel_at;
}

/* Opens the file anew. Reads HDU `index`, or with a negative one looks for a missing name. */
static hr_status watch_call(const fixture *f, const test_bytes *bytes, int64_t index,
                            watcher *seen) {
    const hr_options options = {
        .struct_size = sizeof options, .progress = watch, .progress_data = seen};
    hr_fits *file = NULL;
    hr_array *array = NULL;
    const hr_fits_hdu *hdu = NULL;
    assert_int_equal(hr_fits_open_memory(bytes->data, bytes->size, NULL, &file, NULL), HR_OK);
    const hr_status status = index < 0
                                 ? hr_fits_find_hdu(file, "NONE", 0, &options, &hdu, NULL)
                                 : hr_fits_read(f->cpu, file, index, NULL, &options, &array, NULL);
    assert_int_equal(array != NULL, status == HR_OK);
    assert_true(reads_right(f->cpu, file, 1));
    hr_array_free(array);
    hr_fits_close(file);
    return status;
}

static void long_ways_through_gzip_report_progress_and_can_be_cancelled(void **state) {
    const fixture *f = *state;
    test_bytes filler = {0};
    test_bytes whole = {0};
    test_bytes_add(&filler, NULL, 8 * HR_MIB);
    test_bytes_add(&whole, f->bytes.data, f->bytes.size);
    test_fits_add_unit(&whole, "XTENSION='FILLER' BITPIX=8 NAXIS=1 NAXIS1=8388608", &filler);
    test_fits_add_tiled(&whole, HR_CODEC_RICE, "ZBITPIX=16 ZCMPTYPE='RICE_1'");
    const test_bytes packed = test_gzip(&whole);
    const int64_t indices[] = {-1, 1, HDUS + 1}; /* a search, a check of the CRC, and a skip */
    for (size_t k = 0; k < HR_COUNT_OF(indices); k++) {
        watcher seen = {0};
        assert_int_equal(watch_call(f, &packed, indices[k], &seen),
                         k == 0 ? HR_ERROR_NOT_FOUND : HR_OK);
        assert_true(seen.calls > 100 && seen.fraction == 1);
        seen = (watcher){.cancel_at = seen.calls / 2};
        assert_int_equal(watch_call(f, &packed, indices[k], &seen), HR_ERROR_CANCELLED);
        assert_int_equal(seen.calls, seen.cancel_at);
    }
    free(filler.data);
    free(whole.data);
    free(packed.data);
}

static void a_read_under_gzip_waits_for_its_turn_and_can_stop_waiting(void **state) {
    const fixture *f = *state;
    const test_bytes packed = test_gzip(&f->bytes);
    hr_fits *file = NULL;
    assert_int_equal(hr_fits_open_memory(packed.data, packed.size, NULL, &file, NULL), HR_OK);
    assert_true(reads_right(f->cpu, file, 1));
    assert_int_equal(hr_fits_begin_turn(file, NULL, NULL), HR_OK);
    watcher seen = {.cancel_at = 5};
    const hr_options options = {
        .struct_size = sizeof options, .progress = watch, .progress_data = &seen};
    hr_array *array = NULL;
    assert_int_equal(hr_fits_read(f->cpu, file, 1, NULL, &options, &array, NULL),
                     HR_ERROR_CANCELLED);
    assert_true(seen.fraction == 0);
    hr_fits_end_turn(file);
    assert_true(reads_right(f->cpu, file, 1));
    hr_fits_close(file);
    free(packed.data);
}

typedef struct shared_file {
    hr_context *context;
    hr_fits *file;
    atomic_int next;
    atomic_int wrong;
} shared_file;

static void read_in_turn(void *shared, int32_t worker) {
    (void)worker;
    shared_file *reads = shared;
    for (int item = reads->next++; item < 24; item = reads->next++) {
        reads->wrong += !reads_right(reads->context, reads->file, 1 + item % (HDUS - 1));
    }
}

/* Each round opens the file anew, so that the threads also race to scan its headers. */
static void share_one_file(const fixture *f, hr_context *context, int rounds) {
    const test_bytes forms[] = {f->bytes, test_gzip(&f->bytes)};
    hr_threads *threads = hr_threads_create();
    for (int round = 0; round < rounds; round++) {
        const test_bytes *bytes = &forms[round % 2];
        shared_file reads = {.context = context};
        assert_int_equal(hr_fits_open_memory(bytes->data, bytes->size, NULL, &reads.file, NULL), 0);
        hr_threads_run(threads, 6, read_in_turn, &reads);
        assert_int_equal(reads.wrong, 0);
        hr_fits_close(reads.file);
    }
    hr_threads_destroy(threads);
    free(forms[1].data);
}

static void threads_share_one_file_on_the_cpu(void **state) {
    const fixture *f = *state;
    share_one_file(f, f->cpu, 40);
}

static void threads_share_one_file_on_the_gpu(void **state) {
    hr_context *gpu = test_gpu_context();
    share_one_file(*state, gpu, 2);
    hr_context_destroy(gpu);
}

/* Each of `words` ends with a blank. */
static const char *random_word(test_random *random, const char *words) {
    const char *chosen = words;
    for (uint64_t seen = 1; *words != '\0'; seen++, words = strchr(words, ' ') + 1) {
        chosen = test_random_below(random, seen) == 0 ? words : chosen;
    }
    return chosen;
}

/* Blind changes would mostly hit padding, so these aim at values, keywords and the start of data.
 */
static void mutate(test_random *random, test_bytes *file) {
    static const char values[] =
        "0 1 -1 2 3 8 16 -32 64 -64 65 999 65536 2147483648 17592186044416 4611686018427387904 "
        "9223372036854775807 -9223372036854775808 18446744073709551616 1E308 0.5 T F ' '' '1QB' "
        "'1PD' '99999999999B' 'P' 'GZIP_2' 'NOCOMPRESS' 'RICE_1' 'SUBTRACTIVE_DITHER_2' 'ZBLANK' "
        "'ZZERO' 'GZIP_COMPRESSED_DATA' 'IMAGE' 'BINTABLE' / ";
    uint8_t *block = file->data + BLOCK * test_random_below(random, file->size / BLOCK);
    uint8_t *card = block + CARD * test_random_below(random, BLOCK / CARD);
    const char *value = random_word(random, values);
    switch (test_random_below(random, 6)) {
    case 0:
        card[test_random_below(random, 16)] = (uint8_t)test_random_next(random);
        break;
    case 1:
        memmove(card, file->data + CARD * test_random_below(random, file->size / CARD), CARD);
        break;
    case 2:
        block[test_random_below(random, 500)] ^= (uint8_t)(1 << test_random_below(random, 8));
        break;
    default:
        memset(card + 10, ' ', CARD - 10);
        memcpy(card + 10, value, strcspn(value, " "));
    }
}

static void assert_explained(hr_status status, const hr_error *error) {
    assert_in_range(status, HR_ERROR_NOT_FOUND, HR_ERROR_LIMIT);
    assert_int_equal(error->status, status);
    assert_ptr_equal(strstr(error->message, "mutant: "), error->message);
}

/* Counts the images read in outcomes[0], and those refused in outcomes[1]. */
static void read_all(hr_context *context, const test_bytes *bytes, uint64_t outcomes[2]) {
    /* An exact copy, so that ASan sees a read past the end. */
    uint8_t *copy = malloc(bytes->size);
    memcpy(copy, bytes->data, bytes->size);
    hr_error error;
    hr_fits *file = NULL;
    hr_status status = hr_fits_open_memory(copy, bytes->size, "mutant", &file, &error);
    for (int64_t index = 0; status == HR_OK; index++) {
        const hr_fits_hdu *hdu = NULL;
        status = hr_fits_hdu_at(file, index, NULL, &hdu, &error);
        if (status == HR_OK && hdu->kind == HR_FITS_IMAGE) {
            hr_array *array = NULL;
            const hr_status read = hr_fits_read(context, file, index, NULL, NULL, &array, &error);
            outcomes[read != HR_OK]++;
            if (read == HR_OK) {
                assert_int_equal(hr_array_view(array)->dtype, hdu->dtype);
            } else {
                assert_explained(read, &error);
            }
            hr_array_free(array);
        }
    }
    assert_explained(status, &error);
    hr_fits_close(file);
    free(copy);
}

static void read_mutants(const fixture *f, hr_context *context, uint64_t count) {
    uint64_t outcomes[2] = {0};
    for (uint64_t seed = 0; seed < count; seed++) {
        test_random random = {seed};
        test_bytes mutant = {0};
        test_bytes_add(&mutant, f->bytes.data, f->bytes.size);
        for (uint64_t k = 0; k <= seed % 7; k++) {
            mutate(&random, &mutant);
        }
        if (seed % 8 == 0) {
            const test_bytes packed = test_gzip(&mutant);
            free(mutant.data);
            mutant = packed;
        }
        if (seed % 5 == 0) {
            mutant.size -= test_random_below(&random, mutant.size);
        }
        read_all(context, &mutant, outcomes);
        free(mutant.data);
    }
    assert_true(outcomes[0] > count && outcomes[1] > count / 4);
    assert_true(reads_right(context, f->file, 3));
}

static void mutants_are_read_or_refused_on_the_cpu(void **state) {
    const fixture *f = *state;
    read_mutants(f, f->cpu, test_case_count(4000));
}

static void mutants_are_read_or_refused_on_the_gpu(void **state) {
    hr_context *gpu = test_gpu_context();
    read_mutants(*state, gpu, test_case_count(test_gpu_is_standin() ? 60 : 1000));
    hr_context_destroy(gpu);
}

#define FILE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_TEST(hdus_are_described),
        FILE_TEST(the_output_must_match_and_nothing_around_it_is_written),
        FILE_TEST(older_and_shorter_structs_are_accepted),
        FILE_TEST(wrong_calls_are_refused),
        FILE_TEST(a_failed_read_leaves_the_file_usable),
        FILE_TEST(long_ways_through_gzip_report_progress_and_can_be_cancelled),
        FILE_TEST(a_read_under_gzip_waits_for_its_turn_and_can_stop_waiting),
        FILE_TEST(threads_share_one_file_on_the_cpu),
        FILE_TEST(threads_share_one_file_on_the_gpu),
        FILE_TEST(mutants_are_read_or_refused_on_the_cpu),
        FILE_TEST(mutants_are_read_or_refused_on_the_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
