/* Find and lexicographical compare, beside CUB's find and the rate at which the card reads. CUB has
 * no compare, so its users find the first mismatch and decide in a second kernel. */
#include "types.cuh"

#include <cub/device/device_find.cuh>
#include <cuda/iterator>

using namespace bench;

constexpr size_t SCRATCH_BYTES = 1 << 20;

template <typename T>
struct above_100 {
    __device__ bool operator()(T x) const {
        return x > T(100);
    }
};

template <typename T>
struct differ_at {
    const T *a;
    const T *b;

    __device__ bool operator()(int64_t i) const {
        return a[i] < b[i] || b[i] < a[i];
    }
};

template <typename T>
__global__ void decide(const T *a, const T *b, int64_t count, const int64_t *index,
                       int64_t *precedes) {
    *precedes = *index < count && a[*index] < b[*index];
}

template <typename T>
void set(T *element, T value) {
    CUDA(cudaMemcpyAsync(element, &value, sizeof value, cudaMemcpyHostToDevice, stream));
}

template <typename T>
void fill_below_100(T *data, int64_t count) {
    for_each_index(count, [=] __device__(int64_t i) { data[i] = T(99 * random_share(i)); });
}

/* `run` gives a checked time for a first hit at an index, which is ITEMS for none. */
template <typename Run>
void report_hits(const std::string &name, double floor, double cub, Run run) {
    const double no_hit = run(ITEMS);
    report_rate(name, no_hit, "read", floor, 90, cub);
    report_ratio(name + ", hit at 1%", {run(ITEMS / 100), no_hit}, "no hit", 0.2);
    report_ratio(name + ", hit at 50%", {run(ITEMS / 2), no_hit}, "no hit", 0.6);
}

template <typename T>
void measure_find(T *data, int offset, double floor, void *scratch, int64_t *out) {
    const hr_operator predicate = {sizeof predicate, HR_GREATER, scalar_of(T(100))};
    for (const int64_t count : SIZES) {
        const std::string name = name_of<T>("find", count, offset);
        const hr_view view = view_of(data, count);
        const auto ours = [&] {
            HR(hr_find, &view, &predicate, &to_device, reinterpret_cast<uint64_t *>(out));
        };
        const auto cub = [&] {
            size_t bytes = SCRATCH_BYTES;
            CUDA(cub::DeviceFind::FindIf(scratch, bytes, data, out + 1, above_100<T>{}, count,
                                         stream));
        };
        if (!wanted(name)) {
            continue;
        }
        if (count < ITEMS) {
            report_ratio(name, wall_us(ours, cub), "CUB", 1.1);
            check(download(out, 2) == std::vector<int64_t>{-1, count}, name);
            continue;
        }
        report_hits(name, floor, device_us(cub), [&](int64_t hit) {
            set(data + hit, T(101));
            const double time = device_us(ours);
            check(download(out, 1)[0] == (hit < count ? hit : -1), name);
            set(data + hit, T(0));
            return time;
        });
    }
}

/* Until the host has the answer: our call returns with it, and CUB's needs a wait. */
template <typename Ours, typename Peer>
times answer_us(Ours ours, Peer peer) {
    std::vector<double> our_times;
    const auto timed = [&] {
        const auto start = std::chrono::steady_clock::now();
        ours();
        our_times.push_back(
            std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
                .count());
    };
    const double peer_time = wall_us(timed, peer).peer;
    return {median(our_times), peer_time};
}

/* Whole calls, with the answer on the host. Only `b` is off alignment, which is the harder case. */
template <typename T>
void measure_compare(T *a, T *b, int offset, double floor, void *scratch, int64_t *out) {
    CUDA(cudaMemcpyAsync(b, a, ITEMS * sizeof(T), cudaMemcpyDeviceToDevice, stream));
    int64_t *pinned = nullptr;
    CUDA(cudaMallocHost(&pinned, sizeof *pinned));
    for (const int64_t count : SIZES) {
        const std::string name = name_of<T>("compare", count, offset);
        const hr_view first = view_of(a, count);
        const hr_view second = view_of(b, count);
        const auto cub = [&] {
            size_t bytes = SCRATCH_BYTES;
            CUDA(cub::DeviceFind::FindIf(scratch, bytes, cuda::counting_iterator<int64_t>(0),
                                         out + 1, differ_at<T>{a, b}, count, stream));
            decide<<<1, 1, 0, stream>>>(a, b, count, out + 1, out);
            CUDA(cudaMemcpyAsync(pinned, out, sizeof *out, cudaMemcpyDeviceToHost, stream));
        };
        if (!wanted(name)) {
            continue;
        }
        if (count < ITEMS) {
            int64_t precedes = 1;
            const auto ours = [&] {
                HR(hr_lexicographical_compare, &first, &second, nullptr, &to_host, &precedes);
            };
            report_ratio(name, answer_us(ours, cub), "CUB", count == 1024 ? 0.5 : 1.1);
            check(precedes == 0 && *pinned == 0, name);
            continue;
        }
        report_hits(name, floor, device_us(cub, 3), [&](int64_t hit) {
            set(b + hit, T(101));
            const double time = device_us(
                [&] { HR(hr_lexicographical_compare, &first, &second, nullptr, &to_device, out); });
            check(download(out, 1)[0] == (hit < count), name);
            set(b + hit, download(a + hit, 1)[0]);
            return time;
        });
    }
    CUDA(cudaFreeHost(pinned));
}

template <typename T>
void measure(void *scratch, int64_t *out) {
    constexpr int64_t gap = 256;
    const buffer<T> both(2 * (ITEMS + gap));
    fill_below_100(both.data, 2 * (ITEMS + gap));
    const double read_one = read_us(both.data, ITEMS * sizeof(T));
    const double read_two = read_us(both.data, 2 * ITEMS * sizeof(T));
    for (int offset = 0; offset < 2; offset++) {
        measure_find(both.data + offset, offset, read_one, scratch, out);
        measure_compare(both.data, both.data + ITEMS + gap + offset, offset, read_two, scratch,
                        out);
    }
}

int main(int argc, char **argv) {
    start(argc, argv);
    const buffer<char> scratch(SCRATCH_BYTES);
    const buffer<int64_t> out(2);
    for_each_type([&](auto type) { measure<decltype(type)>(scratch.data, out.data); });
    return exit_status;
}
