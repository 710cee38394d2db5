/* headrace devices: the CPU and each GPU. */
#include "job.h"
#include "table.h"

static const char *simd_name(hr_simd simd) {
    return simd == HR_SIMD_AVX512 ? "avx512" : simd == HR_SIMD_AVX2 ? "avx2" : "portable";
}

static label capability_label(const hr_device_info *info) {
    return label_of("%d.%d", info->compute_capability / 10, info->compute_capability % 10);
}

static label driver_label(const hr_device_info *info) {
    return label_of("%d.%d", info->driver_version / 1000, info->driver_version % 1000 / 10);
}

static label engine_label(const hr_device_info *info) {
    return info->decompression_engine ? label_of("decompression engine for chunks up to %s",
                                                 bytes_label(info->longest_chunk_bytes).text)
                                      : label_of("no decompression engine");
}

static void add_row(table *rows, hr_device device, const hr_device_info *info) {
    table_add(rows, "%s", device_label(device).text);
    table_add(rows, "%s", info->name);
    table_add(rows, "%s", bytes_label(info->memory_bytes).text);
    table_add(rows, "%d", info->processors);
    if (device.kind == HR_DEVICE_CPU) {
        table_add(rows, "%s", simd_name(info->simd));
    } else {
        table_add(rows, "compute capability %s, CUDA %s, %s", capability_label(info).text,
                  driver_label(info).text, engine_label(info).text);
    }
}

void device_write_json(json *out, hr_device device, const hr_device_info *info) {
    json_open(out, NULL, '{');
    json_string(out, "device", device_label(device).text);
    json_string(out, "name", info->name);
    json_uint(out, "memory_bytes", info->memory_bytes);
    json_int(out, "processors", info->processors);
    if (device.kind == HR_DEVICE_CPU) {
        json_string(out, "simd", simd_name(info->simd));
    } else {
        json_string(out, "compute_capability", capability_label(info).text);
        json_string(out, "driver_version", driver_label(info).text);
    }
    json_bool(out, "decompression_engine", info->decompression_engine != 0);
    if (info->decompression_engine) {
        json_uint(out, "longest_chunk_bytes", info->longest_chunk_bytes);
    } else {
        json_null(out, "longest_chunk_bytes");
    }
    json_close(out, '}');
}

static void show_device(job *self, hr_device device, table *rows) {
    hr_device_info info = {.struct_size = sizeof info};
    hr_error error;
    if (!job_check(self, NULL, hr_device_describe(device, &info, &error), &error)) {
        return;
    }
    if (self->asked->json) {
        device_write_json(&self->json, device, &info);
    } else {
        add_row(rows, device, &info);
    }
}

void run_devices(job *self) {
    static const char *const headings[] = {"DEVICE",      "NAME",     ">MEMORY",
                                           ">PROCESSORS", "FEATURES", NULL};
    table rows = {.headings = headings};
    if (self->asked->json) {
        json_open(&self->json, "devices", '[');
    }
    hr_error no_gpu = {.message = ""};
    int32_t gpu_count = 0;
    if (self->asked->device_given) {
        show_device(self, self->asked->device, &rows);
    } else {
        show_device(self, (hr_device){HR_DEVICE_CPU, 0}, &rows);
        gpu_count = hr_cuda_device_count(&gpu_count, &no_gpu) == HR_OK ? gpu_count : 0;
    }
    for (int32_t index = 0; index < gpu_count; index++) {
        show_device(self, (hr_device){HR_DEVICE_CUDA, index}, &rows);
    }
    table_finish(&rows);
    if (self->asked->json) {
        json_close(&self->json, ']');
        json_string_or_null(&self->json, "no_gpu_reason", no_gpu.message);
    } else if (no_gpu.message[0] != '\0') {
        (void)printf("\nNo GPU: %s\n", no_gpu.message);
    }
}
