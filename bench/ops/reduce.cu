/* Sums, minima and their indices, beside CUB's and the rate at which the card reads. */
#include "types.cuh"

#include <cub/device/device_reduce.cuh>

#include <cmath>

using namespace bench;

template <typename T>
using wide = std::conditional_t<std::is_floating_point_v<T>, double,
                                std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;

template <typename T>
struct results {
    wide<T> ours;
    uint64_t our_index;
    wide<T> sum;
    int64_t index;
    T extreme;
};

template <typename T>
void measure(void *scratch, size_t scratch_bytes) {
    const buffer<T> input(ITEMS + 1);
    const buffer<results<T>> output(1);
    results<T> *const out = output.data;
    fill_random(input.data, ITEMS + 1);
    const double floor = read_us(input.data, ITEMS * sizeof(T));

    const auto compare = [&](const char *what, auto ours, auto cub, auto agree) {
        for (const int64_t count : SIZES) {
            for (int offset = 0; offset < 2; offset++) {
                const std::string name = name_of<T>(what, count, offset);
                const T *data = input.data + offset;
                const hr_view view = view_of(data, count);
                const auto run_ours = [&] { ours(&view); };
                const auto run_cub = [&] { CUDA(cub(data, count)); };
                if (!wanted(name)) {
                    continue;
                }
                if (count == ITEMS) {
                    report_rate(name, device_us(run_ours), "read", floor, 90, device_us(run_cub));
                } else {
                    report_ratio(name, wall_us(run_ours, run_cub), "CUB", 1.1);
                }
                check(agree(download(out, 1)[0]), name);
            }
        }
    };
    hr_scalar *const scalar = reinterpret_cast<hr_scalar *>(out);
    hr_extreme *const extreme = reinterpret_cast<hr_extreme *>(out);
    compare(
        "sum", [&](const hr_view *view) { HR(hr_sum, view, nullptr, &to_device, scalar); },
        [&](const T *data, int64_t count) {
            return cub::DeviceReduce::Sum(scratch, scratch_bytes, data, &out->sum, count, stream);
        },
        [](const results<T> &got) {
            return std::is_integral_v<T> ? got.ours == got.sum
                                         : std::abs(double(got.ours - got.sum)) < 1e-6;
        });
    compare(
        "max", [&](const hr_view *view) { HR(hr_max, view, nullptr, &to_device, scalar); },
        [&](const T *data, int64_t count) {
            return cub::DeviceReduce::Max(scratch, scratch_bytes, data, &out->extreme, count,
                                          stream);
        },
        [](const results<T> &got) { return got.ours == got.extreme; });
    compare(
        "argmin", [&](const hr_view *view) { HR(hr_argmin, view, nullptr, &to_device, extreme); },
        [&](const T *data, int64_t count) {
            return cub::DeviceReduce::ArgMin(scratch, scratch_bytes, data, &out->extreme,
                                             &out->index, count, stream);
        },
        [](const results<T> &got) {
            return got.ours == got.extreme && got.our_index == uint64_t(got.index);
        });
}

int main(int argc, char **argv) {
    start(argc, argv);
    constexpr size_t scratch_bytes = 1 << 20;
    const buffer<char> scratch(scratch_bytes);
    for_each_type([&](auto type) { measure<decltype(type)>(scratch.data, scratch_bytes); });
    return exit_status;
}
