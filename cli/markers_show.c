/* Each group's top genes on standard output, for people or as JSON. */
#include "markers.h"
#include "table.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

enum {
    NAME_COLUMNS = 2
};

static label heading_of(output_kind kind) {
    label heading = label_of(">%s", output_names[kind]);
    for (char *letter = heading.text; *letter != '\0'; letter++) {
        *letter = (char)toupper((unsigned char)*letter);
    }
    return heading;
}

static label number_label(output_kind kind, double value) {
    if (isnan(value)) {
        return label_of("NaN");
    }
    switch (kind) {
    case OUTPUT_U:
        return label_of("%.1f", value);
    case OUTPUT_P:
    case OUTPUT_P_ADJUSTED:
        return label_of("%.2g", value);
    case OUTPUT_Z:
    case OUTPUT_LOG2_FOLD_CHANGE:
    case OUTPUT_NEG_LOG10_P:
        return label_of("%.2f", value);
    case OUTPUT_MEAN:
    case OUTPUT_MEAN_OTHER:
        return label_of("%.4g", value);
    default:
        return label_of("%.3f", value);
    }
}

static void print_title(const grouping *groups, int32_t code) {
    print_visible(stdout, groups->names[code]);
    (void)printf(": %" PRId64 " cell%s against %" PRId64 " of ", groups->sizes[code],
                 groups->sizes[code] == 1 ? "" : "s", grouping_other_size(groups, code));
    print_visible(stdout, groups->reference >= 0 ? groups->names[groups->reference] : "the rest");
    (void)putchar('\n');
}

static void print_genes(const markers *self, size_t group, const char *const *headings) {
    table rows = {.headings = headings};
    for (size_t place = group * self->width; place < (group + 1) * self->width; place++) {
        if (!markers_keeps(self, place)) {
            continue;
        }
        const size_t gene = (size_t)self->genes[place];
        table_add(&rows, "%s", markers_gene_name(self, gene));
        table_add(&rows, "%s", self->symbols != NULL ? self->gene_ids[gene] : "");
        for (size_t column = 0; column < self->column_count; column++) {
            const output_kind kind = self->columns[column];
            table_add(&rows, "%s", number_label(kind, self->values[kind][place]).text);
        }
    }
    if (rows.cell_count == 0) {
        (void)puts("no gene is left");
    }
    table_finish(&rows);
}

void markers_print(const markers *self) {
    label titles[OUTPUT_KINDS];
    const char *headings[NAME_COLUMNS + OUTPUT_KINDS + 1] = {"GENE", "GENE_ID"};
    for (size_t column = 0; column < self->column_count; column++) {
        titles[column] = heading_of(self->columns[column]);
        headings[NAME_COLUMNS + column] = titles[column].text;
    }
    for (size_t group = 0; group < self->groups.tested_count; group++) {
        (void)fputs(group > 0 ? "\n" : "", stdout);
        print_title(&self->groups, self->groups.tested[group]);
        print_genes(self, group, headings);
    }
}

static void json_genes(const markers *self, size_t group) {
    json *document = &self->owner->json;
    json_open(document, "genes", '[');
    for (size_t place = group * self->width; place < (group + 1) * self->width; place++) {
        if (!markers_keeps(self, place)) {
            continue;
        }
        const size_t gene = (size_t)self->genes[place];
        json_open(document, NULL, '{');
        json_string(document, "gene", markers_gene_name(self, gene));
        if (self->symbols != NULL) {
            json_string(document, "gene_id", self->gene_ids[gene]);
        }
        for (size_t column = 0; column < self->column_count; column++) {
            const output_kind kind = self->columns[column];
            json_double(document, output_names[kind], self->values[kind][place]);
        }
        json_close(document, '}');
    }
    json_close(document, ']');
}

void markers_json(const markers *self) {
    json *document = &self->owner->json;
    const grouping *groups = &self->groups;
    json_open(document, "groups", '[');
    for (size_t group = 0; group < groups->tested_count; group++) {
        const int32_t code = groups->tested[group];
        json_open(document, NULL, '{');
        json_string(document, "group", groups->names[code]);
        json_int(document, "size", groups->sizes[code]);
        json_int(document, "size_other", grouping_other_size(groups, code));
        if (self->owner->asked->output == NULL) {
            json_genes(self, group);
        }
        json_close(document, '}');
    }
    json_close(document, ']');
}
