/* The loops of sort_keys.h, written for the compiler to vectorise. Included with:
 *
 *   NAMED(name)   the name with a suffix for the width and the SIMD level
 *   TARGET        the level's function attribute
 *   KEY, WORD     the unsigned types of a key and of its word
 *   SIGNED_WORD   the word's signed type
 */

#define WORD_SIGN ((WORD)1 << (8 * sizeof(WORD) - 1))

/* The same in every step of a loop, so the compiler makes one loop for each answer. */
HR_INLINE bool NAMED(is_float)(hr_sort_order order) {
    return sizeof(KEY) >= sizeof(float) && order.infinity != UINT64_MAX;
}

HR_INLINE bool NAMED(is_nan)(hr_sort_order order, KEY key) {
    return (SIGNED_WORD)(key & order.magnitude_bits) > (SIGNED_WORD)order.infinity;
}

/* From sign and magnitude to two's complement, and back. */
HR_INLINE KEY NAMED(convert_sign)(KEY key) {
    const KEY negative = (KEY)(0 - (key >> (8 * sizeof key - 1)));
    return (KEY)((key ^ negative >> 1) - negative);
}

HR_INLINE KEY NAMED(ordinal)(hr_sort_order order, KEY key) {
    if (NAMED(is_float)(order)) {
        /* With a choice in place of the mask, GCC 12 would not vectorise the search for a range. */
        const KEY nan = (KEY)(0 - (KEY)NAMED(is_nan)(order, key));
        key = (KEY)((NAMED(convert_sign)(key) & ~nan) | nan >> 1);
    }
    return key ^ (KEY)order.flip;
}

HR_INLINE KEY NAMED(key)(hr_sort_order order, KEY ordinal) {
    ordinal ^= (KEY)order.flip;
    return NAMED(is_float)(order) ? NAMED(convert_sign)(ordinal) : ordinal;
}

HR_INLINE KEY NAMED(field)(hr_sort_order order, hr_key_field field, KEY key) {
    return (KEY)((KEY)(NAMED(ordinal)(order, key) - (KEY)field.least) >> field.shift) &
           (KEY)field.mask;
}

TARGET static hr_key_range NAMED(range)(const hr_sort_order *given, const void *keys,
                                        size_t count) {
    const hr_sort_order order = *given;
    KEY least = (KEY)UINT64_MAX;
    KEY greatest = 0;
    for (size_t i = 0; i < count; i++) {
        const KEY ordinal = NAMED(ordinal)(order, ((const KEY *)keys)[i]);
        least = ordinal < least ? ordinal : least;
        greatest = ordinal > greatest ? ordinal : greatest;
    }
    return (hr_key_range){least, greatest};
}

TARGET static bool NAMED(to_words)(const hr_sort_order *given, const void *keys, size_t count,
                                   void *words) {
    const hr_sort_order order = *given;
    KEY lost = 0;
    for (size_t i = 0; i < count; i++) {
        const KEY key = ((const KEY *)keys)[i];
        const KEY ordinal = NAMED(ordinal)(order, key);
        ((WORD *)words)[i] = ordinal ^ WORD_SIGN;
        lost |= key ^ NAMED(key)(order, ordinal);
    }
    return lost != 0;
}

TARGET static void NAMED(from_words)(const hr_sort_order *given, const void *words, size_t count,
                                     void *keys) {
    const hr_sort_order order = *given;
    for (size_t i = 0; i < count; i++) {
        ((KEY *)keys)[i] = NAMED(key)(order, (KEY)(((const WORD *)words)[i] ^ WORD_SIGN));
    }
}

TARGET static void NAMED(to_digits)(const hr_sort_order *given, const void *keys, size_t count,
                                    const hr_key_field *given_field, uint16_t *digits) {
    const hr_sort_order order = *given;
    const hr_key_field field = *given_field;
    for (size_t i = 0; i < count; i++) {
        digits[i] = (uint16_t)NAMED(field)(order, field, ((const KEY *)keys)[i]);
    }
}

TARGET static void NAMED(to_tags)(const hr_sort_order *given, const void *keys, size_t count,
                                  const hr_key_field *given_field, uint64_t *tags) {
    const hr_sort_order order = *given;
    const hr_key_field field = *given_field;
    for (size_t i = 0; i < count; i++) {
        tags[i] =
            (uint64_t)NAMED(field)(order, field, ((const KEY *)keys)[i]) << HR_TAG_INDEX_BITS | i;
    }
}

static size_t NAMED(save_twins)(const hr_sort_order *given, const void *keys, size_t count,
                                void *saved) {
    const hr_sort_order order = *given;
    size_t saved_count = 0;
    for (size_t i = 0; i < count; i++) {
        const KEY key = ((const KEY *)keys)[i];
        ((KEY *)saved)[saved_count] = key;
        saved_count += (KEY)((key & order.magnitude_bits) - 1) >= (KEY)order.infinity;
    }
    return saved_count;
}

HR_INLINE KEY *NAMED(first_equal)(hr_sort_order order, KEY *keys, size_t count, KEY key) {
    while (count > 0) {
        const bool is_less = NAMED(ordinal)(order, keys[count / 2]) < NAMED(ordinal)(order, key);
        keys += is_less ? count / 2 + 1 : 0;
        count = (count - is_less) / 2;
    }
    return keys;
}

static void NAMED(restore_twins)(const hr_sort_order *order, void *keys, size_t count,
                                 const void *saved, size_t saved_count) {
    KEY *zeros = NAMED(first_equal)(*order, keys, count, 0);
    KEY *nans = NAMED(first_equal)(*order, keys, count, (KEY)order->magnitude_bits);
    for (size_t i = 0; i < saved_count; i++) {
        const KEY key = ((const KEY *)saved)[i];
        *(NAMED(is_nan)(*order, key) ? nans++ : zeros++) = key;
    }
}

static const hr_key_loops NAMED(loops) = {NAMED(range),        NAMED(to_words), NAMED(from_words),
                                          NAMED(to_digits),    NAMED(to_tags),  NAMED(save_twins),
                                          NAMED(restore_twins)};

#undef WORD_SIGN
#undef NAMED
#undef KEY
#undef WORD
#undef SIGNED_WORD
