/* headrace bench: times whole reads, and then the same reads with their phases apart. Every read
 * opens its files anew and decodes into new arrays. */
#include "bench.h"

#include <math.h>
#include <stdlib.h>

static bool is_on_gpu(const job *self) {
    return hr_context_device(self->context).kind == HR_DEVICE_CUDA;
}

static hr_status read_fits(job *self, const bench_call *call, const hr_options *options,
                           hr_array **arrays, hr_error *error) {
    const hr_fits_batch batch = {.struct_size = sizeof batch,
                                 .files = call->inputs,
                                 .file_count = (int64_t)call->file_count,
                                 .hdus = call->first->hdus,
                                 .hdu_count = (int64_t)call->first->image_count};
    hr_read_report routes = {.struct_size = sizeof routes};
    const hr_fits_read_options how = {
        .struct_size = sizeof how, .report = &routes, .raw = self->asked->raw};
    const hr_status status =
        hr_fits_read_batch(self->context, &batch, &how, options, arrays, error);
    job_count_read(self, &routes);
    return status;
}

static hr_status read_hdf5(job *self, const bench_file *from, const hr_options *options,
                           hr_array **arrays, hr_error *error) {
    const hr_hdf5_open_options opening = {.struct_size = sizeof opening,
                                          .follow_external = self->asked->follow_external};
    const hr_fits_input *source = &from->input;
    hr_hdf5 *file = NULL;
    hr_status status =
        source->bytes != NULL
            ? hr_hdf5_open_memory(source->bytes, source->size, source->path, &opening, &file, error)
            : hr_hdf5_open(source->path, &opening, &file, error);
    for (size_t index = 0; status == HR_OK && index < from->image_count; index++) {
        hr_read_report routes = {.struct_size = sizeof routes};
        const hr_hdf5_read_options how = {.struct_size = sizeof how, .report = &routes};
        status = hr_hdf5_read(self->context, file, from->datasets[index], &how, options,
                              &arrays[index], error);
        job_count_read(self, &routes);
    }
    hr_hdf5_close(file);
    return status;
}

/* Reads the workload once, and leaves its routes in the job. `phases` may be NULL. */
static bool time_reads(job *self, const workload *load, hr_phase_times *phases, double *seconds) {
    hr_options options = job_quiet_options(self);
    options.phase_times = phases;
    self->all_reads = (hr_read_report){0};
    *seconds = 0;
    bool succeeded = true;
    for (size_t index = 0; succeeded && index < load->call_count; index++) {
        const bench_call *call = &load->calls[index];
        const bench_file *first = call->first;
        hr_array **arrays = (hr_array **)zeroed(first->image_count, sizeof(hr_array *));
        hr_error error;
        const double start = seconds_now();
        const hr_status status = first->is_hdf5 ? read_hdf5(self, first, &options, arrays, &error)
                                                : read_fits(self, call, &options, arrays, &error);
        *seconds += seconds_now() - start;
        succeeded =
            job_check(self, call->file_count == 1 ? first->input.path : NULL, status, &error);
        for (size_t image = 0; image < first->image_count; image++) {
            hr_array_free(arrays[image]);
        }
        free((void *)arrays);
    }
    return succeeded;
}

/* Adds the seconds that it takes to make an array of `bytes` and store to all of it. */
static hr_status time_fill(job *self, const hr_view *row, uint64_t bytes, double *seconds,
                           hr_error *error) {
    const hr_options options = job_quiet_options(self);
    const int64_t shape[] = {(int64_t)bytes / row->shape[0] + 1, row->shape[0]};
    const hr_view rows = {row->data, row->device, HR_UINT8, 2, shape, (int64_t[]){0, 1}};
    hr_array *array = NULL;
    const double start = seconds_now();
    hr_status status = hr_array_create(self->context, HR_UINT8, 2, shape, &options, &array, error);
    if (status == HR_OK) {
        status = hr_copy(self->context, &rows, hr_array_view(array), &options, error);
    }
    status = status == HR_OK ? hr_context_wait(self->context, NULL, error) : status;
    *seconds += seconds_now() - start;
    hr_array_free(array);
    return status;
}

/* Writing the results once, from a row that stays in cache. */
static bool time_writing(job *self, const workload *load, double *seconds) {
    static uint8_t zeros[16384];
    const hr_view source = {
        .data = zeros, .dtype = HR_UINT8, .ndim = 1, .shape = &(int64_t){sizeof zeros}};
    hr_array *row = NULL;
    hr_error error;
    hr_status status =
        hr_array_create(self->context, HR_UINT8, 1, source.shape, NULL, &row, &error);
    if (status == HR_OK) {
        status = hr_copy(self->context, &source, hr_array_view(row), NULL, &error);
    }
    *seconds = 0;
    for (size_t call = 0; status == HR_OK && call < load->call_count; call++) {
        status =
            time_fill(self, hr_array_view(row), load->calls[call].decoded_bytes, seconds, &error);
    }
    hr_array_free(row);
    return job_check(self, NULL, status, &error);
}

/* Sets all of `seconds` but the whole call's, unless that is replayed from the GPU. */
static bool time_phases(job *self, const workload *load, double seconds[PHASE_COUNT]) {
    hr_phase_times phases = {.struct_size = sizeof phases};
    double apart = 0;
    double writing = 0;
    if (!time_reads(self, load, &phases, &apart) || !time_writing(self, load, &writing)) {
        return false;
    }
    seconds[PHASE_PLANNING] = apart - phases.total;
    seconds[PHASE_DECODING] = phases.decoding;
    if (self->asked->replay == REPLAY_GPU) {
        seconds[PHASE_READING] = seconds[PHASE_TRANSFER] = NAN;
        seconds[PHASE_WHOLE] = seconds[PHASE_PLANNING] + phases.decoding;
        seconds[PHASE_FLOOR] = writing;
    } else {
        seconds[PHASE_READING] = phases.reading;
        seconds[PHASE_TRANSFER] = is_on_gpu(self) ? phases.transfer : (double)NAN;
        /* A GPU writes while bytes arrive, but CPU threads must do one after the other. */
        seconds[PHASE_FLOOR] =
            is_on_gpu(self) ? fmax(phases.moving, writing) : phases.moving + writing;
    }
    return true;
}

/* Each series has a run of its own before it, which grows the pools to the size that it needs. */
static bool measure(job *self, const workload *load, timings *taken) {
    const uint64_t runs = (uint64_t)self->asked->iterations + 1;
    const bool has_whole = self->asked->replay != REPLAY_GPU;
    progress_begin(&self->progress, "timing");
    for (uint64_t run = 0; run < (has_whole ? runs : 1); run++) {
        (void)progress_update(&self->progress, run, 2 * runs);
        double *seconds = run == 0 ? &taken->first_call : &taken->samples[PHASE_WHOLE][run - 1];
        if (!time_reads(self, load, NULL, seconds)) {
            return false;
        }
    }
    taken->routes = self->all_reads;
    for (uint64_t run = 0; run < runs; run++) {
        (void)progress_update(&self->progress, runs + run, 2 * runs);
        double seconds[PHASE_COUNT];
        if (!time_phases(self, load, seconds)) {
            return false;
        }
        for (phase each = 0; run > 0 && each < PHASE_COUNT; each++) {
            if (each != PHASE_WHOLE || !has_whole) {
                taken->samples[each][run - 1] = seconds[each];
            }
        }
    }
    taken->routes = has_whole ? taken->routes : self->all_reads;
    return true;
}

/* What auto weighs against a GPU is its start, which is timed apart here. */
static bool open_device(job *self) {
    if (!job_open_named_device(self)) {
        return false;
    }
    hr_context_options options = {.struct_size = sizeof options, .device = {HR_DEVICE_CUDA, 0}};
    hr_error error;
    hr_status status =
        self->context != NULL ? HR_OK : hr_context_create(&options, &self->context, &error);
    if (status != HR_OK && self->asked->replay != REPLAY_GPU) {
        options.device.kind = HR_DEVICE_CPU;
        status = hr_context_create(&options, &self->context, &error);
    }
    return job_check(self, NULL, status, &error);
}

void run_bench(job *self) {
    workload load = workload_gather(self);
    timings taken = {0};
    for (phase each = 0; each < PHASE_COUNT; each++) {
        taken.samples[each] = zeroed((size_t)self->asked->iterations, sizeof(double));
    }
    const double start = seconds_now();
    if (load.file_count > 0 && open_device(self)) {
        taken.startup = seconds_now() - start;
        if (measure(self, &load, &taken)) {
            progress_clear(&self->progress);
            bench_show(self, &load, &taken);
        }
    }
    for (phase each = 0; each < PHASE_COUNT; each++) {
        free(taken.samples[each]);
    }
    workload_free(&load);
}
