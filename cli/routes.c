/* Where the job's tiles were decoded. */
#include "job.h"

void job_count_read(job *self, const hr_read_report *routes) {
    hr_read_report *all = &self->all_reads;
    self->last_read = *routes;
    all->cpu_tiles += routes->cpu_tiles;
    all->cpu_bytes += routes->cpu_bytes;
    all->cuda_tiles += routes->cuda_tiles;
    all->cuda_bytes += routes->cuda_bytes;
    all->hardware_tiles += routes->hardware_tiles;
    all->hardware_bytes += routes->hardware_bytes;
}

static void write_route(json *out, const char *name, uint64_t tiles, uint64_t bytes) {
    json_open(out, name, '{');
    json_uint(out, "tiles", tiles);
    json_uint(out, "bytes", bytes);
    json_close(out, '}');
}

void job_json_routes(job *self, const hr_read_report *routes) {
    json *out = &self->json;
    json_string(out, "decompression_backend", backend_names[self->asked->backend]);
    json_open(out, "routes", '{');
    write_route(out, "cpu", routes->cpu_tiles, routes->cpu_bytes);
    write_route(out, "cuda", routes->cuda_tiles, routes->cuda_bytes);
    write_route(out, "hardware", routes->hardware_tiles, routes->hardware_bytes);
    json_close(out, '}');
}
