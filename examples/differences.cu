/* A kernel of your own beside the library. It takes the differences of neighbouring samples, which
 * means reading one range at two alignments, and hr_cumsum then turns them back into the samples.
 *
 *     nvcc -std=c++17 differences.cu -lheadrace -o differences
 */
#include <headrace/device/block.h>
#include <headrace/headrace.h>

#include <stdio.h>

#include <vector>

constexpr int THREADS = 256;
constexpr int VECTORS = 2;
constexpr int ITEMS = 8; /* 16 bytes. The default differs between GPUs, and the host must know. */
constexpr int TILE = THREADS * VECTORS * ITEMS;

/* Neither pointer need be aligned, and `count` need not fill the last tile. */
__global__ void take_differences(const int16_t *samples, int16_t *differences, uint64_t count) {
    const uint64_t first = uint64_t{blockIdx.x} * TILE;
    hr_vector<int16_t, ITEMS> these[VECTORS];
    hr_vector<int16_t, ITEMS> next[VECTORS];
    hr_block_load_striped(these, samples, count, first, int16_t{0}, HR_CACHE_READ_ONLY);
    hr_block_load_striped(next, samples, count, first + 1, int16_t{0}, HR_CACHE_READ_ONLY);
    for (int v = 0; v < VECTORS; v++) {
        for (int i = 0; i < ITEMS; i++) {
            next[v].item[i] -= these[v].item[i];
        }
    }
    hr_block_store_striped(next, differences + 1, count - 1, first, HR_CACHE_STREAMING);
    if (first + threadIdx.x == 0) {
        differences[0] = samples[0];
    }
}

/* The library's calls and the launch are all on the default stream, and so in order. */
static bool round_trip(hr_context *context, std::vector<int16_t> &samples, hr_error *error) {
    const int64_t count = samples.size();
    const hr_view on_host = {samples.data(), {HR_DEVICE_CPU, 0}, HR_INT16, 1, &count, NULL};
    hr_array *input = NULL;
    hr_array *output = NULL;
    bool done = hr_array_create(context, HR_INT16, 1, &count, NULL, &input, error) == HR_OK &&
                hr_array_create(context, HR_INT16, 1, &count, NULL, &output, error) == HR_OK &&
                hr_copy(context, &on_host, hr_array_view(input), NULL, error) == HR_OK;
    if (done) {
        const hr_view *differences = hr_array_view(output);
        take_differences<<<(count + TILE - 1) / TILE, THREADS>>>(
            static_cast<const int16_t *>(hr_array_view(input)->data),
            static_cast<int16_t *>(differences->data), count);
        const cudaError_t launched = cudaGetLastError();
        snprintf(error->message, sizeof error->message, "%s", cudaGetErrorString(launched));
        done = launched == cudaSuccess &&
               hr_cumsum(context, differences, differences, NULL, NULL, error) == HR_OK &&
               hr_copy(context, differences, &on_host, NULL, error) == HR_OK;
    }
    hr_array_free(input);
    hr_array_free(output);
    return done;
}

int main() {
    std::vector<int16_t> original(1000003);
    for (size_t i = 0; i < original.size(); i++) {
        original[i] = int16_t(i * i % 30011);
    }
    std::vector<int16_t> samples = original;
    const hr_context_options options = {sizeof options, {HR_DEVICE_CUDA, 0}};
    hr_context *context = NULL;
    hr_error error;
    const bool done = hr_context_create(&options, &context, &error) == HR_OK &&
                      round_trip(context, samples, &error);
    hr_context_destroy(context);
    if (!done) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    puts(samples == original ? "The samples came back unchanged." : "The samples have changed.");
    return samples == original ? 0 : 1;
}
