/* The CPU's vector loops that keep some of a batch's keys and count the others. */
#ifndef HR_OPS_SIEVE_H
#define HR_OPS_SIEVE_H

#include "ops/key_batch.h"
#include "ops/quantile_ranks.h"

/* A word is a signed integer of 4 bytes, or of the key's 8. The least one stands for key 0. */
typedef struct hr_sieve {
    int64_t low;
    int64_t high;
    uint64_t below_low;
    uint64_t above_low;
    uint64_t above_high;
} hr_sieve;

typedef struct hr_sieve_loops {
    /* Missing elements become the greatest word. Returns how many they are. */
    size_t (*to_words)(const hr_quantile_rules *rules, const void *elements, size_t count,
                       void *words);
    /* Adds to the sieve's counts, copies the words strictly between its two to `kept`, and returns
     * how many those are. Both arrays have room for HR_BATCH_KEYS, and may be overwritten. */
    size_t (*keep_between)(hr_sieve *sieve, size_t word_bytes, void *words, size_t count,
                           void *kept);
    /* Removes every copy of `key`. Leaves `least` and `greatest` as they are. */
    void (*drop_key)(hr_key_batch *batch, uint64_t key);
} hr_sieve_loops;

const hr_sieve_loops *hr_sieve_loops_for(hr_simd simd);

#endif
