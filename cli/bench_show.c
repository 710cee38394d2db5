/* A benchmark's results, as a table or as JSON. */
#include "bench.h"
#include "table.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const phase_names[] = {"planning", "reading", "transfer",
                                          "decoding", "whole",   "floor"};

typedef struct spread {
    double median;
    double least;
    double most;
} spread;

typedef struct results {
    const workload *load;
    const timings *taken;
    hr_device device;
    hr_device_info info;
    spread phases[PHASE_COUNT];
    phase bottleneck;
} results;

static int compare_seconds(const void *left, const void *right) {
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

static spread spread_of(const double *samples, size_t count) {
    double *sorted = memcpy(zeroed(count, sizeof *sorted), samples, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_seconds);
    const spread found = {(sorted[(count - 1) / 2] + sorted[count / 2]) / 2, sorted[0],
                          sorted[count - 1]};
    free(sorted);
    return found;
}

static double floor_ratio(const results *found) {
    return found->phases[PHASE_WHOLE].median / found->phases[PHASE_FLOOR].median;
}

static uint64_t stored_bytes(const hr_read_report *routes) {
    return routes->cpu_bytes + routes->cuda_bytes + routes->hardware_bytes;
}

static label rate_label(const results *found, phase timed) {
    const bool moves_stored = timed == PHASE_READING || timed == PHASE_TRANSFER;
    const uint64_t bytes =
        moves_stored ? stored_bytes(&found->taken->routes) : found->load->decoded_bytes;
    const double seconds = found->phases[timed].median;
    return timed == PHASE_PLANNING || seconds == 0
               ? label_of("%s", "")
               : label_of("%.2f GB/s %7s", (double)bytes / seconds * 1e-9,
                          moves_stored ? "stored" : "decoded");
}

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

static void print_setting(const arguments *asked, const results *found) {
    static const char *const sources[] = {"files", "host memory", "GPU memory"};
    const workload *load = found->load;
    const hr_read_report *routes = &found->taken->routes;
    (void)printf("workload  %" PRIu64 " image%s in %zu file%s: %s stored, %s decoded, from %s\n",
                 load->image_count, plural(load->image_count), load->file_count,
                 plural(load->file_count), bytes_label(stored_bytes(routes)).text,
                 bytes_label(load->decoded_bytes).text, sources[asked->replay]);
    (void)printf("device    %s, ", device_label(found->device).text);
    print_visible(stdout, found->info.name);
    (void)printf("\ntiles     %" PRIu64 " cpu, %" PRIu64 " cuda, %" PRIu64
                 " hardware (backend %s)\n",
                 routes->cpu_tiles, routes->cuda_tiles, routes->hardware_tiles,
                 backend_names[asked->backend]);
    (void)printf("start     %.1f ms for the device, and %.1f ms for the first call\n\n",
                 found->taken->startup * 1e3, found->taken->first_call * 1e3);
}

static void print_results(const arguments *asked, const results *found) {
    static const char *const headings[] = {"PHASE", ">MEDIAN MS", ">LEAST", ">MOST", ">RATE", NULL};
    print_setting(asked, found);
    table rows = {.headings = headings};
    for (phase each = 0; each < PHASE_COUNT; each++) {
        const spread *seconds = &found->phases[each];
        if (!isnan(seconds->median)) {
            table_add(&rows, "%s", phase_names[each]);
            table_add(&rows, "%.3f", seconds->median * 1e3);
            table_add(&rows, "%.3f", seconds->least * 1e3);
            table_add(&rows, "%.3f", seconds->most * 1e3);
            table_add(&rows, "%s", rate_label(found, each).text);
        }
    }
    table_finish(&rows);
    (void)printf("\nThe bottleneck is %s. The whole call takes %.2f times the floor.\n",
                 phase_names[found->bottleneck], floor_ratio(found));
}

static void write_workload(json *out, const results *found) {
    const workload *load = found->load;
    json_open(out, "workload", '{');
    json_open(out, "files", '[');
    for (const bench_file *file = load->files; file < load->files + load->file_count; file++) {
        json_open(out, NULL, '{');
        json_string(out, "file", file->input.path);
        json_open_row(out, file->is_hdf5 ? "datasets" : "hdus");
        for (size_t image = 0; image < file->image_count; image++) {
            if (file->is_hdf5) {
                json_string(out, NULL, file->datasets[image]);
            } else {
                json_int(out, NULL, file->hdus[image].index);
            }
        }
        json_close(out, ']');
        json_close(out, '}');
    }
    json_close(out, ']');
    json_uint(out, "images", load->image_count);
    json_uint(out, "batches", load->call_count);
    json_uint(out, "file_bytes", load->file_bytes);
    json_uint(out, "stored_bytes", stored_bytes(&found->taken->routes));
    json_uint(out, "decoded_bytes", load->decoded_bytes);
    json_close(out, '}');
}

static void write_count_or_null(json *out, const char *key, uint64_t count) {
    if (count != 0) {
        json_uint(out, key, count);
    } else {
        json_null(out, key);
    }
}

static void write_options(json *out, const arguments *asked) {
    json_open(out, "options", '{');
    json_string(out, "device", asked->device_given ? device_label(asked->device).text : "auto");
    json_string(out, "decompression_backend", backend_names[asked->backend]);
    write_count_or_null(out, "threads", (uint64_t)asked->threads);
    write_count_or_null(out, "memory_limit", asked->memory_limit);
    json_bool(out, "raw", asked->raw);
    json_string(out, "replay", replay_names[asked->replay]);
    json_int(out, "iterations", asked->iterations);
    json_close(out, '}');
}

static void write_phase(json *out, const results *found, phase timed, int64_t iterations) {
    const spread *seconds = &found->phases[timed];
    if (isnan(seconds->median)) {
        json_null(out, phase_names[timed]);
        return;
    }
    json_open(out, phase_names[timed], '{');
    json_double(out, "median", seconds->median);
    json_open_row(out, "samples");
    for (int64_t run = 0; run < iterations; run++) {
        json_double(out, NULL, found->taken->samples[timed][run]);
    }
    json_close(out, ']');
    json_close(out, '}');
}

static void write_results(job *self, const results *found) {
    json *out = &self->json;
    json_string(out, "version", hr_version());
    json_string(out, "device", device_label(found->device).text);
    json_open(out, "devices", '[');
    hr_device_info cpu = {.struct_size = sizeof cpu};
    if (found->device.kind != HR_DEVICE_CPU &&
        hr_device_describe((hr_device){0}, &cpu, NULL) == HR_OK) {
        device_write_json(out, (hr_device){0}, &cpu);
    }
    device_write_json(out, found->device, &found->info);
    json_close(out, ']');
    write_workload(out, found);
    write_options(out, self->asked);
    job_json_routes(self, &found->taken->routes);
    json_open(out, "seconds", '{');
    json_double(out, "startup", found->taken->startup);
    json_double(out, "first_call", found->taken->first_call);
    for (phase each = 0; each < PHASE_COUNT; each++) {
        write_phase(out, found, each, self->asked->iterations);
    }
    json_close(out, '}');
    json_double(out, "floor_ratio", floor_ratio(found));
    json_string(out, "bottleneck", phase_names[found->bottleneck]);
}

void bench_show(job *self, const workload *load, const timings *taken) {
    results found = {.load = load,
                     .taken = taken,
                     .device = hr_context_device(self->context),
                     .info.struct_size = sizeof found.info};
    hr_error error;
    if (!job_check(self, NULL, hr_device_describe(found.device, &found.info, &error), &error)) {
        return;
    }
    for (phase each = 0; each < PHASE_COUNT; each++) {
        found.phases[each] = spread_of(taken->samples[each], (size_t)self->asked->iterations);
        if (each < PHASE_WHOLE &&
            found.phases[each].median > found.phases[found.bottleneck].median) {
            found.bottleneck = each;
        }
    }
    if (self->asked->json) {
        write_results(self, &found);
    } else {
        print_results(self->asked, &found);
    }
}
