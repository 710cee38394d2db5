#include "ranksum/gpu_lines.h"

#include "core/error.h"
#include "ops/result.h"
#include "ops/sort.h"
#include "ranksum/gpu_work.h"
#include "ranksum/matrix.h"
#include "ranksum/rank.h"

#include <stdlib.h>

enum {
    /* A team is as large as leaves each thread this many entries, to repay finding the line. */
    THREAD_ENTRIES = 8,
    LEAST_WAVES = 4, /* of resident threads, for a launch to fill the GPU */
    MOST_WALK_BLOCKS = 1 << 30,
    LINE_SORT_BYTES = 32 /* of each line in a sorted copy: its offset, and its place in a list */
};

static uint64_t entries_of(const hr_cells *matrix, uint32_t first_line, uint32_t end_line) {
    return matrix->offsets[end_line] - matrix->offsets[first_line];
}

/* `walk` lies in `params`. Lines are cut into parts only if there are too few to fill the GPU. */
static hr_status launch_walk(const hr_call *call, const char *kernel, hr_walk *walk,
                             uint64_t entries, const void *params) {
    if (walk->lines == 0) {
        return HR_OK;
    }
    const uint64_t useful = hr_divide_up(entries / walk->lines + 1, THREAD_ENTRIES);
    for (walk->team_bits = 0; 1U << walk->team_bits < hr_min_u64(useful, HR_RANK_THREADS);) {
        walk->team_bits++;
    }
    const uint64_t threads = (uint64_t)walk->lines << walk->team_bits;
    const uint64_t resident = hr_work_resident_threads(call);
    walk->parts = (uint32_t)hr_min_u64(hr_divide_up(useful, HR_RANK_THREADS),
                                       hr_divide_up(LEAST_WAVES * resident, threads));
    return hr_work_launch(
        call, "bucket", kernel,
        hr_min_u64(threads * walk->parts, (uint64_t)MOST_WALK_BLOCKS * HR_RANK_THREADS),
        HR_RANK_THREADS, params);
}

/* The scratch holds the findings, and then each gene's entries if those are wanted. */
static hr_status survey_with(const hr_call *call, const hr_lines *lines, hr_findings *scratch,
                             uint64_t count_bytes, hr_findings *findings, uint64_t *gene_entries) {
    const hr_cells *matrix = &lines->matrix;
    const bool is_sparse = matrix->format != HR_MATRIX_DENSE;
    hr_survey_params params = {lines->walk, is_sparse ? matrix->offsets[0] : 0,
                               hr_cells_entries(&lines->matrix), scratch,
                               gene_entries != NULL ? (uint64_t *)(scratch + 1) : NULL};
    HR_TRY(hr_work_clear(call, scratch, sizeof *scratch + count_bytes));
    if (is_sparse) {
        HR_TRY(launch_walk(call, "survey_indices", &params.walk, params.stored_count, &params));
    }
    HR_TRY(hr_work_launch(call, "bucket", "sample_values",
                          hr_min_u64(params.stored_count, HR_SAMPLED_VALUES), HR_RANK_THREADS,
                          &params));
    HR_TRY(hr_work_download(call, gene_entries, params.gene_entries, count_bytes));
    return hr_work_download(call, findings, scratch, sizeof *scratch);
}

static hr_status survey(const hr_call *call, const hr_lines *lines, hr_findings *findings,
                        uint64_t *gene_entries) {
    const uint64_t count_bytes = gene_entries != NULL ? lines->matrix.genes * sizeof(uint64_t) : 0;
    const uint64_t bytes = sizeof *findings + count_bytes;
    void *scratch = NULL;
    HR_TRY(hr_rank_check_room(call, bytes, call->device_limit, "counting each gene's entries"));
    HR_TRY(hr_call_allocate(call, bytes, &scratch));
    const hr_status status = survey_with(call, lines, scratch, count_bytes, findings, gene_entries);
    hr_call_release(call, scratch, bytes);
    return status;
}

hr_status hr_lines_gene_starts(const hr_call *call, const hr_lines *lines, uint64_t *starts) {
    const hr_cells *matrix = &lines->matrix;
    hr_findings findings;
    if (matrix->format == HR_MATRIX_CSR) {
        HR_TRY(survey(call, lines, &findings, starts + 1));
    }
    hr_gene_starts(matrix, starts);
    return HR_OK;
}

/* Sorted copies */

static uint64_t sorted_index_bytes(const hr_lines *lines, uint64_t room) {
    return hr_round_up(room * hr_index_bytes(&lines->matrix), sizeof(uint64_t));
}

static uint64_t sorted_bytes(const hr_lines *lines, uint64_t room) {
    return sorted_index_bytes(lines, room) + room * lines->walk.format.bytes;
}

static uint64_t sorting_bytes(const hr_call *call, const hr_lines *lines, uint64_t room) {
    return sorted_bytes(lines, room) + (lines->most_sorted_lines + 1ULL) * sizeof(uint64_t) +
           hr_sort_cuda_most_bytes(call, hr_index_bytes(&lines->matrix), lines->walk.format.bytes,
                                   room, lines->most_sorted_lines);
}

static hr_status make_room_to_sort(const hr_call *call, hr_lines *lines) {
    uint64_t longest = 0;
    for (uint32_t line = 0; line < lines->walk.lines; line++) {
        longest = hr_max_u64(longest, entries_of(&lines->matrix, line, line + 1));
    }
    const uint64_t share = (call->device_limit - lines->device_bytes) / 3;
    lines->most_sorted_lines = (uint32_t)hr_min_u64(
        lines->walk.lines, hr_min_u64(share, call->host_limit) / LINE_SORT_BYTES + 1);
    uint64_t room = hr_cells_entries(&lines->matrix);
    while (room > longest && sorting_bytes(call, lines, room) > share) {
        room = hr_max_u64(room / 4 * 3, longest);
    }
    lines->device_bytes += sorting_bytes(call, lines, room);
    HR_TRY(hr_rank_check_room(call, lines->device_bytes, call->device_limit,
                              "sorting the indices of a line"));
    lines->sorted_room = room;
    return hr_call_allocate(call, sorted_bytes(lines, room), (void **)&lines->sorted);
}

/* Stably, so that duplicates are added in their stored order. */
static hr_status sort_lines(const hr_call *call, const hr_lines *lines, const hr_walk *batch) {
    const hr_cells *matrix = &lines->matrix;
    uint64_t *offsets = NULL;
    HR_TRY(hr_call_allocate_host(call, (batch->lines + 1ULL) * sizeof *offsets, (void **)&offsets));
    for (uint32_t line = 0; line <= batch->lines; line++) {
        offsets[line] = entries_of(matrix, batch->first_line, batch->first_line + line);
    }
    const hr_sort_job job = {
        .dtype = matrix->index_dtype,
        .count = offsets[batch->lines],
        .keys = (const char *)matrix->indices + batch->first_entry * hr_index_bytes(matrix),
        .sorted_keys = (void *)batch->matrix.indices,
        .value_bytes = batch->format.bytes,
        .values = (const char *)matrix->values + batch->first_entry * batch->format.bytes,
        .sorted_values = (void *)batch->matrix.values,
        .segments = {offsets, batch->lines, HR_UINT64, true}};
    const hr_status status = hr_wait_after(call, hr_sort_dense(call, &job));
    free(offsets);
    return status;
}

/* Points `walk` at a sorted copy of as many of its lines as there is room for. */
static hr_status take_sorted(const hr_call *call, hr_lines *lines, hr_walk *walk) {
    const hr_cells *matrix = &lines->matrix;
    walk->matrix.indices = lines->sorted;
    walk->matrix.values = lines->sorted + sorted_index_bytes(lines, lines->sorted_room);
    if (lines->is_all_sorted) {
        walk->first_entry = matrix->offsets[0];
        return HR_OK;
    }
    const uint32_t first = walk->first_line;
    const uint32_t most = (uint32_t)hr_min_u64(walk->lines, lines->most_sorted_lines);
    for (walk->lines = 1;
         walk->lines < most &&
         entries_of(matrix, first, first + walk->lines + 1) <= lines->sorted_room;) {
        walk->lines++;
    }
    walk->first_entry = matrix->offsets[first];
    lines->is_all_sorted = walk->lines == lines->walk.lines;
    return sort_lines(call, lines, walk);
}

/* Passes */

/* A band spends time on every gene, and a team of threads on every row. That is repaid once there
 * is about an entry for each. */
static bool suits_bands(const hr_lines *lines, const hr_design *design, uint32_t genes,
                        uint64_t entries) {
    const uint64_t bands = hr_first_band(design->members, design->classes, HR_PLACING_BAND_ROWS);
    return lines->matrix.format == HR_MATRIX_CSR && lines->sorted == NULL &&
           entries >= (uint64_t)design->cells * HR_BAND_ROW_THREADS &&
           (double)entries * design->members > (double)(bands * genes) * design->cells;
}

/* Genes are cut into parts only if there are too few bands to fill the GPU. */
static hr_status launch_bands(const hr_call *call, hr_bucket_params params) {
    const bool places = params.buckets.keys != NULL;
    const uint32_t rows = places ? HR_PLACING_BAND_ROWS : HR_COUNTING_BAND_ROWS;
    const uint32_t block_threads = rows * HR_BAND_ROW_THREADS;
    const uint64_t threads =
        (uint64_t)hr_first_band(params.design.members, params.design.classes, rows) * block_threads;
    params.walk.parts =
        (uint32_t)hr_min_u64(hr_divide_up(params.buckets.genes, HR_BAND_WINDOW_GENES),
                             hr_divide_up(LEAST_WAVES * hr_work_resident_threads(call), threads));
    const char *kernel = !places                                        ? "count_bands"
                         : params.walk.format.bytes == sizeof(uint64_t) ? "place_bands_64"
                                                                        : "place_bands_32";
    return hr_work_launch(call, "bands", kernel, threads * params.walk.parts, block_threads,
                          &params);
}

hr_status hr_lines_bucket(const hr_call *call, hr_lines *lines, const hr_design *design,
                          const hr_buckets *buckets, uint64_t entries) {
    if (suits_bands(lines, design, buckets->genes, entries)) {
        return launch_bands(call, (hr_bucket_params){lines->walk, *design, *buckets, false});
    }
    const bool by_gene = lines->walk.lines_are_genes;
    const uint32_t count = by_gene ? buckets->genes : lines->walk.lines;
    const uint32_t end = (by_gene ? buckets->first_gene : 0) + count;
    for (uint32_t line = end - count; line < end;) {
        hr_bucket_params params = {lines->walk, *design, *buckets, lines->sorted != NULL};
        hr_walk *walk = &params.walk;
        walk->first_line = line;
        walk->lines = end - line;
        if (params.may_repeat) {
            HR_TRY(take_sorted(call, lines, walk));
        }
        line += walk->lines;
        if (!by_gene && walk->lines == count) {
            /* Class by class, the counters and keys in use stay in the cache. */
            walk->order = design->order;
            walk->lines = design->members;
        }
        HR_TRY(launch_walk(call, buckets->keys != NULL ? "place_keys" : "count_keys", walk,
                           entries / count * walk->lines, &params));
    }
    return HR_OK;
}

hr_status hr_lines_open(const hr_call *call, const hr_cells *matrix, hr_lines *lines) {
    const bool by_gene = hr_lines_are_genes(matrix);
    *lines = (hr_lines){.matrix = *matrix,
                        .walk = {.matrix = *matrix,
                                 .format = hr_key_format_of(matrix->dtype, NULL),
                                 .lines_are_genes = by_gene,
                                 .lines = by_gene ? matrix->genes : matrix->cells},
                        .device_bytes = hr_cells_own_bytes(matrix)};
    const uint64_t **offsets = &lines->walk.matrix.offsets;
    *offsets = NULL;
    HR_TRY(hr_rank_check_room(call, lines->device_bytes, call->device_limit, "a copy of indptr"));
    HR_TRY(hr_call_allocate(call, lines->device_bytes, (void **)offsets));
    HR_TRY(hr_work_upload(call, (void *)*offsets, matrix->offsets, lines->device_bytes));
    hr_findings findings;
    HR_TRY(survey(call, lines, &findings, NULL));
    if (findings.fault != 0) {
        return hr_cells_refuse_index(call, matrix, ~findings.fault);
    }
    lines->looks_like_counts = findings.sampled_small > findings.sampled / 2;
    return findings.is_disordered ? make_room_to_sort(call, lines) : HR_OK;
}

void hr_lines_close(const hr_call *call, const hr_lines *lines) {
    hr_call_release(call, lines->sorted, sorted_bytes(lines, lines->sorted_room));
    hr_call_release(call, (void *)lines->walk.matrix.offsets, hr_cells_own_bytes(&lines->matrix));
}
