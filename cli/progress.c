#include "progress.h"

#include <math.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    BAR_WIDTH = 30
};

static const double quiet_seconds = 0.5;
static const double redraw_seconds = 0.1;

double seconds_now(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

progress progress_start(size_t file_count) {
    const double first_time = isatty(STDERR_FILENO) ? seconds_now() + quiet_seconds : HUGE_VAL;
    return (progress){.file_count = file_count, .next_time = first_time};
}

void progress_begin(progress *self, const char *task) {
    self->task = task;
    self->task_start = seconds_now();
}

static void draw_bar(const progress *line, double share, double now) {
    char bar[BAR_WIDTH + 1] = "";
    for (int place = 0; place < BAR_WIDTH; place++) {
        bar[place] = place + 1 <= share * BAR_WIDTH ? '#' : '.';
    }
    (void)fprintf(stderr, "\r%s [%s] %3.0f%%", line->task, bar, floor(100 * share));
    if (share > 0) {
        const double left = ceil((now - line->task_start) * (1 - share) / share);
        (void)fprintf(stderr, ", %.0f:%02.0f left", floor(left / 60), fmod(left, 60));
    }
}

int progress_update(void *self, uint64_t done, uint64_t total) {
    progress *line = self;
    const double now = seconds_now();
    if (now >= line->next_time) {
        const double share = total > 0 ? (double)done / (double)total : 0.0;
        if (line->task != NULL) {
            draw_bar(line, share, now);
        } else {
            (void)fprintf(stderr, "\rfile %zu%s, ", line->file + 1,
                          line->file_count > 0 ? label_of(" of %zu", line->file_count).text : "");
            print_visible(stderr, line->part.text);
            (void)fprintf(stderr, ": %.0f%%", 100 * share);
        }
        (void)fputs("\033[K", stderr);
        (void)fflush(stderr);
        line->next_time = now + redraw_seconds;
        line->shown = true;
    }
    return 0;
}

void progress_clear(progress *self) {
    if (self->shown) {
        (void)fputs("\r\033[K", stderr);
        (void)fflush(stderr);
        self->shown = false;
    }
}
