/* Stands in for libFuzzer in the tests: fuzz_NAME FOLDER COUNT runs the seeds in a folder, and then
 * seeded mutations of them. An input that fails is left in fuzz_NAME.input, beside the program. */
#include "fuzz.h"
#include "support/bytes.h"

#include <glob.h>
#include <limits.h>

static test_random mutations;

static test_bytes read_seed(const char *path) {
    test_bytes seed = {0};
    FILE *file = fopen(path, "rb");
    FUZZ_REQUIRE(file != NULL);
    for (int byte = fgetc(file); byte != EOF; byte = fgetc(file)) {
        *test_bytes_add(&seed, NULL, 1) = (uint8_t)byte;
    }
    FUZZ_REQUIRE(fclose(file) == 0 && seed.size > 0);
    return seed;
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most) {
    (void)most;
    const size_t at = test_random_below(&mutations, size);
    const size_t from = test_random_below(&mutations, size);
    const size_t length = test_random_scaled(&mutations, size - hr_max_u64(at, from));
    const uint64_t kind = test_random_below(&mutations, 8);
    if (kind < 4) {
        data[at] ^= (uint8_t)(1U << from % 8);
    } else if (kind < 6) {
        data[at] = (uint8_t)test_random_next(&mutations);
    } else if (kind == 6) {
        memmove(data + at, data + from, length);
    } else {
        size -= length;
        memmove(data + at, data + at + length, size - at);
    }
    return size;
}

__attribute__((weak)) size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most,
                                                     unsigned seed) {
    (void)seed;
    return LLVMFuzzerMutate(data, size, most);
}

static void run(const test_bytes *input, const char *kept) {
    (void)remove(kept); /* overwriting would make the file system flush it */
    FILE *file = fopen(kept, "wb");
    FUZZ_REQUIRE(file != NULL && fwrite(input->data, 1, input->size, file) == input->size);
    FUZZ_REQUIRE(fclose(file) == 0);
    uint8_t *exact = fuzz_copy(input->data, input->size);
    (void)LLVMFuzzerTestOneInput(exact, input->size);
    free(exact);
}

int main(int argc, char **argv) {
    FUZZ_REQUIRE(argc == 3);
    (void)LLVMFuzzerInitialize(&argc, &argv);
    char pattern[PATH_MAX];
    char kept[PATH_MAX];
    (void)snprintf(pattern, sizeof pattern, "%s/*", argv[1]);
    (void)snprintf(kept, sizeof kept, "%s.input", argv[0]);
    glob_t seeds;
    FUZZ_REQUIRE(glob(pattern, 0, NULL, &seeds) == 0);
    const uint64_t turns = seeds.gl_pathc + test_case_count(strtoull(argv[2], NULL, 10));
    for (uint64_t turn = 0; turn < turns; turn++) {
        test_bytes input = read_seed(seeds.gl_pathv[turn % seeds.gl_pathc]);
        for (uint64_t left = turn < seeds.gl_pathc ? 0 : 1 + test_random_scaled(&mutations, 4);
             left > 0; left--) {
            input.size = LLVMFuzzerCustomMutator(input.data, input.size, input.capacity,
                                                 (unsigned)test_random_next(&mutations));
        }
        run(&input, kept);
        free(input.data);
    }
    globfree(&seeds);
    return remove(kept) == 0 ? 0 : 1;
}
