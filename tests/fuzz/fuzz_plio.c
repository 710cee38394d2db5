/* PLIO, against a plain decoder. */
#include "host_tile.h"

enum {
    MOST_VALUES = 20000 /* more than a stretch at any width */
};

typedef struct line {
    uint32_t values[MOST_VALUES];
    size_t count;
    size_t length;
} line;

static bool add_run(line *made, uint32_t value, size_t length) {
    if (length > made->count - made->length) {
        return false;
    }
    for (; length > 0; length--) {
        made->values[made->length++] = value;
    }
    return true;
}

static int32_t take_word(fuzz_input *input) {
    return (int16_t)fuzz_take(input, 2);
}

/* Narrows a list to its instructions. */
static bool skip_header(fuzz_input *list) {
    fuzz_input header = *list;
    int64_t words[5];
    for (size_t index = 0; index < HR_COUNT_OF(words); index++) {
        words[index] = take_word(&header);
    }
    const bool is_old = words[2] > 0;
    const int64_t first = is_old ? 3 : words[1];
    const int64_t end = is_old ? words[2] : words[3] + 32768 * words[4];
    if ((!is_old && first < 5) || end < first || (size_t)end > list->size / 2) {
        return false;
    }
    *list = (fuzz_input){list->data + 2 * first, 2 * (size_t)(end - first)};
    return true;
}

static bool decode_plainly(fuzz_input list, line *made) {
    bool is_sound = skip_header(&list);
    for (uint32_t high = 1; is_sound && list.size > 0;) {
        const uint32_t word = fuzz_take(&list, 2);
        const uint32_t code = word / 4096;
        const uint32_t data = word % 4096;
        high += code == 2 || code == 6 ? data : code == 3 || code == 7 ? 0 - data : 0;
        if (code == 0 || code == 4) {
            is_sound = add_run(made, code == 0 ? 0 : high, data);
        } else if (code == 1) {
            is_sound = list.size > 0;
            high = (uint32_t)take_word(&list) * 4096 + data;
        } else if (code == 5 && data > 0) {
            is_sound = add_run(made, 0, data - 1) && add_run(made, high, 1);
        } else if (code >= 6) {
            is_sound = code < 8 && add_run(made, high, 1);
        }
    }
    return is_sound && add_run(made, 0, made->count - made->length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static line expected;
    fuzz_input input = {data, size};
    const uint8_t width = (uint8_t)(1U << fuzz_take(&input, 1) % 3);
    const hr_pixel_format format = {.plio_bias = (uint16_t)(fuzz_take(&input, 1) % 2 << 15)};
    expected.count = 1 + fuzz_take(&input, 2) % MOST_VALUES;
    expected.length = 0;
    const hr_tile tile = {
        .size = input.size, .count = expected.count, .codec = HR_CODEC_PLIO, .widths = width};
    uint8_t *values = fuzz_filled(tile.count * width, 0);
    const hr_fault fault = fuzz_decode_host_tile(&format, &tile, input.data, hr_cpu_simd(), values);
    FUZZ_REQUIRE((fault == HR_FAULT_NONE) == decode_plainly(input, &expected));
    for (size_t index = 0; fault == HR_FAULT_NONE && index < tile.count; index++) {
        FUZZ_REQUIRE(
            fuzz_value_is(values, index, width, expected.values[index] - format.plio_bias));
    }
    free(values);
    return 0;
}
