/* HyperLogLog and the exact count of distinct values.
 *
 * CCCL's own HyperLogLog is not in the packages that CUB comes in. So a sketch is timed beside the
 * read rate, and beside what CUB takes for any operation of that outline: a reduction of the input
 * and then one of the registers. That peer hashes nothing, so those lines have no target. */
#include "harness.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_select.cuh>

#include <cmath>

using namespace bench;

constexpr size_t CUB_SCRATCH_BYTES = size_t{3} << 29;

/* Exactly `distinct` values, a power of two, in a scrambled order; narrow types have fewer. */
template <typename T>
static double fill_distinct(T *data, int64_t count, int64_t distinct) {
    for_each_index(count, [=] __device__(int64_t i) {
        const uint32_t value = uint32_t(i) * 0x9e3779b1U & uint32_t(distinct - 1);
        data[i] =
            std::is_same<T, float>::value ? T(__uint_as_float(0x30000000U + value)) : T(value);
    });
    return std::min(double(distinct), std::ldexp(1, 8 * sizeof(T)));
}

template <typename T>
static void time_sketch(void *memory, void *cub_scratch, int64_t count, int offset, int precision) {
    const std::string name =
        name_of<T>("hyperloglog p=" + std::to_string(precision), count, offset);
    if (!wanted(name)) {
        return;
    }
    T *data = static_cast<T *>(memory) + offset;
    const double truth = fill_distinct(data, count, count);
    const int64_t size = int64_t{1} << precision;
    const buffer<uint8_t> registers(size);
    const buffer<double> results(2);
    const hr_view input = view_of(data, count);
    const hr_view sketch = view_of(registers.data, size);
    /* Both start from an empty sketch each time: a full one would have nothing to learn. */
    const auto clear = [&] { CUDA(cudaMemsetAsync(registers.data, 0, size, stream)); };
    const auto ours = [&] {
        clear();
        HR(hr_hyperloglog_add, &input, &sketch, &to_device);
        HR(hr_hyperloglog_estimate, &sketch, &to_device, results.data);
    };
    const auto two_reductions = [&] {
        clear();
        size_t bytes = CUB_SCRATCH_BYTES;
        CUDA(cub::DeviceReduce::Max(cub_scratch, bytes, data, (T *)(results.data + 1), count,
                                    stream));
        CUDA(cub::DeviceReduce::Max(cub_scratch, bytes, registers.data,
                                    (uint8_t *)(results.data + 1), size, stream));
    };
    const times wall = wall_us(ours, two_reductions);
    const double estimate = download(results.data, 1)[0];
    check(std::abs(estimate / truth - 1) < 4 * 1.04 / std::sqrt(size), name);
    printf("%-52s %9.1f  %-9s %9.1f  %5.2fx", name.c_str(), wall.ours, "CUB 2 max", wall.peer,
           wall.ours / wall.peer);
    count == ITEMS ? printf("  (read %.1f)\n", read_us(memory, count * sizeof(T))) : printf("\n");
}

template <typename T>
static void time_sketches(void *memory, void *cub_scratch) {
    for (int64_t count = 1 << 10; count <= ITEMS; count *= 8) {
        time_sketch<T>(memory, cub_scratch, count, 0, 14);
    }
    time_sketch<T>(memory, cub_scratch, ITEMS, 1, 14);
}

/* The peer sorts, and counts the unique keys. */
static void time_exact(void *memory, void *cub_scratch, int64_t count, int64_t distinct,
                       uint32_t step) {
    const std::string name = name_of<uint32_t>(
        "count_distinct " + std::to_string(distinct) + (step > 1 ? " wide" : " close"), count);
    if (!wanted(name)) {
        return;
    }
    uint32_t *data = static_cast<uint32_t *>(memory);
    uint32_t *sorted = data + count;
    fill_distinct(data, count, distinct);
    for_each_index(count, [=] __device__(int64_t i) { data[i] *= step; });
    const hr_view input = view_of(data, count);
    const buffer<uint64_t> results(2);
    const auto ours = [&] { HR(hr_count_distinct, &input, &to_device, results.data); };
    const auto peer = [&] {
        size_t bytes = CUB_SCRATCH_BYTES;
        CUDA(cub::DeviceRadixSort::SortKeys(cub_scratch, bytes, data, sorted, int(count), 0, 32,
                                            stream));
        CUDA(
            cub::DeviceSelect::Unique(cub_scratch, bytes, sorted, results.data + 1, count, stream));
    };
    report_ratio(name, wall_us(ours, peer), "CUB", 1.3);
    const std::vector<uint64_t> counts = download(results.data, 2);
    check(counts[0] == uint64_t(distinct) && counts[1] == counts[0], name);
}

int main(int argc, char **argv) {
    start(argc, argv);
    const buffer<double> memory(ITEMS + 1);
    const buffer<char> cub_scratch(CUB_SCRATCH_BYTES);
    time_sketches<uint8_t>(memory.data, cub_scratch.data);
    time_sketches<int16_t>(memory.data, cub_scratch.data);
    time_sketches<float>(memory.data, cub_scratch.data);
    time_sketches<double>(memory.data, cub_scratch.data);
    for (const int precision : {8, 12, 15, 16, 18}) {
        for (int64_t count = 1 << 10; count <= ITEMS; count *= 512) {
            time_sketch<float>(memory.data, cub_scratch.data, count, 0, precision);
        }
    }
    for (int64_t count = 1 << 10; count <= ITEMS; count *= 64) {
        time_exact(memory.data, cub_scratch.data, count, 256, 1);
        time_exact(memory.data, cub_scratch.data, count, count, 1);
        time_exact(memory.data, cub_scratch.data, count, count, 0x9e3779b1);
    }
    return exit_status;
}
