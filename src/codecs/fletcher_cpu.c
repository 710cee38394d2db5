#include "codecs/fletcher.h"

enum {
    LANES = 32, /* words that are summed side by side, for the compiler to vectorise */
    ROUND_BYTES = 2 * LANES,
    MOST_ROUNDS = 256 /* 256 x 257 / 2 x 65535 is below 2^32 */
};

static void add_rounds(hr_fletcher *sums, const uint8_t *bytes, size_t rounds) {
    uint32_t words[LANES] = {0};
    uint32_t running[LANES] = {0};
    for (size_t round = 0; round < rounds; round++) {
        const uint8_t *pairs = bytes + round * ROUND_BYTES;
        for (size_t lane = 0; lane < LANES; lane++) {
            words[lane] += (uint32_t)pairs[2 * lane] << 8 | pairs[2 * lane + 1];
            running[lane] += words[lane];
        }
    }
    /* A word counts once for itself and once for each word after it. */
    sums->running += sums->words * rounds * LANES;
    for (size_t lane = 0; lane < LANES; lane++) {
        sums->words += words[lane];
        sums->running += (uint64_t)running[lane] * LANES - (uint64_t)words[lane] * lane;
    }
    sums->words %= HR_FLETCHER_MODULUS;
    sums->running %= HR_FLETCHER_MODULUS;
}

void hr_fletcher_add(hr_fletcher *sums, const uint8_t *bytes, size_t size) {
    size_t done = 0;
    while (size - done >= ROUND_BYTES) {
        const size_t rounds = hr_min_u64((size - done) / ROUND_BYTES, MOST_ROUNDS);
        add_rounds(sums, bytes + done, rounds);
        done += rounds * ROUND_BYTES;
    }
    for (; done < size; done += 2) {
        sums->words += (uint32_t)bytes[done] << 8 | (done + 1 < size ? bytes[done + 1] : 0U);
        sums->running += sums->words;
    }
}
