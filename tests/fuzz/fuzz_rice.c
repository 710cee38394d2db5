/* Rice, against a plain decoder: at each SIMD level, whole and in pieces, and on the GPU. */
#include "codecs/rice_cpu.h"
#include "fuzz.h"
#include "support/rice_encoder.h"
#include "support/streams.h"

enum {
    MOST_VALUES = 4096,
    LONGEST_BLOCK = 1024
};

typedef struct rice_case {
    fuzz_input stream;
    uint32_t width;
    uint32_t block;
    size_t count;
    size_t bits_read; /* by the plain decoder */
    size_t sound;     /* values that it gives before any fault */
    uint32_t values[MOST_VALUES];
} rice_case;

static bool has_overrun(const rice_case *tested) {
    return tested->bits_read > 8 * tested->stream.size;
}

/* Past the end there are ones, which end a run. */
static uint32_t take_bits(rice_case *tested, uint32_t count) {
    uint32_t bits = 0;
    for (; count > 0; count--) {
        const size_t at = tested->bits_read++;
        bits = 2 * bits + (has_overrun(tested) || (tested->stream.data[at / 8] & 128 >> at % 8));
    }
    return bits;
}

static hr_fault decode_plainly(rice_case *tested) {
    const uint32_t full_code = test_rice_full_code(tested->width);
    tested->bits_read = 0;
    uint32_t value = take_bits(tested, 8 * tested->width);
    uint32_t code = 0;
    for (tested->sound = 0; tested->sound < tested->count; tested->sound++) {
        if (tested->sound % tested->block == 0) {
            code = take_bits(tested, test_rice_code_bits(tested->width));
        }
        uint32_t mapped = 0;
        if (code == full_code) {
            mapped = take_bits(tested, 8 * tested->width);
        } else if (code > 0 && code < full_code) {
            while (take_bits(tested, 1) == 0) {
                mapped += 1U << (code - 1);
            }
            mapped += take_bits(tested, code - 1);
        }
        if (has_overrun(tested) || code > full_code) {
            return has_overrun(tested) ? HR_FAULT_TRUNCATED : HR_FAULT_RICE_CODE;
        }
        value += mapped % 2 == 0 ? mapped / 2 : ~(mapped / 2);
        tested->values[tested->sound] = value;
    }
    return HR_FAULT_NONE;
}

/* Feeds `piece` bytes and asks for `stretch` values at a time. */
static hr_fault decode(const rice_case *tested, hr_simd simd, size_t piece, size_t stretch,
                       uint8_t *values) {
    hr_rice_decoder rice = hr_rice_start(tested->width, tested->block, simd);
    uint8_t *fed = NULL;
    size_t taken = 0;
    size_t done = 0;
    hr_fault fault = HR_FAULT_TRUNCATED;
    do {
        if (fault == HR_FAULT_TRUNCATED) {
            const size_t size = hr_min_u64(piece, tested->stream.size - taken);
            free(fed);
            fed = fuzz_copy(tested->stream.data + taken, size);
            hr_rice_feed(&rice, fed, size);
            taken += size;
        }
        size_t decoded = 0;
        fault = hr_rice_decode(&rice, values + done * tested->width,
                               hr_min_u64(stretch, tested->count - done), &decoded);
        done += decoded;
    } while (fault == HR_FAULT_NONE ? done < tested->count
                                    : fault == HR_FAULT_TRUNCATED && taken < tested->stream.size);
    free(fed);
    FUZZ_REQUIRE(done == tested->sound);
    return fault;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static rice_case tested;
    fuzz_input input = {data, size};
    tested.width = 1U << fuzz_take(&input, 1) % 3;
    tested.block = 1 + fuzz_take(&input, 2) % LONGEST_BLOCK;
    tested.count = 1 + fuzz_take(&input, 2) % MOST_VALUES;
    const size_t piece = 1 + fuzz_take(&input, 1);
    const size_t stretch = 1 + fuzz_take(&input, 1);
    tested.stream = input;
    const hr_fault fault = decode_plainly(&tested);

    const size_t bytes = tested.count * tested.width;
    uint8_t *expected = fuzz_filled(bytes, 0);
    FUZZ_REQUIRE(decode(&tested, HR_SIMD_PORTABLE, SIZE_MAX, SIZE_MAX, expected) == fault);
    for (size_t index = 0; index < tested.sound; index++) {
        FUZZ_REQUIRE(fuzz_value_is(expected, index, tested.width, tested.values[index]));
    }
    for (hr_simd simd = HR_SIMD_PORTABLE; simd <= hr_cpu_simd(); simd++) {
        uint8_t *values = fuzz_filled(bytes, 0);
        const bool is_whole = simd != HR_SIMD_PORTABLE && piece % 2 == 0;
        FUZZ_REQUIRE(decode(&tested, simd, is_whole ? SIZE_MAX : piece,
                            is_whole ? SIZE_MAX : stretch, values) == fault);
        FUZZ_REQUIRE(memcmp(values, expected, bytes) == 0);
        free(values);
    }

    hr_context *gpu = fuzz_gpu(data, size, 8);
    if (gpu != NULL) {
        test_stream stream = {.tile = {.offset = piece % 32,
                                       .size = input.size,
                                       .count = tested.count,
                                       .codec = HR_CODEC_RICE,
                                       .widths = (uint8_t)tested.width},
                              .bytes = input.data,
                              .values = fault == HR_FAULT_NONE ? expected : NULL};
        test_decode_streams(gpu, &stream, 1, 1, tested.block);
        FUZZ_REQUIRE(stream.fault == fault);
    }
    free(expected);
    return 0;
}
