#include "ops/checks.h"

#include "core/error.h"
#include "ops/flat.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_TERMS = 2 * HR_MAX_AXES + 1,
    /* Slices of one array take a few steps for each axis. This many take about a millisecond. */
    MAX_SEARCH_STEPS = 100000
};

hr_status hr_check_view_anywhere(const hr_call *call, const hr_view *view, const char *role,
                                 uint64_t *count) {
    return view != NULL && hr_device_equal(view->device, (hr_device){HR_DEVICE_CPU, 0})
               ? hr_view_check(view, role, count, call->error)
               : hr_call_check_view(call, view, role, count);
}

hr_status hr_check_writable(const hr_call *call, const hr_view *output, const char *role) {
    hr_flat flat;
    hr_flat_in_any_order(output, &flat);
    uint64_t reach = 0;
    for (uint32_t i = 0; i < flat.axis_count; i++) {
        if ((uint64_t)flat.axes[i].stride <= reach) {
            return HR_FAIL(call->error, HR_ERROR_ARGUMENT,
                           "%s: its strides make its elements overlap one another", role);
        }
        reach += (flat.axes[i].extent - 1) * (uint64_t)flat.axes[i].stride;
    }
    return HR_OK;
}

bool hr_views_coincide(const hr_view *a, const hr_view *b) {
    if (a->data != b->data || !hr_device_equal(a->device, b->device)) {
        return false;
    }
    hr_flat flat_a;
    hr_flat flat_b;
    hr_flat_in_c_order(a, &flat_a);
    hr_flat_in_c_order(b, &flat_b);
    return flat_a.count == flat_b.count && flat_a.element_bytes == flat_b.element_bytes &&
           flat_a.axis_count == flat_b.axis_count &&
           memcmp(flat_a.axes, flat_b.axes, flat_a.axis_count * sizeof(hr_axis)) == 0;
}

/* Two views share a byte if steps up from the bottom of one and down from the top of the other can
 * meet: if some multiples of their strides add up to that distance. */
typedef struct term {
    uint64_t stride;
    uint64_t most_steps;
    uint64_t later_reach; /* of the terms after this one together */
    uint64_t divisor;     /* common to its stride and theirs */
} term;

typedef struct equation {
    uint32_t count;
    term terms[MAX_TERMS]; /* by falling stride */
} equation;

static void add_term(equation *sum, uint64_t stride, uint64_t most_steps) {
    if (stride == 0 || most_steps == 0) {
        return;
    }
    term *place = sum->terms;
    const term *end = sum->terms + sum->count;
    while (place < end && place->stride > stride) {
        place++;
    }
    if (place < end && place->stride == stride) {
        place->most_steps += most_steps;
        return;
    }
    memmove(place + 1, place, (size_t)(end - place) * sizeof *place);
    *place = (term){.stride = stride, .most_steps = most_steps};
    sum->count++;
}

static void add_view(equation *sum, const hr_view *view, uint64_t unit) {
    hr_flat flat;
    hr_flat_in_any_order(view, &flat);
    add_term(sum, unit, flat.element_bytes / unit - 1);
    for (uint32_t i = 0; i < flat.axis_count; i++) {
        add_term(sum, (uint64_t)flat.axes[i].stride, flat.axes[i].extent - 1);
    }
}

static void summarise_later_terms(equation *sum) {
    uint64_t reach = 0;
    uint64_t divisor = 0;
    for (uint32_t i = sum->count; i-- > 0;) {
        term *each = &sum->terms[i];
        for (uint64_t other = each->stride; other != 0;) {
            const uint64_t rest = divisor % other;
            divisor = other;
            other = rest;
        }
        each->later_reach = reach;
        each->divisor = divisor;
        reach += each->stride * each->most_steps;
    }
}

/* Depth first, and true as well if the search takes too long. */
static bool may_add_up_to(const equation *sum, uint64_t distance) {
    uint64_t left[MAX_TERMS + 1] = {distance};
    uint64_t taken[MAX_TERMS + 1] = {0};
    uint32_t depth = 0;
    for (uint32_t tries = 0; tries < MAX_SEARCH_STEPS && left[depth] != 0; tries++) {
        const term *each = &sum->terms[depth];
        if (depth < sum->count && left[depth] % each->divisor == 0) {
            const uint64_t beyond = left[depth] - hr_min_u64(left[depth], each->later_reach);
            const uint64_t steps = hr_divide_up(beyond, each->stride) + taken[depth]++;
            if (steps <= hr_min_u64(each->most_steps, left[depth] / each->stride)) {
                left[depth + 1] = left[depth] - steps * each->stride;
                taken[++depth] = 0;
                continue;
            }
        }
        if (depth-- == 0) {
            return false;
        }
    }
    return true;
}

static bool is_empty(const hr_view *view) {
    bool empty = false;
    for (int32_t axis = 0; axis < view->ndim; axis++) {
        empty |= view->shape[axis] == 0;
    }
    return empty;
}

/* Devices do not matter, since host and GPU memory share one address space. */
static bool may_overlap(const hr_view *a, const hr_view *b) {
    if (is_empty(a) || is_empty(b)) {
        return false;
    }
    const char *begin[2];
    const char *end[2];
    hr_view_bounds(a, &begin[0], &end[0]);
    hr_view_bounds(b, &begin[1], &end[1]);
    if ((uintptr_t)end[0] <= (uintptr_t)begin[1] || (uintptr_t)end[1] <= (uintptr_t)begin[0]) {
        return false;
    }
    const uint64_t unit = hr_min_u64(hr_dtype_size(a->dtype), hr_dtype_size(b->dtype));
    equation sum = {0};
    add_view(&sum, a, unit);
    add_view(&sum, b, unit);
    summarise_later_terms(&sum);
    return may_add_up_to(&sum, (uintptr_t)end[1] - unit - (uintptr_t)begin[0]);
}

hr_status hr_check_apart(const hr_call *call, const hr_view *a, const char *a_role,
                         const hr_view *b, const char *b_role) {
    return may_overlap(a, b)
               ? HR_FAIL(call->error, HR_ERROR_ARGUMENT, "%s and %s overlap", a_role, b_role)
               : HR_OK;
}

hr_status hr_check_in_place_or_apart(const hr_call *call, const hr_view *input,
                                     const char *input_role, const hr_view *output,
                                     const char *output_role) {
    return hr_views_coincide(input, output)
               ? HR_OK
               : hr_check_apart(call, input, input_role, output, output_role);
}

hr_status hr_check_working_memory(const hr_call *call, uint64_t bytes) {
    if (call->memory_limit != 0 && bytes > call->memory_limit) {
        return HR_FAIL(call->error, HR_ERROR_LIMIT,
                       "this call needs %" PRIu64
                       " bytes of working memory, but memory_limit is %" PRIu64,
                       bytes, call->memory_limit);
    }
    return HR_OK;
}
