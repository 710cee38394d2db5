/* The HCOMPRESS and PLIO decoders at every SIMD level, on CFITSIO's streams, whole and damaged. */
#include "codecs/host_decoder.h"
#include "core/cpu.h"
#include "support/check.h"
#include "support/guarded.h"
#include "support/random.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_VALUES = 12000,
    MOST_BYTES = 10 * MOST_VALUES
};

typedef struct cfitsio {
    /* For 32-bit coefficients, and for 64. */
    int (*hcompress[2])(void *values, int columns, int rows, int scale, uint8_t *bytes, long *size,
                        int *status);
    int (*hdecompress[2])(uint8_t *bytes, int smooth, void *values, int *columns, int *rows,
                          int *scale, int *status);
    int (*plio)(int *values, int first, short *words, int count);
} cfitsio;

typedef struct sample {
    hr_tile tile;
    hr_pixel_format format;
    int32_t values[MOST_VALUES]; /* what it decodes to */
    uint8_t bytes[MOST_BYTES];
} sample;

static void find_function(void *library, const char *name, void *function) {
    const void *address = dlsym(library, name);
    assert_non_null(address);
    memcpy(function, &address, sizeof address);
}

static cfitsio load_cfitsio(void) {
    cfitsio found = {0};
    void *library = dlopen("libcfitsio.so", RTLD_NOW);
    if (library == NULL) {
        print_message("CFITSIO is not installed: %s\n", dlerror());
        skip();
    }
    find_function(library, "fits_hcompress", &found.hcompress[0]);
    find_function(library, "fits_hcompress64", &found.hcompress[1]);
    find_function(library, "fits_hdecompress", &found.hdecompress[0]);
    find_function(library, "fits_hdecompress64", &found.hdecompress[1]);
    find_function(library, "pl_p2li", &found.plio);
    return found;
}

static int32_t clipped(int64_t value, uint32_t width) {
    const int64_t most = width == 1 ? UINT8_MAX : width == 2 ? INT16_MAX : INT32_MAX;
    const int64_t least = width == 1 ? 0 : -most - 1;
    return (int32_t)(value < least ? least : value > most ? most : value);
}

/* A slope with noise and spikes, each of any size. */
static void make_image(test_random *random, sample *made) {
    const uint64_t range = (uint64_t)1 << 8 * made->tile.widths;
    const int64_t base = (int64_t)test_random_scaled(random, range) - (int64_t)range / 64;
    const int64_t slope = (int64_t)test_random_scaled(random, range / 64);
    const uint64_t noise = 1 + test_random_scaled(random, range);
    const int64_t sign = made->tile.widths > 1 && test_random_below(random, 3) == 0 ? -1 : 1;
    for (uint64_t at = 0; at < made->tile.count; at++) {
        const int64_t place = (int64_t)(at % made->tile.columns + 2 * (at / made->tile.columns));
        const uint64_t spread = test_random_below(random, 200) == 0 ? range : noise;
        const int64_t value = base + slope * place / 4 + (int64_t)test_random_below(random, spread);
        made->values[at] = clipped(sign * value, made->tile.widths);
    }
}

static void make_hcompress(const cfitsio *peer, test_random *random, uint64_t most, sample *made) {
    int columns = 2 + (int)test_random_scaled(random, most / 2 - 1);
    int rows = 1 + (int)test_random_scaled(random, most / (uint64_t)columns);
    const uint32_t width = 1U << test_random_below(random, 3);
    made->tile = (hr_tile){.codec = HR_CODEC_HCOMPRESS,
                           .count = (uint64_t)rows * (uint64_t)columns,
                           .columns = (uint32_t)columns,
                           .widths = (uint8_t)width};
    made->format = (hr_pixel_format){.smooth = (uint8_t)test_random_below(random, 2)};
    make_image(random, made);
    if (rows == 1 && test_random_below(random, 2) == 0) {
        rows = columns;
        columns = 1;
    }
    const bool wide = width == 4;
    /* CFITSIO's decoder overruns its own memory on a single line, so those need no oracle. */
    const bool lossy = rows > 1 && columns > 1 && test_random_below(random, 3) > 0;
    int scale = lossy ? 2 + (int)test_random_scaled(random, 1U << (6 * width + 2)) : 0;
    static union {
        int32_t narrow[2 * MOST_VALUES];
        int64_t wide[MOST_VALUES];
    } work;
    for (uint64_t at = 0; at < made->tile.count; at++) {
        if (wide) {
            work.wide[at] = made->values[at];
        } else {
            work.narrow[at] = made->values[at];
        }
    }
    long size = MOST_BYTES;
    int status = 0;
    peer->hcompress[wide](&work, columns, rows, scale, made->bytes, &size, &status);
    made->tile.size = (uint64_t)size;
    if (lossy) { /* both functions leave 32-bit values */
        peer->hdecompress[wide](made->bytes, made->format.smooth, &work, &columns, &rows, &scale,
                                &status);
        for (uint64_t at = 0; at < made->tile.count; at++) {
            made->values[at] = clipped(work.narrow[at], width);
        }
    }
    assert_int_equal(status, 0);
}

static void put_words(sample *made, const short *words, size_t count) {
    for (size_t at = 0; at < count; at++) {
        made->bytes[2 * at] = (uint8_t)((uint16_t)words[at] >> 8);
        made->bytes[2 * at + 1] = (uint8_t)words[at];
    }
    made->tile.size = 2 * count;
}

static void make_plio(const cfitsio *peer, test_random *random, uint64_t most, sample *made) {
    const uint32_t width = 1U << test_random_below(random, 3);
    const uint16_t bias = width == 2 && test_random_below(random, 2) == 0 ? 1 << 15 : 0;
    const uint64_t range = width == 1 ? 1U << 8 : width == 2 ? (1U << 15) + bias : 1U << 24;
    const uint64_t count = 1 + test_random_scaled(random, most);
    const uint64_t longest = 1 + test_random_scaled(random, most);
    made->tile = (hr_tile){.codec = HR_CODEC_PLIO, .count = count, .widths = (uint8_t)width};
    made->format = (hr_pixel_format){.plio_bias = bias};
    for (uint64_t at = 0, zeros = 0; at < count;) {
        /* CFITSIO writes a wrong list for a lone pixel after a multiple of 4095 zeros. */
        const bool is_zero = test_random_below(random, 2) == 0 || (zeros > 0 && zeros % 4095 == 0);
        const int32_t value = is_zero ? 0 : 1 + (int32_t)test_random_scaled(random, range - 1);
        const uint64_t run = hr_min_u64(1 + test_random_scaled(random, longest), count - at);
        for (const uint64_t end = at + run; at < end; at++) {
            made->values[at] = value;
        }
        zeros = is_zero ? zeros + run : 0;
    }
    static short words[MOST_BYTES / 2];
    put_words(made, words, (size_t)peer->plio(made->values, 1, words, (int)count));
    for (uint64_t at = 0; at < count; at++) {
        made->values[at] -= bias;
    }
}

static int32_t value_at(const uint8_t *values, size_t index, uint32_t width) {
    return width == 1   ? values[index]
           : width == 2 ? ((const int16_t *)values)[index]
                        : ((const int32_t *)values)[index];
}

/* Decodes the first `size` bytes, with those and the scratch each against an unmapped page. */
static hr_fault decode(const sample *from, uint64_t size, hr_simd simd, int32_t *values) {
    hr_tile tile = from->tile;
    tile.size = size;
    const size_t scratch_bytes = hr_host_decoder_scratch(&tile);
    uint8_t *scratch = test_guarded_new(NULL, scratch_bytes, TEST_GUARD_END);
    uint8_t *bytes = test_guarded_new(from->bytes, size, TEST_GUARD_END);
    memset(scratch, 0xA5, scratch_bytes);
    hr_host_decoder decoder;
    hr_fault fault = hr_host_decoder_start(&decoder, &from->format, &tile, bytes, scratch, simd);
    uint64_t done = 0;
    while (fault == HR_FAULT_NONE && hr_host_decoder_next(&decoder, &fault)) {
        assert_int_equal(decoder.stretch.first, done);
        assert_in_range(decoder.stretch.count, 1, tile.count - done);
        for (size_t at = 0; at < decoder.stretch.count; at++) {
            values[done++] = value_at(decoder.values, at, tile.widths);
        }
    }
    assert_true(fault != HR_FAULT_NONE || done == tile.count);
    test_guarded_free(bytes, size);
    test_guarded_free(scratch, scratch_bytes);
    return fault;
}

static sample made;
static int32_t found[MOST_VALUES];

static void expect(hr_fault fault) {
    for (hr_simd simd = HR_SIMD_PORTABLE; simd <= hr_cpu_simd(); simd++) {
        assert_int_equal(decode(&made, made.tile.size, simd, found), fault);
        if (fault == HR_FAULT_NONE) {
            assert_memory_equal(found, made.values, made.tile.count * sizeof *found);
        }
    }
}

static void make_either(const cfitsio *peer, test_random *random, uint64_t round, uint64_t most) {
    (round % 4 == 0 ? make_plio : make_hcompress)(peer, random, most, &made);
}

static void they_agree_with_cfitsio(void **state) {
    (void)state;
    const cfitsio peer = load_cfitsio();
    test_random random = {1};
    for (uint64_t round = 0; round < test_case_count(1000); round++) {
        make_either(&peer, &random, round, MOST_VALUES);
        expect(HR_FAULT_NONE);
    }
}

static void every_cut_is_a_fault_and_spare_bytes_are_ignored(void **state) {
    (void)state;
    const cfitsio peer = load_cfitsio();
    test_random random = {2};
    for (uint64_t round = 0; round < test_case_count(24); round++) {
        make_either(&peer, &random, round, 100);
        for (uint64_t size = 0; size < made.tile.size; size++) {
            assert_int_equal(decode(&made, size, hr_cpu_simd(), found), HR_FAULT_TRUNCATED);
        }
        test_random_fill(&random, made.bytes + made.tile.size, 9);
        made.tile.size += 9;
        expect(HR_FAULT_NONE);
    }
}

/* Neither format has a checksum, so some damage only changes the values. */
static void damage_stays_in_bounds_and_has_one_outcome(void **state) {
    (void)state;
    const cfitsio peer = load_cfitsio();
    test_random random = {3};
    const uint64_t rounds = test_case_count(2000);
    uint64_t faults = 0;
    for (uint64_t round = 0; round < rounds; round++) {
        make_either(&peer, &random, round, 1500);
        for (uint64_t hits = 1 + test_random_scaled(&random, 6); hits > 0; hits--) {
            const uint64_t at = test_random_scaled(&random, made.tile.size);
            made.bytes[at] ^= (uint8_t)(1 + test_random_scaled(&random, UINT8_MAX));
        }
        const hr_fault fault = decode(&made, made.tile.size, HR_SIMD_PORTABLE, made.values);
        expect(fault);
        faults += fault != HR_FAULT_NONE;
    }
    assert_in_range(faults, rounds / 2, rounds - 1);
}

/* A tile of 6 values, whose stream claims these dimensions and has no bit planes. */
static void make_flat(uint8_t rows, uint8_t columns) {
    made = (sample){.tile = {.codec = HR_CODEC_HCOMPRESS, .count = 6, .columns = 3, .widths = 2},
                    .values = {7, 7, 7, 7, 7, 7},
                    .bytes = {0xDD, 0x99, [5] = rows, [9] = columns, [21] = 7 * 8}};
    made.tile.size = HR_HCOMPRESS_HEADER_BYTES + 1;
}

static void the_hcompress_header_is_checked_against_the_tile(void **state) {
    (void)state;
    make_flat(2, 3);
    expect(HR_FAULT_NONE);
    made.bytes[23] = 33;
    expect(HR_FAULT_HCOMPRESS_HEADER);
    static const uint8_t wrong[][2] = {{3, 2}, {1, 6}, {6, 1}, {2, 4}, {200, 200}, {0, 3}};
    for (size_t index = 0; index < HR_COUNT_OF(wrong); index++) {
        make_flat(wrong[index][0], wrong[index][1]);
        expect(HR_FAULT_HCOMPRESS_SHAPE);
    }
    make_flat(1, 1);
    made.tile.count = made.tile.columns = 1;
    made.bytes[21] = 7;
    expect(HR_FAULT_NONE);
}

static void plio_takes_the_old_header_and_refuses_a_long_list(void **state) {
    (void)state;
    /* One high; set 2 x 4096 + 5; two zeros and a high; lower by 6 and store; and no more. */
    short words[] = {0, 0, 8, 0x4001, 0x1005, 2, 0x5003, 0x7006};
    made = (sample){.tile = {.codec = HR_CODEC_PLIO, .count = 7, .widths = 4},
                    .values = {1, 0, 0, 8197, 8191, 0, 0}};
    put_words(&made, words, HR_COUNT_OF(words));
    expect(HR_FAULT_NONE);
    for (made.tile.count = 1; made.tile.count < 5; made.tile.count++) {
        expect(HR_FAULT_TOO_LONG);
    }
    made.bytes[6] |= 0x80;
    expect(HR_FAULT_PLIO);
    words[2] = 5;
    put_words(&made, words, HR_COUNT_OF(words));
    expect(HR_FAULT_TRUNCATED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(they_agree_with_cfitsio),
        cmocka_unit_test(every_cut_is_a_fault_and_spare_bytes_are_ignored),
        cmocka_unit_test(damage_stays_in_bounds_and_has_one_outcome),
        cmocka_unit_test(the_hcompress_header_is_checked_against_the_tile),
        cmocka_unit_test(plio_takes_the_old_header_and_refuses_a_long_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
