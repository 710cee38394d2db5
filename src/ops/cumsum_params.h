/* Shared by cumsum.cu and the host. */
#ifndef HR_OPS_CUMSUM_PARAMS_H
#define HR_OPS_CUMSUM_PARAMS_H

#include "core/basics.h"

/* The pairs of types that need code of their own. Signed and unsigned integers share it.
 * X(name, input, sum, output) */
#define HR_CUMSUM_KINDS(X)                                                                         \
    X(int8, uint8_t, uint32_t, uint8_t)                                                            \
    X(int16, uint16_t, uint32_t, uint16_t)                                                         \
    X(int32, uint32_t, uint32_t, uint32_t)                                                         \
    X(int64, uint64_t, uint64_t, uint64_t)                                                         \
    X(int8_wide, uint8_t, uint64_t, uint64_t)                                                      \
    X(int16_wide, uint16_t, uint64_t, uint64_t)                                                    \
    X(int32_wide, uint32_t, uint64_t, uint64_t)                                                    \
    X(float32, float, double, float)                                                               \
    X(float32_wide, float, double, double)                                                         \
    X(float64, double, double, double)

typedef struct hr_cumsum_rules {
    uint32_t sign_bit; /* of a signed input that is widened; otherwise 0 */
    bool is_exclusive;
    bool skips_nan;
} hr_cumsum_rules;

enum {
    /* These sum a tile, a stretch each. One more warp finds the sum of the tiles before. */
    HR_CUMSUM_WARPS = 8,
    HR_CUMSUM_THREADS = 32 * (HR_CUMSUM_WARPS + 1),
    /* Stretches are measured in bytes of output, and are multiples of the widest row of vectors. */
    HR_CUMSUM_STRETCH_STEP = 32 * 32,
    HR_CUMSUM_LONGEST_STRETCH = 5120, /* within 48 KiB; tiles half as long are 12% slower */
    HR_CUMSUM_GROUP_TILES = 32,       /* a lane for each */
    HR_CUMSUM_MOST_GROUPS = 496       /* as many as the pad's zeros hold */
};

/* A sum that one block posts for others. Each word has half of its bits and a state, so a reader
 * needs no fence to know that it has the whole. */
typedef struct hr_cumsum_post {
    uint64_t words[2];
} hr_cumsum_post;

/* All zero before and after a launch. */
typedef struct hr_cumsum_board {
    uint32_t tickets;
    uint32_t unused[31]; /* keeps the two busy counters in different lines of the cache */
    uint32_t finished;
    uint32_t also_unused[31];
    hr_cumsum_post groups[HR_CUMSUM_MOST_GROUPS];
    hr_cumsum_post tiles[HR_CUMSUM_MOST_GROUPS * HR_CUMSUM_GROUP_TILES];
} hr_cumsum_board;

/* A block for each tile. */
typedef struct hr_cumsum_params {
    const void *input;
    void *output;
    uint32_t count; /* under 2^30, since the board limits the tiles */
    uint32_t stretch_items;
    hr_cumsum_rules rules;
    hr_cumsum_board *board; /* not needed for a single tile */
    const void *carry_in;   /* the sum of the launches before, or NULL */
    void *carry_out;        /* or NULL */
} hr_cumsum_params;

#endif
