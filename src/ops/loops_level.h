/* One kind's loops, compiled for one SIMD level. Besides those of loops_template.h it takes
 *   LEVELLED(name)  the name for this kind and level
 *   TARGET          the level's function attribute
 */

TARGET static void LEVELLED(add_up)(const hr_reduce_rule *rule, const void *run, size_t count,
                                    hr_scalar *sum) {
    NAMED(add_up)(rule, run, count, sum);
}

TARGET static void LEVELLED(lower)(const hr_reduce_rule *rule, const void *run, size_t count,
                                   uint64_t *rank) {
    *rank = hr_min_u64(*rank, NAMED(least_rank)(rule, run, count));
}

TARGET static void LEVELLED(search)(const hr_search_rule *rule, const void *a, const void *b,
                                    size_t count, size_t *place) {
    *place = NAMED(search)(rule, a, b, count);
}

TARGET static void LEVELLED(transform)(const hr_transform_rule *rule, const void *input,
                                       void *output, size_t count) {
    NAMED(transform)(rule, input, output, count);
}

#undef LEVELLED
#undef TARGET
