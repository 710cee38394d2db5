/* The files of a benchmark, and the calls that read them. */
#include "bench.h"
#include "walk.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A call takes no more files once its pixels would pass this, so a folder may be of any size. */
static const uint64_t most_call_bytes = (uint64_t)1 << 30;

/* Sets the file's size, and in a replay takes its contents. Leaves the cause in errno. */
static bool take_bytes(const arguments *asked, bench_file *file) {
    struct stat status;
    if (stat(file->input.path, &status) != 0) {
        return false;
    }
    file->file_bytes = (uint64_t)status.st_size;
    if (asked->replay == REPLAY_NONE) {
        return true;
    }
    FILE *stream = fopen(file->input.path, "rb");
    if (stream == NULL) {
        return false;
    }
    void *contents = or_exit(malloc(file->file_bytes + 1));
    file->input.bytes = contents;
    file->input.size = fread(contents, 1, file->file_bytes, stream);
    const bool failed = ferror(stream) != 0;
    return fclose(stream) == 0 && !failed;
}

static void describe_images(bench_file *file, const input *opened) {
    file->is_hdf5 = opened->hdf5 != NULL;
    file->image_count = opened->part_count;
    file->hdus = zeroed(opened->part_count, sizeof *file->hdus);
    file->datasets = (char **)zeroed(opened->part_count, sizeof *file->datasets);
    size_t length = 0;
    FILE *forms = or_exit(open_memstream(&file->forms, &length));
    for (size_t index = 0; index < opened->part_count; index++) {
        const part *image = &opened->parts[index];
        uint64_t bytes = hr_dtype_size(image->dtype);
        for (int32_t axis = 0; axis < image->ndim; axis++) {
            bytes *= (uint64_t)image->shape[axis];
        }
        file->decoded_bytes += bytes;
        (void)fprintf(forms, "%s %s;", part_label(image).text, part_form(image).text);
        if (file->is_hdf5) {
            file->datasets[index] = or_exit(strdup(image->dataset->path));
        } else {
            file->hdus[index].index = image->hdu->index;
        }
    }
    (void)or_exit(fclose(forms) == 0 ? file->forms : NULL);
}

static void free_file(const bench_file *file) {
    for (size_t index = 0; index < file->image_count; index++) {
        free(file->datasets[index]);
    }
    free((void *)file->datasets);
    free(file->hdus);
    free(file->forms);
    free((void *)file->input.path);
    free((void *)file->input.bytes);
}

static void add_file(job *self, workload *load, const input *opened) {
    bench_file file = {.input.path = or_exit(strdup(opened->path))};
    if (!take_bytes(self->asked, &file)) {
        job_fail(self, opened->path, "%s: %s", opened->path, strerror(errno));
        free_file(&file);
        return;
    }
    describe_images(&file, opened);
    load->files = with_room(load->files, load->file_count, sizeof file);
    load->files[load->file_count++] = file;
    load->image_count += file.image_count;
    load->file_bytes += file.file_bytes;
    load->decoded_bytes += file.decoded_bytes;
}

static void add_files(job *self, workload *load, char *const *operands, size_t count) {
    for (walk files = walk_start(self, operands, count); walk_next(&files);) {
        input opened = walk_open(&files, EVERY_IMAGE);
        if (opened.part_count > 0) {
            add_file(self, load, &opened);
        }
        input_close(&opened);
    }
}

static bool joins(const bench_call *call, const bench_file *file) {
    return !file->is_hdf5 && strcmp(file->forms, call->first->forms) == 0 &&
           call->decoded_bytes + file->decoded_bytes <= most_call_bytes;
}

workload workload_gather(job *self) {
    const arguments *asked = self->asked;
    workload load = {0};
    add_files(self, &load, asked->files, asked->file_count);
    add_files(self, &load, asked->folders, asked->folder_count);
    load.calls = zeroed(load.file_count, sizeof *load.calls);
    for (size_t index = 0; index < load.file_count; index++) {
        const bench_file *file = &load.files[index];
        if (index == 0 || !joins(&load.calls[load.call_count - 1], file)) {
            load.calls[load.call_count++].first = file;
        }
        bench_call *call = &load.calls[load.call_count - 1];
        call->inputs = with_room(call->inputs, call->file_count, sizeof *call->inputs);
        call->inputs[call->file_count++] = file->input;
        call->decoded_bytes += file->decoded_bytes;
    }
    return load;
}

void workload_free(workload *load) {
    for (size_t index = 0; index < load->file_count; index++) {
        free_file(&load->files[index]);
        free(load->calls[index].inputs);
    }
    free(load->files);
    free(load->calls);
}
