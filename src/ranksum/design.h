/* Who is compared with whom. The cells that take part fall into classes, in the order of their
 * labels: one for each tested group and for the reference. Against the rest, a last one has all the
 * other cells, so that groups that are not tested cost nothing of their own. */
#ifndef HR_RANKSUM_DESIGN_H
#define HR_RANKSUM_DESIGN_H

#include "core/basics.h"

#include <headrace/ranksum.h>

#define HR_NO_CLASS UINT32_MAX
#define HR_NO_ROW UINT32_MAX

/* Kernels read this struct as it is, with its arrays on the GPU. */
typedef struct hr_design {
    uint32_t cells;
    uint32_t members;   /* the cells that take part */
    uint32_t classes;   /* a tested one may be empty */
    uint32_t reference; /* its class, which has cells; HR_NO_CLASS against the rest */
    uint32_t rows;      /* the tested groups */
    /* These lie one after another in one block. */
    uint32_t *class_of_cell; /* HR_NO_CLASS for a cell that takes no part */
    uint32_t *order;         /* the members, by class and then by position */
    uint32_t *class_starts;  /* places in `order`, one for each class and one more */
    uint32_t *row_of_class;  /* HR_NO_ROW unless it is tested */
} hr_design;

HR_INLINE uint32_t hr_class_size(const hr_design *design, uint32_t each) {
    return design->class_starts[each + 1] - design->class_starts[each];
}

HR_INLINE uint64_t hr_design_bytes(const hr_design *design) {
    return ((uint64_t)design->cells + design->members + 2 * (uint64_t)design->classes + 1) *
           sizeof(uint32_t);
}

/* Points the arrays into a block of hr_design_bytes. */
void hr_design_place(hr_design *design, uint32_t *block);

struct hr_call;

/* Takes structs of our own size, and keeps within the call's host limit. A successful create must
 * be matched by a destroy. */
HR_NODISCARD hr_status hr_design_create(const struct hr_call *call, const hr_labels *labels,
                                        const hr_ranksum_options *options, hr_design *design);
void hr_design_destroy(const hr_design *design);

#endif
