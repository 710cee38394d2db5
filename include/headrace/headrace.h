/* Headrace: scientific arrays from compressed files to answers, on a CPU or an NVIDIA GPU.
 *
 * Rules that hold for every call:
 *  - A call that can fail returns an hr_status and takes an hr_error, which may be NULL.
 *  - The library never prints, exits or aborts, and never changes its input.
 *  - A struct that starts with `struct_size` may gain fields at its end. Set `struct_size` to its
 *    sizeof and zero the rest: zero always means the default, and so does a NULL options pointer.
 *  - Structs without `struct_size` never change.
 *  - Enumerations may gain values. Their last constant only fixes their size, and means nothing.
 *  - Callbacks must return: they may not throw or longjmp.
 *  - Results do not depend on the caller's rounding mode or flush-to-zero setting.
 */
#ifndef HEADRACE_HEADRACE_H
#define HEADRACE_HEADRACE_H

#include <headrace/array.h>
#include <headrace/context.h>
#include <headrace/fits.h>
#include <headrace/fits_batch.h>
#include <headrace/fits_header.h>
#include <headrace/h5ad.h>
#include <headrace/hdf5.h>
#include <headrace/ops.h>
#include <headrace/ranksum.h>
#include <headrace/report.h>
#include <headrace/section.h>
#include <headrace/status.h>
#include <headrace/view.h>

#endif
