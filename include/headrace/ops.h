/* Array operations, for every element type, on the CPU and on a GPU. They share these rules:
 *
 *  - An operation runs on the context's device, and its views must be there unless it says
 *    otherwise. Views may have any strides. Where order matters, or an index is given, a view is
 *    the sequence of its elements in C order.
 *  - A result that is given by pointer is on options->result_device.
 *  - An operation with any element or result in host memory returns when it is complete. One whose
 *    elements and results are all on the GPU only queues work on options->stream, and a fault
 *    surfaces at the next wait. Descriptions, such as views, bin edges and operators, are in host
 *    memory and are not needed once the call has returned.
 *  - An output view shares no element with an input or another output, unless the operation lets
 *    it be the very same view, and holds no element twice. If the strides leave that in doubt, the
 * call is refused.
 *  - A call that refuses its arguments writes nothing. After any other failure, such as being
 *    cancelled, the contents of its outputs are unspecified.
 */
#ifndef HEADRACE_OPS_H
#define HEADRACE_OPS_H

#include <headrace/copy.h>
#include <headrace/distinct.h>
#include <headrace/histogram.h>
#include <headrace/operator.h>
#include <headrace/quantile.h>
#include <headrace/reduce.h>
#include <headrace/search.h>
#include <headrace/sort.h>
#include <headrace/stats.h>
#include <headrace/transform.h>

#endif
