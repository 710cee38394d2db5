/* hr_copy beside the card's copy rate, cub::DeviceCopy::Copy and cudaMemcpyAsync. */
#include "harness.cuh"

#include <cub/device/device_copy.cuh>

#include <cstring>

using namespace bench;

namespace {

constexpr int64_t ROOM = ITEMS + ITEMS / 4; /* for gaps between rows */

/* Three axes, of which the first may have an extent of 1. */
struct box {
    int64_t shape[3];
    int64_t from_strides[3];
    int64_t to_strides[3];

    int64_t count() const {
        return shape[0] * shape[1] * shape[2];
    }
};

box rows(int64_t height, int64_t width, int64_t from_gap, int64_t to_gap) {
    return {{1, height, width}, {1, width + from_gap, 1}, {1, width + to_gap, 1}};
}

/* The shape is the destination's. */
box transposition(int64_t height, int64_t width) {
    return {{1, height, width}, {1, 1, height}, {1, width, 1}};
}

box reversed_axes(int64_t a, int64_t b, int64_t c) {
    return {{a, b, c}, {1, a, a * b}, {b * c, c, 1}};
}

template <typename T>
struct copy_case {
    box of;
    const T *from;
    T *to;

    void ours() const {
        const hr_view source = {const_cast<T *>(from), GPU, dtype_of<T>, 3, of.shape,
                                of.from_strides};
        const hr_view destination = {to, GPU, dtype_of<T>, 3, of.shape, of.to_strides};
        HR(hr_copy, &source, &destination, &to_device);
    }

    /* For the last two axes. */
    void cub() const {
        using extents = cuda::std::dextents<int, 2>;
        using layout = cuda::std::layout_stride;
        const auto mapping = [&](const int64_t *strides) {
            return layout::mapping<extents>(
                extents(of.shape[1], of.shape[2]),
                cuda::std::array<int, 2>{int(strides[1]), int(strides[2])});
        };
        CUDA(cub::DeviceCopy::Copy(
            cuda::std::mdspan<const T, extents, layout>(from, mapping(of.from_strides)),
            cuda::std::mdspan<T, extents, layout>(to, mapping(of.to_strides)),
            cuda::stream_ref(stream)));
    }

    bool is_right() const {
        const copy_case self = *this;
        CUDA(cudaMemsetAsync(to, 0x55, of.count() * sizeof(T), stream));
        ours();
        return holds_for_all(of.count(), [=] __device__(int64_t i) {
            int64_t from_place = 0;
            int64_t to_place = 0;
            for (int axis = 2; axis >= 0; i /= self.of.shape[axis--]) {
                from_place += i % self.of.shape[axis] * self.of.from_strides[axis];
                to_place += i % self.of.shape[axis] * self.of.to_strides[axis];
            }
            return self.to[to_place] == self.from[from_place];
        });
    }
};

template <typename T>
struct copier {
    T *from;
    T *to;
    double floor_us; /* for ITEMS */

    void time_rate(const std::string &what, const box &of, double least_percent,
                   int from_offset = 0, int to_offset = 0) const {
        const std::string name = name_of<T>(what, ITEMS, from_offset) +
                                 (to_offset != 0 ? " to +" + std::to_string(to_offset) : "");
        if (wanted(name)) {
            const copy_case<T> each = {of, from + from_offset, to + to_offset};
            check(each.is_right(), name);
            report_rate(name, device_us([&] { each.ours(); }, 5), "copy",
                        floor_us * of.count() / ITEMS, least_percent,
                        of.shape[0] == 1 ? device_us([&] { each.cub(); }, 3) : 0);
        }
    }

    void time_wall(const std::string &what, const box &of) const {
        const std::string name = name_of<T>(what, of.count());
        if (!wanted(name)) {
            return;
        }
        const copy_case<T> each = {of, from, to};
        const bool is_dense = of.shape[1] == 1;
        check(each.is_right(), name);
        const auto peer = [&] {
            if (is_dense) {
                CUDA(cudaMemcpyAsync(to, from, of.count() * sizeof(T), cudaMemcpyDeviceToDevice,
                                     stream));
            } else {
                each.cub();
            }
        };
        report_ratio(name, wall_us([&] { each.ours(); }, peer), is_dense ? "memcpy" : "CUB", 1.1);
    }
};

template <typename T>
void time_type(void *from, void *to) {
    constexpr int64_t side = int64_t{1} << 14;
    constexpr double transposing = sizeof(T) == 1 ? 45 : 60;
    fill_random(static_cast<T *>(from), ROOM);
    const copier<T> run = {static_cast<T *>(from), static_cast<T *>(to),
                           copy_us(to, from, ITEMS * sizeof(T))};
    for (int offsets = 0; offsets < 4; offsets++) {
        run.time_rate("dense", rows(1, ITEMS, 0, 0), 85, offsets % 2, offsets / 2);
        run.time_rate("sub-box", rows(side, side, 256, 0), 85, offsets % 2, offsets / 2);
    }
    run.time_rate("sub-box, odd rows", rows(side + 1, side - 1, 4, 2), 85);
    run.time_rate("sub-box, rows of 1001", rows(ITEMS / 1001, 1001, 22, 0), 85);
    run.time_rate("sub-box, rows of 101", rows(ITEMS / 101, 101, 2, 0), 85);
    run.time_rate("transpose", transposition(side, side), transposing);
    run.time_rate("transpose", transposition(side, side), transposing, 1, 1);
    run.time_rate("transpose, odd extents", transposition(side + 1, side - 1), transposing);
    run.time_rate("transpose to N x 3", transposition(ITEMS / 3, 3), transposing);
    run.time_rate("transpose to 3 x N", transposition(3, ITEMS / 3), transposing);
    run.time_rate("transpose three axes", reversed_axes(701, 555, 690), transposing);
    for (int64_t width = 32; width <= side; width *= width < 512 ? 4 : 2) {
        run.time_wall("wall, dense", rows(1, width * width, 0, 0));
        run.time_wall("wall, sub-box", rows(width, width, 3, 0));
        run.time_wall("wall, transpose", transposition(width, width));
    }
}

/* Pageable host memory, which the driver stages on one thread. */
void time_transfers(uint8_t *on_gpu) {
    std::vector<uint8_t> sent(ITEMS);
    std::vector<uint8_t> received(ITEMS);
    for (int64_t i = 0; i < ITEMS; i += sizeof(uint64_t)) {
        const uint64_t bits = random_bits(i);
        memcpy(&sent[i], &bits, sizeof bits);
    }
    for (int64_t count = 1 << 10; count <= ITEMS; count *= count < 1 << 20 ? 32 : 4) {
        const hr_view gpu = view_of(on_gpu, count);
        hr_view source = view_of(sent.data(), count);
        hr_view destination = view_of(received.data(), count);
        source.device = destination.device = {HR_DEVICE_CPU, 0};
        const auto upload = [&] { HR(hr_copy, &source, &gpu, &to_host); };
        const auto download = [&] { HR(hr_copy, &gpu, &destination, &to_host); };
        const auto driver = [&](const hr_view &from, const hr_view &to) {
            return [=] {
                CUDA(cudaMemcpyAsync(to.data, from.data, count, cudaMemcpyDefault, stream));
                CUDA(cudaStreamSynchronize(stream)); /* as hr_copy does */
            };
        };
        CUDA(cudaMemsetAsync(on_gpu, 0, count, stream));
        std::fill_n(received.begin(), count, 0);
        upload();
        download();
        check(memcmp(sent.data(), received.data(), count) == 0,
              name_of<uint8_t>("transfer", count));
        report_ratio(name_of<uint8_t>("transfer to the GPU", count),
                     wall_us(upload, driver(source, gpu)), "memcpy", 1.1);
        report_ratio(name_of<uint8_t>("transfer to the host", count),
                     wall_us(download, driver(gpu, destination)), "memcpy", 1.1);
    }
}

} // namespace

int main(int argc, char **argv) {
    start(argc, argv);
    const buffer<uint64_t> from(ROOM);
    const buffer<uint64_t> to(ROOM);
    time_type<uint8_t>(from.data, to.data);
    time_type<uint16_t>(from.data, to.data);
    time_type<uint32_t>(from.data, to.data);
    time_type<uint64_t>(from.data, to.data);
    if (wanted("transfer")) {
        time_transfers(reinterpret_cast<uint8_t *>(to.data));
    }
    return exit_status;
}
