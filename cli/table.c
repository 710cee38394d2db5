#include "table.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>

enum {
    MAX_COLUMNS = 24,
    GAP = 2
};

typedef struct column {
    const char *heading;
    bool right_aligned;
    int width; /* 0 if every cell is empty */
} column;

void table_add(table *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *cell = formatted(format, arguments);
    va_end(arguments);
    self->cells = with_room(self->cells, self->cell_count, sizeof *self->cells);
    self->cells[self->cell_count++] = cell;
}

static column measure(const table *self, size_t index, size_t column_count) {
    const char *heading = self->headings[index];
    column result = {.right_aligned = *heading == '>'};
    result.heading = result.right_aligned ? heading + 1 : heading;
    for (size_t cell = index; cell < self->cell_count; cell += column_count) {
        const int width = visible_width(self->cells[cell]);
        result.width = width > result.width ? width : result.width;
    }
    if (result.width > 0 && result.width < visible_width(result.heading)) {
        result.width = visible_width(result.heading);
    }
    return result;
}

/* Prints the headings if `cells` is NULL. */
static void print_row(const column *columns, size_t column_count, char *const *cells) {
    int spaces_owed = 0; /* paid only before text, so that no line ends in blanks */
    for (size_t index = 0; index < column_count; index++) {
        const column *layout = &columns[index];
        const char *text = cells != NULL ? cells[index] : layout->heading;
        if (layout->width == 0) {
            continue;
        }
        const int slack = layout->width - visible_width(text);
        spaces_owed += layout->right_aligned ? slack : 0;
        if (*text != '\0') {
            (void)printf("%*s", spaces_owed, "");
            print_visible(stdout, text);
            spaces_owed = 0;
        }
        spaces_owed += GAP + (layout->right_aligned ? 0 : slack);
    }
    (void)putchar('\n');
}

void table_finish(table *self) {
    size_t column_count = 1;
    while (column_count < MAX_COLUMNS && self->headings[column_count] != NULL) {
        column_count++;
    }
    column columns[MAX_COLUMNS];
    for (size_t index = 0; index < column_count; index++) {
        columns[index] = measure(self, index, column_count);
    }
    if (self->cell_count > 0) {
        print_row(columns, column_count, NULL);
    }
    for (size_t cell = 0; cell + column_count <= self->cell_count; cell += column_count) {
        print_row(columns, column_count, &self->cells[cell]);
    }
    for (size_t cell = 0; cell < self->cell_count; cell++) {
        free(self->cells[cell]);
    }
    free(self->cells);
    *self = (table){.headings = self->headings};
}
