#include "support/ranksum_case.h"

#include "core/dtype.h"
#include "support/cases.h"
#include "support/check.h"
#include "support/gpu.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_ENTRIES_PER_VALUE = 3
};

test_storage test_any_storage(test_random *random) {
    static const hr_dtype index_dtypes[] = {HR_INT32, HR_INT64, HR_UINT32, HR_UINT64};
    const uint64_t bits = test_random_next(random);
    return (test_storage){(hr_matrix_format)test_random_below(random, 3), index_dtypes[bits & 3],
                          bits >> 2 & 1, bits >> 3 & 1, bits >> 4 & 1};
}

static const char *element_of(const test_problem *problem, int64_t cell, int64_t gene) {
    return (const char *)problem->values +
           (size_t)(cell * problem->genes + gene) * hr_dtype_size(problem->dtype);
}

/* Returns how many bytes into the memory the first element is. Gaps hold NaN, or else -1. */
static size_t store_dense(test_matrix *self, const test_problem *problem, test_storage storage) {
    const int64_t size = (int64_t)hr_dtype_size(problem->dtype);
    const int64_t extents[] = {problem->cells, problem->genes};
    const int inner = !storage.is_by_gene;
    const int64_t step = storage.is_untidy ? 2 : 1;
    const int64_t line = extents[inner] * step + storage.is_untidy;
    const int64_t first = storage.is_untidy ? line * (extents[!inner] - 1) : 0;
    self->strides[inner] = step;
    self->strides[!inner] = storage.is_untidy ? -line : line;
    self->bytes[0] = (size_t)(line * extents[!inner] * size);
    char *values = self->on_host[0] = memset(malloc(self->bytes[0] + 1), 0xff, self->bytes[0]);
    for (int64_t cell = 0; cell < problem->cells; cell++) {
        for (int64_t gene = 0; gene < problem->genes; gene++) {
            memcpy(values + (first + cell * self->strides[0] + gene * self->strides[1]) * size,
                   element_of(problem, cell, gene), (size_t)size);
        }
    }
    memcpy(self->shapes[0], extents, sizeof extents);
    return self->bytes[0] != 0 ? (size_t)(first * size) : 0;
}

/* A value's duplicates are x, -x and then the value. Floats lose it in any other order, and
 * integers need to wrap. */
static void store_term(hr_dtype dtype, char *to, const char *value, uint32_t later_terms) {
    const uint64_t whole = later_terms == 2 ? 0x6a6a6a6a6a6a6a6a : 0 - (uint64_t)0x6a6a6a6a6a6a6a6a;
    if (later_terms == 0) {
        memcpy(to, value, hr_dtype_size(dtype));
    } else if (hr_dtype_is_float(dtype)) {
        test_set_value(dtype, to, 0, later_terms == 2 ? 1e30L : -1e30L);
    } else {
        memcpy(to, &whole, hr_dtype_size(dtype));
    }
}

typedef struct line_writer {
    const test_problem *problem;
    test_storage storage;
    test_random *random;
    int64_t extent;
    uint32_t *terms; /* for each index */
    int64_t *indices;
    uint64_t entries;
} line_writer;

static const char *element_in_line(const line_writer *writer, int64_t line, int64_t index) {
    return writer->storage.format == HR_MATRIX_CSR ? element_of(writer->problem, line, index)
                                                   : element_of(writer->problem, index, line);
}

static void store_line(const test_matrix *self, line_writer *writer, int64_t line) {
    const hr_dtype dtype = writer->problem->dtype;
    uint64_t count = 0;
    for (int64_t index = 0; index < writer->extent; index++) {
        const uint64_t luck = writer->storage.is_untidy ? test_random_below(writer->random, 16) : 2;
        const bool is_zero = test_value_at(dtype, element_in_line(writer, line, index), 0) == 0;
        writer->terms[index] = luck == 0 ? MAX_ENTRIES_PER_VALUE : luck == 1 || !is_zero;
        for (uint32_t term = 0; term < writer->terms[index]; term++, count++) {
            const uint64_t place =
                writer->storage.is_untidy ? test_random_below(writer->random, count + 1) : count;
            writer->indices[count] = writer->indices[place];
            writer->indices[place] = index;
        }
    }
    for (uint64_t i = 0; i < count; i++, writer->entries++) {
        const int64_t index = writer->indices[i];
        test_set_value(writer->storage.index_dtype, self->on_host[1], writer->entries,
                       (long double)index);
        store_term(dtype, (char *)self->on_host[0] + writer->entries * hr_dtype_size(dtype),
                   element_in_line(writer, line, index), --writer->terms[index]);
    }
}

static void store_sparse(test_matrix *self, const test_problem *problem, test_storage storage,
                         test_random *random) {
    const bool is_csr = storage.format == HR_MATRIX_CSR;
    const int64_t lines = is_csr ? problem->cells : problem->genes;
    const size_t extent = (size_t)(is_csr ? problem->genes : problem->cells);
    const size_t most = MAX_ENTRIES_PER_VALUE * extent * (size_t)lines + 1;
    line_writer writer = {problem,
                          storage,
                          random,
                          (int64_t)extent,
                          calloc(extent + 1, sizeof(uint32_t)),
                          calloc(MAX_ENTRIES_PER_VALUE * extent + 1, sizeof(int64_t)),
                          0};
    self->on_host[0] = malloc(most * sizeof(uint64_t));
    self->on_host[1] = malloc(most * sizeof(uint64_t));
    self->on_host[2] = calloc((size_t)lines + 1, sizeof(uint64_t));
    self->views[1].dtype = storage.index_dtype;
    self->views[2].dtype = storage.is_by_gene ? HR_INT32 : HR_INT64;
    for (int64_t line = 0; line < lines; line++) {
        store_line(self, &writer, line);
        test_set_value(self->views[2].dtype, self->on_host[2], (uint64_t)line + 1,
                       (long double)writer.entries);
    }
    for (int i = 0; i < 3; i++) {
        self->shapes[i][0] = i == 2 ? lines + 1 : (int64_t)writer.entries;
        self->bytes[i] = (size_t)self->shapes[i][0] * hr_dtype_size(self->views[i].dtype);
    }
    free(writer.terms);
    free(writer.indices);
}

/* The call gets a copy of the exact size, and `on_host` stays behind to compare it with. */
test_matrix *test_matrix_new(hr_context *context, const test_problem *problem, test_storage storage,
                             test_random *random) {
    test_matrix *self = calloc(1, sizeof *self);
    const bool is_dense = storage.format == HR_MATRIX_DENSE;
    size_t first = 0;
    self->context = context;
    self->views[0].dtype = problem->dtype;
    if (is_dense) {
        first = store_dense(self, problem, storage);
    } else {
        store_sparse(self, problem, storage, random);
    }
    for (int i = 0; i < (is_dense ? 1 : 3); i++) {
        const size_t bytes = self->bytes[i];
        char *copy = storage.is_on_device
                         ? test_device_new(context, self->on_host[i], bytes)
                         : memcpy(malloc(hr_max_u64(bytes, 1)), self->on_host[i], bytes);
        self->copies[i] = copy;
        self->views[i] = (hr_view){first != 0 ? copy + first : copy,
                                   storage.is_on_device ? hr_context_device(context)
                                                        : (hr_device){HR_DEVICE_CPU, 0},
                                   self->views[i].dtype,
                                   is_dense ? 2 : 1,
                                   self->shapes[i],
                                   is_dense ? self->strides : NULL};
    }
    self->is_on_device = storage.is_on_device;
    self->matrix = (hr_matrix){sizeof self->matrix,
                               storage.format,
                               problem->cells,
                               problem->genes,
                               &self->views[0],
                               is_dense ? NULL : &self->views[1],
                               is_dense ? NULL : &self->views[2]};
    return self;
}

void test_matrix_free(test_matrix *matrix) {
    for (int i = 0; i < 3 && matrix->on_host[i] != NULL; i++) {
        const size_t bytes = matrix->bytes[i];
        void *now = matrix->is_on_device ? malloc(bytes + 1) : matrix->copies[i];
        if (matrix->is_on_device) {
            test_device_read(matrix->context, now, matrix->copies[i], bytes);
            test_device_free(matrix->context, matrix->copies[i], bytes);
        }
        assert_int_equal(memcmp(now, matrix->on_host[i], bytes), 0);
        free(now);
        free(matrix->on_host[i]);
    }
    free(matrix);
}
