/* Loading a group of a batch's files. Their images go through the loader together, but a gzipped
 * file can only be read from its start, so each of those is one thread's own. */
#include "fits/batch.h"

#include "core/error.h"
#include "core/report.h"
#include "cutouts/cutouts.h"
#include "loader/schedule.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Of the memory limit: for an image that waits in the pipeline, and for a read of its own. */
#define SHARE_OF_IMAGE (16 * (uint64_t)HR_MAX_ROW_BYTES)
#define SHARE_OF_READ (16 * HR_MIB)

typedef struct waiting_image {
    hr_planned_image planned;
    char *name;
} waiting_image;

/* Images that are planned and wait to be loaded. */
typedef struct pipeline {
    hr_batch_reading *read;
    size_t capacity;
    size_t count;
    waiting_image *images;
    hr_job jobs[HR_MOST_WINDOW_JOBS];
    hr_cut_job cuts[HR_MOST_WINDOW_JOBS]; /* used instead, if a section is asked for */
    uint64_t pixels;
} pipeline;

static hr_status add_image(pipeline *self, size_t member, size_t selector, hr_error *error) {
    hr_batch_reading *read = self->read;
    hr_fits *file = read->group[member];
    const hr_hdu *hdu = NULL;
    HR_TRY(hr_batch_find(read, file, selector, &(hr_options){.struct_size = sizeof(hr_options)},
                         &hdu, error));
    waiting_image *image = &self->images[self->count];
    const size_t name_bytes = strlen(file->name) + sizeof ": HDU 9223372036854775807";
    image->name = malloc(name_bytes);
    if (image->name == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    (void)snprintf(image->name, name_bytes, "%s: HDU %" PRId64, file->name, hdu->info.index);
    hr_plan *plan = &image->planned.planner.plan;
    void *out = hr_batch_image(read, selector, read->group_start + member).data;
    self->jobs[self->count] = (hr_job){plan, out};
    self->cuts[self->count++] = (hr_cut_job){plan, hdu->info.tile_shape, (hr_codec)hdu->model.codec,
                                             &image->planned.boxes, out};
    self->pixels += read->stacks[selector].pixels;
    hr_status status = hr_batch_plan(read, file, hdu, NULL, &image->planned, error);
    if (status == HR_OK) {
        status = hr_planner_approach(&image->planned.planner, NULL, error);
    }
    plan->name = image->name;
    return hr_fits_blame(file, hdu->info.index, status, error);
}

static void clear(pipeline *self) {
    for (size_t index = 0; index < self->count; index++) {
        hr_planner_release(&self->images[index].planned.planner);
        free(self->images[index].name);
    }
    self->count = 0;
    self->pixels = 0;
}

static hr_status flush(pipeline *self, hr_error *error) {
    hr_batch_reading *read = self->read;
    hr_batch_step step = {.crew = &read->crew, .pixels = self->pixels};
    const hr_options options = hr_batch_options(read, &step);
    hr_call call = read->call;
    call.progress = options.progress;
    call.progress_data = options.progress_data;
    call.error = error;
    const hr_status status = read->request->how.section != NULL
                                 ? hr_cut_all(&call, self->cuts, self->count, &read->report)
                                 : hr_load_all(&call, self->jobs, self->count, &read->report);
    clear(self);
    return status;
}

/* The crew's only item, so that the crew handles its progress. */
static hr_status run_pipeline(void *shared, size_t item, int32_t worker, hr_error *error) {
    (void)item;
    (void)worker;
    pipeline *self = shared;
    const size_t hdu_count = (size_t)self->read->request->batch.hdu_count;
    for (size_t member = 0; member < hr_batch_group_size(self->read); member++) {
        for (size_t hdu = 0; hdu < hdu_count && !self->read->is_gzipped[member]; hdu++) {
            HR_TRY(self->count == self->capacity ? flush(self, error) : HR_OK);
            HR_TRY(add_image(self, member, hdu, error));
        }
    }
    return flush(self, error);
}

/* The files share out the threads. */
static hr_status verify_file(void *shared, size_t member, int32_t worker, hr_error *error) {
    hr_batch_reading *read = shared;
    hr_fits *file = read->group[member];
    hr_batch_step step = {.crew = &read->crew, .item = member, .worker = worker};
    hr_options options = hr_batch_options(read, &step);
    options.threads =
        (int64_t)hr_max_u64(1, (size_t)read->call.threads / hr_batch_group_size(read));
    const size_t hdu_count = (size_t)read->request->batch.hdu_count;
    for (size_t selector = 0; selector < hdu_count && !read->is_gzipped[member]; selector++) {
        const hr_hdu *hdu = NULL;
        HR_TRY(hr_batch_find(read, file, selector, &options, &hdu, error));
        HR_TRY(hr_fits_verify(read->call.context, file, hdu->info.index, &options, error));
    }
    return HR_OK;
}

static hr_status load_together(hr_batch_reading *read) {
    const size_t files = hr_batch_group_size(read);
    if (read->request->how.verify != 0) {
        HR_TRY(hr_crew_run_each(&read->crew, files, files, verify_file, read));
    }
    const uint64_t images = files * (uint64_t)read->request->batch.hdu_count;
    const uint64_t most = hr_min_u64(read->call.host_limit / SHARE_OF_IMAGE, HR_MOST_WINDOW_JOBS);
    pipeline self = {.read = read, .capacity = hr_max_u64(1, hr_min_u64(images, most))};
    self.images = malloc(self.capacity * sizeof *self.images);
    if (self.images == NULL) {
        return HR_FAIL_MEMORY(read->call.error);
    }
    const hr_status status = hr_crew_run_each(&read->crew, 1, 1, run_pipeline, &self);
    clear(&self);
    free(self.images);
    HR_TRY(status);
    hr_error *error = read->call.error;
    for (size_t member = 0; member < files; member++) {
        const hr_fits *file = read->group[member];
        if (!read->is_gzipped[member]) {
            HR_TRY(hr_fits_blame(file, -1, hr_source_verify(file->source, NULL, error), error));
        }
    }
    return HR_OK;
}

/* Gzipped files, each read by calls of their own, which share the threads and the memory. */
typedef struct lone_files {
    hr_batch_reading *read;
    size_t count;
    size_t members[HR_MOST_GROUP_FILES];
    hr_read_report reports[HR_MOST_GROUP_FILES];
    hr_phase_times times[HR_MOST_GROUP_FILES]; /* by worker */
    uint64_t width;
} lone_files;

/* Workers run side by side, so the phases of the slowest stand for all. */
static void add_phase_times(const lone_files *self, hr_phase_times *sum) {
    const hr_phase_times *slowest = self->times;
    for (const hr_phase_times *each = self->times; each < self->times + self->width; each++) {
        slowest = each->total > slowest->total ? each : slowest;
    }
    sum->reading += slowest->reading;
    sum->transfer += slowest->transfer;
    sum->moving += slowest->moving;
    sum->decoding += slowest->decoding;
    sum->total += slowest->total;
}

static hr_status read_image(lone_files *self, hr_batch_step step, size_t selector,
                            hr_error *error) {
    const hr_batch_reading *read = self->read;
    const size_t member = self->members[step.item];
    hr_options options = hr_batch_options(read, &step);
    if (self->width > 1) {
        options.threads = read->call.threads / (int64_t)self->width;
        options.memory_limit = read->call.host_limit / self->width;
    }
    if (options.phase_times != NULL) {
        options.phase_times = &self->times[step.worker];
        options.phase_times->struct_size = sizeof *self->times;
    }
    const hr_hdu *hdu = NULL;
    HR_TRY(hr_batch_find(read, read->group[member], selector, &options, &hdu, error));
    step.pixels = read->stacks[selector].pixels;
    hr_read_report report = {.struct_size = sizeof report};
    hr_fits_read_options how = read->request->how;
    how.report = &report;
    const hr_view out = hr_batch_image(read, selector, read->group_start + member);
    HR_TRY(hr_fits_read_into(read->call.context, read->group[member], hdu->info.index, &how,
                             &options, &out, error));
    hr_report_add(&self->reports[step.item], &report);
    return HR_OK;
}

static hr_status read_file(void *shared, size_t item, int32_t worker, hr_error *error) {
    lone_files *self = shared;
    hr_batch_reading *read = self->read;
    hr_fits **file = &read->group[self->members[item]];
    hr_batch_step step = {.crew = &read->crew, .item = item, .worker = worker};
    if (*file == NULL) {
        const hr_options options = hr_batch_options(read, &step);
        HR_TRY(hr_batch_open(read, read->group_start + self->members[item], &options, file, error));
    }
    for (int64_t selector = 0; selector < read->request->batch.hdu_count; selector++) {
        HR_TRY(read_image(self, step, (size_t)selector, error));
    }
    hr_fits_close(*file);
    *file = NULL;
    return HR_OK;
}

hr_status hr_batch_load_group(hr_batch_reading *self) {
    lone_files lone = {.read = self};
    for (size_t member = 0; member < hr_batch_group_size(self); member++) {
        lone.members[lone.count] = member;
        lone.count += self->is_gzipped[member];
    }
    if (lone.count < hr_batch_group_size(self)) {
        HR_TRY(load_together(self));
    }
    const uint64_t useful = hr_min_u64(lone.count, (uint64_t)self->call.threads);
    lone.width = hr_max_u64(1, hr_min_u64(useful, self->call.host_limit / SHARE_OF_READ));
    HR_TRY(hr_crew_run_each(&self->crew, lone.count, lone.width, read_file, &lone));
    for (size_t item = 0; item < lone.count; item++) {
        hr_report_add(&self->report, &lone.reports[item]);
    }
    if (self->call.phase_times != NULL) {
        add_phase_times(&lone, self->call.phase_times);
    }
    return HR_OK;
}
