#include "h5ad/visit.h"

#include "codecs/grid.h"
#include "core/free_memory.h"
#include "hdf5/dataset.h"

#include <inttypes.h>
#include <string.h>

enum {
    LIST_BYTES = 700, /* leaves 300 of a message for the file's name and the cause */
    /* Unused categories may outnumber the rows, but a damaged length must not fill the memory. */
    MOST_BEYOND_ROWS = 1 << 24,
    /* Sixteen times what DEFLATE can do. A cell's name alone takes some 50 bytes of a file. */
    MOST_EXPANSION = 1 << 14,
    HARMLESS_BYTES = 1 << 24
};

typedef struct hr_held_id {
    struct hr_held_id *older;
    hid_t id;
} held_id;

hr_visit hr_visit_begin(const hr_hdf5 *file, hr_error *error) {
    hr_h5_enter();
    return (hr_visit){.file = file, .error = error};
}

hr_status hr_visit_end(hr_visit *visit, hr_status status) {
    for (const held_id *each = visit->held; each != NULL; each = each->older) {
        hr_h5_close(each->id);
    }
    hr_h5_leave();
    hr_arena_free(&visit->arena);
    return visit->is_file_named ? status : hr_h5_blame(visit->file, NULL, status, visit->error);
}

static hr_status check(const hr_visit *visit, hr_node node, int64_t returned) {
    HR_H5_TRY(returned, visit->error, "cannot read %s", node.path);
    return HR_OK;
}

hr_status hr_visit_hold(hr_visit *visit, hr_node node, hid_t returned, hid_t *id) {
    HR_TRY(check(visit, node, returned));
    held_id *held = hr_arena_take(&visit->arena, 1, sizeof *held);
    if (held == NULL) {
        hr_h5_close(returned);
        return HR_FAIL_MEMORY(visit->error);
    }
    *held = (held_id){visit->held, returned};
    visit->held = held;
    *id = returned;
    return HR_OK;
}

static hr_status blame_node(const hr_visit *visit, hr_node node, hr_status status) {
    if (status != HR_OK) {
        hr_error_prefix(visit->error, "%s", node.path);
    }
    return status;
}

/* Moves `node` on to its member `name`, which need not be there. */
static hr_status descend(hr_visit *visit, hr_node *node, const char *name) {
    hid_t id = 0;
    hr_error cause; /* the caller's is written only by a call that fails */
    const hr_status status = hr_h5_open_object(visit->file, node->id, name, &id, &cause);
    node->id = 0;
    if (status == HR_OK || status == HR_ERROR_NOT_FOUND) {
        return status == HR_OK ? hr_visit_hold(visit, *node, id, &node->id) : HR_OK;
    }
    if (visit->error != NULL) {
        *visit->error = cause;
    }
    return blame_node(visit, *node, status);
}

/* Name by name, since beyond an external link a missing object would pass for a broken link. */
hr_status hr_visit_find(hr_visit *visit, const char *start, const char *middle, const char *end,
                        hr_node *node) {
    *node = (hr_node){visit->file->id, hr_arena_print(&visit->arena, "%s%s%s", start, middle, end)};
    HR_TRY_TAKEN(node->path, visit->error);
    char *rest = hr_arena_print(&visit->arena, "%s", node->path);
    HR_TRY_TAKEN(rest, visit->error);
    while (rest != NULL && node->id != 0) {
        const char *name = strsep(&rest, "/");
        if (*name == '\0' || strcmp(name, ".") == 0 || hr_node_is_dataset(*node)) {
            node->id = 0;
        } else {
            HR_TRY(descend(visit, node, name));
        }
    }
    return HR_OK;
}

hr_status hr_visit_member(hr_visit *visit, hr_node group, const char *name, hr_node *node) {
    HR_TRY(hr_visit_find(visit, group.path, "/", name, node));
    return node->id != 0 ? HR_OK
                         : HR_FAIL(visit->error, HR_ERROR_FORMAT, "%s is missing", node->path);
}

bool hr_node_is_group(hr_node node) {
    return node.id != 0 && H5Iget_type(node.id) == H5I_GROUP;
}

bool hr_node_is_dataset(hr_node node) {
    return node.id != 0 && H5Iget_type(node.id) == H5I_DATASET;
}

hr_status hr_visit_check_claim(const hr_visit *visit, hr_node node, uint64_t count,
                               uint64_t item_bytes) {
    const uint64_t size = hr_source_size_bound(visit->file->source);
    const uint64_t most =
        hr_max_u64(HARMLESS_BYTES, hr_min_u64(size, HR_MAX_PIXELS) * MOST_EXPANSION);
    if (visit->file->follows_external || count <= most / hr_max_u64(item_bytes, 1)) {
        return HR_OK;
    }
    return HR_FAIL(visit->error, HR_ERROR_LIMIT,
                   "%s claims %" PRIu64 " elements, over %d times the file's %" PRIu64
                   " bytes: were they never written?",
                   node.path, count, MOST_EXPANSION, size);
}

/* A dataset or an attribute, on its way into values. */
typedef struct reading {
    hr_visit *visit;
    hr_node node;
    hid_t attribute; /* 0 for the dataset itself */
    const char *field;
    hid_t type;
    hid_t space;
    hr_values *values;
} reading;

static hr_status hold(const reading *self, hid_t returned, hid_t *id) {
    return hr_visit_hold(self->visit, self->node, returned, id);
}

static hr_status read_as(const reading *self, hid_t type, void *to) {
    if (self->field != NULL) {
        hid_t record = 0;
        HR_TRY(hold(self, H5Tcreate(H5T_COMPOUND, H5Tget_size(type)), &record));
        HR_TRY(check(self->visit, self->node, H5Tinsert(record, self->field, 0, type)));
        type = record;
    }
    return check(self->visit, self->node,
                 self->attribute != 0
                     ? H5Aread(self->attribute, type, to)
                     : H5Dread(self->node.id, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, to));
}

static hr_status read_varying_texts(const reading *self, hid_t type) {
    HR_TRY(check(self->visit, self->node, H5Tset_size(type, H5T_VARIABLE)));
    hr_value *items = self->values->items;
    hr_status status = read_as(self, type, items);
    /* After a failure the items may hold anything, as they also serve for the conversion. */
    const uint64_t count = status == HR_OK ? self->values->count : 0;
    for (uint64_t i = 0; i < count; i++) {
        char *read = (char *)items[i].text;
        items[i].text = hr_arena_print(&self->visit->arena, "%s", read != NULL ? read : "");
        status = items[i].text != NULL ? status : HR_FAIL_MEMORY(self->visit->error);
        H5free_memory(read);
    }
    return status;
}

static hr_status read_texts(const reading *self) {
    hid_t type = 0;
    HR_TRY(hold(self, H5Tcopy(H5T_C_S1), &type));
    HR_TRY(check(self->visit, self->node, H5Tset_cset(type, H5Tget_cset(self->type))));
    if (H5Tis_variable_str(self->type) > 0) {
        return read_varying_texts(self, type);
    }
    const size_t width = H5Tget_size(self->type) + 1;
    char *texts = hr_arena_take(&self->visit->arena, self->values->count, width);
    HR_TRY_TAKEN(texts, self->visit->error);
    HR_TRY(check(self->visit, self->node, H5Tset_size(type, width)));
    for (uint64_t i = 0; i < self->values->count; i++) {
        self->values->items[i].text = texts + i * width;
    }
    return read_as(self, type, texts);
}

static hr_dtype integer_dtype(hid_t type) {
    const size_t bytes = H5Tget_size(type);
    const hr_dtype with_sign = bytes <= 1   ? HR_INT8
                               : bytes <= 2 ? HR_INT16
                               : bytes <= 4 ? HR_INT32
                                            : HR_INT64;
    return H5Tget_sign(type) == H5T_SGN_NONE ? with_sign + 1 : with_sign;
}

static bool is_boolean(hid_t enumeration) {
    return H5Tget_nmembers(enumeration) == 2 && H5Tget_member_index(enumeration, "FALSE") >= 0 &&
           H5Tget_member_index(enumeration, "TRUE") >= 0;
}

static hr_status read_values(const reading *self) {
    hr_visit *visit = self->visit;
    hr_values *values = self->values;
    const hssize_t count = H5Sget_simple_extent_npoints(self->space);
    HR_TRY(check(visit, self->node, count));
    if (H5Sget_simple_extent_ndims(self->space) > 1) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT, "%s should have one axis", self->node.path);
    }
    if ((uint64_t)count > hr_min_u64(visit->rows + MOST_BEYOND_ROWS, (uint64_t)INT32_MAX + 1)) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT,
                       "%s claims %" PRIu64 " elements, far more than the matrix has use for",
                       self->node.path, (uint64_t)count);
    }
    const H5T_class_t class = H5Tget_class(self->type);
    const uint64_t item_bytes =
        sizeof(hr_value) + (class == H5T_STRING ? H5Tget_size(self->type) : 0);
    HR_TRY(hr_visit_check_claim(visit, self->node, (uint64_t)count, item_bytes));
    HR_TRY(blame_node(visit, self->node,
                      hr_host_check_room((uint64_t)count * item_bytes, visit->error)));
    *values = (hr_values){.count = (uint64_t)count,
                          .items = hr_arena_take(&visit->arena, (uint64_t)count, sizeof(hr_value))};
    HR_TRY_TAKEN(values->items, visit->error);
    if (class == H5T_STRING || count == 0) {
        return count != 0 ? read_texts(self) : HR_OK;
    }
    if (class == H5T_FLOAT) {
        values->kind = HR_H5AD_FLOAT;
        values->dtype = H5Tget_size(self->type) <= sizeof(float) ? HR_FLOAT32 : HR_FLOAT64;
        return read_as(self, H5T_NATIVE_DOUBLE, values->items);
    }
    if (class != H5T_INTEGER && class != H5T_ENUM) {
        return HR_FAIL(visit->error, HR_ERROR_UNSUPPORTED, "%s holds neither text nor real numbers",
                       self->node.path);
    }
    values->kind = class == H5T_ENUM && is_boolean(self->type) ? HR_H5AD_BOOLEAN : HR_H5AD_INTEGER;
    values->dtype = values->kind == HR_H5AD_INTEGER ? integer_dtype(self->type) : HR_DTYPE_NONE;
    return read_as(self, values->dtype == HR_UINT64 ? H5T_NATIVE_UINT64 : H5T_NATIVE_INT64,
                   values->items);
}

/* On chunks that have another number of axes than their dataset, libhdf5 1.10 fills the memory. */
static hr_status check_chunks(const reading *self) {
    hid_t creation = 0;
    hsize_t shape[H5S_MAX_RANK] = {0};
    HR_TRY(hold(self, H5Dget_create_plist(self->node.id), &creation));
    if (H5Pget_layout(creation) != H5D_CHUNKED) {
        return HR_OK;
    }
    if (H5Pget_chunk(creation, H5S_MAX_RANK, shape) != H5Sget_simple_extent_ndims(self->space)) {
        return HR_FAIL(self->visit->error, HR_ERROR_FORMAT, "%s: its chunks do not fit its shape",
                       self->node.path);
    }
    /* A filter decodes a whole chunk, however little of it is in the dataset. */
    const uint64_t bytes = H5Pget_nfilters(creation) > 0 ? shape[0] * H5Tget_size(self->type) : 0;
    return blame_node(self->visit, self->node, hr_host_check_room(bytes, self->visit->error));
}

hr_status hr_visit_read(hr_visit *visit, hr_node node, const char *field, hr_values *values) {
    if (!hr_node_is_dataset(node)) {
        return HR_FAIL(visit->error, HR_ERROR_FORMAT, "%s is not a dataset", node.path);
    }
    HR_TRY(blame_node(visit, node, hr_h5_check_storage(visit->file, node.id, visit->error)));
    reading self = {.visit = visit, .node = node, .field = field, .values = values};
    HR_TRY(hold(&self, H5Dget_space(node.id), &self.space));
    HR_TRY(hold(&self, H5Dget_type(node.id), &self.type));
    HR_TRY(check_chunks(&self));
    if (field != NULL) {
        const int member = H5Tget_member_index(self.type, field);
        HR_TRY(hold(&self, H5Tget_member_type(self.type, (unsigned)member), &self.type));
    }
    return read_values(&self);
}

hr_status hr_visit_attribute(hr_visit *visit, hr_node node, const char *name, hr_values *values) {
    *values = (hr_values){0};
    const htri_t exists = H5Aexists(node.id, name);
    if (exists <= 0) {
        return check(visit, node, exists);
    }
    const char *path = hr_arena_print(&visit->arena, "the attribute %s of %s", name, node.path);
    HR_TRY_TAKEN(path, visit->error);
    reading self = {.visit = visit, .node = {node.id, path}, .values = values};
    HR_TRY(hold(&self, H5Aopen(node.id, name, H5P_DEFAULT), &self.attribute));
    HR_TRY(hold(&self, H5Aget_space(self.attribute), &self.space));
    HR_TRY(hold(&self, H5Aget_type(self.attribute), &self.type));
    return read_values(&self);
}

hr_status hr_visit_text_attribute(hr_visit *visit, hr_node node, const char *name,
                                  const char **text) {
    hr_values values;
    HR_TRY(hr_visit_attribute(visit, node, name, &values));
    *text = values.count == 1 && values.kind == HR_H5AD_TEXT ? values.items[0].text : "";
    return HR_OK;
}

static hr_status name_member(hr_visit *visit, hr_node group, uint64_t place, const char **name) {
    char *text = NULL;
    size_t room = 0;
    for (int round = 0; round < 2; round++) { /* the first finds the length */
        const ssize_t length = H5Lget_name_by_idx(group.id, ".", H5_INDEX_NAME, H5_ITER_INC, place,
                                                  text, room, H5P_DEFAULT);
        HR_TRY(check(visit, group, length));
        room = (size_t)length + 1;
        text = text != NULL ? text : hr_arena_take(&visit->arena, room, 1);
        HR_TRY_TAKEN(text, visit->error);
    }
    *name = text;
    return HR_OK;
}

static hr_status name_field(hr_visit *visit, hid_t record, uint64_t place, const char **name) {
    char *read = H5Tget_member_name(record, (unsigned)place);
    *name = read != NULL ? hr_arena_print(&visit->arena, "%s", read) : NULL;
    H5free_memory(read);
    HR_TRY_TAKEN(*name, visit->error);
    return HR_OK;
}

hr_status hr_visit_list(hr_visit *visit, hr_node node, hr_values *names) {
    H5G_info_t group = {.nlinks = 0};
    hid_t record = 0;
    if (hr_node_is_group(node)) {
        HR_TRY(check(visit, node, H5Gget_info(node.id, &group)));
    } else if (hr_node_is_dataset(node)) {
        HR_TRY(hr_visit_hold(visit, node, H5Dget_type(node.id), &record));
    }
    const bool has_fields = record != 0 && H5Tget_class(record) == H5T_COMPOUND;
    *names = (hr_values){.count = has_fields ? (uint64_t)H5Tget_nmembers(record)
                                             : (uint64_t)group.nlinks};
    names->items = hr_arena_take(&visit->arena, names->count, sizeof(hr_value));
    HR_TRY_TAKEN(names->items, visit->error);
    for (uint64_t i = 0; i < names->count; i++) {
        const char **name = &names->items[i].text;
        HR_TRY(has_fields ? name_field(visit, record, i, name) : name_member(visit, node, i, name));
    }
    return HR_OK;
}

const char *hr_visit_join(hr_visit *visit, const hr_values *names) {
    const char *list = "";
    uint64_t shown = 0;
    for (; shown < names->count && list != NULL; shown++) {
        const char *name = names->items[shown].text;
        if (strlen(list) + strlen(name) > LIST_BYTES) {
            list = hr_arena_print(&visit->arena, "%s and %" PRIu64 " more", list,
                                  names->count - shown);
            break;
        }
        list = hr_arena_print(&visit->arena, "%s%s'%s'", list, shown != 0 ? ", " : "", name);
    }
    return names->count == 0 ? "none" : list != NULL ? list : "too many to list";
}
