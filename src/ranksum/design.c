#include "ranksum/design.h"

#include "core/error.h"
#include "ranksum/matrix.h"
#include "ranksum/rank.h"

#include <inttypes.h>
#include <stdlib.h>

/* One for each group, and a last one for the cells without, and those of untested groups. */
typedef struct label {
    uint32_t cells;
    uint32_t row;
    uint32_t class_number;
    uint32_t next_place;
} label;

static uint64_t labels_bytes(const hr_labels *labels) {
    return ((uint64_t)labels->groups + 1) * sizeof(label);
}

static hr_status check_group(const hr_labels *labels, int32_t group, const char *role,
                             hr_error *error) {
    if (group < 0 || group >= labels->groups) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT,
                       "%s %" PRId32 " is not one of the %" PRId64 " groups", role, group,
                       labels->groups);
    }
    return HR_OK;
}

static bool is_masked(const hr_labels *labels, int64_t cell) {
    return labels->mask != NULL && labels->mask[cell] == 0;
}

static label *label_of(const hr_labels *labels, label *all, int64_t cell) {
    return &all[labels->codes[cell] >= 0 ? labels->codes[cell] : labels->groups];
}

static hr_status count_cells(const hr_labels *labels, label *all, hr_error *error) {
    for (int64_t cell = 0; cell < labels->cells; cell++) {
        if (labels->codes[cell] < -1 || labels->codes[cell] >= labels->groups) {
            return HR_FAIL(error, HR_ERROR_ARGUMENT,
                           "cell %" PRId64 " has the code %" PRId32 ", but there are %" PRId64
                           " groups",
                           cell, labels->codes[cell], labels->groups);
        }
        label_of(labels, all, cell)->cells += !is_masked(labels, cell);
    }
    return HR_OK;
}

static bool is_reference(const hr_ranksum_options *options, int64_t group) {
    return options->reference != NULL && *options->reference == group;
}

static hr_status assign_rows(const hr_labels *labels, const hr_ranksum_options *options, label *all,
                             uint32_t *rows, hr_error *error) {
    for (int64_t group = 0; group <= labels->groups; group++) {
        const bool is_tested =
            options->groups == NULL && group < labels->groups && !is_reference(options, group);
        all[group].row = is_tested ? (*rows)++ : HR_NO_ROW;
    }
    if (options->group_count < 0 || (options->groups == NULL && options->group_count != 0)) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "group_count is %" PRId64 "%s",
                       options->group_count, options->groups ? "" : ", but `groups` is NULL");
    }
    for (int64_t i = 0; i < options->group_count; i++) {
        const int32_t group = options->groups[i];
        HR_TRY(check_group(labels, group, "the group", error));
        if (all[group].row != HR_NO_ROW || is_reference(options, group)) {
            return HR_FAIL(error, HR_ERROR_ARGUMENT, "the group %" PRId32 " is %s", group,
                           is_reference(options, group) ? "the reference, so it cannot be tested"
                                                        : "listed twice");
        }
        all[group].row = (*rows)++;
    }
    return HR_OK;
}

static void assign_classes(const hr_labels *labels, const hr_ranksum_options *options, label *all,
                           hr_design *design) {
    label *others = &all[labels->groups];
    for (int64_t group = 0; group <= labels->groups; group++) {
        label *each = &all[group];
        const bool takes_part = each == others
                                    ? options->reference == NULL && others->cells != 0
                                    : each->row != HR_NO_ROW || is_reference(options, group);
        each->class_number = takes_part ? design->classes++ : HR_NO_CLASS;
        each->next_place = design->members;
        if (takes_part) {
            design->members += each->cells;
        } else if (each != others) {
            others->cells += each->cells;
        }
    }
    design->reference =
        options->reference != NULL ? all[*options->reference].class_number : HR_NO_CLASS;
}

static void fill(const hr_labels *labels, label *all, const hr_design *design) {
    for (int64_t group = 0; group <= labels->groups; group++) {
        if (all[group].class_number != HR_NO_CLASS) {
            design->class_starts[all[group].class_number] = all[group].next_place;
            design->row_of_class[all[group].class_number] = all[group].row;
        }
    }
    design->class_starts[design->classes] = design->members;
    for (uint32_t cell = 0; cell < design->cells; cell++) {
        label *own = label_of(labels, all, cell);
        own = own->class_number != HR_NO_CLASS ? own : &all[labels->groups];
        design->class_of_cell[cell] = is_masked(labels, cell) ? HR_NO_CLASS : own->class_number;
        if (design->class_of_cell[cell] != HR_NO_CLASS) {
            design->order[own->next_place++] = cell;
        }
    }
}

void hr_design_place(hr_design *design, uint32_t *block) {
    design->class_of_cell = block;
    design->order = design->class_of_cell + design->cells;
    design->class_starts = design->order + design->members;
    design->row_of_class = design->class_starts + design->classes + 1;
}

static hr_status build(const hr_call *call, const hr_labels *labels,
                       const hr_ranksum_options *options, label *all, hr_design *design) {
    hr_error *error = call->error;
    HR_TRY(count_cells(labels, all, error));
    if (options->reference != NULL) {
        HR_TRY(check_group(labels, *options->reference, "the reference", error));
        if (all[*options->reference].cells == 0) {
            return HR_FAIL(error, HR_ERROR_ARGUMENT,
                           "the reference, group %" PRId32 ", has no cell", *options->reference);
        }
    }
    HR_TRY(assign_rows(labels, options, all, &design->rows, error));
    assign_classes(labels, options, all, design);
    HR_TRY(hr_rank_check_room(call, hr_design_bytes(design),
                              call->host_limit - labels_bytes(labels),
                              "ordering the cells by group"));
    uint32_t *block = malloc(hr_design_bytes(design));
    if (block == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    hr_design_place(design, block);
    fill(labels, all, design);
    return HR_OK;
}

hr_status hr_design_create(const hr_call *call, const hr_labels *labels,
                           const hr_ranksum_options *options, hr_design *design) {
    hr_error *error = call->error;
    HR_TRY(hr_check_extent(labels->cells, "cells", error));
    HR_TRY(hr_check_extent(labels->groups, "groups", error));
    if (labels->cells != 0) {
        HR_REQUIRE(labels->codes, error);
    }
    HR_TRY(hr_rank_check_room(call, labels_bytes(labels), call->host_limit,
                              "counting each group's cells"));
    label *all = calloc(1, labels_bytes(labels));
    if (all == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    *design = (hr_design){.cells = (uint32_t)labels->cells};
    const hr_status status = build(call, labels, options, all, design);
    free(all);
    return status;
}

void hr_design_destroy(const hr_design *design) {
    free(design->class_of_cell);
}
