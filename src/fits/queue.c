/* Reading files ahead of the caller, on a thread of the queue's own. */
#include "fits/batch.h"

#include "core/error.h"
#include "core/poll.h"
#include "core/sized.h"
#include "cuda/staging.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct entry {
    struct entry *next;
    hr_fits_input input; /* whose path lies behind the images */
    hr_status status;
    hr_error error;
    hr_read_report report;
    hr_array *images[];
} entry;

struct hr_fits_queue {
    hr_batch_request request;
    hr_lane *lane; /* the stream of the reads, unless the caller chose one */
    pid_t owner;
    pthread_t thread;
    atomic_bool stopping;
    pthread_mutex_t lock; /* guards the list */
    pthread_cond_t changed;
    entry *oldest;
    entry *unread; /* this one and all after it */
    entry *newest;
};

static size_t image_count(const hr_fits_queue *queue) {
    return (size_t)queue->request.batch.hdu_count;
}

static int is_stopping(void *queue, uint64_t done, uint64_t total) {
    (void)done;
    (void)total;
    return atomic_load(&((hr_fits_queue *)queue)->stopping);
}

static void read_entry(hr_fits_queue *queue, entry *next) {
    hr_batch_request request = queue->request;
    request.batch.files = &next->input;
    request.how.report = &next->report;
    request.options.phase_times = NULL; /* the caller could not tell when to read them */
    request.options.progress = is_stopping;
    request.options.progress_data = queue;
    next->status = hr_batch_run(&request, NULL, next->images, &next->error);
}

/* Nothing else touches the list once the queue is stopping. */
static void free_unpopped_images(const hr_fits_queue *queue, const hr_call *call) {
    for (const entry *left = queue->oldest; left != NULL; left = left->next) {
        for (size_t image = 0; image < image_count(queue); image++) {
            hr_call_free_array(call, left->images[image]);
        }
    }
    if (queue->lane != NULL) {
        const hr_status ignored = hr_gpu_wait(call->context->gpu, call->stream, NULL);
        (void)ignored;
    }
}

/* The thread stays in the device from before its first read, so that it can always free what it has
 * read. Entering only for that might fail. */
static void *serve(void *opaque) {
    hr_fits_queue *queue = opaque;
    hr_call stay;
    bool has_entered = false;
    pthread_mutex_lock(&queue->lock);
    while (!atomic_load(&queue->stopping)) {
        entry *next = queue->unread;
        if (next == NULL) {
            pthread_cond_wait(&queue->changed, &queue->lock);
            continue;
        }
        pthread_mutex_unlock(&queue->lock);
        if (!has_entered) {
            next->status =
                hr_call_begin(&stay, queue->request.context, &queue->request.options, &next->error);
            has_entered = next->status == HR_OK;
        }
        if (has_entered) {
            read_entry(queue, next);
        }
        pthread_mutex_lock(&queue->lock);
        queue->unread = next->next;
        pthread_cond_broadcast(&queue->changed);
    }
    pthread_mutex_unlock(&queue->lock);
    if (has_entered) {
        free_unpopped_images(queue, &stay);
        hr_call_end(&stay);
    }
    return NULL;
}

/* Beginning a call also checks the options. */
static hr_status take_stream(hr_fits_queue *queue, hr_error *error) {
    hr_batch_request *request = &queue->request;
    hr_call call;
    HR_TRY(hr_call_begin(&call, request->context, &request->options, error));
    const hr_status status = call.context->gpu != NULL && call.stream == NULL
                                 ? hr_lane_take(call.context->gpu, &queue->lane, error)
                                 : HR_OK;
    hr_call_end(&call);
    if (queue->lane != NULL) {
        request->options.stream = queue->lane->stream;
    }
    return status;
}

static hr_status start(hr_fits_queue *queue, hr_error *error) {
    HR_TRY(take_stream(queue, error));
    queue->owner = getpid();
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    if (!hr_thread_start(&queue->thread, serve, queue)) {
        hr_lane_return(queue->request.context->gpu, queue->lane);
        return HR_FAIL(error, HR_ERROR_MEMORY, "cannot start a thread");
    }
    return HR_OK;
}

hr_status hr_fits_queue_create(hr_context *context, const hr_fits_selector *hdus, int64_t hdu_count,
                               const hr_fits_read_options *read_options, const hr_options *options,
                               hr_fits_queue **queue, hr_error *error) {
    HR_REQUIRE(queue, error);
    *queue = NULL;
    hr_fits_queue *made = calloc(1, sizeof *made);
    if (made == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    const hr_fits_batch batch = {
        .struct_size = sizeof batch, .file_count = 1, .hdus = hdus, .hdu_count = hdu_count};
    hr_status status =
        hr_batch_request_init(&made->request, context, &batch, read_options, options, error);
    made->request.unstacked = true;
    if (status == HR_OK) {
        status = start(made, error);
    }
    if (status != HR_OK) {
        free(made);
        return status;
    }
    *queue = made;
    return HR_OK;
}

static hr_status check_queue(const hr_fits_queue *queue, hr_error *error) {
    HR_REQUIRE(queue, error);
    return queue->owner == getpid()
               ? HR_OK
               : HR_FAIL(error, HR_ERROR_ARGUMENT,
                         "the files are being read by another process: start anew after a fork");
}

hr_status hr_fits_queue_push(hr_fits_queue *queue, const hr_fits_input *file, hr_error *error) {
    HR_TRY(check_queue(queue, error));
    HR_REQUIRE(file, error);
    const size_t path_bytes = file->path != NULL ? strlen(file->path) + 1 : 0;
    entry *made = calloc(1, sizeof *made + image_count(queue) * sizeof(hr_array *) + path_bytes);
    if (made == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    made->input = *file;
    made->report.struct_size = sizeof made->report;
    if (file->path != NULL) {
        made->input.path =
            memcpy((void *)&made->images[image_count(queue)], file->path, path_bytes);
    }
    pthread_mutex_lock(&queue->lock);
    *(queue->oldest == NULL ? &queue->oldest : &queue->newest->next) = made;
    queue->newest = made;
    queue->unread = queue->unread != NULL ? queue->unread : made;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    return HR_OK;
}

/* Takes the oldest entry out of the list, or gives NULL if it is not read within a short time. */
static entry *take_oldest(hr_fits_queue *queue) {
    const struct timespec until = hr_next_report_time();
    pthread_mutex_lock(&queue->lock);
    while (queue->oldest == queue->unread &&
           pthread_cond_timedwait(&queue->changed, &queue->lock, &until) == 0) {
    }
    entry *taken = queue->oldest != queue->unread ? queue->oldest : NULL;
    if (taken != NULL) {
        queue->oldest = taken->next;
    }
    pthread_mutex_unlock(&queue->lock);
    return taken;
}

hr_status hr_fits_queue_pop(hr_fits_queue *queue, const hr_options *options, hr_array **images,
                            hr_error *error) {
    HR_TRY(check_queue(queue, error));
    HR_REQUIRE(images, error);
    const size_t image_bytes = image_count(queue) * sizeof(hr_array *);
    memset((void *)images, 0, image_bytes);
    hr_options chosen;
    HR_TRY(hr_sized_import(&chosen, sizeof chosen, options, "hr_options", error));
    if (queue->oldest == NULL) {
        return HR_FAIL(error, HR_ERROR_NOT_FOUND, "the queue is empty");
    }
    const hr_watch watch = {.progress = chosen.progress, .progress_data = chosen.progress_data};
    entry *taken = NULL;
    while ((taken = take_oldest(queue)) == NULL) {
        HR_TRY(hr_watch_tell(&watch, 0, 1, error));
    }
    const hr_status status = taken->status;
    memcpy((void *)images, (void *)taken->images, image_bytes);
    if (status != HR_OK && error != NULL) {
        *error = taken->error;
    } else if (status == HR_OK && queue->request.how.report != NULL) {
        hr_sized_export(queue->request.how.report, &taken->report, sizeof taken->report);
    }
    free(taken);
    return status;
}

/* In a forked child the thread is gone, and may have left anything half done. */
void hr_fits_queue_destroy(hr_fits_queue *queue) {
    if (check_queue(queue, NULL) != HR_OK) {
        return;
    }
    pthread_mutex_lock(&queue->lock);
    atomic_store(&queue->stopping, true);
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    pthread_join(queue->thread, NULL);
    while (queue->oldest != NULL) {
        entry *left = queue->oldest;
        queue->oldest = left->next;
        free(left);
    }
    hr_lane_return(queue->request.context->gpu, queue->lane);
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}
