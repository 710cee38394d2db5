/* hr_quantile beside the card's read rate, and beside sorting with CUB, which has no selection. */
#include "harness.cuh"

#include <cub/device/device_radix_sort.cuh>

#include <cmath>

using namespace bench;

enum class spread {
    normal,
    uniform,
    constant,
    tied
};

static const char *const SPREADS[] = {"normal", "uniform", "constant", "tied"};

template <typename T>
void fill(T *data, int64_t count, spread kind) {
    const double scale = std::is_integral_v<T> ? std::ldexp(1, 8 * sizeof(T) - 5) : 1;
    for_each_index(count, [=] __device__(int64_t i) {
        const double share = random_share(i);
        data[i] = T(scale * (kind == spread::normal     ? normcdfinv(share + 0x1p-54)
                             : kind == spread::uniform  ? share
                             : kind == spread::constant ? 0.7
                                                        : floor(10 * share) - 4));
    });
}

template <typename T>
struct sorter {
    const T *data;
    int count;
    buffer<T> sorted;
    size_t bytes = 0;
    buffer<char> scratch;

    sorter(const T *data, int64_t count)
        : data(data), count(int(count)), sorted(count), scratch(call(nullptr) + 1) {
    }

    size_t call(void *memory) {
        CUDA(cub::DeviceRadixSort::SortKeys(memory, bytes, data, sorted.data, count, 0,
                                            8 * sizeof(T), stream));
        return bytes;
    }

    void run() {
        call(scratch.data);
    }
};

template <typename T>
struct problem {
    const T *data;
    int64_t count;
    std::vector<double> q;
    buffer<hr_scalar> found;

    /* Evenly spaced, so that one quantile is the median. */
    problem(const T *data, int64_t count, int quantiles)
        : data(data), count(count), q(quantiles), found(quantiles) {
        for (int i = 0; i < quantiles; i++) {
            q[i] = double(i + 1) / (quantiles + 1);
        }
    }

    void run() {
        const hr_view input = view_of(data, count);
        HR(hr_quantile, &input, q.data(), q.size(), nullptr, &to_device, found.data);
    }

    bool is_right(const T *sorted) const {
        const std::vector<hr_scalar> results = download(found.data, q.size());
        for (size_t i = 0; i < q.size(); i++) {
            const double rank = double(count - 1) * q[i], weight = rank - floor(rank);
            const std::vector<T> pair = download(sorted + int64_t(rank), 2);
            const double gap = double(pair[1]) - double(pair[0]);
            if (results[i].as_float !=
                (weight < 0.5 ? pair[0] + gap * weight : pair[1] - gap * (1 - weight))) {
                return false;
            }
        }
        return true;
    }
};

/* CuPy's median takes 7.6 ms for float32 where one read takes 235 us, so five times as fast is
 * 15.5% of the read rate. No other rate has a target. */
template <typename T>
void time_type(void *bytes) {
    T *memory = static_cast<T *>(bytes);
    fill_random(memory, ITEMS);
    const double floor = read_us(memory, ITEMS * sizeof(T));
    for (const spread values : {spread::normal, spread::uniform, spread::constant, spread::tied}) {
        const int offset = int(values) % 2;
        fill(memory + offset, ITEMS, values);
        sorter<T> cub(memory + offset, ITEMS);
        const double sorting = device_us([&] { cub.run(); }, 1);
        for (const int quantiles : {1, 3, 99}) {
            const std::string name = name_of<T>(
                std::to_string(quantiles) + " of " + SPREADS[int(values)], ITEMS, offset);
            if (wanted(name)) {
                problem<T> each(memory + offset, ITEMS, quantiles);
                const double ours = device_us([&] { each.run(); }, 5);
                check(each.is_right(cub.sorted.data), name);
                const bool has_target = std::is_same_v<T, float> && quantiles == 1;
                report_rate(name, ours, "read", floor, has_target ? 15.5 : 0, sorting);
            }
        }
    }
    fill(memory, ITEMS, spread::normal);
    for (const int power : {10, 12, 15, 16, 19, 22, 25}) {
        const std::string name = name_of<T>("wall median", int64_t{1} << power);
        if (wanted(name)) {
            problem<T> each(memory, int64_t{1} << power, 1);
            sorter<T> cub(memory, each.count);
            const times measured = wall_us([&] { each.run(); }, [&] { cub.run(); });
            check(each.is_right(cub.sorted.data), name);
            report_ratio(name, measured, "CUB sort", 1.1);
        }
    }
}

int main(int argc, char **argv) {
    start(argc, argv);
    const buffer<double> memory(ITEMS + 1);
    time_type<int8_t>(memory.data);
    time_type<int16_t>(memory.data);
    time_type<float>(memory.data);
    time_type<double>(memory.data);
    return exit_status;
}
