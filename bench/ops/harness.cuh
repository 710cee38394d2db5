/* What the benchmarks of the array operations share. They are C++ because their peer, CUB, is.
 *
 * Each program prints one line for each figure, with its target and whether it was met. Arguments
 * choose the lines whose names contain any of them. A wrong result makes the exit status 1.
 */
#ifndef BENCH_OPS_HARNESS_CUH
#define BENCH_OPS_HARNESS_CUH

#include <headrace/headrace.h>

#include <cub/version.cuh>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <type_traits>
#include <vector>

#define CUDA(call)                                                                                 \
    bench::require((call) == cudaSuccess, #call, cudaGetErrorString(cudaGetLastError()))

/* Calls a library function whose first parameter is the context and whose last is the hr_error. */
#define HR(function, ...)                                                                          \
    bench::require(function(bench::context, __VA_ARGS__, &bench::error) == HR_OK, #function,       \
                   bench::error.message)

namespace bench {

constexpr int64_t ITEMS = int64_t{1} << 28;
constexpr hr_device GPU = {HR_DEVICE_CUDA, 0};

inline hr_context *context;
inline hr_error error;
inline cudaStream_t stream;
inline hr_options to_device; /* options for `stream`, by where the result goes */
inline hr_options to_host;
inline std::vector<std::string> filters;
inline int exit_status;

inline void require(bool succeeded, const char *call, const char *message) {
    if (!succeeded) {
        fprintf(stderr, "%s: %s\n", call, message);
        exit(1);
    }
}

inline void start(int argc, char **argv) {
    filters.assign(argv + 1, argv + argc);
    setvbuf(stdout, nullptr, _IOLBF, 0);
    const hr_context_options options = {sizeof options, GPU};
    hr_device_info info = {sizeof info};
    require(hr_context_create(&options, &context, &error) == HR_OK &&
                hr_device_describe(GPU, &info, &error) == HR_OK,
            "start", error.message);
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    to_host = {sizeof to_host, stream};
    to_device = to_host;
    to_device.result_device = GPU;
    printf("# %s, CUB %d.%d.%d; times in us\n", info.name, CUB_MAJOR_VERSION, CUB_MINOR_VERSION,
           CUB_SUBMINOR_VERSION);
}

inline bool wanted(const std::string &name) {
    return filters.empty() || std::any_of(filters.begin(), filters.end(), [&](const auto &part) {
               return name.find(part) != std::string::npos;
           });
}

inline void check(bool right, const std::string &name) {
    if (!right) {
        printf("%-52s WRONG RESULT\n", name.c_str());
        exit_status = 1;
    }
}

/* Arrays */

template <typename T>
constexpr hr_dtype dtype_of = std::is_floating_point_v<T>
                                  ? (sizeof(T) == 4 ? HR_FLOAT32 : HR_FLOAT64)
                                  : hr_dtype(HR_INT8 + 2 * __builtin_ctz(sizeof(T)) +
                                             std::is_unsigned_v<T>);

/* Such as "sum float32 2^28+1", for data that start one element past alignment. */
template <typename T>
std::string name_of(const std::string &what, int64_t count, int offset = 0) {
    const bool is_power = count > 0 && (count & (count - 1)) == 0;
    return what + " " + hr_dtype_name(dtype_of<T>) + " " +
           (is_power ? "2^" + std::to_string(__builtin_ctzll(count)) : std::to_string(count)) +
           (offset != 0 ? "+" + std::to_string(offset) : "");
}

template <typename T>
struct buffer {
    T *data;

    explicit buffer(size_t count) {
        CUDA(cudaMalloc(&data, count * sizeof(T)));
    }
    buffer(const buffer &) = delete;
    ~buffer() {
        cudaFree(data);
    }
};

/* A dense view of one axis. `count` must outlive it. */
template <typename T>
hr_view view_of(const T *data, const int64_t &count) {
    return {const_cast<T *>(data), GPU, dtype_of<T>, 1, &count, nullptr};
}

template <typename T>
std::vector<T> download(const T *data, size_t count) {
    std::vector<T> copy(count);
    CUDA(cudaMemcpyAsync(copy.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost, stream));
    CUDA(cudaStreamSynchronize(stream));
    return copy;
}

/* SplitMix64's output for `index`. */
__host__ __device__ inline uint64_t random_bits(uint64_t index) {
    uint64_t bits = (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* From 0 up to 1. */
__host__ __device__ inline double random_share(uint64_t index) {
    return double(random_bits(index) >> 11) * 0x1p-53;
}

template <typename Body>
__global__ void for_each_index_kernel(int64_t count, Body body) {
    const int64_t step = int64_t{gridDim.x} * blockDim.x;
    for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += step) {
        body(i);
    }
}

/* For making inputs and checking outputs: `body` is a __device__ lambda. */
template <typename Body>
void for_each_index(int64_t count, Body body) {
    for_each_index_kernel<<<2048, 256, 0, stream>>>(count, body);
}

template <typename Predicate>
bool holds_for_all(int64_t count, Predicate holds) {
    const buffer<int> failed(1);
    int *const flag = failed.data;
    CUDA(cudaMemsetAsync(flag, 0, sizeof *flag, stream));
    for_each_index(count, [=] __device__(int64_t i) {
        if (!holds(i)) {
            *flag = 1;
        }
    });
    return download(flag, 1)[0] == 0;
}

/* Integers of the whole range, and floats from -1 to 1. */
template <typename T>
void fill_random(T *data, int64_t count) {
    for_each_index(count, [=] __device__(int64_t i) {
        data[i] = std::is_integral<T>::value ? T(random_bits(i)) : T(2 * random_share(i) - 1);
    });
}

/* Clocks. Each gives a median, after a warm-up, of `work`, which queues on `stream`. */

inline double median(std::vector<double> times) {
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

static __global__ void delay_kernel(long long cycles) {
    for (const long long start = clock64(); clock64() - start < cycles;) {
    }
}

/* By events. The GPU is kept busy while the work is queued, so the host's part is not timed. */
template <typename Work>
double device_us(Work work, int runs = 9) {
    cudaEvent_t before, after;
    CUDA(cudaEventCreate(&before));
    CUDA(cudaEventCreate(&after));
    work();
    std::vector<double> times;
    for (float ms = 0; int(times.size()) < runs; times.push_back(1000.0 * ms)) {
        delay_kernel<<<1, 1, 0, stream>>>(100000);
        CUDA(cudaEventRecord(before, stream));
        work();
        CUDA(cudaEventRecord(after, stream));
        CUDA(cudaEventSynchronize(after));
        CUDA(cudaEventElapsedTime(&ms, before, after));
    }
    CUDA(cudaEventDestroy(before));
    CUDA(cudaEventDestroy(after));
    return median(times);
}

template <typename Work>
double one_wall_us(Work &work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    CUDA(cudaStreamSynchronize(stream));
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
        .count();
}

struct times {
    double ours;
    double peer;
};

/* From the call to the end of a wait for the stream. The two take turns, so that drift is shared,
 * for 10 ms in all or five times each. */
template <typename Ours, typename Peer>
times wall_us(Ours ours, Peer peer) {
    one_wall_us(ours);
    one_wall_us(peer);
    std::vector<double> our_times, peer_times;
    for (double spent = 0; spent < 10000 || our_times.size() < 5;) {
        our_times.push_back(one_wall_us(ours));
        peer_times.push_back(one_wall_us(peer));
        spent += our_times.back() + peer_times.back();
    }
    return {median(our_times), median(peer_times)};
}

/* Floors, for aligned memory. */

static __global__ void __launch_bounds__(256)
    read_kernel(const uint4 *data, size_t steps, int *sink) {
    uint32_t sum = 0;
    for (size_t step = blockIdx.x; step < steps; step += gridDim.x) {
        uint4 loaded[8];
        for (int k = 0; k < 8; k++) {
            loaded[k] = __ldg(data + (step * 8 + k) * 256 + threadIdx.x);
        }
        for (const uint4 &each : loaded) {
            sum += each.x + each.y + each.z + each.w;
        }
    }
    if (sum == 0x9e3779b9) {
        *sink = 1; /* keeps the loads */
    }
}

/* A kernel that only reads, with the best of several grids. */
inline double read_us(const void *data, size_t bytes) {
    const buffer<int> sink(1);
    const size_t steps = bytes / (256 * 8 * sizeof(uint4));
    int multiprocessors = 0;
    CUDA(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    double best = 1e30;
    for (size_t blocks = 4 * multiprocessors; blocks < 4 * steps; blocks *= 4) {
        best = std::min(best, device_us([&] {
                            read_kernel<<<std::min(blocks, steps), 256, 0, stream>>>(
                                static_cast<const uint4 *>(data), steps, sink.data);
                        }));
    }
    return best;
}

inline double copy_us(void *to, const void *from, size_t bytes) {
    return device_us(
        [&] { CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream)); });
}

/* Lines */

/* The rate must be at least `least_percent` of the floor's, unless that is 0. `cub` is 0 if it was
 * not timed. */
inline void report_rate(const std::string &name, double ours, const char *floor_name, double floor,
                        double least_percent, double cub = 0) {
    const double percent = 100 * floor / ours;
    printf("%-52s %9.1f  %-9s %9.1f  %5.1f%%", name.c_str(), ours, floor_name, floor, percent);
    if (least_percent > 0) {
        printf(" >= %2.0f%%  %s", least_percent, percent >= least_percent ? "met" : "MISSED");
    }
    cub > 0 ? printf("  (CUB %.1f)\n", cub) : printf("\n");
}

/* The time must be at most `most` times the peer's. */
inline void report_ratio(const std::string &name, times measured, const char *peer_name,
                         double most) {
    const double ratio = measured.ours / measured.peer;
    printf("%-52s %9.1f  %-9s %9.1f  %5.2fx <= %.2f %s\n", name.c_str(), measured.ours, peer_name,
           measured.peer, ratio, most, ratio <= most ? "met" : "MISSED");
}

} // namespace bench

#endif
