#include "codecs/plio.h"

#include <string.h>

/* An instruction is a big-endian word of 16 bits: a zero, an opcode and DATA_BITS of data. */
typedef enum opcode {
    ZEROS,
    SET_HIGH, /* the next word holds the upper bits */
    RAISE_HIGH,
    LOWER_HIGH,
    HIGHS,
    ZEROS_THEN_HIGH, /* the data count both */
    RAISE_AND_STORE,
    LOWER_AND_STORE
} opcode;

enum {
    WORD_BYTES = 2,
    DATA_BITS = 12,
    OLD_HEADER_WORDS = 3,
    LENGTH_WORDS = 5, /* of the new header, as far as its length */
    VECTOR_BYTES = 16
};

_Static_assert(HR_PLIO_SLACK == 2 * VECTOR_BYTES, "a fill writes two vectors at a time");

HR_INLINE int32_t word_at(const uint8_t *words, size_t index) {
    return (int16_t)(words[WORD_BYTES * index] << 8 | words[WORD_BYTES * index + 1]);
}

hr_fault hr_plio_start(hr_plio *self, const uint8_t *encoded, uint64_t size, uint32_t width,
                       uint32_t bias) {
    const int64_t words = (int64_t)(size / WORD_BYTES);
    if (words < OLD_HEADER_WORDS) {
        return HR_FAULT_TRUNCATED;
    }
    /* The old header has the list's length where the new one has a negative version. */
    int64_t first = OLD_HEADER_WORDS;
    int64_t length = word_at(encoded, 2);
    if (length <= 0) {
        if (words < LENGTH_WORDS) {
            return HR_FAULT_TRUNCATED;
        }
        first = word_at(encoded, 1);
        length = (int64_t)word_at(encoded, 4) * 32768 + word_at(encoded, 3);
        if (first < LENGTH_WORDS) {
            return HR_FAULT_PLIO;
        }
    }
    if (length < first) {
        return HR_FAULT_PLIO;
    }
    if (length > words) {
        return HR_FAULT_TRUNCATED;
    }
    *self = (hr_plio){.next = encoded + first * WORD_BYTES,
                      .end = encoded + length * WORD_BYTES,
                      .width = width,
                      .zero = 0 - bias,
                      .high = 1 - bias};
    return HR_FAULT_NONE;
}

/* Writes whole vectors, and some even for no values, so that short runs take no branch. */
HR_INLINE void fill(uint8_t *values, size_t count, uint32_t value, uint32_t width) {
    typedef uint32_t vector __attribute__((vector_size(VECTOR_BYTES)));
    const uint32_t lane = width == 1   ? (value & 0xFF) * 0x01010101U
                          : width == 2 ? (value & 0xFFFF) * 0x00010001U
                                       : value;
    const vector lanes = {lane, lane, lane, lane};
    size_t done = 0;
    do {
        memcpy(values + done, &lanes, sizeof lanes);
        memcpy(values + done + sizeof lanes, &lanes, sizeof lanes);
        done += HR_PLIO_SLACK;
    } while (done < count * width);
}

/* Carries out one instruction, as far as to say what it owes. */
HR_INLINE hr_fault step(hr_plio *self) {
    const uint32_t word = (uint16_t)word_at(self->next, 0);
    const uint32_t code = word >> DATA_BITS;
    const uint32_t data = word % (1U << DATA_BITS);
    self->next += WORD_BYTES;
    if (code == RAISE_AND_STORE || code == LOWER_AND_STORE) {
        const uint32_t sign = RAISE_AND_STORE - code; /* a branch on it would be a coin's toss */
        self->high += (data ^ sign) - sign;
        self->highs_owed = 1;
    } else if (code == ZEROS || code == ZEROS_THEN_HIGH) {
        self->highs_owed = code == ZEROS_THEN_HIGH && data > 0;
        self->zeros_owed = data - self->highs_owed;
    } else if (code == HIGHS) {
        self->highs_owed = data;
    } else if (code == RAISE_HIGH || code == LOWER_HIGH) {
        self->high += code == RAISE_HIGH ? data : 0 - data;
    } else if (code == SET_HIGH && self->next != self->end) {
        self->high = ((uint32_t)word_at(self->next, 0) << DATA_BITS) + data + self->zero;
        self->next += WORD_BYTES;
    } else {
        return code == SET_HIGH ? HR_FAULT_TRUNCATED : HR_FAULT_PLIO;
    }
    return HR_FAULT_NONE;
}

HR_INLINE size_t pay(size_t *owed, uint32_t value, uint8_t *values, size_t room, uint32_t width) {
    const size_t count = hr_min_u64(*owed, room);
    fill(values, count, value, width);
    *owed -= count;
    return count;
}

HR_INLINE hr_fault decode(hr_plio *shared, uint8_t *values, size_t count, uint32_t width) {
    hr_plio self = *shared; /* a copy can live in registers */
    for (size_t done = 0;;) {
        if (self.zeros_owed != 0) {
            done += pay(&self.zeros_owed, self.zero, values + done * width, count - done, width);
        }
        done += pay(&self.highs_owed, self.high, values + done * width, count - done, width);
        if (done == count) {
            break;
        }
        if (self.next == self.end) {
            fill(values + done * width, count - done, self.zero, width);
            break;
        }
        const hr_fault fault = step(&self);
        if (fault != HR_FAULT_NONE) {
            return fault;
        }
    }
    *shared = self;
    return HR_FAULT_NONE;
}

hr_fault hr_plio_decode(hr_plio *self, uint8_t *values, size_t count) {
    return self->width == 1   ? decode(self, values, count, 1)
           : self->width == 2 ? decode(self, values, count, 2)
                              : decode(self, values, count, 4);
}

hr_fault hr_plio_finish(hr_plio *self) {
    hr_fault fault = HR_FAULT_NONE;
    while (self->zeros_owed + self->highs_owed == 0) {
        if (fault != HR_FAULT_NONE || self->next == self->end) {
            return fault;
        }
        fault = step(self);
    }
    return HR_FAULT_TOO_LONG;
}
