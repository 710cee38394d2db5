#include "ranksum/rows.h"

#include "context/tasks.h"
#include "core/error.h"
#include "ops/sort.h"

#include <stdlib.h>
#include <string.h>

/* A worker's own buffers, for each gene. */
#define BUFFER_BYTES (2 * sizeof(double) + sizeof(uint32_t))
#define SORT_BYTES 32 /* the most that hr_sort_cpu adds on one thread */

typedef struct buffers {
    double *keys;
    double *adjusted;
    uint32_t *order;
} buffers;

typedef struct finishing {
    const hr_call *call;
    const hr_rows_job *job;
    uint64_t genes;
    uint64_t clean_genes;
    uint32_t *clean_first; /* the genes without NaN, and then the others */
    char *memory;
    size_t worker_bytes;
    atomic_bool lacks_memory;
} finishing;

/* Sorts the keys of the clean genes, stably, and puts all genes in that order. */
static bool sort_genes(const finishing *self, const buffers *own, bool descending) {
    hr_call alone = hr_call_quietly(self->call);
    alone.threads = 1;
    alone.memory_limit = 0;
    alone.error = NULL;
    memcpy(own->order, self->clean_first, self->genes * sizeof *own->order);
    const hr_sort_job sort = {.dtype = HR_FLOAT64,
                              .descending = descending,
                              .count = self->clean_genes,
                              .keys = own->keys,
                              .sorted_keys = own->keys,
                              .value_bytes = sizeof *own->order,
                              .values = self->clean_first,
                              .sorted_values = own->order};
    return hr_sort_cpu(&alone, &sort) == HR_OK;
}

/* `adjusted` may be `p`. */
static bool adjust(const finishing *self, const buffers *own, const double *p, double *adjusted) {
    const double tests = (double)self->clean_genes;
    if (self->job->correction == HR_CORRECTION_BONFERRONI) {
        for (uint64_t gene = 0; gene < self->genes; gene++) {
            adjusted[gene] = p[gene] * tests > 1 ? 1 : p[gene] * tests;
        }
        return true;
    }
    for (uint64_t i = 0; i < self->clean_genes; i++) {
        own->keys[i] = p[self->clean_first[i]];
    }
    if (!sort_genes(self, own, false)) {
        return false;
    }
    double least = 1;
    for (uint64_t rank = self->clean_genes; rank > 0; rank--) {
        const double bound = own->keys[rank - 1] * tests / (double)(int64_t)rank;
        least = bound < least ? bound : least;
        adjusted[own->order[rank - 1]] = least;
    }
    for (uint64_t i = self->clean_genes; i < self->genes; i++) {
        adjusted[self->clean_first[i]] = NAN;
    }
    return true;
}

/* Through the keys, since `to` may be `from`. */
static void gather(const buffers *own, const double *from, uint64_t count, double *to) {
    for (uint64_t i = 0; i < count; i++) {
        own->keys[i] = from[own->order[i]];
    }
    memcpy(to, own->keys, count * sizeof *to);
}

static bool order_row(const finishing *self, const buffers *own, uint64_t row) {
    const hr_rows_job *job = self->job;
    const double *z = job->tables.of[HR_OUTPUT_Z] + row * self->genes;
    for (uint64_t i = 0; i < self->clean_genes; i++) {
        own->keys[i] = job->by_magnitude ? fabs(z[self->clean_first[i]]) : z[self->clean_first[i]];
    }
    if (!sort_genes(self, own, !job->is_ascending)) {
        return false;
    }
    for (int output = 0; output < HR_OUTPUTS; output++) {
        if (job->results[output] != NULL) {
            gather(own, job->tables.of[output] + row * self->genes, job->width,
                   job->results[output] + row * job->width);
        }
    }
    if (job->p_adjusted != NULL) {
        gather(own, own->adjusted, job->width, job->p_adjusted + row * job->width);
    }
    if (job->gene != NULL) {
        memcpy(job->gene + row * job->width, own->order, job->width * sizeof *job->gene);
    }
    return true;
}

static bool finish_row(void *shared, uint64_t row, int32_t worker) {
    finishing *self = shared;
    const hr_rows_job *job = self->job;
    double *memory = (double *)(self->memory + (size_t)worker * self->worker_bytes);
    const buffers own = {memory, memory + self->genes, (uint32_t *)(memory + 2 * self->genes)};
    const bool succeeded =
        (job->p_adjusted == NULL ||
         adjust(self, &own, job->tables.of[HR_OUTPUT_P] + row * self->genes,
                job->orders ? own.adjusted : job->p_adjusted + row * self->genes)) &&
        (!job->orders || order_row(self, &own, row));
    if (!succeeded) {
        atomic_store(&self->lacks_memory, true);
    }
    return succeeded;
}

static void list_genes(finishing *self) {
    uint64_t listed = 0;
    for (uint8_t has_nan = 0; has_nan <= 1; has_nan++) {
        self->clean_genes = listed;
        for (uint32_t gene = 0; gene < self->genes; gene++) {
            if (self->job->tables.has_nan[gene] == has_nan) {
                self->clean_first[listed++] = gene;
            }
        }
    }
}

hr_rows_job hr_rows_job_of(const hr_ranksum_options *options, uint64_t genes) {
    return (hr_rows_job){
        .correction = options->correction,
        .orders = options->top != 0,
        .by_magnitude = options->top_by_magnitude != 0,
        .is_ascending = options->alternative == HR_ALTERNATIVE_LESS && !options->top_by_magnitude,
        .width = options->top != 0 ? hr_min_u64((uint64_t)options->top, genes) : genes};
}

static uint64_t buffer_bytes(uint64_t genes) {
    return hr_round_up(genes * BUFFER_BYTES, 64);
}

uint64_t hr_finishing_bytes(uint64_t genes) {
    return buffer_bytes(genes) + genes * (SORT_BYTES + sizeof(uint32_t));
}

hr_status hr_finish_rows(const hr_call *call, const hr_rows_job *job) {
    if (job->p_adjusted == NULL && !job->orders) {
        return hr_call_progress(call, 1, 1, call->error);
    }
    const uint64_t genes = job->tables.stride;
    finishing self = {.call = call, .job = job, .genes = genes};
    self.worker_bytes = buffer_bytes(genes);
    const uint64_t list_bytes = genes * sizeof *self.clean_first;
    const uint64_t each_worker = hr_finishing_bytes(genes) - list_bytes;
    hr_call team = *call;
    team.threads = (int32_t)hr_min_u64((uint64_t)hr_tasks_width(call, job->tables.rows),
                                       (call->host_limit - list_bytes) / each_worker);
    const size_t team_bytes = (size_t)team.threads * self.worker_bytes;
    void *memory = NULL;
    HR_TRY(hr_call_allocate_host(call, team_bytes + list_bytes, &memory));
    self.memory = memory;
    self.clean_first = (uint32_t *)(self.memory + team_bytes);
    list_genes(&self);
    const hr_status status = hr_tasks_run(&team, job->tables.rows, finish_row, &self);
    free(memory);
    return atomic_load(&self.lacks_memory) ? HR_FAIL_MEMORY(call->error) : status;
}
