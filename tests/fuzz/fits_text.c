#include "fits_text.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    CARD = 80,
    BLOCK = 2880
};

static void pad(test_bytes *file, size_t unit, int byte) {
    const size_t size = hr_round_up(file->size, unit) - file->size;
    memset(test_bytes_add(file, NULL, size), byte, size);
}

/* Takes all before the next `mark`, and that too. */
static fuzz_input take_until(fuzz_input *input, const char *mark) {
    const uint8_t *found = memmem(input->data, input->size, mark, strlen(mark));
    const fuzz_input taken = {input->data,
                              found != NULL ? (size_t)(found - input->data) : input->size};
    const size_t used = taken.size + (found != NULL ? strlen(mark) : 0);
    *input = (fuzz_input){input->data + used, input->size - used};
    return taken;
}

test_bytes fuzz_fits_from_text(fuzz_input text) {
    test_bytes file = {0};
    test_bytes_add(&file, NULL, 0);
    while (text.size > 0) {
        for (fuzz_input header = take_until(&text, "\n--\n"); header.size > 0;) {
            const fuzz_input line = take_until(&header, "\n");
            test_bytes_add(&file, line.data, hr_min_u64(line.size, CARD));
            pad(&file, CARD, ' ');
        }
        pad(&file, BLOCK, ' ');
        const fuzz_input data = take_until(&text, "\n--\n");
        test_bytes_add(&file, data.data, data.size);
        pad(&file, text.size > 0 ? BLOCK : 1, 0);
    }
    return file;
}

/* Near the old number, small, or near a power of two, and now and then negative. */
static int64_t other_number(uint64_t old, test_random *random) {
    const uint64_t kind = test_random_below(random, 4);
    const uint64_t base = kind == 0   ? old
                          : kind == 1 ? test_random_scaled(random, 100)
                          : kind == 2 ? 8ULL << test_random_below(random, 4)
                                      : 1ULL << test_random_below(random, 64);
    const uint64_t number = kind == 2 ? base : base + test_random_below(random, 3) - 1;
    return (int64_t)(test_random_below(random, kind == 2 ? 3 : 16) == 0 ? 0 - number : number);
}

/* Most changes of bytes break a card, and are refused at once. So every other mutation gives one
 * card another number, which the checks further in must catch. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    test_random random = {seed};
    size_t begin = 0;
    for (size_t at = 2, values = 0; seed % 2 == 0 && at < size; at++) {
        if (data[at - 2] == '=' && data[at - 1] == ' ' && (isdigit(data[at]) || data[at] == '-') &&
            test_random_below(&random, ++values) == 0) {
            begin = at;
        }
    }
    char digits[24];
    if (begin == 0 || size + sizeof digits > most) {
        return LLVMFuzzerMutate(data, size, most);
    }
    size_t end = begin + (data[begin] == '-');
    uint64_t old = 0;
    for (; end < size && isdigit(data[end]); end++) {
        old = 10 * old + data[end] - '0';
    }
    const size_t length =
        (size_t)snprintf(digits, sizeof digits, "%" PRId64, other_number(old, &random));
    memmove(data + begin + length, data + end, size - end);
    memcpy(data + begin, digits, length);
    return begin + length + size - end;
}
