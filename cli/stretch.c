#include "stretch.h"

#include "zscale.h"

#include <math.h>
#include <stdlib.h>

enum {
    FEWEST_SAMPLED_COLUMNS = 8,
    MOST_MASK_VALUES = 16
};

/* For asinh: the share of pixels below white, and that of zscale's range which stays linear. */
static const double white_quantile = 0.9995;
static const double linear_share = 0.5;

static size_t columns_visited(size_t stride, size_t width) {
    size_t columns = 1;
    while (columns < FEWEST_SAMPLED_COLUMNS && columns * stride % width != 0) {
        columns++;
    }
    return columns;
}

typedef struct sample {
    double values[ZSCALE_SAMPLES]; /* in order */
    size_t count;
    interval limits;
} sample;

/* Evenly spaced, as astropy's is, but in an image of 1000 rows its stride would see one column. */
static sample take_sample(const double *finite, size_t count, size_t width) {
    size_t stride = count > ZSCALE_SAMPLES ? count / ZSCALE_SAMPLES : 1;
    while (columns_visited(stride, width) < columns_visited(1, width)) {
        stride--;
    }
    sample taken = {.count = count < ZSCALE_SAMPLES ? count : ZSCALE_SAMPLES};
    for (size_t index = 0; index < taken.count; index++) {
        taken.values[index] = finite[index * stride];
    }
    taken.limits = zscale(taken.values, taken.count);
    return taken;
}

/* The means of bins of equal pixels can differ by rounding, which is nothing to show. */
static bool has_contrast(interval range) {
    return range.high - range.low > 1e-13 * fabs(range.low);
}

/* Where most pixels are equal, the others are what there is to see: the covered part of a mosaic,
 * or the flags of a mask. Overwrites `finite`. */
static interval sky_limits(double *finite, size_t count, size_t width, interval whole) {
    const sample all = take_sample(finite, count, width);
    if (has_contrast(all.limits)) {
        return all.limits;
    }
    if (!has_contrast(whole)) {
        return (interval){whole.low, whole.low};
    }
    const double filler = all.values[all.count / 2];
    size_t other_count = 0;
    for (size_t index = 0; index < count; index++) {
        if (finite[index] != filler) {
            finite[other_count++] = finite[index];
        }
    }
    const sample others = take_sample(finite, other_count, width);
    size_t distinct = 1;
    for (size_t index = 1; index < others.count; index++) {
        distinct += others.values[index] != others.values[index - 1];
    }
    return distinct > MOST_MASK_VALUES && has_contrast(others.limits) ? others.limits : whole;
}

static double share_of(interval range, double value) {
    const double scale = isinf(range.high - range.low) ? 0.5 : 1;
    return (scale * value - scale * range.low) / (scale * range.high - scale * range.low);
}

static bool choose_from(job *self, const hr_view *finite, size_t width, stretch *chosen) {
    const double q[] = {0, 1, white_quantile};
    hr_scalar at[3] = {{0}};
    const hr_quantile_options how = {.struct_size = sizeof how, .method = HR_QUANTILE_HIGHER};
    const hr_options options = job_quiet_options(self);
    hr_context *cpu = NULL; /* the job's may be a GPU's */
    hr_error error;
    hr_status status = hr_context_create(NULL, &cpu, &error);
    status = status == HR_OK ? hr_quantile(cpu, finite, q, 3, &how, &options, at, &error) : status;
    hr_context_destroy(cpu);
    if (!job_check(self, NULL, status, &error)) {
        return false;
    }
    const interval whole = {at[0].as_float, at[1].as_float};
    const interval sky = sky_limits(finite->data, (size_t)finite->shape[0], width, whole);
    *chosen = (stretch){sky.low, sky.high, 0};
    if (self->asked->asinh && sky.low < sky.high) {
        chosen->high = fmax(sky.high, at[2].as_float);
        const double sky_share = share_of((interval){chosen->low, chosen->high}, sky.high);
        chosen->softening = fmax(linear_share * sky_share, 1e-6);
    }
    return true;
}

bool stretch_choose(job *self, const picture *shown, stretch *chosen) {
    double *finite = zeroed(shown->width * shown->height, sizeof *finite);
    int64_t count = 0;
    for (size_t index = 0; index < shown->width * shown->height; index++) {
        if (isfinite(shown->values[index])) {
            finite[count++] = shown->values[index];
        }
    }
    const hr_view view = {finite, {HR_DEVICE_CPU, 0}, HR_FLOAT64, 1, &count, NULL};
    *chosen = (stretch){NAN, NAN, 0};
    const bool is_chosen = count == 0 || choose_from(self, &view, shown->width, chosen);
    free(finite);
    return is_chosen;
}

double stretch_apply(const stretch *self, double value) {
    if (!(self->low < self->high)) {
        return isinf(value) ? value > 0 : 0.5;
    }
    const double share = fmin(fmax(share_of((interval){self->low, self->high}, value), 0), 1);
    return self->softening > 0 ? asinh(share / self->softening) / asinh(1 / self->softening)
                               : share;
}
