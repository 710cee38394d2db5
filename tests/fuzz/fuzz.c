#include "fuzz.h"

#include "context/context.h"
#include "support/gpu.h"
#include "support/random.h"

#include <zlib.h>

static hr_context *gpu;
static test_standin standin;

/* libFuzzer must know all the instrumented code, the stand-in's too, before the first input. */
int LLVMFuzzerInitialize(int *argc, char ***argv) { /* NOLINT(readability-non-const-parameter) */
    (void)argc, (void)argv;
    /* Outside a test of its own, cmocka would otherwise exit without its message. */
    FUZZ_REQUIRE(setenv("CMOCKA_TEST_ABORT", "1", 1) == 0);
    if (hr_module_images[0].name != NULL) {
        FUZZ_REQUIRE(test_gpu_is_standin());
        standin = test_need_standin();
        (void)standin.set_engine(FUZZ_ENGINE_CHUNK, STANDIN_NO_SLIP);
        gpu = test_gpu_context();
        gpu->gpu->multiprocessors = 1; /* idle blocks cost the stand-in as much as small tiles */
    }
    return 0;
}

hr_context *fuzz_gpu(const uint8_t *data, size_t size, uint32_t one_in) {
    const uint64_t hash = test_random_next(&(test_random){crc32_z(0, data, size)});
    if (gpu == NULL || hash % one_in != 0) {
        return NULL;
    }
    const uint64_t order = hash / one_in;
    standin.set_order(order % 3 < STANDIN_SHUFFLED ? order % 3 : order);
    return gpu;
}
