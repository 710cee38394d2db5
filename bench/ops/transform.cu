/* For-each and transform, beside CUB's and the rate at which the card copies. */
#include "types.cuh"

#include <cub/device/device_for.cuh>
#include <cub/device/device_transform.cuh>

using namespace bench;

template <typename T>
struct add_in_place {
    __device__ void operator()(T &x) const {
        x += T(3);
    }
};

template <typename T>
struct add {
    __device__ T operator()(T x) const {
        return x + T(3);
    }
};

template <typename T>
bool is_added(const T *before, const T *after, int64_t count) {
    return holds_for_all(count,
                         [=] __device__(int64_t i) { return after[i] == T(before[i] + T(3)); });
}

template <typename T>
void measure() {
    const buffer<T> input(ITEMS + 1);
    const buffer<T> output(ITEMS + 1);
    fill_random(input.data, ITEMS + 1);
    const double floor = copy_us(output.data, input.data, ITEMS * sizeof(T));
    const hr_operator built_in = {sizeof built_in, HR_ADD, scalar_of(T(3))};
    const hr_operator source = {
        sizeof source, HR_BUILTIN_NONE, {}, nullptr, "T f(T x) { return x + 3; }"};

    for (const int64_t count : SIZES) {
        for (int offset = 0; offset < 2; offset++) {
            const T *from = input.data + offset;
            const auto compare = [&](const char *what, T *to, auto ours, auto cub) {
                const std::string name = name_of<T>(what, count, offset);
                const hr_view view = view_of(to, count);
                const auto run_ours = [&] { ours(&view); };
                const auto run_cub = [&] { CUDA(cub(to)); };
                if (!wanted(name)) {
                    return;
                }
                CUDA(
                    cudaMemcpyAsync(to, from, count * sizeof(T), cudaMemcpyDeviceToDevice, stream));
                run_ours();
                check(is_added(from, to, count), name);
                if (count == ITEMS) {
                    report_rate(name, device_us(run_ours), "copy", floor, 85, device_us(run_cub));
                } else {
                    report_ratio(name, wall_us(run_ours, run_cub), "CUB", 1.1);
                }
            };
            const auto cub_for_each = [&](T *data) {
                return cub::DeviceFor::ForEachN(data, count, add_in_place<T>{}, stream);
            };
            compare(
                "for-each", output.data + offset,
                [&](const hr_view *data) { HR(hr_for_each, data, &built_in, &to_device); },
                cub_for_each);
            if (count == ITEMS) {
                compare(
                    "for-each by source", output.data + offset,
                    [&](const hr_view *data) { HR(hr_for_each, data, &source, &to_device); },
                    cub_for_each);
            }
            const hr_view view = view_of(from, count);
            compare(
                "transform", output.data,
                [&](const hr_view *to) { HR(hr_transform, &view, to, &built_in, &to_device); },
                [&](T *to) {
                    return cub::DeviceTransform::Transform(from, to, count, add<T>{}, stream);
                });
        }
    }
}

int main(int argc, char **argv) {
    start(argc, argv);
    for_each_type([&](auto type) { measure<decltype(type)>(); });
    return exit_status;
}
