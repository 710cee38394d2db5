#include "ranksum/gpu_piece.h"

#include "core/error.h"
#include "ops/copy.h"
#include "ops/cumsum.h"
#include "ops/sort.h"
#include "ranksum/gpu_work.h"

/* Of a piece's keys or segments, which are numbered in 32 bits. One gene has fewer than 2^31. */
#define MOST_NUMBERED ((uint64_t)1 << 30)
/* Tiles differ in length, so warps that take many drift apart, and no longer share a gene's
 * baseline in the cache. With 8 waves of 256 threads a block, 30 groups against the rest take a
 * third longer. */
#define TILE_WAVES 64
#define TILE_BLOCK_THREADS 64

typedef struct key_kernels {
    const char *baseline;
    const char *segments;
    const char *tiles;
} key_kernels;

static const key_kernels kernels_by_width[] = {
    {"describe_baseline_32", "tally_segments_32", "tally_tiles_32"},
    {"describe_baseline_64", "tally_segments_64", "tally_tiles_64"},
};

typedef struct ranking {
    const hr_gpu_piece *piece;
    hr_compare_params params;
    uint64_t segments;
    uint32_t key_bytes;
    uint64_t key_count;
    size_t zero_bytes;     /* at the start of the tables */
    uint32_t *gene_starts; /* of each gene's keys; only against the rest */
    void *spare_keys;      /* for the sorts, or NULL */
} ranking;

static ranking plan_ranking(const hr_gpu_piece *piece) {
    const hr_rank_job *job = piece->job;
    const hr_key_format *format = &piece->lines->walk.format;
    /* Bins repay being cleared and read once each segment has a few values. */
    const bool has_bins =
        piece->lines->looks_like_counts &&
        hr_cells_entries(&job->matrix) / 2 / job->matrix.genes >= job->design->classes;
    return (ranking){
        .piece = piece,
        .params = {.design = *job->design,
                   .rules = job->rules,
                   .format = *format,
                   .buckets = {piece->first_gene, piece->genes, has_bins ? HR_COUNT_BINS : 1},
                   .tables = {.stride = piece->genes,
                              .first_row = job->tables.first_row,
                              .rows = job->tables.rows}},
        .segments = (uint64_t)piece->genes * job->design->classes,
        .key_bytes = (uint32_t)hr_max_u64(format->bytes, sizeof(uint32_t)),
        .key_count = hr_min_u64(piece->entries, (uint64_t)piece->genes * job->design->members)};
}

static bool is_against_rest(const ranking *self) {
    return self->params.design.reference == HR_NO_CLASS;
}

/* These two give the ranking its parts of `memory`, and return their size. With NULL they only
 * measure. */

static size_t lay_out_tables(ranking *self, char *memory) {
    const hr_rank_job *job = self->piece->job;
    hr_compare_params *params = &self->params;
    hr_buckets *buckets = &params->buckets;
    const uint64_t segments = self->segments;
    const bool sums = hr_tables_need_sums(&job->tables);
    const bool rest = is_against_rest(self);
    size_t used = 0;
    buckets->starts = hr_sort_carve(memory, &used, (segments + 1) * sizeof(uint32_t));
    buckets->bin_counts = hr_sort_carve(
        memory, &used, buckets->bins > 1 ? segments * HR_COUNT_BINS * sizeof(uint32_t) : 0);
    buckets->has_nan = hr_sort_carve(memory, &used, buckets->genes);
    params->baselines = hr_sort_carve(memory, &used, buckets->genes * sizeof(hr_baseline));
    params->tile_count = hr_sort_carve(memory, &used, sizeof(uint32_t));
    self->zero_bytes = used;
    self->gene_starts =
        hr_sort_carve(memory, &used, rest ? (buckets->genes + 1ULL) * sizeof(uint32_t) : 0);
    params->ranks = hr_sort_carve(memory, &used, segments * sizeof(hr_segment_ranks));
    params->ties = hr_sort_carve(
        memory, &used, job->rules.corrects_ties && !rest ? segments * sizeof(hr_tie_sum) : 0);
    params->sums = hr_sort_carve(memory, &used, sums ? segments * sizeof(hr_segment_sum) : 0);
    params->rest_sums = hr_sort_carve(memory, &used, sums && rest ? segments * sizeof(double) : 0);
    const uint64_t table_bytes = (uint64_t)job->tables.rows * buckets->genes * sizeof(double);
    for (int output = 0; output < HR_OUTPUTS; output++) {
        params->tables.of[output] =
            hr_sort_carve(memory, &used, job->tables.of[output] != NULL ? table_bytes : 0);
    }
    return used;
}

static uint64_t most_tiles(const ranking *self) {
    return hr_min_u64(self->segments, self->key_count / HR_THREAD_KEYS) +
           self->key_count / HR_TILE_KEYS;
}

/* NULL if too little is left. Parts are aligned only to a key, as sorts allow: any more would spoil
 * the exact fit of two in float32 with 32-bit indices. */
static void *take_from(hr_gpu_block *block, uint64_t bytes) {
    if (block->memory == NULL || bytes > block->bytes) {
        return NULL;
    }
    block->memory += bytes;
    block->bytes -= bytes;
    return block->memory - bytes;
}

static size_t lay_out_keys(ranking *self, char *memory) {
    hr_compare_params *params = &self->params;
    const uint64_t bytes = self->key_count * self->key_bytes;
    size_t used = 0;
    params->buckets.keys = hr_sort_carve(memory, &used, bytes);
    hr_gpu_block spent = self->piece->spent;
    self->spare_keys = take_from(&spent, bytes);
    params->baseline_keys = params->buckets.keys;
    if (is_against_rest(self)) {
        const void *reused = take_from(&spent, bytes);
        params->baseline_keys = reused != NULL ? reused : hr_sort_carve(memory, &used, bytes);
    }
    params->tiles = hr_sort_carve(memory, &used, most_tiles(self) * sizeof(hr_key_tile));
    return used;
}

uint64_t hr_gpu_piece_bytes(const hr_call *call, const hr_gpu_piece *piece) {
    ranking self = plan_ranking(piece);
    if (piece->genes > 1 && hr_max_u64(self.key_count, self.segments) > MOST_NUMBERED) {
        return UINT64_MAX;
    }
    return lay_out_tables(&self, NULL) + lay_out_keys(&self, NULL) +
           hr_sort_cuda_most_bytes(call, self.key_bytes, 0, self.key_count, self.segments);
}

static hr_status pass_over_lines(const hr_call *call, const ranking *self) {
    const hr_gpu_piece *piece = self->piece;
    return hr_lines_bucket(call, piece->lines, piece->job->design, &self->params.buckets,
                           piece->entries);
}

/* Leaves in starts[segment + 1] where the segment starts. */
static hr_status count_keys(const hr_call *call, ranking *self) {
    uint32_t *counts = self->params.buckets.starts + 1;
    const int64_t extent = (int64_t)self->segments;
    const hr_view view = {counts, call->context->device, HR_UINT32, 1, &extent, NULL};
    const hr_cumsum_options exclusive = {.struct_size = sizeof exclusive, .exclusive = 1};
    uint32_t last[2];
    HR_TRY(pass_over_lines(call, self));
    HR_TRY(hr_work_download(call, &last[0], counts + extent - 1, sizeof *last));
    HR_TRY(hr_cumsum_view(call, &view, &view, &exclusive));
    HR_TRY(hr_work_download(call, &last[1], counts + extent - 1, sizeof *last));
    self->key_count = last[0] + last[1];
    return HR_OK;
}

static hr_status sort_keys(const hr_call *call, const ranking *self, const void *to,
                           const uint32_t *starts, uint64_t segments) {
    const hr_sort_job job = {.dtype = self->key_bytes == sizeof(uint32_t) ? HR_UINT32 : HR_UINT64,
                             .count = self->key_count,
                             .keys = self->params.buckets.keys,
                             .sorted_keys = (void *)to,
                             .segments = {starts, segments, HR_UINT32, false},
                             .lent_keys = self->spare_keys};
    return hr_sort_dense(call, &job);
}

static hr_status sort_genes(const hr_call *call, const ranking *self) {
    const hr_buckets *buckets = &self->params.buckets;
    const int64_t extent = (int64_t)buckets->genes + 1;
    const int64_t stride = self->params.design.classes;
    const hr_view spread = {buckets->starts, call->context->device, HR_UINT32, 1, &extent, &stride};
    const hr_view dense = {self->gene_starts, spread.device, HR_UINT32, 1, &extent, NULL};
    HR_TRY(hr_copy_view(call, &spread, &dense));
    return sort_keys(call, self, self->params.baseline_keys, self->gene_starts, buckets->genes);
}

static hr_status queue_results(const hr_call *call, const ranking *self) {
    const hr_compare_params *params = &self->params;
    const hr_buckets *buckets = &params->buckets;
    if (self->key_count != 0) {
        HR_TRY(pass_over_lines(call, self));
        HR_TRY(is_against_rest(self) ? sort_genes(call, self) : HR_OK);
        HR_TRY(sort_keys(call, self, buckets->keys, buckets->starts, self->segments));
    }
    const key_kernels *kernels = &kernels_by_width[self->key_bytes == sizeof(uint64_t)];
    const uint64_t resident = hr_work_resident_threads(call);
    HR_TRY(hr_work_launch(call, "baseline", kernels->baseline,
                          (uint64_t)buckets->genes * HR_BASELINE_THREADS, HR_BASELINE_THREADS,
                          params));
    HR_TRY(hr_work_launch(call, "compare", kernels->segments, self->segments, HR_RANK_THREADS,
                          params));
    HR_TRY(hr_work_launch(call, "compare", kernels->tiles,
                          hr_min_u64(most_tiles(self) * HR_TILE_THREADS, resident * TILE_WAVES),
                          TILE_BLOCK_THREADS, params));
    HR_TRY(hr_work_launch(call, "store", "sum_rests", params->rest_sums ? buckets->genes : 0,
                          HR_REST_THREADS, params));
    return hr_work_launch(call, "store", "store_results", self->segments, HR_RANK_THREADS, params);
}

static hr_status download_results(const hr_call *call, const ranking *self) {
    const hr_tables *tables = &self->piece->job->tables;
    const hr_buckets *buckets = &self->params.buckets;
    const int64_t shape[] = {tables->rows, buckets->genes};
    const int64_t strides[] = {(int64_t)tables->stride, 1};
    for (int output = 0; output < HR_OUTPUTS; output++) {
        if (self->params.tables.of[output] != NULL) {
            const hr_view from = {
                self->params.tables.of[output], call->context->device, HR_FLOAT64, 2, shape, NULL};
            const hr_view to = {tables->of[output] + buckets->first_gene,
                                {HR_DEVICE_CPU, 0},
                                HR_FLOAT64,
                                2,
                                shape,
                                strides};
            HR_TRY(hr_copy_view(call, &from, &to));
        }
    }
    return hr_work_download(call, tables->has_nan + buckets->first_gene, buckets->has_nan,
                            buckets->genes);
}

static hr_status rank_in(const hr_call *call, ranking *self, char *tables) {
    (void)lay_out_tables(self, tables);
    HR_TRY(hr_work_clear(call, tables, self->zero_bytes));
    if (self->segments == 0) {
        return download_results(call, self);
    }
    HR_TRY(count_keys(call, self));
    const size_t bytes = lay_out_keys(self, NULL);
    void *keys = NULL;
    HR_TRY(hr_call_allocate(call, bytes, &keys));
    (void)lay_out_keys(self, keys);
    const hr_status status = queue_results(call, self);
    hr_call_release(call, keys, bytes);
    HR_TRY(status);
    return download_results(call, self);
}

hr_status hr_gpu_piece_rank(const hr_call *call, const hr_gpu_piece *piece) {
    ranking self = plan_ranking(piece);
    const size_t bytes = lay_out_tables(&self, NULL);
    void *tables = NULL;
    HR_TRY(hr_call_allocate(call, bytes, &tables));
    const hr_status status = rank_in(call, &self, tables);
    hr_call_release(call, tables, bytes);
    return status;
}
