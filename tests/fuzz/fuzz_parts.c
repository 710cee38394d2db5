/* The CPU's own inflate, of which each thread runs a part of a large tile, against zlib. The input
 * is a raw stream that goes on from a history of noise, known beforehand or only afterwards. */
#include "codecs/inflate_part.h"
#include "fuzz.h"
#include "support/deflate.h"

enum {
    MOST_BYTES = 3 * HR_MIB /* the entries fill twice */
};

/* Each has the history, and then the output. */
static uint8_t expected[HR_INFLATE_HISTORY + MOST_BYTES];
static uint8_t output[HR_INFLATE_HISTORY + MOST_BYTES];

typedef struct outcome {
    bool has_ended;
    size_t length; /* with the history */
    size_t taken;
} outcome;

static outcome ask_zlib(fuzz_input input, uint32_t history) {
    z_stream zlib = {.next_in = (Bytef *)input.data,
                     .avail_in = (uInt)input.size,
                     .next_out = expected + history,
                     .avail_out = MOST_BYTES};
    FUZZ_REQUIRE(inflateInit2(&zlib, -MAX_WBITS) == Z_OK);
    FUZZ_REQUIRE(inflateSetDictionary(&zlib, expected, history) == Z_OK);
    const bool has_ended = inflate(&zlib, Z_FINISH) == Z_STREAM_END;
    FUZZ_REQUIRE(inflateEnd(&zlib) == Z_OK);
    return (outcome){has_ended, history + zlib.total_out, zlib.total_in};
}

/* A part ends with the first block that ends `step` bits on, or later. */
static outcome inflate_parts(hr_part_inflater *inflater, const hr_deflate_stream *stream,
                             uint32_t history, uint64_t step, uint32_t guesses) {
    size_t length = history;
    hr_part_progress made = {.state = HR_PART_ARRIVED};
    for (uint64_t goal = 0; made.state == HR_PART_ARRIVED || made.state == HR_PART_FULL;
         guesses /= 2) {
        if (made.state == HR_PART_ARRIVED) {
            hr_part_seek(inflater, stream, made.position);
            goal = made.position + step;
        }
        if (made.state == HR_PART_ARRIVED && length >= HR_INFLATE_HISTORY && guesses % 2 != 0) {
            made = hr_part_guess(inflater, goal);
            hr_part_learn_history(inflater, output + length);
        } else {
            made = hr_part_inflate(inflater, goal, output, length);
        }
        if (made.state == HR_PART_INVALID || made.entries > history + MOST_BYTES - length) {
            return (outcome){0};
        }
        hr_part_store(inflater, 0, made.entries, output + length);
        length += made.entries;
    }
    return (outcome){true, length, hr_divide_up(made.position, 8)};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint8_t noise[HR_INFLATE_HISTORY];
    static hr_part_inflater *inflater;
    if (inflater == NULL) {
        inflater = (hr_part_inflater *)fuzz_filled(hr_part_inflater_bytes(), 0xFF);
        test_random_fill(&(test_random){0}, noise, sizeof noise);
    }
    fuzz_input input = {data, size};
    const uint32_t history = (uint32_t)hr_min_u64(fuzz_take(&input, 2), HR_INFLATE_HISTORY);
    const uint64_t step = 64 + 64 * (uint64_t)fuzz_take(&input, 1);
    const uint32_t guesses = fuzz_take(&input, 1);
    memcpy(expected, noise, history);
    memcpy(output, noise, history);
    uint8_t *padded = fuzz_filled(input.size + HR_DEFLATE_PADDING, 0);
    const hr_deflate_stream stream = {memcpy(padded, input.data, input.size), 8 * input.size};

    const outcome wanted = ask_zlib(input, history);
    const outcome got = inflate_parts(inflater, &stream, history, step, guesses);
    FUZZ_REQUIRE(got.has_ended == wanted.has_ended);
    FUZZ_REQUIRE(!got.has_ended || (got.length == wanted.length && got.taken == wanted.taken &&
                                    memcmp(output, expected, got.length) == 0));

    /* A thread may start from anything that seems to be a block. */
    const uint64_t found = hr_deflate_find_block(&stream, 1, 1 + HR_INFLATE_HISTORY);
    FUZZ_REQUIRE(found <= stream.end);
    if (found < stream.end) {
        hr_part_seek(inflater, &stream, found);
        (void)hr_part_guess(inflater, UINT64_MAX);
    }
    free(padded);
    return 0;
}
