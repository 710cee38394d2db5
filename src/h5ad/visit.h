/* One visit to a file's metadata, under libhdf5's lock. Whatever is opened or read during a visit
 * is given back at its end, so that a failure needs no cleaning up. Messages name the object, and
 * the end of the visit adds the file. */
#ifndef HR_H5AD_VISIT_H
#define HR_H5AD_VISIT_H

#include "h5ad/arena.h"
#include "hdf5/file.h"

#include <headrace/h5ad.h>

typedef struct hr_visit {
    const hr_hdf5 *file;
    hr_arena arena;
    struct hr_held_id *held;
    uint64_t rows;      /* about how many elements are expected of what is read next */
    bool is_file_named; /* by the message already */
    hr_error *error;
} hr_visit;

/* A group or a dataset. */
typedef struct hr_node {
    hid_t id;         /* 0 if the file has none */
    const char *path; /* from the root, without a leading slash */
} hr_node;

typedef union hr_value {
    hr_scalar number; /* a boolean is an integer */
    const char *text;
} hr_value;

/* All the elements of a dataset, of one of its fields, or of an attribute. */
typedef struct hr_values {
    hr_h5ad_kind kind;
    hr_dtype dtype; /* as hr_h5ad_column has it */
    uint64_t count;
    hr_value *items;
} hr_values;

hr_visit hr_visit_begin(const hr_hdf5 *file, hr_error *error);

/* Returns `status`. */
HR_NODISCARD hr_status hr_visit_end(hr_visit *visit, hr_status status);

/* Takes what a call of libhdf5 about `node` has just returned, and fails if that call did. */
HR_NODISCARD hr_status hr_visit_hold(hr_visit *visit, hr_node node, hid_t returned, hid_t *id);

/* Looks for the object whose path is the three parts joined. It need not be there. */
HR_NODISCARD hr_status hr_visit_find(hr_visit *visit, const char *start, const char *middle,
                                     const char *end, hr_node *node);

/* A member of a group that must be there. */
HR_NODISCARD hr_status hr_visit_member(hr_visit *visit, hr_node group, const char *name,
                                       hr_node *node);

/* Refuses a dataset that is out of all proportion to its file, as chunks that were never written
 * allow. One that is read in blocks would take no memory, but days. */
HR_NODISCARD hr_status hr_visit_check_claim(const hr_visit *visit, hr_node node, uint64_t count,
                                            uint64_t item_bytes);

bool hr_node_is_group(hr_node node);
bool hr_node_is_dataset(hr_node node);

/* Reads a dataset of at most one axis, or with `field` that field of its records. */
HR_NODISCARD hr_status hr_visit_read(hr_visit *visit, hr_node node, const char *field,
                                     hr_values *values);

/* One that is not there has no element. */
HR_NODISCARD hr_status hr_visit_attribute(hr_visit *visit, hr_node node, const char *name,
                                          hr_values *values);

/* The same for a single text, which is then "". */
HR_NODISCARD hr_status hr_visit_text_attribute(hr_visit *visit, hr_node node, const char *name,
                                               const char **text);

/* The names of a group's members, or of the fields of a dataset's records. */
HR_NODISCARD hr_status hr_visit_list(hr_visit *visit, hr_node node, hr_values *names);

/* As many of the names as fit a message, each in quotes; "none" for none. */
const char *hr_visit_join(hr_visit *visit, const hr_values *names);

#endif
