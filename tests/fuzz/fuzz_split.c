/* A DEFLATE stream shared among thread blocks, against zlib. A stored block leads up to the input,
 * so that the second span and the second part can start within it. */
#include "codecs/split_layout.h"
#include "deflate_case.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    hr_context *gpu = fuzz_gpu(data, size, 1);
    if (gpu == NULL) {
        return 0;
    }
    fuzz_input input = {data, size};
    const uint32_t gap = fuzz_take(&input, 2) % HR_SPAN_BYTES;
    fuzz_deflate tested = fuzz_deflate_case(input, (uint16_t)(gap > 0 ? HR_SPAN_BYTES - gap : 0));
    tested.stream.tile.is_split = true;
    test_decode_streams(gpu, &tested.stream, 1, 1, 0);
    fuzz_deflate_free(&tested);
    return 0;
}
