/* The long table. Threads turn blocks of rows into text side by side, and write them in order. */
#include "decimal.h"
#include "markers.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_BYTES = 512 * 1024 /* at most: it stays in a core's cache until it is written */
};

/* U+FFFD, for a byte that is not UTF-8: one such would stop pandas from reading any of the table.
 */
static const char replacement[] = "\xEF\xBF\xBD";

/* A name as the table holds it, with the separator that follows. */
typedef struct field {
    char *text;
    size_t length;
} field;

/* The names in one column, of which only those in some row are spelled. */
typedef struct name_column {
    field *fields;
    size_t count;
    size_t longest;
} name_column;

typedef struct writer {
    const markers *found;
    output *out;
    char separator;
    name_column groups;
    name_column genes;
    name_column gene_ids;
    listing guarded;
    listing like_missing;
    size_t row_bytes; /* at most */
    size_t block_places;
    size_t blocks;
    atomic_size_t next_block;
    pthread_mutex_t lock; /* over what follows, and over the output and its job */
    pthread_cond_t block_written;
    size_t written_blocks;
    bool failed;
} writer;

/* What pandas or R takes for a missing value unless told otherwise, even between quotes. */
static bool looks_missing(const char *name) {
    static const char *const spellings[] = {"NA",  "N/A",  "n/a",  "#N/A", "<NA>", "NaN",
                                            "nan", "None", "null", "NULL", "#NA"};
    for (size_t index = 0; index < sizeof spellings / sizeof *spellings; index++) {
        if (strcmp(name, spellings[index]) == 0) {
            return true;
        }
    }
    return false;
}

/* Beyond the format's own: R's read.table gives ' and # a meaning, and spreadsheets may split a
 * line at any separator, after which a formula could start. */
static bool needs_quotes(const char *name) {
    const size_t length = strlen(name);
    return length == 0 || name[0] == ' ' || name[length - 1] == ' ' ||
           strpbrk(name, ",\t;\"'#\r\n") != NULL;
}

static void spell(writer *self, name_column *column, size_t index, const char *name) {
    const bool is_guarded =
        !self->found->owner->asked->ranksum.verbatim_names && strspn(name, "=+-@") > 0;
    if (is_guarded || looks_missing(name)) {
        listing_add(is_guarded ? &self->guarded : &self->like_missing, name);
    }
    const bool is_quoted = is_guarded || needs_quotes(name);
    char *text = zeroed(strlen(replacement) * strlen(name) + sizeof "\"'\",", 1);
    char *end = mempcpy(text, "\"'", (size_t)is_quoted + is_guarded);
    while (*name != '\0') {
        const char *start = name;
        const wchar_t character = next_character(&name);
        end = mempcpy(end, "\"", character == '"');
        end = character == 0xFFFD ? stpcpy(end, replacement)
                                  : mempcpy(end, start, (size_t)(name - start));
    }
    end = mempcpy(end, "\"", is_quoted);
    *end++ = self->separator;
    const size_t length = (size_t)(end - text);
    column->fields[index] = (field){text, length};
    column->longest = length > column->longest ? length : column->longest;
}

static name_column column_start(size_t count) {
    return (name_column){.fields = zeroed(count, sizeof(field)), .count = count};
}

static void column_free(name_column *column) {
    for (size_t index = 0; index < column->count; index++) {
        free(column->fields[index].text);
    }
    free(column->fields);
}

/* Returns the number of rows. */
static uint64_t spell_names(writer *self) {
    const markers *found = self->found;
    uint64_t rows = 0;
    for (size_t group = 0, place = 0; group < found->groups.tested_count; group++) {
        const uint64_t earlier_rows = rows;
        for (const size_t end = place + found->width; place < end; place++) {
            const size_t gene = (size_t)found->genes[place];
            const bool is_kept = markers_keeps(found, place);
            rows += is_kept;
            if (is_kept && self->genes.fields[gene].text == NULL) {
                spell(self, &self->genes, gene, markers_gene_name(found, gene));
                if (found->symbols != NULL) {
                    spell(self, &self->gene_ids, gene, found->gene_ids[gene]);
                }
            }
        }
        if (rows > earlier_rows) {
            spell(self, &self->groups, group, found->groups.names[found->groups.tested[group]]);
        }
    }
    return rows;
}

static char *put_name(char *text, const name_column *column, size_t index) {
    return mempcpy(text, column->fields[index].text, column->fields[index].length);
}

static char *put_row(const writer *self, size_t place, char *text) {
    const markers *found = self->found;
    text = put_name(text, &self->groups, place / found->width);
    text = put_name(text, &self->genes, (size_t)found->genes[place]);
    if (found->symbols != NULL) {
        text = put_name(text, &self->gene_ids, (size_t)found->genes[place]);
    }
    for (size_t column = 0; column < found->column_count; column++) {
        text = decimal_write(text, found->values[found->columns[column]][place]);
        *text++ = self->separator;
    }
    text[-1] = '\n';
    return text;
}

/* Returns false once any block has failed. */
static bool write_in_turn(writer *self, size_t block, const char *text, size_t size) {
    (void)pthread_mutex_lock(&self->lock);
    while (self->written_blocks != block) {
        (void)pthread_cond_wait(&self->block_written, &self->lock);
    }
    const bool written = !self->failed && output_write(self->out, text, size);
    self->failed = !written;
    self->written_blocks++;
    if (written) {
        (void)progress_update(&self->found->owner->progress, self->written_blocks, self->blocks);
    }
    (void)pthread_mutex_unlock(&self->lock);
    (void)pthread_cond_broadcast(&self->block_written);
    return written;
}

static void *write_blocks(void *shared) {
    writer *self = shared;
    const size_t places = markers_places(self->found);
    char *text = zeroed(self->block_places, self->row_bytes);
    for (size_t block; (block = atomic_fetch_add(&self->next_block, 1)) < self->blocks;) {
        char *end = text;
        const size_t first = block * self->block_places;
        for (size_t place = first; place < first + self->block_places && place < places; place++) {
            end = markers_keeps(self->found, place) ? put_row(self, place, end) : end;
        }
        if (!write_in_turn(self, block, text, (size_t)(end - text))) {
            break;
        }
    }
    free(text);
    return NULL;
}

static bool write_rows(writer *self) {
    const markers *found = self->found;
    self->row_bytes = 1 + self->groups.longest + self->genes.longest + self->gene_ids.longest +
                      found->column_count * (DECIMAL_MOST_BYTES + 1);
    self->block_places = 1 + BLOCK_BYTES / self->row_bytes;
    self->blocks = (markers_places(found) + self->block_places - 1) / self->block_places;
    decimal_prepare();

    const size_t most = (size_t)job_threads(found->owner);
    pthread_t *helpers = zeroed(most, sizeof *helpers);
    size_t started = 0; /* a thread that cannot start leaves its blocks to the others */
    while (started + 1 < most && started + 1 < self->blocks &&
           pthread_create(&helpers[started], NULL, write_blocks, self) == 0) {
        started++;
    }
    (void)write_blocks(self);
    while (started > 0) {
        (void)pthread_join(helpers[--started], NULL);
    }
    free(helpers);
    return !self->failed;
}

static bool write_heading(const writer *self) {
    const markers *found = self->found;
    label line = label_of("group%cgene", self->separator);
    if (found->symbols != NULL) {
        line = label_of("%s%cgene_id", line.text, self->separator);
    }
    for (size_t column = 0; column < found->column_count; column++) {
        line = label_of("%s%c%s", line.text, self->separator, output_names[found->columns[column]]);
    }
    return output_write(self->out, line.text, strlen(line.text)) &&
           output_write(self->out, "\n", 1);
}

static void warn_of_names(writer *self) {
    if (self->guarded.count > 0) {
        job_warn(self->found->owner,
                 "names that a spreadsheet would run as formulas were given a leading ' "
                 "(--verbatim-names leaves them as they are): %s",
                 listing_finish(&self->guarded));
    }
    if (self->like_missing.count > 0) {
        job_warn(self->found->owner,
                 "pandas or R will read these names as missing, unless told that the column is "
                 "text without missing values: %s",
                 listing_finish(&self->like_missing));
    }
}

bool markers_write(const markers *self, output *out, uint64_t *rows) {
    writer table = {.found = self,
                    .out = out,
                    .separator = table_separator(self->owner->asked->output),
                    .groups = column_start(self->groups.tested_count),
                    .genes = column_start((size_t)self->matrix->genes),
                    .gene_ids = column_start((size_t)self->matrix->genes),
                    .guarded = {.most = FEW_NAMES},
                    .like_missing = {.most = FEW_NAMES},
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .block_written = PTHREAD_COND_INITIALIZER};
    progress_begin(&self->owner->progress, "writing");
    *rows = spell_names(&table);
    const bool written = write_heading(&table) && write_rows(&table) && output_commit(out);
    if (written) {
        warn_of_names(&table);
    }
    column_free(&table.groups);
    column_free(&table.genes);
    column_free(&table.gene_ids);
    return written;
}
