/* The columns of obs and var, in each of the ways that anndata has stored them. */
#include "h5ad/file.h"
#include "h5ad/groups.h"

#include <inttypes.h>
#include <string.h>

typedef struct column {
    const char *path;
    hr_values values; /* one for each row: what it holds, or its category's number */
    bool is_categorical;
    hr_values categories;
    hr_values mask; /* nonzero where a value is missing; without elements if none can be */
} column;

static hr_status refuse_column(hr_visit *visit, hr_node table, const char *name) {
    hr_values names = {0};
    if (hr_node_is_group(table)) {
        HR_TRY(hr_visit_attribute(visit, table, "column-order", &names));
        names.count = names.kind == HR_H5AD_TEXT ? names.count : 0;
    } else {
        HR_TRY(hr_visit_list(visit, table, &names));
        names.items++; /* the index */
        names.count--;
    }
    return HR_FAIL(visit->error, HR_ERROR_NOT_FOUND, "%s has no column '%s'; its columns: %s",
                   table.path, name, hr_visit_join(visit, &names));
}

/* obs and var shared one name for their categories, so a column may find the other's. Like anndata,
 * this takes it for plain integers if its codes do not fit them. */
static hr_status find_old_categories(hr_visit *visit, hr_node table, const char *name,
                                     column *read) {
    hr_node node = {0};
    if (strcmp(table.path, "raw.var") == 0) {
        HR_TRY(hr_visit_find(visit, "raw.cat/", name, "_categories", &node));
    }
    if (node.id == 0) {
        HR_TRY(hr_visit_find(visit, "uns/", name, "_categories", &node));
    }
    if (node.id == 0 || read->values.kind != HR_H5AD_INTEGER) {
        return HR_OK;
    }
    HR_TRY(hr_visit_read(visit, node, NULL, &read->categories));
    read->is_categorical = true;
    for (uint64_t i = 0; i < read->values.count; i++) {
        read->is_categorical &=
            read->values.items[i].number.as_int < (int64_t)read->categories.count;
    }
    return HR_OK;
}

/* Before 0.7 a table was one dataset of records, whose first field is the index. */
static hr_status read_field(hr_visit *visit, hr_node table, const char *name, column *read) {
    hr_values fields;
    HR_TRY(hr_visit_list(visit, table, &fields));
    if (fields.count == 0) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT, "%s is not a table", table.path);
    }
    name = name != NULL ? name : fields.items[0].text;
    for (uint64_t i = 0; i < fields.count; i++) {
        if (strcmp(fields.items[i].text, name) == 0) {
            read->path = hr_arena_print(&visit->arena, "%s/%s", table.path, name);
            HR_TRY_TAKEN(read->path, visit->error);
            HR_TRY(hr_visit_read(visit, table, name, &read->values));
            return find_old_categories(visit, table, name, read);
        }
    }
    return refuse_column(visit, table, name);
}

/* In 0.7 codes refer to their categories by an attribute. */
static hr_status read_referred_categories(hr_visit *visit, hr_node codes, column *read) {
    hr_node target = {.path = hr_arena_print(&visit->arena, "the categories of %s", codes.path)};
    HR_TRY_TAKEN(target.path, visit->error);
    hid_t attribute = 0;
    hid_t space = 0;
    HR_TRY(hr_visit_hold(visit, target, H5Aopen(codes.id, "categories", H5P_DEFAULT), &attribute));
    HR_TRY(hr_visit_hold(visit, target, H5Aget_space(attribute), &space));
    if (H5Sget_simple_extent_npoints(space) != 1) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT, "%s are not one reference", target.path);
    }
    hobj_ref_t reference = 0;
    HR_H5_TRY(H5Aread(attribute, H5T_STD_REF_OBJ, &reference), visit->error, "cannot read %s",
              target.path);
    HR_TRY(hr_visit_hold(
        visit, target, H5Rdereference2(codes.id, H5P_DEFAULT, H5R_OBJECT, &reference), &target.id));
    read->is_categorical = true;
    return hr_visit_read(visit, target, NULL, &read->categories);
}

static hr_status read_part(hr_visit *visit, hr_node group, const char *name, hr_values *values) {
    hr_node part;
    HR_TRY(hr_visit_member(visit, group, name, &part));
    return hr_visit_read(visit, part, NULL, values);
}

/* A dataset, or a nullable array, which is a group. */
static hr_status read_array(hr_visit *visit, hr_node node, hr_values *values, hr_values *mask) {
    if (!hr_node_is_group(node)) {
        return hr_visit_read(visit, node, NULL, values);
    }
    HR_TRY(read_part(visit, node, "values", values));
    HR_TRY(read_part(visit, node, "mask", mask));
    if (mask->count != values->count || (mask->count != 0 && mask->kind == HR_H5AD_TEXT)) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT,
                       "%s/mask is not a boolean for each of %" PRIu64 " values", node.path,
                       values->count);
    }
    return HR_OK;
}

static hr_status read_member(hr_visit *visit, hr_node table, const char *name, column *read) {
    hr_node node = {0};
    if (name == NULL) {
        HR_TRY(hr_visit_text_attribute(visit, table, "_index", &name));
        HR_TRY(hr_visit_member(visit, table, *name != '\0' ? name : "_index", &node));
    } else {
        HR_TRY(hr_visit_find(visit, table.path, "/", name, &node));
    }
    if (node.id == 0) {
        return refuse_column(visit, table, name);
    }
    read->path = node.path;
    const char *encoding = NULL;
    HR_TRY(hr_visit_text_attribute(visit, node, "encoding-type", &encoding));
    if (hr_node_is_group(node) && strcmp(encoding, "categorical") == 0) {
        hr_node categories;
        hr_values none_missing;
        read->is_categorical = true;
        HR_TRY(hr_visit_member(visit, node, "categories", &categories));
        HR_TRY(read_array(visit, categories, &read->categories, &none_missing));
        return read_part(visit, node, "codes", &read->values);
    }
    HR_TRY(read_array(visit, node, &read->values, &read->mask));
    return H5Aexists(node.id, "categories") > 0 ? read_referred_categories(visit, node, read)
                                                : HR_OK;
}

static hr_status check_codes(hr_visit *visit, const column *read) {
    if (read->values.kind != HR_H5AD_INTEGER && read->values.count != 0) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT, "the codes of %s are not integers",
                       read->path);
    }
    for (uint64_t row = 0; row < read->values.count; row++) {
        const int64_t code = read->values.items[row].number.as_int;
        if (code < -1 || code >= (int64_t)read->categories.count) {
            return HR_FAIL(visit->error, HR_ERROR_FORMAT,
                           "%s has the code %" PRId64 " in row %" PRIu64 ", but %" PRIu64
                           " categories",
                           read->path, code, row, read->categories.count);
        }
    }
    return HR_OK;
}

/* A NULL name is the index. */
static hr_status read_column(hr_visit *visit, const hr_h5ad *file, bool is_obs, const char *name,
                             column *read) {
    *read = (column){0};
    hr_node table;
    HR_TRY(hr_visit_find(visit, is_obs ? "obs" : file->var, "", "", &table));
    if (table.id == 0) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT, "%s is missing", table.path);
    }
    const int64_t rows = is_obs ? file->matrix.cells : file->matrix.genes;
    visit->rows = (uint64_t)rows;
    HR_TRY((hr_node_is_group(table) ? read_member : read_field)(visit, table, name, read));
    if (read->values.count != (uint64_t)rows) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT,
                       "%s has %" PRIu64 " rows, but %s has %" PRId64 " %s", read->path,
                       read->values.count, file->matrix.name, rows, is_obs ? "cells" : "genes");
    }
    return read->is_categorical ? check_codes(visit, read) : HR_OK;
}

/* A row's place among the categories, or else among the values; -1 if it is missing. */
static int64_t place_of(const column *read, uint64_t row) {
    if (read->mask.count != 0 && read->mask.items[row].number.as_int != 0) {
        return -1;
    }
    return read->is_categorical ? read->values.items[row].number.as_int : (int64_t)row;
}

static hr_status read_gene_names(hr_visit *visit, hr_h5ad *file, const char *name,
                                 const char *const **result) {
    column read;
    HR_TRY(read_column(visit, file, false, name, &read));
    const hr_values *values = read.is_categorical ? &read.categories : &read.values;
    const char **names = hr_arena_take(&file->arena, read.values.count, sizeof *names);
    HR_TRY_TAKEN(names, visit->error);
    for (uint64_t gene = 0; gene < read.values.count; gene++) {
        const int64_t place = place_of(&read, gene);
        names[gene] = place >= 0 ? hr_spell_value(&file->arena, values, (uint64_t)place) : "";
        HR_TRY_TAKEN(names[gene], visit->error);
    }
    *result = names;
    return HR_OK;
}

hr_status hr_h5ad_gene_names(hr_h5ad *file, const char *name, const char *const **names,
                             hr_error *error) {
    HR_REQUIRE(file, error);
    HR_REQUIRE(names, error);
    hr_visit visit = hr_visit_begin(file->hdf5, error);
    return hr_visit_end(&visit, read_gene_names(&visit, file, name, names));
}

/* Makes `groups` of the categories that some cell has, and numbers the cells by those. */
static hr_status keep_used(hr_visit *visit, const column *read, int32_t *codes, hr_values *groups) {
    const hr_values *categories = &read->categories;
    int32_t *places = hr_arena_take(&visit->arena, categories->count, sizeof *places);
    HR_TRY_TAKEN(places, visit->error);
    HR_TRY(hr_find_distinct(visit, categories, places, groups));
    if (groups->count != categories->count) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT, "%s has a category twice, or one that is NaN",
                       read->path);
    }
    memset(places, -1, categories->count * sizeof *places);
    for (uint64_t cell = 0; cell < read->values.count; cell++) {
        if (codes[cell] >= 0) {
            places[codes[cell]] = 0;
        }
    }
    groups->count = 0;
    for (uint64_t each = 0; each < categories->count; each++) {
        if (places[each] == 0) {
            places[each] = (int32_t)groups->count;
            groups->items[groups->count++] = categories->items[each];
        }
    }
    for (uint64_t cell = 0; cell < read->values.count; cell++) {
        codes[cell] = codes[cell] >= 0 ? places[codes[cell]] : -1;
    }
    return HR_OK;
}

static hr_status read_groups(hr_visit *visit, hr_h5ad *file, const char *name,
                             const hr_h5ad_column **result) {
    column read;
    HR_TRY(read_column(visit, file, true, name, &read));
    int32_t *codes = hr_arena_take(&file->arena, read.values.count, sizeof *codes);
    HR_TRY_TAKEN(codes, visit->error);
    for (uint64_t cell = 0; cell < read.values.count; cell++) {
        codes[cell] = (int32_t)place_of(&read, cell);
    }
    hr_values groups;
    HR_TRY(read.is_categorical ? keep_used(visit, &read, codes, &groups)
                               : hr_find_distinct(visit, &read.values, codes, &groups));
    const char **names = hr_arena_take(&file->arena, groups.count, sizeof *names);
    hr_labels *labels = hr_arena_take(&file->arena, 1, sizeof *labels);
    hr_h5ad_column *made = hr_arena_take(&file->arena, 1, sizeof *made);
    if (names == NULL || labels == NULL || made == NULL) {
        return HR_FAIL_MEMORY(visit->error);
    }
    for (uint64_t group = 0; group < groups.count; group++) {
        names[group] = hr_spell_value(&file->arena, &groups, group);
        HR_TRY_TAKEN(names[group], visit->error);
    }
    *labels = (hr_labels){sizeof *labels, file->matrix.cells, (int64_t)groups.count, codes, NULL};
    *made = (hr_h5ad_column){sizeof *made, labels,       names,
                             groups.kind,  groups.dtype, read.is_categorical};
    *result = made;
    return HR_OK;
}

hr_status hr_h5ad_obs_column(hr_h5ad *file, const char *name, const hr_h5ad_column **groups,
                             hr_error *error) {
    HR_REQUIRE(file, error);
    HR_REQUIRE(name, error);
    HR_REQUIRE(groups, error);
    hr_visit visit = hr_visit_begin(file->hdf5, error);
    return hr_visit_end(&visit, read_groups(&visit, file, name, groups));
}
