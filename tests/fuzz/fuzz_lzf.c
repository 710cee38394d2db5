/* LZF and Fletcher-32 on both devices, against plain references. */
#include "codecs/lzf.h"
#include "fuzz.h"
#include "support/lzf_reference.h"
#include "support/streams.h"

enum {
    MOST_BYTES = 20000 /* once round the kernel's ring */
};

/* The two sums, as they are stored. */
static uint32_t fletcher_plainly(fuzz_input bytes) {
    uint32_t words = 0;
    uint32_t running = 0;
    while (bytes.size > 0) {
        words = (words + fuzz_take(&bytes, 2)) % 65535;
        running = (running + words) % 65535;
    }
    return running << 16 | words;
}

static void check_cpu(fuzz_input stream, size_t count, const uint8_t *expected) {
    uint8_t *encoded = fuzz_copy(stream.data, stream.size);
    uint8_t *decoded = fuzz_filled(count, 0);
    size_t made = 0;
    const hr_fault fault = hr_lzf_decode(encoded, stream.size, decoded, count, &made);
    FUZZ_REQUIRE((fault == HR_FAULT_NONE && made == count) == (expected != NULL));
    FUZZ_REQUIRE(expected == NULL || memcmp(decoded, expected, count) == 0);
    free(decoded);
    free(encoded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t decoded[MOST_BYTES];
    fuzz_input input = {data, size};
    const uint32_t shift = fuzz_take(&input, 1);
    const uint32_t choice = fuzz_take(&input, 1);
    size_t length = 0;
    const bool is_whole = test_lzf_decode(input.data, input.size, decoded, MOST_BYTES, &length);
    const size_t count = fuzz_tile_length(length, choice);
    const uint8_t *expected = is_whole && count == length ? decoded : NULL;
    check_cpu(input, count, expected);

    /* One wrong bit makes a wrong sum, however its bytes are ordered. */
    const bool has_fletcher = shift / 32 % 2 != 0;
    const bool is_spoilt = has_fletcher && shift / 64 == 1;
    const uint32_t sums = fletcher_plainly(input) ^ (uint32_t)is_spoilt << shift % 32;
    uint8_t *chunk = fuzz_filled(input.size + HR_FLETCHER_BYTES, 0);
    memcpy(chunk, input.data, input.size);
    memcpy(chunk + input.size, &sums, sizeof sums);
    hr_fletcher own = {0};
    hr_fletcher_add(&own, chunk, input.size);
    FUZZ_REQUIRE(hr_fletcher_matches(own, chunk + input.size) == !is_spoilt);

    hr_context *gpu = fuzz_gpu(data, size, 16);
    if (gpu != NULL) {
        test_stream stream = {.tile = {.offset = shift % 32,
                                       .size = input.size + (has_fletcher ? sizeof sums : 0),
                                       .count = count,
                                       .codec = HR_CODEC_LZF,
                                       .widths = 1,
                                       .has_fletcher = has_fletcher},
                              .bytes = chunk,
                              .values = is_spoilt ? NULL : expected};
        test_decode_streams(gpu, &stream, 1, 1, 0);
    }
    free(chunk);
    return 0;
}
