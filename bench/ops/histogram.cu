/* hr_histogram beside the card's read rate and cub::DeviceHistogram. */
#include "harness.cuh"

#include <cub/device/device_histogram.cuh>

#include <cmath>
#include <limits>

using namespace bench;

enum class spread {
    uniform,
    peaked,
    one_bin,
    on_edges
};
enum class spacing {
    even,
    given,
    logarithmic
};

static const char *const SPREADS[] = {"uniform", "peaked", "one-bin", "on-edges"};
static const char *const SPACINGS[] = {"even", "given", "log"};

/* NumPy's edges are float32 for such input. */
template <typename T>
using edge_of = std::conditional_t<std::is_same_v<T, float>, float, double>;

/* Nearly the whole of an integer type, and such that no bin's width is a power of two. */
template <typename T>
constexpr double LOW = std::is_integral_v<T> ? 0.99 * double(std::numeric_limits<T>::min()) : -0.9;
template <typename T>
constexpr double HIGH = std::is_integral_v<T> ? 0.99 * double(std::numeric_limits<T>::max()) : 1.3;

template <typename T>
void fill(T *data, int64_t count, spread kind, int bins) {
    const double low = LOW<T>, width = HIGH<T> - LOW<T>;
    for_each_index(count, [=] __device__(int64_t i) {
        const double share = random_share(i);
        const double bell = (share + random_share(i + ITEMS) + random_share(i + 2 * ITEMS)) / 3;
        data[i] = T(low + width * (kind == spread::uniform   ? share
                                   : kind == spread::peaked  ? 0.3 + 0.02 * bell
                                   : kind == spread::one_bin ? 0.3
                                                             : floor(share * bins) / bins));
    });
}

template <typename T>
struct problem {
    using edge = edge_of<T>;

    const T *data;
    int64_t count;
    int64_t bins;
    spacing kind;
    std::vector<edge> edges;
    buffer<edge> device_edges;
    buffer<uint64_t> counts;

    problem(const T *data, int64_t count, int64_t bins, spacing kind)
        : data(data), count(count), bins(bins), kind(kind), edges(bins + 1), device_edges(bins + 1),
          counts(bins) {
        const int64_t length = bins + 1;
        const hr_view view = {edges.data(), {}, dtype_of<edge>, 1, &length, nullptr};
        require(hr_even_edges(LOW<T>, HIGH<T>, &view, &error) == HR_OK, "edges", error.message);
        for (int64_t i = 0; kind == spacing::logarithmic && i <= bins; i++) {
            edges[i] = edge(HIGH<T> * pow(1e-4, 1 - double(i) / double(bins)));
        }
        CUDA(cudaMemcpyAsync(device_edges.data, edges.data(), length * sizeof(edge),
                             cudaMemcpyHostToDevice, stream));
    }

    void run() {
        const int64_t length = bins + 1;
        const hr_view input = view_of(data, count), output = view_of(counts.data, bins);
        const hr_view given = {edges.data(), {}, dtype_of<edge>, 1, &length, nullptr};
        kind == spacing::even ? HR(hr_histogram_even, &input, LOW<T>, HIGH<T>, &output, &to_device)
                              : HR(hr_histogram, &input, &given, &output, &to_device);
    }

    /* Takes each element off the count of its bin, which must leave zeros. */
    bool is_right() {
        const T *values = data;
        const edge *limits = device_edges.data;
        const int64_t last = bins;
        unsigned long long *left = reinterpret_cast<unsigned long long *>(counts.data);
        for_each_index(count, [=] __device__(int64_t i) {
            const edge value = edge(values[i]);
            if (value >= limits[0] && value <= limits[last]) {
                int bin = 0;
                for (int beyond = int(last); beyond - bin > 1;) {
                    const int middle = (bin + beyond) / 2;
                    (limits[middle] <= value ? bin : beyond) = middle;
                }
                const unsigned alike = __match_any_sync(__activemask(), bin);
                if (threadIdx.x % 32 == __ffs(alike) - 1) {
                    atomicAdd(left + bin, -(unsigned long long)__popc(alike));
                }
            }
        });
        return holds_for_all(bins, [=] __device__(int64_t bin) { return left[bin] == 0; });
    }

    std::string name(spread values, int offset) const {
        return name_of<T>(std::string(SPACINGS[int(kind)]) + " " + std::to_string(bins) + " " +
                              SPREADS[int(values)],
                          count, offset);
    }
};

/* CUB counts in 32 bits, which is its fast case, and has its scratch and levels ready. */
template <typename T>
struct cub_histogram {
    const problem<T> &of;
    buffer<unsigned> counts;
    size_t bytes = 0;
    buffer<char> scratch;

    explicit cub_histogram(const problem<T> &of)
        : of(of), counts(of.bins), scratch(call(nullptr) + 1) {
    }

    size_t call(void *memory) {
        using edge = edge_of<T>;
        using level = std::conditional_t<std::is_integral_v<T>, int, T>;
        const int levels = int(of.bins) + 1, count = int(of.count);
        if (of.kind == spacing::even) {
            CUDA(cub::DeviceHistogram::HistogramEven(memory, bytes, of.data, counts.data, levels,
                                                     level(LOW<T>), level(HIGH<T>), count, stream));
        } else {
            CUDA(cub::DeviceHistogram::HistogramRange(
                memory, bytes, of.data, counts.data, levels,
                static_cast<const edge *>(of.device_edges.data), count, stream));
        }
        return bytes;
    }

    void run() {
        call(scratch.data);
    }
};

/* A `target` of 0 means that there is none. */
template <typename T, bool WithCub>
void time_rate(T *memory, double floor, spacing kind, int bins, spread values, double target) {
    for (int offset = 0; offset <= (target > 0); offset++) {
        problem<T> each(memory + offset, ITEMS, bins, kind);
        const std::string name = each.name(values, offset);
        if (!wanted(name)) {
            continue;
        }
        fill(memory + offset, ITEMS, values, bins);
        const double ours = device_us([&] { each.run(); }, 5);
        check(each.is_right(), name);
        double peer = 0;
        if constexpr (WithCub) {
            if (values == spread::uniform && bins <= 4096) {
                cub_histogram<T> cub(each);
                peer = device_us([&] { cub.run(); }, 3);
            }
        }
        report_rate(name, ours, "read", floor, target, peer);
    }
}

template <typename T>
void time_calls(T *memory) {
    fill(memory, ITEMS, spread::uniform, 0);
    for (const spacing kind : {spacing::even, spacing::given, spacing::logarithmic}) {
        for (const int bins : {256, 4096}) {
            for (const int power : {10, 13, 16, 19, 22, 25}) {
                problem<T> each(memory, int64_t{1} << power, bins, kind);
                const std::string name = "wall " + each.name(spread::uniform, 0);
                if (wanted(name) && (sizeof(T) > 1 || bins <= 256)) {
                    cub_histogram<T> cub(each);
                    const times measured = wall_us([&] { each.run(); }, [&] { cub.run(); });
                    check(each.is_right(), name);
                    report_ratio(name, measured, "CUB", 1.1);
                }
            }
        }
    }
}

template <typename T, bool WithCub = false>
void time_type(void *bytes) {
    T *memory = static_cast<T *>(bytes);
    fill_random(memory, ITEMS);
    const double floor = read_us(memory, ITEMS * sizeof(T));
    const double target = sizeof(T) == 1 ? 45 : 75;
    for (const int bins : {256, 4096}) {
        for (const spread values : {spread::uniform, spread::peaked, spread::one_bin}) {
            time_rate<T, WithCub>(memory, floor, spacing::even, bins, values, target);
        }
    }
    time_rate<T, false>(memory, floor, spacing::even, 1000, spread::on_edges, target);
    time_rate<T, WithCub>(memory, floor, spacing::given, 3001, spread::uniform, target);
    if constexpr (WithCub) {
        time_rate<T, true>(memory, floor, spacing::logarithmic, 1000, spread::uniform, target);
        for (const spread values : {spread::uniform, spread::one_bin}) {
            time_rate<T, false>(memory, floor, spacing::even, 65536, values, 0);
            time_rate<T, false>(memory, floor, spacing::even, 1000000, values, 0);
        }
        time_calls(memory);
    }
}

int main(int argc, char **argv) {
    start(argc, argv);
    const buffer<double> memory(ITEMS + 1);
    time_type<int8_t>(memory.data);
    time_type<uint8_t, true>(memory.data);
    time_type<int16_t, true>(memory.data);
    time_type<uint16_t>(memory.data);
    time_type<int32_t>(memory.data);
    time_type<uint32_t>(memory.data);
    time_type<int64_t>(memory.data);
    time_type<uint64_t>(memory.data);
    time_type<float, true>(memory.data);
    time_type<double, true>(memory.data);
    return exit_status;
}
