#include "loader/crew.h"

#include "core/error.h"
#include "core/poll.h"

#include <inttypes.h>

void hr_crew_init(hr_crew *crew, const hr_call *call, uint64_t total_pixels) {
    *crew = (hr_crew){.call = call, .total_pixels = total_pixels};
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->changed, NULL);
}

void hr_crew_destroy(hr_crew *crew) {
    pthread_cond_destroy(&crew->changed);
    pthread_mutex_destroy(&crew->lock);
}

hr_status hr_crew_run(hr_crew *crew, size_t item_count, uint64_t width, hr_worker_fn work,
                      void *shared) {
    if (item_count == 0) {
        return HR_OK;
    }
    crew->item_count = item_count;
    atomic_store(&crew->next_item, 0);
    atomic_store(&crew->abandon_from, SIZE_MAX);
    width = hr_min_u64(hr_min_u64(width, item_count), (uint64_t)crew->call->threads);
    hr_threads_run(crew->call->context->threads, (int32_t)width, work, shared);
    if (crew->failure.status != HR_OK && crew->call->error != NULL) {
        *crew->call->error = crew->failure;
    }
    return crew->failure.status;
}

typedef struct item_work {
    hr_crew *crew;
    hr_item_fn work;
    void *shared;
} item_work;

static void work_on_items(void *shared, int32_t worker) {
    const item_work *self = shared;
    for (size_t item = hr_crew_claim(self->crew, 1); hr_crew_wants(self->crew, item);
         item = hr_crew_claim(self->crew, 1)) {
        hr_error error;
        if (self->work(self->shared, item, worker, &error) != HR_OK) {
            hr_crew_fail(self->crew, item, &error);
        }
    }
}

hr_status hr_crew_run_each(hr_crew *crew, size_t item_count, uint64_t width, hr_item_fn work,
                           void *shared) {
    return hr_crew_run(crew, item_count, width, work_on_items, &(item_work){crew, work, shared});
}

size_t hr_crew_claim(hr_crew *crew, size_t count) {
    return atomic_fetch_add(&crew->next_item, count);
}

bool hr_crew_claim_below(hr_crew *crew, size_t limit, size_t *item) {
    *item = atomic_load(&crew->next_item);
    while (*item < limit && !atomic_compare_exchange_weak(&crew->next_item, item, *item + 1)) {
    }
    return *item < limit && hr_crew_wants(crew, *item);
}

bool hr_crew_wants(hr_crew *crew, size_t item) {
    return item < crew->item_count && item < atomic_load(&crew->abandon_from);
}

void hr_crew_fail(hr_crew *crew, size_t item, const hr_error *error) {
    pthread_mutex_lock(&crew->lock);
    if (item < atomic_load(&crew->abandon_from)) {
        atomic_store(&crew->abandon_from, item);
        crew->failure = *error;
    }
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
}

void hr_crew_fail_for_memory(hr_crew *crew) {
    hr_error error;
    (void)HR_FAIL_MEMORY(&error);
    hr_crew_fail(crew, 0, &error);
}

void hr_crew_progress(hr_crew *crew, int32_t worker, uint64_t pixels) {
    const uint64_t done = atomic_fetch_add(&crew->done_pixels, pixels) + pixels;
    hr_error error;
    if (worker == 0 && hr_crew_wants(crew, 0) &&
        hr_call_progress(crew->call, done, crew->total_pixels, &error) != HR_OK) {
        hr_crew_fail(crew, 0, &error);
    }
}

static bool must_wait(hr_crew *crew, size_t item, atomic_size_t *counter, size_t value) {
    return atomic_load(counter) < value && hr_crew_wants(crew, item);
}

bool hr_crew_await(hr_crew *crew, size_t item, atomic_size_t *counter, size_t value) {
    for (hr_poll poll = {0}; must_wait(crew, item, counter, value) && hr_poll_again(&poll);) {
    }
    if (must_wait(crew, item, counter, value)) {
        pthread_mutex_lock(&crew->lock);
        atomic_fetch_add(&crew->sleepers, 1);
        while (must_wait(crew, item, counter, value)) {
            pthread_cond_wait(&crew->changed, &crew->lock);
        }
        atomic_fetch_sub(&crew->sleepers, 1);
        pthread_mutex_unlock(&crew->lock);
    }
    return hr_crew_wants(crew, item);
}

void hr_crew_raise(hr_crew *crew, atomic_size_t *counter) {
    atomic_fetch_add(counter, 1);
    if (atomic_load(&crew->sleepers) > 0) {
        pthread_mutex_lock(&crew->lock);
        pthread_cond_broadcast(&crew->changed);
        pthread_mutex_unlock(&crew->lock);
    }
}

void hr_name_image(const hr_plan *plan, hr_error *error) {
    if (plan->name != NULL) {
        hr_error_prefix(error, "%s", plan->name);
    }
}

void hr_name_tile(const hr_plan *plan, uint64_t index, hr_error *error) {
    if (plan->name_tile != NULL) {
        plan->name_tile(plan->planner, index, error);
    } else if (plan->tiled) {
        hr_error_prefix(error, "tile %" PRIu64, index);
    }
    hr_name_image(plan, error);
}

hr_status hr_fail_tile(const hr_plan *plan, uint64_t index, hr_fault fault, hr_error *error) {
    hr_error_set(error, HR_ERROR_FORMAT, "%s", hr_fault_text(fault));
    hr_name_tile(plan, index, error);
    return HR_ERROR_FORMAT;
}
