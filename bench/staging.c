#include "staging.h"

#include "core/cpu.h"
#include "core/uncached.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define SMALLEST_SLOT (512 * HR_KIB)
#define LARGEST_SLOT (4 * HR_MIB)
/* Shapes are tried on no more than this, which is past any cache: there are 288 trials. */
#define TUNING_BYTES (384 * HR_MIB)
#define LOADING_STEP (16 * HR_MIB)

static void read_range(const bench_files *files, size_t offset, size_t size, uint8_t *to) {
    const size_t end = offset + size;
    for (size_t file = 0; file < files->count; file++) {
        const size_t stop = hr_min_u64(end, files->starts[file + 1]);
        while (offset < stop) {
            const ssize_t got = pread(files->descriptors[file], to, stop - offset,
                                      (off_t)(offset - files->starts[file]));
            if (got <= 0) {
                bench_die("cannot read %s", files->paths[file]);
            }
            offset += (size_t)got;
            to += got;
        }
    }
}

/* The loader's own way to fill pinned memory, which is faster on some machines. */
static void read_range_uncached(const bench_files *files, size_t offset, size_t size, uint8_t *to) {
    _Alignas(32) uint8_t buffer[128 * HR_KIB];
    for (size_t done = 0; done < size; done += sizeof buffer) {
        const size_t part = hr_min_u64(size - done, sizeof buffer);
        read_range(files, offset + done, part, buffer);
        hr_copy_uncached(to + done, buffer, hr_round_up(part, 32), hr_cpu_simd());
    }
}

typedef struct loading {
    const bench_files *files;
    atomic_size_t next_offset;
} loading;

static void load_contents(void *shared, int32_t worker) {
    (void)worker;
    loading *self = shared;
    const size_t bytes = self->files->bytes;
    for (size_t at; (at = atomic_fetch_add(&self->next_offset, LOADING_STEP)) < bytes;) {
        read_range(self->files, at, hr_min_u64(LOADING_STEP, bytes - at),
                   self->files->contents + at);
    }
}

/* In huge pages where the system gives them, and readable up to a whole vector. */
static uint8_t *allocate_like_numpy(size_t bytes) {
    void *memory =
        mmap(NULL, bytes + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        bench_die("out of host memory");
    }
    (void)madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

static hr_threads *make_pool(void) {
    hr_threads *pool = hr_threads_create();
    if (pool == NULL) {
        bench_die("cannot make a thread pool");
    }
    return pool;
}

void bench_files_open(bench_files *files, bench_arguments paths) {
    *files = (bench_files){.count = paths.count,
                           .paths = paths.values,
                           .descriptors = bench_host_memory(paths.count * sizeof(int)),
                           .starts = bench_host_memory((paths.count + 1) * sizeof(size_t))};
    for (size_t file = 0; file < files->count; file++) {
        struct stat status;
        files->descriptors[file] = open(files->paths[file], O_RDONLY | O_CLOEXEC);
        if (files->descriptors[file] < 0 || fstat(files->descriptors[file], &status) != 0) {
            bench_die("cannot open %s", files->paths[file]);
        }
        files->bytes += (size_t)status.st_size;
        files->starts[file + 1] = files->bytes;
    }
    files->contents = allocate_like_numpy(files->bytes);
    hr_threads *pool = make_pool();
    hr_threads_run(pool, hr_cpu_count(), load_contents, &(loading){.files = files});
    hr_threads_destroy(pool);
}

static void fill_slot(const staging *self, size_t offset, size_t size, uint8_t *slot) {
    const bench_files *files = self->files;
    if (!files->from_memory) {
        (self->shape.uncached ? read_range_uncached : read_range)(files, offset, size, slot);
    } else if (self->shape.uncached) {
        hr_copy_uncached(slot, files->contents + offset, hr_round_up(size, 32), hr_cpu_simd());
    } else {
        memcpy(slot, files->contents + offset, size);
    }
}

static void copy_chunks(void *shared, int32_t worker) {
    staging *self = shared;
    const size_t slot_bytes = self->shape.slot_bytes;
    void *stream = self->streams[self->shape.one_stream ? 0 : worker];
    void *in_flight[2] = {NULL, NULL};
    bench_enter_gpu();
    for (size_t side = 0;; side ^= 1) {
        if (in_flight[side] != NULL) {
            BENCH_CU(cuEventSynchronize, in_flight[side]);
        }
        const size_t chunk = atomic_fetch_add(&self->next_chunk, 1);
        const size_t offset = chunk * slot_bytes;
        if (offset >= self->files->bytes) {
            break;
        }
        const size_t size = hr_min_u64(slot_bytes, self->files->bytes - offset);
        uint8_t *slot = self->slots + (2 * (size_t)worker + side) * slot_bytes;
        fill_slot(self, offset, size, slot);
        in_flight[side] = self->chunk_events[chunk];
        BENCH_CU(cuMemcpyHtoDAsync_v2, self->target + offset, slot, size, stream);
        BENCH_CU(cuEventRecord, in_flight[side], stream);
        if (self->on_queued != NULL) {
            self->on_queued(self->listener, chunk);
        }
    }
    bench_leave_gpu();
}

double staging_run(void *subject) {
    staging *self = subject;
    atomic_store(&self->next_chunk, 0);
    const double start = bench_now_ms();
    hr_threads_run(self->pool, self->shape.threads, copy_chunks, self);
    bench_require_cuda(bench_driver->cuCtxSynchronize(), "cuCtxSynchronize");
    return bench_now_ms() - start;
}

static void tune(staging *self) {
    const bench_files *whole = self->files;
    bench_files head = *whole;
    head.bytes = hr_min_u64(head.bytes, TUNING_BYTES);
    self->files = &head;
    staging_shape best = {0};
    double best_ms = INFINITY;
    for (int32_t quarters = 2; quarters <= 4; quarters++) {
        const int32_t threads = (self->most_threads * quarters + 3) / 4;
        for (size_t slot_bytes = SMALLEST_SLOT; slot_bytes <= LARGEST_SLOT; slot_bytes *= 2) {
            for (int manner = 0; manner < 4; manner++) {
                self->shape =
                    (staging_shape){threads, slot_bytes, manner % 2 != 0, manner / 2 != 0};
                const double ms = bench_rough_ms(staging_run, self);
                if (ms < best_ms) {
                    best_ms = ms;
                    best = self->shape;
                }
            }
        }
    }
    self->shape = best;
    self->files = whole;
}

void staging_open(staging *self, const bench_files *files) {
    const size_t threads = hr_min_u64((size_t)hr_cpu_count(), STAGING_MAX_THREADS);
    const size_t most_chunks = hr_divide_up(files->bytes, SMALLEST_SLOT);
    void *slots = NULL;
    BENCH_CU(cuMemHostAlloc, &slots, 2 * threads * LARGEST_SLOT, 0);
    *self = (staging){.files = files,
                      .target = bench_device_memory(files->bytes),
                      .chunk_events = (void **)bench_host_memory(most_chunks * sizeof(void *)),
                      .pool = make_pool(),
                      .most_threads = (int32_t)threads,
                      .slots = slots};
    for (size_t thread = 0; thread < threads; thread++) {
        self->streams[thread] = bench_stream();
    }
    for (size_t chunk = 0; chunk < most_chunks; chunk++) {
        self->chunk_events[chunk] = bench_event();
    }
    tune(self);
}
