/* Headrace's decoding kernels alone, on resident data, with checksums and pixel restoration.
 *
 * decode.hduN and decode.all give each image a stream; decode.serial.all queues them on one. */
#include "codecs/decode_cuda.h"
#include "codecs/split_cuda.h"
#include "context/context.h"
#include "images.h"

typedef struct image_job {
    hr_decode_params params;
    uint32_t needs;
    void *stream;
    void *finished;
} image_job;

typedef struct decoder {
    const hr_gpu *gpu;
    const bench_images *images;
    image_job jobs[BENCH_MAX_IMAGES];
    uint8_t *pixels;
    void *stream;
    void *started;
    int64_t hdu;
    bool serial;
} decoder;

static void prepare_job(decoder *self, size_t index, const uint8_t *encoded) {
    const bench_image *image = &self->images->at[index];
    image_job *job = &self->jobs[index];
    size_t scratch_bytes = 0;
    for (hr_tile *tile = image->tiles; tile < image->tiles + image->tile_count; tile++) {
        tile->is_split =
            hr_tile_decoded_bytes(tile) >= hr_split_threshold(self->gpu, image->tile_count);
        tile->scratch = scratch_bytes;
        scratch_bytes += hr_decode_cuda_scratch(tile);
        job->needs |= hr_tile_needs(tile);
    }
    const unsigned long long no_fault = HR_NO_FAULT;
    job->params =
        (hr_decode_params){.tiles = bench_upload(image->tiles, image->tile_count * sizeof(hr_tile)),
                           .tile_count = (uint32_t)image->tile_count,
                           .encoded = encoded,
                           .scratch = bench_device_memory(scratch_bytes),
                           .pixels = self->pixels + image->start,
                           .fault = bench_upload(&no_fault, sizeof no_fault),
                           .format = image->format,
                           .grid = image->grid};
    BENCH_HR(hr_decode_cuda_prepare, self->gpu, &job->params);
    job->stream = bench_stream();
    job->finished = bench_event();
}

static double run_kernels(void *subject) {
    decoder *self = subject;
    bench_timer_start(self->stream);
    BENCH_CU(cuEventRecord, self->started, self->stream);
    for (size_t index = 0; index < self->images->count; index++) {
        const image_job *job = &self->jobs[index];
        if (!bench_image_is_in(&self->images->at[index], self->hdu)) {
            continue;
        }
        if (self->serial) {
            BENCH_HR(hr_decode_cuda, self->gpu, &job->params, job->needs, self->stream);
            continue;
        }
        BENCH_CU(cuStreamWaitEvent, job->stream, self->started, 0);
        BENCH_HR(hr_decode_cuda, self->gpu, &job->params, job->needs, job->stream);
        BENCH_CU(cuEventRecord, job->finished, job->stream);
        BENCH_CU(cuStreamWaitEvent, self->stream, job->finished, 0);
    }
    return bench_timer_stop_ms(self->stream);
}

static bool has_no_fault(const decoder *self) {
    bool clean = true;
    for (size_t index = 0; index < self->images->count; index++) {
        unsigned long long fault = 0;
        if (!bench_image_is_in(&self->images->at[index], self->hdu)) {
            continue;
        }
        bench_download(&fault, self->jobs[index].params.fault, sizeof fault);
        if (fault != HR_NO_FAULT) {
            bench_fail("decode: image %zu, tile %llu: %s", index, fault >> HR_FAULT_BITS,
                       hr_fault_text((hr_fault)(fault & ((1U << HR_FAULT_BITS) - 1))));
            clean = false;
        }
    }
    return clean;
}

static void measure(decoder *self, int64_t hdu, bool serial) {
    self->hdu = hdu;
    self->serial = serial;
    bench_poison(self->pixels, self->images->bytes);
    const double ms = bench_median_ms(run_kernels, self);
    if (has_no_fault(self) && bench_images_match(self->images, hdu, self->pixels)) {
        bench_images_report(self->images, hdu, serial ? "decode.serial" : "decode", ms);
    }
}

int main(int argc, char **argv) {
    static bench_images images;
    static decoder self;
    bench_files files;
    bench_files_open(&files, bench_parse(argc, argv, 1, "[--runs N] FILE..."));
    bench_start_gpu();
    bench_images_open(&images, &files);
    self.gpu = bench_context(HR_DEVICE_CUDA)->gpu;
    self.images = &images;
    self.pixels = bench_device_memory(images.bytes);
    self.stream = bench_stream();
    self.started = bench_event();
    const uint8_t *encoded = bench_upload(files.contents, files.bytes);
    for (size_t index = 0; index < images.count; index++) {
        prepare_job(&self, index, encoded);
    }
    for (int64_t hdu = 1; hdu <= images.last_hdu; hdu++) {
        measure(&self, hdu, false);
    }
    measure(&self, BENCH_EVERY_HDU, false);
    measure(&self, BENCH_EVERY_HDU, true);
    return bench_exit_status();
}
