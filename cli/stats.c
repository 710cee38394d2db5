/* headrace stats: one summary for each image or dataset. */
#include "distribution.h"
#include "job.h"
#include "table.h"
#include "walk.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    SHOWN_DIGITS = 6,
    PAGE_IMAGES = 256 /* more than the largest cameras have in one exposure */
};

typedef struct result {
    const char *path;
    bool shows_path;
    const part *image;
    hr_dtype dtype;
    hr_device device;
    hr_summary summary;
    distribution spread;
} result;

/* What is printed, in this order, once a page of images is done. */
typedef struct report {
    table moments;
    table ranks;
    FILE *charts;
    char *chart_text;
    size_t chart_bytes;
    size_t image_count; /* on this page */
    bool has_printed;
} report;

static bool summarise(job *self, const input *from, const part *wanted, result *row) {
    hr_array *image = job_read(self, from, wanted);
    if (image == NULL) {
        return false;
    }
    const hr_view *view = hr_array_view(image);
    *row =
        (result){.path = from->path, .image = wanted, .dtype = view->dtype, .device = view->device};
    const hr_stats_options how = {.struct_size = sizeof how,
                                  .blank = part_blank(wanted, self->asked)};
    const hr_options options = job_quiet_options(self);
    hr_error error;
    hr_status status = hr_stats(self->context, view, &how, &options, &row->summary, 1, &error);
    if (status == HR_OK) {
        const summarised_image known = {self->context, options, view, how.blank, &row->summary};
        status = distribution_measure(&known, self->asked, &row->spread, &error);
    }
    hr_array_free(image);
    if (status != HR_OK) {
        job_fail(self, from->path, "%s: %s: %s", from->path, part_label(wanted).text,
                 error.message);
    }
    return status == HR_OK;
}

/* More than usual where the mean is so far above the spread that the usual ones would hide it. */
static int digits_for(const hr_summary *summary) {
    const double excess = floor(log10(fabs(summary->mean) / summary->std)) - 2;
    return isfinite(excess) && excess > 0 ? (int)fmin(SHOWN_DIGITS + excess, DBL_DECIMAL_DIG)
                                          : SHOWN_DIGITS;
}

static label float_label(double value, int digits) {
    return isnan(value) ? label_of("-") : label_of("%.*g", digits, value);
}

static label extreme_label(const result *row, hr_scalar value) {
    if (row->summary.count == 0) {
        return label_of("-");
    }
    return dtype_kind(row->dtype) == 'f'   ? float_label(value.as_float, digits_for(&row->summary))
           : dtype_kind(row->dtype) == 'u' ? label_of("%" PRIu64, value.as_uint)
                                           : label_of("%" PRId64, value.as_int);
}

static void start_row(table *rows, const result *row) {
    table_add(rows, "%s", row->shows_path ? row->path : "");
    const hr_fits_hdu *hdu = row->image->hdu;
    table_add(rows, "%s", hdu != NULL ? label_of("%" PRId64, hdu->index).text : "");
    table_add(rows, "%s", hdu != NULL ? hdu_label(hdu).text : row->image->dataset->path);
}

static void add_moments(table *rows, const result *row) {
    const hr_summary *summary = &row->summary;
    start_row(rows, row);
    table_add(rows, "%s", part_type_name(row->image));
    table_add(rows, "%s", extents_label(row->image->shape, row->image->ndim, " x ").text);
    table_add(rows, "%" PRIu64, summary->count);
    table_add(rows, "%" PRIu64, summary->nan_count);
    table_add(rows, "%s", extreme_label(row, summary->min).text);
    table_add(rows, "%s", extreme_label(row, summary->max).text);
    table_add(rows, "%s", float_label(summary->mean, digits_for(summary)).text);
    table_add(rows, "%s", float_label(summary->std, SHOWN_DIGITS).text);
}

static label quantile_label(const result *row, double value) {
    const bool is_whole = dtype_kind(row->dtype) != 'f' && fabs(value) >= 1e5;
    if (is_whole && fabs(value) > EXACT_INTEGERS) {
        return label_of("%.*e", DBL_DIG - 1, value); /* its last digits would be made up */
    }
    return is_whole ? label_of("%.0f", value) : float_label(value, digits_for(&row->summary));
}

static void add_ranks(table *rows, const result *row, const arguments *asked) {
    const distribution *spread = &row->spread;
    start_row(rows, row);
    table_add(rows, "%s", quantile_label(row, spread->median).text);
    for (size_t i = 0; i < asked->percentile_count; i++) {
        table_add(rows, "%s", quantile_label(row, spread->percentiles[i]).text);
    }
    if (spread->has_distinct) {
        table_add(rows, "%" PRIu64, spread->distinct);
    } else {
        table_add(rows, "%s", dtype_kind(row->dtype) == 'f' ? "" : "-");
    }
}

static void add_chart(FILE *charts, const result *row) {
    if (row->spread.histogram.bins == 0) {
        return;
    }
    (void)fputc('\n', charts);
    if (row->shows_path) {
        print_visible(charts, row->path);
        (void)fputs(", ", charts);
    }
    print_visible(charts, part_title(row->image).text);
    (void)fputs(": ", charts);
    histogram_draw(charts, &row->spread.histogram, dtype_kind(row->dtype) != 'f');
}

static void write_histogram(json *out, const histogram *chart) {
    if (chart->bins == 0) {
        json_null(out, "histogram");
        return;
    }
    json_open(out, "histogram", '{');
    json_open_row(out, "edges");
    for (size_t i = 0; i <= chart->bins; i++) {
        json_double(out, NULL, chart->edges[i]);
    }
    json_close(out, ']');
    json_open_row(out, "counts");
    for (size_t i = 0; i < chart->bins; i++) {
        json_uint(out, NULL, chart->counts[i]);
    }
    json_close(out, ']');
    json_uint(out, "below", chart->below);
    json_uint(out, "above", chart->above);
    json_close(out, '}');
}

static void write_distribution(json *out, const distribution *spread, const arguments *asked) {
    json_double(out, "median", spread->median);
    json_open(out, "percentiles", '{');
    for (size_t i = 0; i < asked->percentile_count; i++) {
        json_double(out, label_of("%.*g", DBL_DIG, asked->percentiles[i]).text,
                    spread->percentiles[i]);
    }
    json_close(out, '}');
    if (spread->has_distinct) {
        json_uint(out, "distinct", spread->distinct);
    } else {
        json_null(out, "distinct");
    }
    write_histogram(out, &spread->histogram);
}

static void write_result(job *self, const result *row) {
    json *out = &self->json;
    const hr_summary *summary = &row->summary;
    json_open(out, NULL, '{');
    part_write_json(out, row->path, row->image);
    json_string(out, "device", device_label(row->device).text);
    job_json_routes(self, &self->last_read);
    json_uint(out, "count", summary->count);
    json_uint(out, "nan_count", summary->nan_count);
    json_scalar(out, "min", summary->count > 0 ? &summary->min : NULL, row->dtype);
    json_scalar(out, "max", summary->count > 0 ? &summary->max : NULL, row->dtype);
    json_double(out, "mean", summary->mean);
    json_double(out, "std", summary->std);
    write_distribution(out, &row->spread, self->asked);
    json_close(out, '}');
}

static void add_to_page(report *shown, const result *row, const arguments *asked) {
    if (shown->image_count++ == 0) {
        shown->charts = or_exit(open_memstream(&shown->chart_text, &shown->chart_bytes));
    }
    add_moments(&shown->moments, row);
    add_ranks(&shown->ranks, row, asked);
    add_chart(shown->charts, row);
}

static void print_page(job *self, report *shown) {
    progress_clear(&self->progress);
    if (shown->image_count == 0) {
        return;
    }
    (void)fputs(shown->has_printed ? "\n" : "", stdout);
    table_finish(&shown->moments);
    (void)putchar('\n');
    table_finish(&shown->ranks);
    (void)fputs(or_exit(fclose(shown->charts) == 0 ? shown->chart_text : NULL), stdout);
    free(shown->chart_text);
    shown->image_count = 0;
    shown->has_printed = true;
}

static void summarise_file(job *self, const walk *files, report *shown) {
    input opened = walk_open(files, EVERY_IMAGE);
    for (size_t index = 0; index < opened.part_count; index++) {
        result row;
        if (!summarise(self, &opened, &opened.parts[index], &row)) {
            continue;
        }
        if (self->asked->json) {
            progress_clear(&self->progress);
            write_result(self, &row);
        } else {
            row.shows_path = files->is_in_folder || self->asked->file_count > 1;
            add_to_page(shown, &row, self->asked);
        }
    }
    input_close(&opened);
}

void run_stats(job *self) {
    static const char *const headings[] = {"FILE", ">HDU", "NAME", "TYPE",  "SHAPE", ">COUNT",
                                           ">NAN", ">MIN", ">MAX", ">MEAN", ">STD",  NULL};
    const char *rank_headings[MAX_PERCENTILES + 6] = {"FILE", ">HDU", "NAME", ">MEDIAN"};
    const char **next_heading = &rank_headings[4];
    label percents[MAX_PERCENTILES];
    for (size_t i = 0; i < self->asked->percentile_count; i++) {
        percents[i] = label_of(">%.*g%%", DBL_DIG, self->asked->percentiles[i]);
        *next_heading++ = percents[i].text;
    }
    *next_heading = ">DISTINCT";
    report shown = {.moments.headings = headings, .ranks.headings = rank_headings};
    if (self->asked->json) {
        json_open(&self->json, "images", '[');
    }
    const size_t operand_count = job_open_named_device(self) ? self->asked->file_count : 0;
    for (walk files = walk_start(self, self->asked->files, operand_count); walk_next(&files);) {
        summarise_file(self, &files, &shown);
        if (shown.image_count >= PAGE_IMAGES) {
            print_page(self, &shown);
        }
    }
    print_page(self, &shown);
    if (self->asked->json) {
        json_close(&self->json, ']');
    }
}
