/* What the host passes to the kernels of this folder.
 *
 * A piece is a range of genes, and a segment one class in one of its genes: number gene x classes +
 * class. Values from 0 to bins - 1 are only counted. All others become keys, which are put together
 * by segment and sorted. A gene's baseline is what its values are ranked in: the reference's
 * segment, or else a sorted copy of all its keys.
 */
#ifndef HR_RANKSUM_GPU_PARAMS_H
#define HR_RANKSUM_GPU_PARAMS_H

#include "ops/keys.h"
#include "ranksum/cells.h"
#include "ranksum/design.h"
#include "ranksum/exact_sum.h"
#include "ranksum/statistic.h"

enum {
    HR_RANK_THREADS = 256,
    HR_BASELINE_THREADS = 512,
    HR_REST_THREADS = 32, /* so that a few genes spread over many multiprocessors */
    HR_TILE_THREADS = 32,
    HR_COUNT_BINS = 16,  /* for counts, of which a few in a hundred are larger; otherwise 1 */
    HR_THREAD_KEYS = 32, /* a thread ranks a segment of up to so many keys alone */
    HR_TILE_KEYS = 1024, /* longer ones are cut into tiles, a warp for each */
    HR_SAMPLED_VALUES = 4096
};

/* A band is up to so many rows of one class, and a block walks them side by side. */
enum {
    HR_BAND_ROW_THREADS = 16,
    HR_COUNTING_BAND_ROWS = 64,
    HR_PLACING_BAND_ROWS = 32, /* fewer, since shared memory must hold a key for each */
    HR_BAND_WINDOW_GENES = 256 /* whose keys of 4 bytes it holds at a time */
};

/* The number of a class's first band, which takes no sum over the earlier classes. A class may be
 * left with one number more than it has bands. */
HR_INLINE uint32_t hr_first_band(uint32_t class_start, uint32_t own_class, uint32_t band_rows) {
    return class_start / band_rows + own_class;
}

/* Some of a matrix's lines, each shared among `parts` teams of threads. A dense matrix's lines run
 * along its shorter stride. */
typedef struct hr_walk {
    hr_cells matrix; /* here its offsets are on the GPU too */
    hr_key_format format;
    uint64_t first_entry; /* the one that the matrix's values and indices start with */
    bool lines_are_genes;
    const uint32_t *order; /* the lines to take; NULL for those from `first_line` on */
    uint32_t first_line;
    uint32_t lines;
    uint32_t parts;
    uint32_t team_bits; /* a team has 2^this threads */
} hr_walk;

/* All start from zero. */
typedef struct hr_findings {
    uint64_t fault; /* the complement of the first entry whose index is out of range */
    uint32_t is_disordered;
    uint32_t sampled;       /* values other than 0 */
    uint32_t sampled_small; /* those that HR_COUNT_BINS hold */
} hr_findings;

typedef struct hr_survey_params {
    hr_walk walk;
    uint64_t stored_begin; /* the entries, or elements in C order, that are sampled */
    uint64_t stored_count;
    hr_findings *findings;
    uint64_t *gene_entries; /* of a CSR matrix, or NULL */
} hr_survey_params;

typedef struct hr_widen_params {
    const uint16_t *numbers;
    uint64_t count;
    void *elements;
    hr_dtype dtype; /* of 4 or 8 bytes */
} hr_widen_params;

typedef struct hr_buckets {
    uint32_t first_gene;
    uint32_t genes;
    uint32_t bins;
    uint32_t *starts;     /* of each segment's keys, and one more */
    uint32_t *bin_counts; /* [segment][bins] if there are several; zeros are not counted */
    uint8_t *has_nan;
    void *keys; /* of 4 bytes, or of 8 where the values have 8 */
} hr_buckets;

/* A first pass counts each segment's keys in starts[segment + 1]. Once those hold where the
 * segments start, a second pass places the keys and leaves there where they end. */
typedef struct hr_bucket_params {
    hr_walk walk; /* whose lines are sorted, though they may repeat an index */
    hr_design design;
    hr_buckets buckets;
    bool may_repeat;
} hr_bucket_params;

/* high x 2^32 + low, so that plain atomic additions need no carry. */
typedef struct hr_tie_sum {
    uint64_t high;
    uint64_t low;
} hr_tie_sum;

typedef struct hr_baseline {
    uint32_t binned_below[HR_COUNT_BINS + 1]; /* for each whole number */
    uint32_t twice_rank[HR_COUNT_BINS];       /* values below it, plus those not above it */
    uint32_t first_key;
    uint32_t key_count;
    uint32_t is_uniform; /* it holds one value */
    hr_tie_sum ties;
} hr_baseline;

typedef struct hr_segment_ranks {
    uint64_t twice_ranks; /* summed over its cells */
    uint32_t expressed;
    uint32_t is_uniform;
} hr_segment_ranks;

typedef struct hr_segment_sum {
    hr_exact_sum sum;
    double least; /* of its terms */
    double greatest;
} hr_segment_sum;

typedef struct hr_key_tile {
    uint32_t segment;
    uint32_t first; /* among the segment's keys */
} hr_key_tile;

typedef struct hr_compare_params {
    hr_design design;
    hr_test_rules rules;
    hr_key_format format;
    hr_buckets buckets;
    const void *baseline_keys;
    hr_baseline *baselines;
    hr_segment_ranks *ranks;
    hr_tie_sum *ties;     /* what each segment adds to its baseline's; NULL if not needed */
    hr_segment_sum *sums; /* NULL if not needed */
    double *rest_sums;    /* for each segment; NULL if not needed */
    hr_key_tile *tiles;
    uint32_t *tile_count; /* starts from zero */
    hr_tables tables;     /* of the piece alone, on the GPU */
} hr_compare_params;

#endif
