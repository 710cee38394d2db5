/* How the CPU goes about a job within its memory limit.
 *
 * Genes are taken a piece at a time. Ranking needs each as a column: its values, class by class.
 * A matrix that is stored gene by gene gives those directly. Any other is first turned into tiles,
 * one for each part, which is a few hundred cells of one class. */
#ifndef HR_RANKSUM_CPU_PLAN_H
#define HR_RANKSUM_CPU_PLAN_H

#include "ranksum/cpu_lines.h"
#include "ranksum/rank.h"

/* A tested class and one gene, between ranking and writing the results. */
typedef struct hr_class_tally {
    uint64_t twice_u;
    double sum;
    double rest_sum;
    uint32_t expressed;
    bool is_constant;
} hr_class_tally;

/* What the classes of a gene are ranked in: the reference, or all members. */
typedef struct hr_base_tally {
    hr_u128 ties;
    hr_side side; /* of all members, only `size` and `expressed` */
} hr_base_tally;

/* One thread's memory. */
typedef struct hr_ranker {
    hr_slots tile; /* before its gaps are closed; without bins */
    hr_merger merger;
    hr_slots column; /* a slot for each class */
    uint32_t *column_starts;
    void *spare_words;
    void *base_words;
    uint32_t *base_starts;
    uint32_t *bucket_starts;
} hr_ranker;

/* A piece's tiles. Those of a part are at part x genes + gene. */
typedef struct hr_tiles {
    uint32_t *part_starts; /* places in the design's order, and one more */
    uint32_t *class_parts; /* each class's first part, and one more */
    uint32_t *taken;       /* by place in that order: the entries that earlier pieces had */
    uint64_t *part_places; /* where each part's words start */
    uint32_t *starts;      /* from there, for each gene and one more */
    uint16_t (*bins)[HR_BINS];
    void *words;
} hr_tiles;

typedef struct hr_cpu_plan {
    const hr_rank_job *job;
    const uint64_t *gene_entries; /* NULL for a dense matrix */
    bool is_canonical;
    bool has_tiles;
    bool has_bins;
    hr_simd simd;
    size_t word_bytes;
    int32_t workers;
    uint32_t parts;
    uint32_t part_cells;   /* the most in one part */
    uint32_t column_words; /* the most in one column */
    uint32_t piece_genes;  /* the most in one piece */
    uint64_t piece_words;  /* the same */

    void *memory; /* holds all of the following */
    hr_ranker *rankers;
    hr_tiles tiles;
    int64_t *queue;          /* two for each gene of the piece */
    hr_base_tally *bases;    /* for each gene of the piece */
    hr_class_tally *tallies; /* at gene x classes + class */
    hr_u128 *ties;           /* the same; NULL unless ties with a reference are corrected */
} hr_cpu_plan;

typedef struct hr_piece {
    uint32_t first;
    uint32_t genes;
} hr_piece;

enum {
    HR_BASE_PADDING = 8,     /* words after a base's last, which a search may read */
    HR_EXTRA_BUCKETS = 16384 /* beyond one for each of a base's values: 64 KiB */
};

/* Takes a plan with its first three fields set. Release its memory with free. */
HR_NODISCARD hr_status hr_cpu_plan_make(const hr_call *call, hr_cpu_plan *plan);

hr_piece hr_piece_from(const hr_cpu_plan *plan, uint32_t first);

/* The most words that a gene can have. */
HR_INLINE uint64_t hr_gene_words(const hr_cpu_plan *plan, uint32_t gene) {
    const uint64_t members = plan->job->design->members;
    return plan->gene_entries != NULL ? hr_min_u64(plan->gene_entries[gene], members) : members;
}

/* Between the slots of a ranker's tile. An odd number of cache lines spreads them over all sets. */
HR_INLINE uint32_t hr_tile_stride(const hr_cpu_plan *plan) {
    return (uint32_t)hr_round_up(plan->part_cells, 16) | 16;
}

#endif
