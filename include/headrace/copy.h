/* Copies between views. ops.h has the rules that all operations share. */
#ifndef HEADRACE_COPY_H
#define HEADRACE_COPY_H

#include <headrace/context.h>
#include <headrace/status.h>
#include <headrace/view.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Copies between views of one type and shape, with any strides: to transpose, give one of them the
 * other's axes in another order. Each is in host memory or on the context's device. The
 * source may repeat elements, with strides of 0. Between host and GPU, views that are not both
 * contiguous need a memory_limit of at least 4 MiB. */
HR_API HR_NODISCARD hr_status hr_copy(hr_context *context, const hr_view *source,
                                      const hr_view *destination, const hr_options *options,
                                      hr_error *error);

#ifdef __cplusplus
}
#endif
#endif
