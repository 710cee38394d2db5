/* Histograms that equal numpy.histogram's, bin for bin. ops.h has the rules that all operations
 * share.
 *
 * Bin i holds the elements x with edges[i] <= x < edges[i + 1], and the last bin also those that
 * equal its top edge. NaN and elements outside the edges are not counted. `counts` has one axis and
 * an int64 or uint64 for each bin, is dense, and is in host memory or on the context's device. It
 * is overwritten.
 */
#ifndef HEADRACE_HISTOGRAM_H
#define HEADRACE_HISTOGRAM_H

#include <headrace/context.h>
#include <headrace/status.h>
#include <headrace/view.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `edges` is dense, in host memory, of any type, and has one more element than `counts`. No edge is
 * NaN or below the one before it. Elements and edges are compared in the type that NumPy promotes
 * them to, which rounds 64-bit integers if that is float64. A GPU is sent the edges unless they are
 * the float64 ones of hr_even_edges, and with over 100,000 its driver may wait for the stream. */
HR_API HR_NODISCARD hr_status hr_histogram(hr_context *context, const hr_view *input,
                                           const hr_view *edges, const hr_view *counts,
                                           const hr_options *options, hr_error *error);

/* Bins of equal width, with the edges that hr_even_edges gives: in float32 for such input, and
 * otherwise in float64. */
HR_API HR_NODISCARD hr_status hr_histogram_even(hr_context *context, const hr_view *input,
                                                double low, double high, const hr_view *counts,
                                                const hr_options *options, hr_error *error);

/* Fills a dense float32 or float64 view in host memory with the two or more edges that NumPy gives
 * for range=(low, high). Both are finite and `low` is not above `high`; if they are equal, each
 * moves 0.5 outwards. Bins too narrow for their edges to differ are an HR_ERROR_ARGUMENT. */
HR_API HR_NODISCARD hr_status hr_even_edges(double low, double high, const hr_view *edges,
                                            hr_error *error);

#ifdef __cplusplus
}
#endif
#endif
