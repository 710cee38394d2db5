/* Small results of operations, fetched from whichever side a case asks for. */
#ifndef TEST_SUPPORT_RESULTS_H
#define TEST_SUPPORT_RESULTS_H

#include <headrace/array.h>
#include <headrace/ops.h>

#include <stdbool.h>

typedef struct test_result {
    hr_context *context;
    hr_options options;
    void *address; /* for the call to write up to 16 bytes to */
    hr_extreme on_host;
} test_result;

/* `choice` picks the thread count, and whether the result stays on the context's device. */
void test_result_open(test_result *result, hr_context *context, uint64_t choice);

/* Fails if the call wrote more than `bytes`. */
void test_result_close(test_result *result, void *value, size_t bytes);

/* Fails unless the scalars have the same bits, or are both NaN. */
void test_assert_same_scalar(hr_dtype dtype, hr_scalar got, hr_scalar expected);

/* Fails unless the call gave `status` with `cause` in its message. */
#define assert_refused(call, error, status, cause)                                                 \
    do {                                                                                           \
        assert_int_equal(call, status);                                                            \
        if (strstr((error).message, cause) == NULL) {                                              \
            fail_msg("\"%s\" is not in \"%s\"", cause, (error).message);                           \
        }                                                                                          \
    } while (0)

/* New elements on the context's device, all equal to `value`; for arrays too big for the host. */
hr_array *test_filled_array(hr_context *context, hr_dtype dtype, int64_t length, hr_scalar value);
void test_set_element(hr_context *context, const hr_view *dense, int64_t index, hr_scalar value);

#endif
