/* hr_sort beside CUB's radix sort and segmented sort, by wall time. CUB's scratch is allocated
 * beforehand, so ours comes from an allocator that keeps what it is given back. The lines that say
 * "own pool" show the cost of the context's pool, which returns most of it to the driver. */
#include "harness.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

#include <cmath>
#include <functional>

using namespace bench;

/* Stands for the type of the values where there are none. */
using none = char;

static hr_context *context_that_keeps_memory() {
    cudaMemPool_t pool;
    uint64_t threshold = UINT64_MAX;
    CUDA(cudaDeviceGetDefaultMemPool(&pool, 0));
    CUDA(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
    const hr_allocator allocator = {
        sizeof allocator,
        [](void *, size_t bytes, void *on) {
            void *memory = nullptr;
            return cudaMallocAsync(&memory, bytes, cudaStream_t(on)) == cudaSuccess ? memory
                                                                                    : nullptr;
        },
        [](void *, void *memory, size_t, void *on) { cudaFreeAsync(memory, cudaStream_t(on)); }};
    hr_context_options options = {sizeof options, GPU};
    options.allocator = &allocator;
    hr_context *made = nullptr;
    require(hr_context_create(&options, &made, &error) == HR_OK, "context", error.message);
    return made;
}

static hr_context *keeping_context;

template <typename T>
struct column {
    buffer<T> input{ITEMS + 1};
    buffer<T> ours{ITEMS + 1};
    buffer<T> cubs{ITEMS + 1};
};

template <typename T>
bool outputs_agree(const column<T> &each, int64_t count, int offset) {
    const T *ours = each.ours.data + offset;
    const T *cubs = each.cubs.data + offset;
    const bool agree =
        holds_for_all(count, [=] __device__(int64_t i) { return ours[i] == cubs[i]; });
    CUDA(cudaMemsetAsync(each.ours.data, 0xff, (count + offset) * sizeof(T), stream));
    return agree;
}

template <typename Key, typename Value>
struct sorts {
    static constexpr bool has_values = !std::is_same_v<Value, none>;
    column<Key> keys;
    column<Value> values;
    size_t scratch_bytes = ITEMS * (sizeof(Key) + sizeof(Value) + 4);
    buffer<char> scratch{scratch_bytes};

    sorts() {
        fill_random(keys.input.data, ITEMS + 1);
        fill_random(values.input.data, ITEMS + 1);
    }

    std::string name(const std::string &what, int64_t count, int offset) const {
        const std::string pairs = has_values ? " with " + std::to_string(8 * sizeof(Value)) : "";
        return name_of<Key>(what + pairs + (has_values ? "-bit values" : ""), count, offset);
    }

    void ours(hr_context *on, int64_t count, int offset, const hr_view *offsets) {
        const hr_view views[] = {
            view_of(keys.input.data + offset, count), view_of(keys.ours.data + offset, count),
            view_of(values.input.data + offset, count), view_of(values.ours.data + offset, count)};
        const hr_sort_options options = {sizeof options, has_values ? &views[2] : nullptr,
                                         has_values ? &views[3] : nullptr, offsets};
        require(hr_sort(on, &views[0], &views[1], &options, &to_device, &error) == HR_OK, "hr_sort",
                error.message);
    }

    void cub_whole(int count, int offset) {
        const Key *from = keys.input.data + offset;
        Key *to = keys.cubs.data + offset;
        if constexpr (has_values) {
            CUDA(cub::DeviceRadixSort::SortPairs(
                scratch.data, scratch_bytes, from, to, values.input.data + offset,
                values.cubs.data + offset, count, 0, 8 * sizeof(Key), stream));
        } else {
            CUDA(cub::DeviceRadixSort::SortKeys(scratch.data, scratch_bytes, from, to, count, 0,
                                                8 * sizeof(Key), stream));
        }
    }

    void cub_segmented(int offset, const int *offsets, int64_t segments) {
        const Key *from = keys.input.data + offset;
        Key *to = keys.cubs.data + offset;
        if constexpr (has_values) {
            CUDA(cub::DeviceSegmentedSort::StableSortPairs(
                scratch.data, scratch_bytes, from, to, values.input.data + offset,
                values.cubs.data + offset, ITEMS, segments, offsets, offsets + 1, stream));
        } else {
            CUDA(cub::DeviceSegmentedSort::StableSortKeys(scratch.data, scratch_bytes, from, to,
                                                          ITEMS, segments, offsets, offsets + 1,
                                                          stream));
        }
    }

    void check_outputs(const std::string &line, int64_t count, int offset) {
        check(outputs_agree(keys, count, offset) &&
                  (!has_values || outputs_agree(values, count, offset)),
              line);
    }

    void time_whole(const std::string &what, hr_context *on, int64_t count, int offset) {
        const std::string line = name(what, count, offset);
        if (wanted(line)) {
            report_ratio(line,
                         wall_us([&] { ours(on, count, offset, nullptr); },
                                 [&] { cub_whole(int(count), offset); }),
                         "CUB", 1.3);
            check_outputs(line, count, offset);
        }
    }

    void time_wholes() {
        for (int power = 10; power <= 24; power += power < 16 ? 1 : 2) {
            time_whole("sort", context, int64_t{1} << power, 0);
        }
        time_whole("sort", keeping_context, ITEMS, 0);
        time_whole("sort", keeping_context, ITEMS, 1);
        time_whole("own pool, sort", context, ITEMS, 0);
    }
};

struct spread {
    std::string name;
    std::function<int64_t(int64_t segment)> length_of;
    std::vector<int> offsets; /* made on first use */
};

static std::vector<spread> make_spreads() {
    std::vector<spread> spreads;
    for (const int64_t length : {4, 9, 18, 64, 100, 170, 300, 1024, 10000, 20000, 1000000}) {
        spreads.push_back({"all " + std::to_string(length), [=](int64_t) { return length; }});
    }
    spreads.push_back({"Pareto", [](int64_t i) {
                           return int64_t(16 * std::pow(1 - random_share(i), -1 / 1.1));
                       }});
    spreads.push_back({"a tenth in one", [](int64_t i) { return i == 0 ? ITEMS / 10 : 256; }});
    spreads.push_back({"mostly empty", [](int64_t i) {
                           return random_share(i) < 0.99 ? 0 : int64_t(random_bits(~i) % 2000);
                       }});
    return spreads;
}

static std::vector<spread> spreads = make_spreads();

static const std::vector<int> &offsets_of(spread &each) {
    for (int64_t end = 0; each.offsets.empty() || each.offsets.back() < ITEMS;) {
        each.offsets.push_back(int(std::min(end, ITEMS)));
        end += each.length_of(int64_t(each.offsets.size()) - 1);
    }
    return each.offsets;
}

/* CUB takes up to a second for some spreads, so it gets the better of two runs, or one if long. */
template <typename Sorts>
void time_spread(Sorts &with, spread &each, int offset) {
    const std::string line = with.name("segments, " + each.name + ",", ITEMS, offset);
    if (!wanted(line)) {
        return;
    }
    const int64_t count = int64_t(offsets_of(each).size());
    const buffer<int> offsets(count);
    CUDA(cudaMemcpy(offsets.data, each.offsets.data(), count * sizeof(int), cudaMemcpyDefault));
    CUDA(cudaDeviceSynchronize());
    const hr_view view = view_of(offsets.data, count);
    const times whole = wall_us([&] { with.ours(keeping_context, ITEMS, offset, &view); },
                                [&] { with.cub_whole(ITEMS, offset); });
    auto segmented = [&] { with.cub_segmented(offset, offsets.data, count - 1); };
    const double first = one_wall_us(segmented);
    const double best = first > 50000 ? first : std::min(first, one_wall_us(segmented));
    report_ratio(line, whole, "CUB whole", 2);
    report_ratio(line, {whole.ours, best}, "CUB segm.", 1.3);
    with.check_outputs(line, ITEMS, offset);
}

template <typename Key, typename Value, bool InSegments>
void time_types() {
    sorts<Key, Value> with;
    with.time_wholes();
    if constexpr (InSegments) {
        for (spread &each : spreads) {
            time_spread(with, each, 0);
            if (each.name == "all 64" || each.name == "all 1024") {
                time_spread(with, each, 1);
            }
        }
    }
}

int main(int argc, char **argv) {
    start(argc, argv);
    keeping_context = context_that_keeps_memory();
    time_types<uint8_t, none, true>();
    time_types<int16_t, none, true>();
    time_types<float, none, true>();
    time_types<double, none, true>();
    time_types<float, uint32_t, true>();
    time_types<uint32_t, none, false>();
    time_types<uint8_t, uint32_t, false>();
    time_types<int16_t, uint16_t, false>();
    time_types<uint32_t, uint64_t, false>();
    time_types<int64_t, uint64_t, false>();
    hr_context_destroy(keeping_context);
    return exit_status;
}
