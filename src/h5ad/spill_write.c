/* Making, filling and removing a spill. */
#include "h5ad/spill.h"

#include "context/tasks.h"
#include "core/error.h"
#include "ranksum/rank.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* With 4 entries for each gene, a piece's starts cost a byte for each entry. */
#define LEAST_ENTRIES_FOR_GENE 4
#define WANTED_ENTRIES_FOR_GENE 16
#define WANTED_ENTRIES (512 * HR_KIB) /* 3 MiB, about a core's own cache */
#define FEWEST_WORTH_A_WRITE (64 * HR_KIB)

int hr_spill_transfer(int file, void *memory, uint64_t bytes, uint64_t offset, bool writes) {
    for (uint64_t done = 0; done < bytes;) {
        char *rest = (char *)memory + done;
        const ssize_t moved = writes ? pwrite(file, rest, bytes - done, (off_t)(offset + done))
                                     : pread(file, rest, bytes - done, (off_t)(offset + done));
        if (moved > 0) {
            done += (uint64_t)moved;
        } else if (moved == 0 || errno != EINTR) {
            return moved == 0 ? EIO : errno;
        }
    }
    return 0;
}

/* Network file systems, where clusters keep their scratch, have no O_TMPFILE. */
static int open_nameless(const char *folder) {
    int file = open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (file < 0 && (errno == EOPNOTSUPP || errno == EISDIR)) {
        char path[PATH_MAX + 32];
        (void)snprintf(path, sizeof path, "%s/headrace-XXXXXX", folder);
        file = mkostemp(path, O_CLOEXEC);
        if (file >= 0) {
            (void)unlink(path);
        }
    }
    return file;
}

/* A writer's memory: its count of each gene's entries, and then a piece. */
static uint64_t tables_bytes(const hr_spill *spill) {
    return spill->genes * sizeof(uint64_t) + ((uint64_t)spill->genes + 1) * sizeof(uint32_t);
}

static uint64_t *gene_entries_of(const hr_spill *spill, int32_t writer) {
    return (uint64_t *)(void *)(spill->writers_memory + (uint64_t)writer * spill->writer_bytes);
}

static hr_status size_writers(const hr_call *call, hr_spill *spill, uint64_t record_bytes,
                              uint64_t longest_line, uint64_t room) {
    const uint64_t fixed = tables_bytes(spill) + sizeof(uint64_t); /* the last is for alignment */
    const uint64_t own = hr_spill_own_bytes(spill);
    HR_TRY(hr_rank_check_room(call, own + fixed + longest_line * record_bytes, room,
                              "sorting entries by gene"));
    room -= own;
    const uint64_t least =
        hr_max_u64(longest_line, (uint64_t)LEAST_ENTRIES_FOR_GENE * spill->genes);
    const uint64_t wanted =
        hr_max_u64(WANTED_ENTRIES, (uint64_t)WANTED_ENTRIES_FOR_GENE * spill->genes);
    spill->writers = hr_tasks_width(call, room / (fixed + least * record_bytes));
    const uint64_t fitting = (room / (uint64_t)spill->writers - fixed) / record_bytes;
    spill->piece_entries =
        hr_max_u64(hr_min_u64(hr_min_u64(fitting, wanted), INT32_MAX), longest_line);
    spill->writer_bytes = (fixed + spill->piece_entries * record_bytes) / 8 * 8;
    return HR_OK;
}

hr_status hr_spill_open(const hr_call *call, hr_spill *spill, const char *folder,
                        const hr_block_form *form, const hr_box *whole, uint64_t longest_line,
                        uint64_t room) {
    *spill = (hr_spill){.folder = folder,
                        .genes = whole->genes,
                        .value_bytes = (uint32_t)hr_dtype_size(form->dtype)};
    const uint64_t most_cell_bytes = form->format == HR_MATRIX_CSC ? 4 : 2;
    HR_TRY(size_writers(call, spill, most_cell_bytes + spill->value_bytes, longest_line, room));
    spill->offsets = calloc((size_t)spill->genes + 1, sizeof *spill->offsets);
    spill->writers_memory = calloc((size_t)spill->writers, spill->writer_bytes);
    if (spill->offsets == NULL || spill->writers_memory == NULL) {
        return HR_FAIL_MEMORY(call->error);
    }
    while (spill->file_count < spill->writers && spill->file_count < HR_MOST_SPILL_FILES) {
        const int file = open_nameless(folder);
        if (file < 0) {
            return HR_FAIL_OS(call->error, errno,
                              "the matrix does not fit the memory limit, and no temporary file can "
                              "be made in %s",
                              folder);
        }
        spill->files[spill->file_count++] = file;
    }
    return HR_OK;
}

/* Where a byte can number a piece's cells, that is worth ending it early. */
static hr_box box_of_piece(const hr_spill *spill, const hr_block *block, uint32_t first) {
    const uint64_t begin = hr_line_start(block, first);
    const uint32_t lines = hr_box_lines(&block->box, block->form.format);
    uint32_t end = hr_line_from(block, begin + spill->piece_entries + 1);
    end -= hr_line_start(block, end) - begin > spill->piece_entries;
    hr_box box = block->box;
    if (block->form.format == HR_MATRIX_CSC) {
        box.first_gene += first;
        box.genes = end - first;
    } else {
        const uint32_t narrow_end = (uint32_t)hr_min_u64((uint64_t)first + UINT8_MAX + 1, lines);
        const uint64_t enough =
            hr_max_u64(FEWEST_WORTH_A_WRITE, (uint64_t)2 * LEAST_ENTRIES_FOR_GENE * box.genes);
        const bool is_narrow = hr_line_start(block, narrow_end) - begin >= enough;
        end = (uint32_t)hr_min_u64(end, is_narrow ? narrow_end : (uint64_t)first + UINT16_MAX + 1);
        box.first_cell += first;
        box.cells = end - first;
    }
    box.entries = hr_line_start(block, end) - begin;
    return box;
}

static hr_status add_pieces(const hr_call *call, hr_spill *spill, const hr_block *block) {
    const hr_matrix_format format = block->form.format;
    uint64_t count = spill->piece_count;
    for (uint32_t line = 0; line < hr_box_lines(&block->box, format); count++) {
        const hr_box box = box_of_piece(spill, block, line);
        line += hr_box_lines(&box, format);
    }
    hr_piece_place *pieces = reallocarray(spill->pieces, count + 1, sizeof *pieces);
    if (pieces == NULL) {
        return HR_FAIL_MEMORY(call->error);
    }
    spill->pieces = pieces;
    for (uint32_t line = 0; spill->piece_count < count; spill->piece_count++) {
        const hr_box box = box_of_piece(spill, block, line);
        const uint32_t cell_bytes = box.cells > UINT16_MAX + 1  ? 4
                                    : box.cells > UINT8_MAX + 1 ? 2
                                                                : 1;
        pieces[spill->piece_count] = (hr_piece_place){.box = box, .cell_bytes = cell_bytes};
        spill->largest_piece =
            hr_max_u64(spill->largest_piece, ((uint64_t)box.genes + 1) * sizeof(uint32_t) +
                                                 box.entries * (cell_bytes + spill->value_bytes));
        line += hr_box_lines(&box, format);
    }
    return HR_OK;
}

/* One pass of a counting sort: it moves each entry's gene's cursor on, and with `records` first
 * puts the entry there. */
HR_INLINE void deal(const hr_block *block, const hr_box *box, hr_matrix_format format,
                    uint32_t cell_bytes, uint32_t value_bytes, uint32_t *cursors, char *records) {
    const uint32_t *indices = block->indices;
    const char *values = block->values;
    const uint64_t first = format == HR_MATRIX_CSC ? box->first_gene - block->box.first_gene
                                                   : box->first_cell - block->box.first_cell;
    for (uint32_t line = 0, lines = hr_box_lines(box, format); line < lines; line++) {
        const uint64_t begin = hr_line_start(block, first + line);
        const uint64_t end = hr_line_start(block, first + line + 1);
        for (uint64_t entry = begin; entry < end; entry++) {
            const uint64_t bits = hr_load_field(values + entry * value_bytes, value_bytes);
            if (format == HR_MATRIX_DENSE && bits == 0) {
                continue;
            }
            const uint64_t gene = format == HR_MATRIX_CSR   ? indices[entry]
                                  : format == HR_MATRIX_CSC ? line
                                                            : entry - begin;
            const uint64_t place = cursors[gene]++;
            if (records != NULL) {
                char *record = records + place * (cell_bytes + value_bytes);
                hr_store_field(record, format == HR_MATRIX_CSC ? indices[entry] : line, cell_bytes);
                hr_store_field(record + cell_bytes, bits, value_bytes);
            }
        }
    }
}

/* Leaves the piece as it is on disk at `starts`. */
HR_INLINE void sort_as(const hr_block *block, const hr_box *box, hr_matrix_format format,
                       uint32_t cell_bytes, uint32_t value_bytes, uint32_t *starts,
                       uint64_t *gene_entries) {
    uint32_t *cursors = starts + 1;
    memset(starts, 0, ((size_t)box->genes + 1) * sizeof *starts);
    deal(block, box, format, cell_bytes, value_bytes, cursors, NULL);
    for (uint32_t gene = 0, start = 0; gene < box->genes; gene++) {
        const uint32_t count = cursors[gene];
        gene_entries[gene] += count;
        cursors[gene] = start;
        start += count;
    }
    deal(block, box, format, cell_bytes, value_bytes, cursors, (char *)(cursors + box->genes));
}

typedef struct writing {
    hr_spill *spill;
    const hr_block *block;
    uint64_t first_piece;
    atomic_int os_error;
} writing;

static bool write_piece(void *shared, uint64_t task, int32_t worker) {
    writing *self = shared;
    hr_spill *spill = self->spill;
    hr_piece_place *piece = &spill->pieces[self->first_piece + task];
    const hr_box box = piece->box;
    uint32_t *starts = (uint32_t *)(gene_entries_of(spill, worker) + spill->genes);
    uint64_t *gene_entries = gene_entries_of(spill, worker) + box.first_gene;
    const hr_matrix_format format = self->block->form.format;
    if (format == HR_MATRIX_CSR && piece->cell_bytes == 1 && spill->value_bytes == 4) {
        sort_as(self->block, &box, HR_MATRIX_CSR, 1, 4, starts, gene_entries);
    } else {
        sort_as(self->block, &box, format, piece->cell_bytes, spill->value_bytes, starts,
                gene_entries);
    }
    const uint64_t bytes = ((uint64_t)box.genes + 1) * sizeof *starts +
                           (uint64_t)starts[box.genes] * (piece->cell_bytes + spill->value_bytes);
    piece->file = spill->files[worker % spill->file_count];
    piece->offset = atomic_fetch_add(&spill->file_sizes[worker % spill->file_count], bytes);
    const int os_error = hr_spill_transfer(piece->file, starts, bytes, piece->offset, true);
    if (os_error != 0) {
        self->os_error = os_error;
    }
    return os_error == 0;
}

hr_status hr_spill_write(const hr_call *call, hr_spill *spill, const hr_block *block) {
    writing self = {.spill = spill, .block = block, .first_piece = spill->piece_count};
    HR_TRY(add_pieces(call, spill, block));
    hr_call narrowed = *call;
    narrowed.threads = spill->writers;
    HR_TRY(hr_tasks_run(&narrowed, spill->piece_count - self.first_piece, write_piece, &self));
    return self.os_error == 0 ? HR_OK
                              : HR_FAIL_OS(call->error, self.os_error,
                                           "cannot write a temporary file in %s", spill->folder);
}

void hr_spill_finish(hr_spill *spill) {
    for (uint32_t gene = 0; gene < spill->genes; gene++) {
        spill->offsets[gene + 1] = spill->offsets[gene];
        for (int32_t writer = 0; writer < spill->writers; writer++) {
            spill->offsets[gene + 1] += gene_entries_of(spill, writer)[gene];
        }
    }
    free(spill->writers_memory);
    spill->writers_memory = NULL;
}

static bool close_file(void *spill, uint64_t task, int32_t worker) {
    (void)worker;
    (void)close(((const hr_spill *)spill)->files[task]);
    return true;
}

/* On threads, since a close frees all the pages of its file. */
void hr_spill_close(const hr_call *call, hr_spill *spill) {
    const hr_call quiet = hr_call_quietly(call);
    const hr_status never_fails =
        hr_tasks_run(&quiet, (uint64_t)spill->file_count, close_file, spill);
    (void)never_fails;
    free(spill->writers_memory);
    free(spill->offsets);
    free(spill->pieces);
}

uint64_t hr_spill_file_bytes(const hr_spill *spill) {
    uint64_t bytes = 0;
    for (int32_t file = 0; file < spill->file_count; file++) {
        bytes += spill->file_sizes[file];
    }
    return bytes;
}

uint64_t hr_spill_own_bytes(const hr_spill *spill) {
    return ((uint64_t)spill->genes + 1) * sizeof *spill->offsets +
           spill->piece_count * sizeof *spill->pieces;
}
