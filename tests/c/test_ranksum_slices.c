/* Surveys and slices of matrices that are large enough for several tasks. */
#include "ranksum/slice.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/random.h"
#include "support/results.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    CELLS = 3000,
    GENES = 600,
    SECOND_TASK = 1 << 18 /* the entry at which the survey's starts */
};

/* Each value is its entry's number. */
typedef struct fixture {
    uint64_t offsets[CELLS + 1];
    uint32_t indices[CELLS * GENES];
    uint32_t values[CELLS * GENES];
    uint64_t gene_entries[GENES];
    hr_cells matrix;
    hr_call call;
    hr_error error;
} fixture;

/* Rows are empty, full, or crowded at one end, so that no guess of where a gene lies holds. */
static fixture *fixture_new(hr_context *context) {
    fixture *self = calloc(1, sizeof *self);
    test_random random = {1};
    uint32_t entries = 0;
    for (int cell = 0; cell < CELLS; cell++) {
        const uint64_t quarters[] = {test_random_below(&random, 5), test_random_below(&random, 5)};
        for (uint32_t gene = 0; gene < GENES; gene++) {
            self->indices[entries] = gene;
            self->values[entries] = entries;
            entries += test_random_below(&random, 4) < quarters[gene > GENES / 3];
        }
        self->offsets[cell + 1] = entries;
    }
    assert_true(entries > 3 * SECOND_TASK);
    self->matrix = (hr_cells){.format = HR_MATRIX_CSR,
                              .dtype = HR_UINT32,
                              .cells = CELLS,
                              .genes = GENES,
                              .values = self->values,
                              .indices = self->indices,
                              .index_dtype = HR_INT32,
                              .offsets = self->offsets};
    const hr_options options = {.struct_size = sizeof options, .threads = 3};
    assert_ok(hr_call_begin(&self->call, context, &options, &self->error), self->error);
    return self;
}

static void fixture_free(fixture *self) {
    hr_call_end(&self->call);
    free(self);
}

static void expect_survey(fixture *self, bool is_canonical) {
    hr_survey survey = {self->gene_entries, !is_canonical};
    assert_ok(hr_survey_host(&self->call, &self->matrix, &survey), self->error);
    assert_int_equal(survey.is_canonical, is_canonical);
    uint64_t expected[GENES] = {0};
    for (uint64_t entry = 0; entry < self->offsets[CELLS]; entry++) {
        expected[self->indices[entry]]++;
    }
    assert_memory_equal(self->gene_entries, expected, sizeof expected);
}

static void one_duplicate_is_noticed_anywhere(hr_context *context) {
    fixture *self = fixture_new(context);
    expect_survey(self, true);
    const uint64_t entries[] = {1, 256, SECOND_TASK - 1, SECOND_TASK, self->offsets[CELLS] - 1};
    for (size_t i = 0; i < HR_COUNT_OF(entries); i++) {
        const uint32_t index = self->indices[entries[i]];
        self->indices[entries[i]] = self->indices[entries[i] - 1];
        expect_survey(self, false);
        self->indices[entries[i]] = index;
    }
    fixture_free(self);
}

static void the_first_bad_index_is_named(hr_context *context) {
    fixture *self = fixture_new(context);
    hr_survey survey = {self->gene_entries, false};
    const uint32_t entries[] = {2 * SECOND_TASK, SECOND_TASK, SECOND_TASK - 1, 0};
    for (size_t i = 0; i < HR_COUNT_OF(entries); i++) {
        char words[32];
        (void)snprintf(words, sizeof words, "indices[%u]", entries[i]);
        self->indices[entries[i]] = GENES;
        assert_refused(hr_survey_host(&self->call, &self->matrix, &survey), self->error,
                       HR_ERROR_FORMAT, words);
    }
    fixture_free(self);
}

static void expect_slice(fixture *self, bool is_canonical, uint32_t first, uint32_t count) {
    uint64_t entries = 0;
    for (uint32_t gene = first; gene < first + count; gene++) {
        entries += self->gene_entries[gene];
    }
    uint32_t *values = malloc(entries * sizeof *values);
    const hr_slice_room room = {malloc(sizeof self->offsets), malloc(entries * sizeof(uint32_t)),
                                values};
    hr_cells slice;
    assert_ok(hr_slice_genes(&self->call, &self->matrix, is_canonical, first, count, &room, &slice),
              self->error);
    uint64_t place = 0;
    for (int cell = 0; cell < CELLS; cell++) {
        assert_int_equal(slice.offsets[cell], place);
        for (uint64_t entry = self->offsets[cell]; entry < self->offsets[cell + 1]; entry++) {
            if (self->indices[entry] - first < count) {
                assert_int_equal(hr_index_at(&slice, place), self->indices[entry] - first);
                assert_int_equal(values[place++], entry);
            }
        }
    }
    assert_int_equal(slice.offsets[CELLS], entries);
    free(room.offsets);
    free(room.indices);
    free(values);
}

static void slices_keep_their_entries_in_order(hr_context *context) {
    static const uint32_t ranges[][2] = {{0, GENES}, {0, 1}, {150, 100}, {GENES - 1, 1}};
    fixture *self = fixture_new(context);
    for (int is_canonical = 1; is_canonical >= 0; is_canonical--) {
        expect_survey(self, is_canonical);
        for (size_t i = 0; i < HR_COUNT_OF(ranges); i++) {
            expect_slice(self, is_canonical, ranges[i][0], ranges[i][1]);
        }
        for (uint64_t entry = 0; entry < self->offsets[CELLS]; entry++) {
            self->indices[entry] = self->indices[entry] * 7 % GENES;
        }
    }
    fixture_free(self);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST_ON_CPU(one_duplicate_is_noticed_anywhere),
                                       TEST_ON_CPU(the_first_bad_index_is_named),
                                       TEST_ON_CPU(slices_keep_their_entries_in_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
