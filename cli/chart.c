/* A histogram in the terminal: upright bars of block characters, which come in eighths. */
#include "distribution.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    ROWS = 6,
    EIGHTHS = 8,
    USUAL_COLUMNS = 64, /* with a count of ten digits beside them, they fit in 80 */
    WIDEST_BAR = 8,
    LABEL_GAP = 2
};

/* Few bins get several columns each. Of many, several share a column, which shows the highest. */
typedef struct bars {
    size_t columns;
    size_t columns_per_bin;
    size_t bins_per_column;
    uint64_t heights[USUAL_COLUMNS];
    uint64_t peak;
    bool is_logarithmic; /* where one bin holds most pixels, and would flatten the others */
} bars;

static bars bars_of(const histogram *chart) {
    bars drawn = {.bins_per_column = (chart->bins + USUAL_COLUMNS - 1) / USUAL_COLUMNS};
    const size_t count = (chart->bins + drawn.bins_per_column - 1) / drawn.bins_per_column;
    drawn.columns_per_bin = USUAL_COLUMNS / count < WIDEST_BAR ? USUAL_COLUMNS / count : WIDEST_BAR;
    drawn.columns = count * drawn.columns_per_bin;
    for (size_t i = 0; i < chart->bins * drawn.columns_per_bin; i++) {
        uint64_t *height = &drawn.heights[i / drawn.bins_per_column];
        const uint64_t pixels = chart->counts[i / drawn.columns_per_bin];
        *height = pixels > *height ? pixels : *height;
        drawn.peak = pixels > drawn.peak ? pixels : drawn.peak;
    }
    uint64_t others = 0;
    for (size_t bin = 0; bin < chart->bins; bin++) {
        others += chart->counts[bin];
    }
    others -= drawn.peak;
    drawn.is_logarithmic = others > 0 && others < drawn.peak;
    return drawn;
}

static double share_of_peak(const bars *drawn, size_t column) {
    const double height = (double)drawn->heights[column];
    const double peak = fmax((double)drawn->peak, 1);
    return drawn->is_logarithmic ? log1p(height) / log1p(peak) : height / peak;
}

static void draw_row(FILE *stream, const bars *drawn, int row) {
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    int spaces_owed = 0;
    for (size_t column = 0; column < drawn->columns; column++) {
        /* Rounded up, so that a single pixel shows. */
        const double share = share_of_peak(drawn, column);
        const int eighths = (int)ceil(share * ROWS * EIGHTHS) - row * EIGHTHS;
        if (eighths > 0) {
            (void)fprintf(stream, "%*s%s", spaces_owed, "",
                          blocks[(eighths < EIGHTHS ? eighths : EIGHTHS) - 1]);
        }
        spaces_owed = eighths > 0 ? 0 : spaces_owed + 1;
    }
    (void)fputc('\n', stream);
}

/* The value at which a column starts, to about a hundredth of the axis. */
static label value_at(const histogram *chart, const bars *drawn, size_t column, bool of_integers) {
    const double edge = chart->edges[column / drawn->columns_per_bin * drawn->bins_per_column];
    if (of_integers) {
        return label_of("%.0f", edge + 0.5);
    }
    const double span = chart->edges[chart->bins] - chart->edges[0];
    const double excess = ceil(log10(fabs(edge) / span));
    const double whole_digits = fabs(edge) < 1e6 ? floor(log10(fabs(edge))) + 1 : 0;
    const double digits = fmax(span > 0 ? fmax(excess, 0) + 3 : 6, whole_digits);
    return label_of("%.*g", (int)fmin(digits, DBL_DECIMAL_DIG), edge);
}

static void draw_axis(FILE *stream, const histogram *chart, const bars *drawn, int margin,
                      bool of_integers) {
    size_t step = USUAL_COLUMNS / 8;
    for (size_t column = 0; column < drawn->columns; column++) {
        const size_t room = strlen(value_at(chart, drawn, column, of_integers).text) + LABEL_GAP;
        step = room > step ? room : step;
    }
    step = (step + drawn->columns_per_bin - 1) / drawn->columns_per_bin * drawn->columns_per_bin;
    (void)fprintf(stream, "%*s └", margin, "");
    for (size_t column = 0; column < drawn->columns; column++) {
        (void)fputs(column % step == 0 ? "┬" : "─", stream);
    }
    (void)fputc('\n', stream);
    int spaces_owed = margin + 2;
    for (size_t column = 0; column < drawn->columns; column += step) {
        const label value = value_at(chart, drawn, column, of_integers);
        (void)fprintf(stream, "%*s%s", spaces_owed, "", value.text);
        spaces_owed = (int)(step - strlen(value.text));
    }
    (void)fputc('\n', stream);
}

void histogram_draw(FILE *stream, const histogram *chart, bool of_integers) {
    const bars drawn = bars_of(chart);
    (void)fprintf(stream,
                  "%zu bin%s of width %.*g; %" PRIu64 " pixel%s below and %" PRIu64 " above%s\n",
                  chart->bins, chart->bins == 1 ? "" : "s", of_integers ? DBL_DIG : 3,
                  chart->edges[1] - chart->edges[0], chart->below, chart->below == 1 ? "" : "s",
                  chart->above, drawn.is_logarithmic ? "; log scale" : "");
    const label peak = label_of("%" PRIu64, drawn.peak);
    const int margin = (int)strlen(peak.text);
    for (int row = ROWS - 1; row >= 0; row--) {
        const bool is_top = row == ROWS - 1;
        (void)fprintf(stream, "%*s %s", margin, is_top ? peak.text : "", is_top ? "┤" : "│");
        draw_row(stream, &drawn, row);
    }
    draw_axis(stream, chart, &drawn, margin, of_integers);
}
