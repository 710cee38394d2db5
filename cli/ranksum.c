/* headrace ranksum: from an .h5ad file to each group's marker genes. */
#include "markers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHOWN_GENES = 10
};

/* Measured on a gzip file of 600 million entries, with 16 threads. */
static const double entries_per_thread_second = 23e6;
static const double default_pseudocount = 1e-9;

typedef struct test {
    hr_h5ad *file;
    markers found;
    hr_h5ad_report report;
    hr_read_report routes;
} test;

static bool open_file(job *self, test *run) {
    const char *path = self->asked->files[0];
    const ranksum_arguments *asked = &self->asked->ranksum;
    const hr_h5ad_open_options how = {.struct_size = sizeof how,
                                      .layer = asked->layer,
                                      .use_raw = asked->use_raw,
                                      .follow_external = self->asked->follow_external};
    hr_error error;
    hr_status status = hr_h5ad_open(path, &how, &run->file, &error);
    if (status == HR_OK) {
        run->found.matrix = hr_h5ad_describe(run->file);
        status = hr_h5ad_gene_names(run->file, NULL, &run->found.gene_ids, &error);
    }
    if (status == HR_OK && asked->gene_symbols != NULL) {
        status = hr_h5ad_gene_names(run->file, asked->gene_symbols, &run->found.symbols, &error);
    }
    return job_check(self, path, status, &error);
}

static void announce(const job *self, const markers *found) {
    const bool chose_raw = self->asked->ranksum.use_raw == HR_H5AD_RAW_AUTO &&
                           strcmp(found->matrix->name, "raw/X") == 0;
    complain("testing %s%s: %" PRId64 " cells, %" PRId64 " genes, %zu group%s", found->matrix->name,
             chose_raw ? " (--no-use-raw takes X)" : "", found->groups.cells, found->matrix->genes,
             found->groups.tested_count, found->groups.tested_count == 1 ? "" : "s");
}

/* A column with a value for each cell, taken for groups by mistake, asks for terabytes. */
static bool results_fit(job *self, const markers *found) {
    const size_t row_bytes = sizeof *found->genes + found->column_count * sizeof(double);
    const int64_t shape[] = {(int64_t)markers_places(found), (int64_t)row_bytes};
    if (host_has_room(HR_UINT8, 2, shape)) {
        return true;
    }
    job_fail(self, self->asked->files[0],
             "the results of %zu genes in each of %zu groups do not fit the memory; --top and "
             "--groups ask for fewer",
             found->width, found->groups.tested_count);
    return false;
}

static bool allocate_results(job *self, markers *found) {
    const arguments *asked = self->asked;
    const int64_t genes = found->matrix->genes;
    const int64_t top = asked->ranksum.top > 0  ? asked->ranksum.top
                        : asked->output != NULL ? genes
                                                : SHOWN_GENES;
    found->width = (size_t)(top < genes ? top : genes);
    for (output_kind kind = 0; kind < OUTPUT_KINDS; kind++) {
        if (wants_output(&asked->ranksum, kind)) {
            found->columns[found->column_count++] = kind;
        }
    }
    if (!results_fit(self, found)) {
        return false;
    }
    found->genes = zeroed(markers_places(found), sizeof *found->genes);
    found->has_nan = zeroed((size_t)genes, 1);
    for (output_kind kind = 0; kind < OUTPUT_KINDS; kind++) {
        if (wants_output(&asked->ranksum, kind) ||
            (kind == OUTPUT_P_ADJUSTED && asked->ranksum.has_max_p_adjusted)) {
            found->values[kind] = zeroed(markers_places(found), sizeof(double));
        }
    }
    return true;
}

static hr_ranksum_options options_of(const ranksum_arguments *asked, const markers *found) {
    const grouping *groups = &found->groups;
    return (hr_ranksum_options){.struct_size = sizeof(hr_ranksum_options),
                                .groups = groups->tested,
                                .group_count = (int64_t)groups->tested_count,
                                .reference = groups->reference >= 0 ? &groups->reference : NULL,
                                .no_tie_correction = asked->no_tie_correct,
                                .continuity = asked->continuity,
                                .alternative = asked->alternative,
                                .correction = asked->correction,
                                .scale = asked->not_logs               ? HR_SCALE_LINEAR
                                         : asked->no_mean_in_log_space ? HR_SCALE_LOG_UNDO_FIRST
                                                                       : HR_SCALE_LOG,
                                .log_base = asked->log_base,
                                .pseudocount = asked->has_pseudocount ? &asked->pseudocount : NULL,
                                .top = found->width > 0 ? (int64_t)found->width : 1};
}

static hr_status attempt_test(job *self, void *subject, hr_error *error) {
    test *run = subject;
    const ranksum_arguments *asked = &self->asked->ranksum;
    double *const *values = run->found.values;
    const hr_ranksum_results results = {.struct_size = sizeof results,
                                        .u = values[OUTPUT_U],
                                        .z = values[OUTPUT_Z],
                                        .p = values[OUTPUT_P],
                                        .p_adjusted = values[OUTPUT_P_ADJUSTED],
                                        .log2_fold_change = values[OUTPUT_LOG2_FOLD_CHANGE],
                                        .neg_log10_p = values[OUTPUT_NEG_LOG10_P],
                                        .auc = values[OUTPUT_AUC],
                                        .mean = values[OUTPUT_MEAN],
                                        .mean_other = values[OUTPUT_MEAN_OTHER],
                                        .share = values[OUTPUT_SHARE],
                                        .share_other = values[OUTPUT_SHARE_OTHER],
                                        .gene = run->found.genes,
                                        .has_nan = run->found.has_nan};
    const hr_h5ad_test_options how = {.struct_size = sizeof how,
                                      .report = &run->report,
                                      .temp_dir = asked->temp_dir,
                                      .normalize = asked->normalize,
                                      .read_report = &run->routes};
    const hr_ranksum_options ranksum = options_of(asked, &run->found);
    const hr_options options = job_options(self);
    progress_begin(&self->progress, "testing");
    return hr_ranksum_h5ad(self->context, run->file, &run->found.groups.labels, &ranksum, &how,
                           &options, &results, error);
}

static void warn_of_nan(job *self, const markers *found) {
    listing spoilt = {.most = FEW_NAMES};
    for (size_t gene = 0; gene < (size_t)found->matrix->genes; gene++) {
        if (found->has_nan[gene] != 0) {
            listing_add(&spoilt, markers_gene_name(found, gene));
        }
    }
    if (spoilt.count > 0) {
        job_warn(self,
                 "%zu of %" PRId64 " genes hold NaN, so their results are NaN and they are left "
                 "out of the adjustment: %s",
                 spoilt.count, found->matrix->genes, listing_finish(&spoilt));
    }
}

static void warn_of_scale(job *self, const test *run) {
    const ranksum_arguments *asked = &self->asked->ranksum;
    const char *matrix = run->found.matrix->name;
    if (asked->normalize && !run->report.looks_like_counts) {
        job_warn(self, "%s does not look like raw counts, which --normalize is meant for", matrix);
    } else if (!asked->normalize && !asked->not_logs && run->report.looks_like_counts &&
               wants_output(asked, OUTPUT_LOG2_FOLD_CHANGE)) {
        job_warn(self,
                 "%s looks like raw counts, but fold changes take its values for logs; add "
                 "--normalize, or --log-base none",
                 matrix);
    }
}

static bool run_test(job *self, test *run) {
    announce(self, &run->found);
    if (!allocate_results(self, &run->found)) {
        return false;
    }
    const double thread_seconds = (double)run->found.matrix->entries / entries_per_thread_second;
    hr_error error;
    const hr_status status = job_attempt(self, thread_seconds, attempt_test, run, &error);
    if (!job_check(self, self->asked->files[0], status, &error)) {
        return false;
    }
    job_count_read(self, &run->routes);
    const grouping *groups = &run->found.groups;
    if (grouping_other_size(groups, groups->tested[0]) == 0) {
        job_warn(self, "every cell is in '%s', so there is nothing to compare it with",
                 groups->names[groups->tested[0]]);
    }
    warn_of_nan(self, &run->found);
    warn_of_scale(self, run);
    return true;
}

/* The base that fold changes were computed with; NaN if the values are not logs. */
static double log_base_of(const ranksum_arguments *asked, const hr_h5ad_matrix *matrix) {
    const double stated =
        asked->log_base != 0 || asked->normalize ? asked->log_base : matrix->log_base;
    return asked->not_logs ? (double)NAN : stated != 0 ? stated : M_E;
}

static void json_options(json *document, const ranksum_arguments *asked, const markers *found) {
    json_open(document, "options", '{');
    json_string(document, "groupby", asked->groupby);
    if (found->groups.reference >= 0) {
        json_string(document, "reference", found->groups.names[found->groups.reference]);
    } else {
        json_null(document, "reference");
    }
    json_bool(document, "normalize", asked->normalize);
    json_bool(document, "tie_correct", !asked->no_tie_correct);
    json_bool(document, "continuity", asked->continuity);
    json_string(document, "alternative", alternative_names[asked->alternative]);
    json_string(document, "correction", correction_names[asked->correction]);
    json_double(document, "log_base", log_base_of(asked, found->matrix));
    json_bool(document, "mean_in_log_space", !asked->no_mean_in_log_space);
    json_double(document, "pseudocount",
                asked->has_pseudocount ? asked->pseudocount : default_pseudocount);
    json_close(document, '}');
}

static void json_test(job *self, const markers *found, uint64_t rows) {
    json *document = &self->json;
    json_string(document, "file", self->asked->files[0]);
    json_string(document, "matrix", found->matrix->name);
    json_extents(document, "shape", (int64_t[]){found->matrix->cells, found->matrix->genes}, 2);
    json_string(document, "device", device_label(hr_context_device(self->context)).text);
    job_json_routes(self, &self->last_read);
    json_options(document, &self->asked->ranksum, found);
    markers_json(found);
    if (self->asked->output != NULL) {
        json_string(document, "output", self->asked->output);
        json_uint(document, "rows", rows);
    }
    job_json_warnings(self);
}

static void release(test *run) {
    for (output_kind kind = 0; kind < OUTPUT_KINDS; kind++) {
        free(run->found.values[kind]);
    }
    free(run->found.genes);
    free(run->found.has_nan);
    grouping_free(&run->found.groups);
    hr_h5ad_close(run->file);
}

void run_ranksum(job *self) {
    const bool to_file = self->asked->output != NULL;
    output out = {0};
    test run = {.found.owner = self,
                .report.struct_size = sizeof run.report,
                .routes.struct_size = sizeof run.routes};
    uint64_t rows = 0;
    const bool done = (!to_file || output_open(self, &out)) && open_file(self, &run) &&
                      grouping_choose(self, run.file, &run.found.groups) &&
                      job_open_named_device(self) && run_test(self, &run) &&
                      (!to_file || markers_write(&run.found, &out, &rows));
    output_close(&out);
    progress_clear(&self->progress);
    if (done && self->asked->json) {
        json_test(self, &run.found, rows);
    } else if (done && !to_file) {
        markers_print(&run.found);
    }
    release(&run);
}
