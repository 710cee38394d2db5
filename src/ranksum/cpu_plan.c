#include "ranksum/cpu_plan.h"

#include "core/error.h"
#include "ranksum/matrix.h"
#include "ranksum/prefetch.h"

enum {
    PART_CELLS = 512,
    /* A part's bins, or the ends of its slots, then stay in the second cache. */
    MAX_PIECE_GENES = 2048,
    /* Unsorted rows are read whole for each piece, so theirs are this many times larger. */
    UNSORTED_FACTOR = 4
};

/* What a piece should write, for each cell and at least. Each visit to a row costs as much as
 * twenty of its entries, but a larger piece faults in more fresh pages. */
#define PIECE_BYTES_PER_CELL 512
#define MIN_PIECE_BYTES (64 * HR_MIB)

/* Hands out a block piece by piece or, without one, adds up the sizes. */
typedef struct arena {
    char *block;
    uint64_t used;
} arena;

static void *take(arena *from, uint64_t count, size_t size) {
    void *memory = from->block != NULL && count != 0 ? from->block + from->used : NULL;
    from->used += hr_round_up(count * size, HR_CACHE_LINE_BYTES);
    return memory;
}

static bool has_reference(const hr_cpu_plan *plan) {
    return plan->job->design->reference != HR_NO_CLASS;
}

static uint64_t merged_indices(const hr_cpu_plan *plan) {
    return plan->is_canonical ? 0 : plan->has_tiles ? plan->piece_genes : plan->job->matrix.cells;
}

static hr_ranker lay_out_ranker(const hr_cpu_plan *plan, arena *from) {
    const hr_design *design = plan->job->design;
    const uint64_t tile_genes = plan->has_tiles ? plan->piece_genes : 0;
    const uint64_t base_cells =
        has_reference(plan) ? hr_class_size(design, design->reference) : design->members;
    const uint64_t base = hr_min_u64(plan->column_words, base_cells) + HR_BINS + HR_BASE_PADDING;
    const uint64_t column = plan->has_tiles ? plan->column_words : design->members;
    hr_ranker ranker = {0};
    ranker.tile.words = take(from, tile_genes * hr_tile_stride(plan), plan->word_bytes);
    ranker.tile.ends = take(from, tile_genes, sizeof(uint32_t));
    ranker.merger.place_of_index = take(from, merged_indices(plan), sizeof(uint32_t));
    ranker.merger.indices = take(from, merged_indices(plan), sizeof(uint32_t));
    ranker.merger.values = take(from, merged_indices(plan), plan->word_bytes);
    ranker.column.words = take(from, column + 1, plan->word_bytes);
    ranker.column.ends = take(from, design->classes, sizeof(uint32_t));
    ranker.column.bins =
        take(from, plan->has_bins ? design->classes : 0, sizeof(uint32_t[HR_BINS]));
    ranker.column_starts = take(from, design->classes, sizeof(uint32_t));
    ranker.spare_words = take(from, plan->column_words, plan->word_bytes);
    ranker.base_words = take(from, base, plan->word_bytes);
    ranker.base_starts = take(from, base, sizeof(uint32_t));
    ranker.bucket_starts =
        take(from, base + hr_min_u64(plan->column_words, HR_EXTRA_BUCKETS), sizeof(uint32_t));
    return ranker;
}

static void lay_out_tiles(hr_cpu_plan *plan, arena *from) {
    const hr_design *design = plan->job->design;
    const uint64_t parts = plan->parts;
    const bool resumes = plan->gene_entries != NULL && plan->is_canonical;
    hr_tiles *tiles = &plan->tiles;
    tiles->part_starts = take(from, parts + 1, sizeof(uint32_t));
    tiles->class_parts = take(from, (uint64_t)design->classes + 1, sizeof(uint32_t));
    tiles->taken = take(from, resumes ? design->members : 0, sizeof(uint32_t));
    tiles->part_places = take(from, parts, sizeof(uint64_t));
    tiles->starts = take(from, parts * (plan->piece_genes + 1), sizeof(uint32_t));
    tiles->bins = take(from, plan->has_bins ? parts * plan->piece_genes : 0, sizeof *tiles->bins);
    tiles->words = take(from, plan->piece_words + 1, plan->word_bytes);
}

/* Returns the size of the block, which may be NULL. */
static uint64_t lay_out(hr_cpu_plan *plan, void *block) {
    arena from = {block, 0};
    const uint64_t tallies = (uint64_t)plan->piece_genes * plan->job->design->classes;
    const bool has_ties = has_reference(plan) && plan->job->rules.corrects_ties;
    plan->memory = block;
    plan->rankers = take(&from, (uint64_t)plan->workers, sizeof(hr_ranker));
    plan->queue = take(&from, 2 * (uint64_t)plan->piece_genes, sizeof(int64_t));
    plan->bases = take(&from, plan->piece_genes, sizeof(hr_base_tally));
    plan->tallies = take(&from, tallies, sizeof(hr_class_tally));
    plan->ties = take(&from, has_ties ? tallies : 0, sizeof(hr_u128));
    for (int32_t worker = 0; worker < plan->workers; worker++) {
        const hr_ranker ranker = lay_out_ranker(plan, &from);
        if (block != NULL) {
            plan->rankers[worker] = ranker;
        }
    }
    if (plan->has_tiles) {
        lay_out_tiles(plan, &from);
    }
    return from.used;
}

static void count_parts(hr_cpu_plan *plan) {
    const hr_design *design = plan->job->design;
    for (uint32_t each = 0; each < design->classes; each++) {
        const uint32_t size = hr_class_size(design, each);
        plan->parts += (uint32_t)hr_divide_up(size, PART_CELLS);
        plan->part_cells = (uint32_t)hr_max_u64(plan->part_cells, hr_min_u64(size, PART_CELLS));
    }
}

static void list_parts(const hr_cpu_plan *plan) {
    const hr_design *design = plan->job->design;
    uint32_t part = 0;
    for (uint32_t each = 0; each < design->classes; each++) {
        plan->tiles.class_parts[each] = part;
        for (uint32_t place = design->class_starts[each]; place < design->class_starts[each + 1];
             place += PART_CELLS) {
            plan->tiles.part_starts[part++] = place;
        }
    }
    plan->tiles.class_parts[design->classes] = part;
    plan->tiles.part_starts[part] = design->members;
}

/* Pieces are made equal. One has room for a quarter more words than is usual for its genes. */
static void size_pieces(hr_cpu_plan *plan, uint64_t most_genes, uint64_t all_words) {
    const uint64_t genes = plan->job->matrix.genes;
    const uint64_t pieces = hr_divide_up(genes, hr_max_u64(most_genes, 1));
    plan->piece_genes = (uint32_t)hr_divide_up(genes, pieces);
    const uint64_t usual = hr_divide_up(all_words, genes) * plan->piece_genes;
    const uint64_t most = hr_min_u64(all_words, (uint64_t)plan->column_words * plan->piece_genes);
    plan->piece_words = hr_max_u64(hr_min_u64(usual + usual / 4, most), plan->column_words);
}

/* Room for words must be there for every value, but only those without a bin touch it. */
static uint64_t best_piece_genes(const hr_cpu_plan *plan, uint64_t all_words, double listed_share) {
    const uint64_t words = (uint64_t)((double)all_words * listed_share / plan->job->matrix.genes);
    const uint64_t part_bytes = sizeof(uint32_t) + (plan->has_bins ? sizeof *plan->tiles.bins : 0);
    const uint64_t gene_bytes =
        sizeof(hr_base_tally) +
        plan->job->design->classes * (sizeof(hr_class_tally) + sizeof(hr_u128)) +
        (plan->has_tiles ? words * plan->word_bytes + plan->parts * part_bytes : 0);
    const uint64_t cells = plan->has_tiles ? plan->job->design->members : 0;
    const uint64_t piece_bytes = hr_max_u64(cells * PIECE_BYTES_PER_CELL, MIN_PIECE_BYTES);
    const uint64_t genes = hr_min_u64(piece_bytes / gene_bytes, MAX_PIECE_GENES);
    /* Each thread needs a gene to rank. */
    return hr_max_u64(genes, (uint64_t)plan->workers) * (plan->is_canonical ? 1 : UNSORTED_FACTOR);
}

/* Threads may take half of the limit: with more, pieces would be so small as to undo their gain. */
static hr_status fit_limit(const hr_call *call, hr_cpu_plan *plan, uint64_t most_genes,
                           uint64_t all_words) {
    size_pieces(plan, 1, all_words);
    while (plan->workers > 1 && lay_out(plan, NULL) > call->host_limit / 2) {
        plan->workers = plan->workers * 7 / 8;
    }
    HR_TRY(hr_rank_check_room(call, lay_out(plan, NULL), call->host_limit, "ranking one gene"));
    size_pieces(plan, most_genes, all_words);
    while (lay_out(plan, NULL) > call->host_limit) {
        size_pieces(plan, (uint64_t)plan->piece_genes * 7 / 8, all_words);
    }
    return HR_OK;
}

hr_status hr_cpu_plan_make(const hr_call *call, hr_cpu_plan *plan) {
    const hr_cells *matrix = &plan->job->matrix;
    const double binned_share = hr_share_with_bins(matrix);
    plan->has_bins = binned_share > 0.5;
    plan->has_tiles = !hr_lines_are_genes(matrix);
    plan->simd = call->context->simd;
    plan->word_bytes = hr_word_bytes(matrix->dtype);
    plan->workers = call->threads;
    count_parts(plan);
    uint64_t all_words = 0;
    uint32_t gene = 0;
    do {
        all_words += hr_gene_words(plan, gene);
        plan->column_words = (uint32_t)hr_max_u64(plan->column_words, hr_gene_words(plan, gene));
    } while (++gene < matrix->genes);
    const double listed_share = plan->has_bins ? 1 - binned_share : 1;
    HR_TRY(fit_limit(call, plan, best_piece_genes(plan, all_words, listed_share), all_words));

    void *block = NULL;
    HR_TRY(hr_call_allocate_host(call, lay_out(plan, NULL), &block));
    (void)lay_out(plan, block);
    if (plan->has_tiles) {
        list_parts(plan);
    }
    for (int32_t worker = 0; worker < plan->workers && !plan->is_canonical; worker++) {
        const hr_merger *merger = &plan->rankers[worker].merger;
        memset(merger->place_of_index, 0, merged_indices(plan) * sizeof(uint32_t));
        memset(merger->indices, 0, merged_indices(plan) * sizeof(uint32_t));
    }
    return HR_OK;
}

hr_piece hr_piece_from(const hr_cpu_plan *plan, uint32_t first) {
    const uint64_t most = hr_min_u64(plan->piece_genes, plan->job->matrix.genes - first);
    hr_piece piece = {first, 0};
    for (uint64_t words = 0; piece.genes < most; piece.genes++) {
        words += hr_gene_words(plan, first + piece.genes);
        if (plan->has_tiles && words > plan->piece_words) {
            break;
        }
    }
    return piece;
}
