/* hr_cumsum beside cub::DeviceScan::InclusiveSum. CUB adds float32 in float32, and neither type of
 * float in a fixed order. */
#include "harness.cuh"

#include <cub/device/device_scan.cuh>

using namespace bench;

namespace {

/* Floats are whole numbers of 20 bits, whose sums are exact in float64. */
template <typename T>
void fill(T *items, int64_t count) {
    for_each_index(count, [=] __device__(int64_t i) {
        items[i] =
            std::is_integral<T>::value ? T(random_bits(i)) : T(int64_t(random_bits(i)) >> 44);
    });
}

struct memory {
    buffer<int64_t> input{ITEMS + 1};
    buffer<int64_t> output{ITEMS + 1};
    buffer<int64_t> exact{ITEMS};
    size_t scratch_bytes = size_t{64} << 20;
    buffer<char> scratch{scratch_bytes};
};

template <typename In, typename Out>
void cub_sum(const memory &room, const In *input, Out *output, int64_t count) {
    size_t bytes = room.scratch_bytes;
    CUDA(
        cub::DeviceScan::InclusiveSum(room.scratch.data, bytes, input, output, int(count), stream));
}

template <typename In, typename Out>
bool is_right(const memory &room, const In *input, const Out *output, int64_t count) {
    int64_t *exact = room.exact.data;
    for_each_index(count, [=] __device__(int64_t i) { exact[i] = int64_t(input[i]); });
    cub_sum(room, exact, exact, count);
    return holds_for_all(count, [=] __device__(int64_t i) { return output[i] == Out(exact[i]); });
}

template <typename T>
void time_case(const memory &room, int64_t count, int input_offset, int output_offset) {
    const std::string name = name_of<T>("cumsum", count, input_offset) +
                             (output_offset != 0 ? " to +" + std::to_string(output_offset) : "");
    if (!wanted(name)) {
        return;
    }
    T *input = reinterpret_cast<T *>(room.input.data) + input_offset;
    T *output = reinterpret_cast<T *>(room.output.data) + output_offset;
    const hr_view from = view_of(input, count);
    const hr_view to = view_of(output, count);
    const auto ours = [&] { HR(hr_cumsum, &from, &to, nullptr, &to_device); };
    fill(input, count);
    const times measured = wall_us(ours, [&] { cub_sum(room, input, output, count); });
    CUDA(cudaMemsetAsync(output, 0x55, count * sizeof(T), stream));
    ours();
    check(is_right(room, input, output, count), name);
    report_ratio(name, measured, "CUB", 1.1);
}

template <typename T>
void time_type(const memory &room) {
    for (int power = 10; power < 28; power += 2) {
        time_case<T>(room, int64_t{1} << power, 0, 0);
    }
    for (int offsets = 0; offsets < 4; offsets++) {
        time_case<T>(room, ITEMS, offsets % 2, offsets / 2);
    }
    if (const std::string name = name_of<T>("# copy", ITEMS); wanted(name)) {
        printf("%-52s %9.1f\n", name.c_str(),
               copy_us(room.output.data, room.input.data, ITEMS * sizeof(T)));
    }
}

} // namespace

int main(int argc, char **argv) {
    start(argc, argv);
    const memory room;
    time_type<uint8_t>(room);
    time_type<int16_t>(room);
    time_type<int32_t>(room);
    time_type<int64_t>(room);
    time_type<float>(room);
    time_type<double>(room);
    return exit_status;
}
