/* The kernels of hr_stats: one summarises each chunk, and one merges the chunks of each frame.
 *
 * A chunk is read once, about an origin guessed from its first elements. Only if that proves to be
 * missing or an outlier, or if float64 values need scaling, is the chunk read again.
 *
 * Why alignment does not change a bit of the result: a block has one column of sums for each item
 * of each thread's vector, and a chunk's elements go round those columns in order. Another
 * alignment only rotates the columns. They are added up by folding their upper half onto the lower
 * again and again, which pairs the same columns under every rotation.
 */
#include "cuda/warp.cuh"
#include "ops/stats_params.h"
#include "ops/tally.cuh"

/* Each thread of a dense kernel adds up this many bytes while the next as many are on their way.
 * That is several times what memory's latency calls for, and lets the last warps to finish keep
 * memory busy by themselves. */
#define BYTES_IN_FLIGHT 128

constexpr uint32_t CACHE_LINE_BYTES = 128;
constexpr uint32_t ORIGIN_PROBES = 8;
constexpr uint32_t GOLDEN_STEP = 0x9e3779b9; /* of 2^32, so that probes do not line up with rows */

struct chunk {
    const char *frame;
    uint64_t first; /* within the frame */
    uint32_t length;
};

/* Not inlined: the merge runs once, so fetching its instructions takes longer than running them. */
static __device__ __noinline__ hr_moments merged(hr_key_format format, hr_moments a, hr_moments b) {
    return hr_moments_merge(&format, a, b);
}

HR_DEVICE void merge(hr_moments &moments, const hr_key_format &format, const hr_moments &other) {
    moments = merged(format, moments, other);
}

/* Leaves the whole block's total in every thread. */
template <uint32_t MaxThreads, typename Total>
HR_DEVICE void merge_block(Total &total, const hr_key_format &format) {
    __shared__ Total handed_down[MaxThreads / 2];
    for (uint32_t half = blockDim.x / 2; half >= HR_WARP; half /= 2) {
        if (threadIdx.x - half < half) {
            handed_down[threadIdx.x - half] = total;
        }
        __syncthreads();
        if (threadIdx.x < half) {
            merge(total, format, handed_down[threadIdx.x]);
        }
        __syncthreads();
    }
    if (threadIdx.x < HR_WARP) {
#pragma unroll 1
        for (uint32_t half = HR_WARP / 2; half > 0; half /= 2) {
            merge(total, format, hr_from_lane_above(total, half));
        }
    }
    if (threadIdx.x == 0) {
        handed_down[0] = total;
    }
    __syncthreads();
    total = handed_down[0];
    __syncthreads();
}

template <typename T, bool Dense>
HR_DEVICE T element_at(const hr_frames &frames, const chunk &part, uint32_t index) {
    const uint64_t at = part.first + index;
    const int64_t offset = Dense ? int64_t(at * sizeof(T)) : hr_element_offset(&frames, at);
    return *reinterpret_cast<const T *>(part.frame + offset);
}

/* Moves a missing origin on to an element that is present, unless nearly all are missing. */
template <typename T, bool Dense>
HR_DEVICE void probe_for_origin(origin<T> &guess, const hr_stats_params &params,
                                const chunk &part) {
#pragma unroll 1
    for (uint32_t probe = 1;
         !is_narrow<T> && probe < ORIGIN_PROBES && is_missing(params.results.format, guess.element);
         probe++) {
        guess.element =
            element_at<T, Dense>(params.frames, part, __umulhi(part.length, probe * GOLDEN_STEP));
    }
}

/* Adds `count` elements to the columns from `first_column` on. */
template <typename T, size_t Items>
HR_DEVICE void add_partial_vector(tally<T, Items> &sums, const hr_key_format &format,
                                  const origin<T> &from, const T *elements, uint32_t first_column,
                                  uint32_t count) {
#pragma unroll(is_narrow <T> ? 1 : Items)
    for (uint32_t column = 0; column < Items; column++) {
        if (column - first_column < count) {
            add_element(sums, format, from, column, elements[column - first_column]);
        }
    }
}

/* A thread's vectors from one step through a chunk, a block's width apart. */
template <typename T>
struct vector_step {
    static constexpr uint32_t count = BYTES_IN_FLIGHT / HR_VECTOR_BYTES;
    hr_vector<word_of<T>> at[count];
};

template <typename T>
HR_DEVICE void load_step(vector_step<T> &step, const T *aligned, uint32_t first, uint32_t vectors) {
#pragma unroll
    for (uint32_t i = 0; i < step.count; i++) {
        const uint32_t index = first + i * blockDim.x;
        if (index < vectors) {
            step.at[i] = hr_vector_load(
                reinterpret_cast<const word_of<T> *>(aligned + index * hr_vector<T>::items));
        }
    }
}

template <typename T, size_t Items>
HR_DEVICE void add_dense(tally<T, Items> &sums, const hr_stats_params &params, origin<T> &from,
                         const chunk &part) {
    const hr_key_format &format = params.results.format;
    const T *data = reinterpret_cast<const T *>(part.frame) + part.first;
    const hr_vector_range range = hr_vector_split(data, part.length);
    const T *aligned = data + range.head;
    const uint32_t vectors = uint32_t(range.vectors);
    /* Thread 0 starts at a cache line. Indices before the first vector wrap, and are skipped. */
    const uint32_t skipped = uintptr_t(aligned) % CACHE_LINE_BYTES / HR_VECTOR_BYTES;
    const uint32_t own = threadIdx.x - skipped;
    const uint32_t thread_mask = blockDim.x - 1;

    vector_step<T> next = {};
    load_step(next, aligned, own, vectors);
    probe_for_origin<T, true>(from, params, part);
    if (((own + 1) & thread_mask) == 0) {
        add_partial_vector(sums, format, from, data, uint32_t(Items - range.head),
                           uint32_t(range.head));
    }
#pragma unroll 1
    for (uint32_t done = 0; done < skipped + vectors; done += next.count * blockDim.x) {
        const vector_step<T> step = next;
        load_step(next, aligned, own + done + next.count * blockDim.x, vectors);
#pragma unroll
        for (uint32_t i = 0; i < step.count; i++) {
            if (own + done + i * blockDim.x < vectors) {
                add_vector(sums, format, from, step.at[i]);
            }
        }
    }
    if (((own - vectors) & thread_mask) == 0) {
        add_partial_vector(sums, format, from, aligned + vectors * Items, 0, uint32_t(range.tail));
    }
}

template <typename T>
HR_DEVICE void add_strided(tally<T, 1> &sums, const hr_stats_params &params, const origin<T> &from,
                           const chunk &part) {
    constexpr uint32_t loads = 4;
    const uint32_t step = params.thread_per_chunk ? 1 : blockDim.x;
#pragma unroll 1
    for (uint32_t at = threadIdx.x % step; at < part.length; at += loads * step) {
        T loaded[loads] = {};
#pragma unroll
        for (uint32_t i = 0; i < loads; i++) {
            if (at + i * step < part.length) {
                loaded[i] = element_at<T, false>(params.frames, part, at + i * step);
            }
        }
#pragma unroll
        for (uint32_t i = 0; i < loads; i++) {
            if (at + i * step < part.length) {
                add_element(sums, params.results.format, from, 0, loaded[i]);
            }
        }
    }
}

/* The value within the chunk's range, and not blank, that is nearest to `offset` from the origin.
 */
template <typename T>
HR_DEVICE T value_near(const origin<T> &from, double offset, const hr_key_format &format,
                       const hr_moments &range) {
    uint64_t key = to_key(format, from.element);
    if constexpr (std::is_floating_point_v<T>) {
        key = to_key(format, T((from.element * from.scale + offset) / from.scale));
    } else {
        const uint64_t room = offset < 0 ? key - range.min_key : range.max_key - key;
        const double distance = fabs(offset) + 0.5;
        const uint64_t step = distance < double(room) ? uint64_t(distance) : room;
        key = offset < 0 ? key - step : key + step;
        key += format.has_blank && key == format.blank_key;
    }
    return from_key<T>(format,
                       key_of<T>(hr_min_u64(hr_max_u64(key, range.min_key), range.max_key)));
}

/* Mends a guess that the chunk's sums have shown to be bad, and says if they must be redone. */
template <typename T>
HR_DEVICE bool mend_origin(origin<T> &guess, const hr_key_format &format, const hr_moments &range,
                           double deviations, double squares) {
    if (is_missing(format, guess.element)) {
        /* It stood in for every missing element, so it has spoilt at most one extreme. */
        const T lowest = from_key<T>(format, range.min_key);
        guess.element = is_missing(format, lowest) ? from_key<T>(format, range.max_key) : lowest;
        return true;
    }
    const double scale = hr_moments_scale(&format, range.min_key, range.max_key);
    if (scale != guess.scale) {
        guess.scale = scale;
        return true;
    }
    /* An origin within 32 standard deviations of the mean, as all but one element in 1024 are, puts
     * 1025 in place of the chunk's length in the error bound of moments.h. Every element is at
     * least as far from the mean as the value nearest to it, so that value passes. */
    const double count = double(range.count);
    if (!(deviations * deviations * 1025 > squares * count * 1024)) {
        return false;
    }
    const key_of<T> outlier = to_key(format, guess.element);
    guess.element = value_near(guess, deviations / count, format, range);
    return to_key(format, guess.element) != outlier;
}

template <typename T, bool Dense>
HR_DEVICE hr_moments summarise_chunk(const hr_stats_params &params, const chunk &part) {
    const hr_key_format &format = params.results.format;
    origin<T> from = {element_at<T, Dense>(params.frames, part, 0), 1};
    for (;;) {
        tally<T, Dense ? hr_vector<T>::items : 1> sums;
        clear(sums);
        if constexpr (Dense) {
            add_dense(sums, params, from, part);
        } else {
            probe_for_origin<T, false>(from, params, part);
            add_strided(sums, params, from, part);
        }
        const bool alone = !Dense && params.thread_per_chunk;
        if (!alone) {
            merge_block<HR_STATS_THREADS>(sums, format);
        }
        hr_moments moments = {part.length - sums.missing, sums.min_key, sums.max_key, 0, {0, 0}};
        const double deviations = fold_columns<sums.columns>(sums.deviations);
        const double squares = fold_columns<sums.columns>(sums.squares);
        if (!is_narrow<T> && moments.count > 0 &&
            mend_origin(from, format, moments, deviations, squares)) {
            continue;
        }
        if (alone || threadIdx.x == 0) {
            const uint64_t origin_key = is_narrow<T> ? 0 : to_key(format, from.element);
            hr_moments_set_sums(&moments, &format, origin_key, deviations, squares);
        }
        return moments;
    }
}

template <typename T, bool Dense>
HR_DEVICE void summarise_chunks(const hr_stats_params &params) {
    const hr_stats_results &results = params.results;
    const bool alone = !Dense && params.thread_per_chunk;
    const uint32_t task = alone ? blockIdx.x * blockDim.x + threadIdx.x : blockIdx.x;
    if (task >= params.batch_chunks) {
        return;
    }
    /* Neighbours take the same chunk of adjacent frames, which may share cache lines. */
    const uint32_t frame = task % params.batch_frames;
    const uint32_t index = task / params.batch_frames;
    hr_moments moments = {};
    if (results.frame_length > 0) {
        chunk part;
        part.frame = hr_frame_start(&params.frames, params.first_frame + frame);
        part.first = uint64_t(index) * params.chunk_length;
        part.length = uint32_t(hr_min_u64(params.chunk_length, results.frame_length - part.first));
        moments = summarise_chunk<T, Dense>(params, part);
    }
    if (!alone && threadIdx.x != 0) {
        return;
    }
    if (results.partials != nullptr) {
        results.partials[frame * results.chunks_per_frame + index] = moments;
    } else {
        results.summaries[frame] =
            hr_moments_summary(&results.format, moments, results.frame_length);
    }
}

#define STATS_KERNELS(name, type)                                                                  \
    HR_KERNEL(stats_dense_##name, hr_stats_params, HR_STATS_THREADS, 1) {                          \
        summarise_chunks<type, true>(params);                                                      \
    }                                                                                              \
    HR_KERNEL(stats_strided_##name, hr_stats_params, HR_STATS_THREADS, 1024 / HR_STATS_THREADS) {  \
        summarise_chunks<type, false>(params);                                                     \
    }

STATS_KERNELS(int8, uint8_t)
STATS_KERNELS(int16, uint16_t)
STATS_KERNELS(int32, uint32_t)
STATS_KERNELS(int64, uint64_t)
STATS_KERNELS(float32, float)
STATS_KERNELS(float64, double)

/* One block for each frame. */
HR_KERNEL(stats_merge, hr_stats_results, HR_STATS_MERGE_THREADS, 1) {
    const hr_moments *partials = params.partials + blockIdx.x * params.chunks_per_frame;
    hr_moments moments = {};
    hr_moments next = {};
    /* Each load is under way while the one before it is merged. */
    for (uint64_t at = threadIdx.x; at < params.chunks_per_frame; at += blockDim.x) {
        const hr_moments loaded = partials[at];
        merge(moments, params.format, next);
        next = loaded;
    }
    merge(moments, params.format, next);
    merge_block<HR_STATS_MERGE_THREADS>(moments, params.format);
    if (threadIdx.x == 0) {
        params.summaries[blockIdx.x] =
            hr_moments_summary(&params.format, moments, params.frame_length);
    }
}
