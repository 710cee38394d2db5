#include "hdf5/catalog.h"

#include "hdf5/description.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SUGGESTION_BYTES = 600 /* leaves a message room for the file's name */
};

typedef struct shelf {
    hr_h5_description **items;
    size_t count;
} shelf;

/* Under the lock of libhdf5. */
struct hr_h5_catalog {
    shelf found;  /* by path */
    shelf listed; /* by a walk through the file, as far as that came */
    bool has_walked;
    hr_error walk_failure;
};

/* Takes over `item`, whatever happens. The room doubles at each power of two. */
static hr_status shelve(shelf *onto, hr_h5_description *item, hr_error *error) {
    if ((onto->count & (onto->count - 1)) == 0) {
        void *grown =
            realloc((void *)onto->items, (2 * onto->count + 1) * sizeof(hr_h5_description *));
        if (grown == NULL) {
            free(item);
            return HR_FAIL_MEMORY(error);
        }
        onto->items = (hr_h5_description **)grown;
    }
    onto->items[onto->count++] = item;
    return HR_OK;
}

static void clear(const shelf *items) {
    for (size_t index = 0; index < items->count; index++) {
        free(items->items[index]);
    }
    free((void *)items->items);
}

void hr_h5_catalog_destroy(hr_h5_catalog *catalog) {
    if (catalog != NULL) {
        clear(&catalog->found);
        clear(&catalog->listed);
        free(catalog);
    }
}

static hr_status make_catalog(hr_hdf5 *file, hr_error *error) {
    if (file->catalog == NULL) {
        file->catalog = calloc(1, sizeof *file->catalog);
    }
    return file->catalog != NULL ? HR_OK : HR_FAIL_MEMORY(error);
}

static hr_status describe_onto(const hr_hdf5 *file, const char *path, shelf *onto,
                               hr_error *error) {
    hr_h5_description *about = hr_h5_description_create(path);
    if (about == NULL) {
        return HR_FAIL_MEMORY(error);
    }
    hid_t id = H5I_INVALID_HID;
    const hr_status status = hr_h5_describe(file, about, &id, error);
    hr_h5_close(id);
    if (status != HR_OK) {
        free(about);
        return status;
    }
    return shelve(onto, about, error);
}

static herr_t visit(hid_t root, const char *path, const H5L_info_t *link, void *state) {
    (void)root;
    const hr_hdf5 *file = state;
    hr_error error;
    const hr_status status = link->type == H5L_TYPE_HARD
                                 ? describe_onto(file, path, &file->catalog->listed, &error)
                                 : HR_OK;
    /* An object that cannot be opened does not hide those after it. */
    if (status != HR_OK && status != HR_ERROR_NOT_FOUND &&
        file->catalog->walk_failure.status == HR_OK) {
        hr_error_prefix(&error, "/%s", path);
        file->catalog->walk_failure = error;
    }
    return 0;
}

static hr_status walk(hr_hdf5 *file, hr_error *error) {
    HR_TRY(make_catalog(file, error));
    hr_h5_catalog *catalog = file->catalog;
    if (!catalog->has_walked && H5Lvisit(file->id, H5_INDEX_NAME, H5_ITER_INC, visit, file) < 0 &&
        catalog->walk_failure.status == HR_OK) {
        hr_h5_explain(&catalog->walk_failure, "corrupt metadata");
    }
    catalog->has_walked = true;
    return HR_OK;
}

static hr_status walk_outcome(const hr_h5_catalog *catalog, hr_error *error) {
    const hr_error *failure = &catalog->walk_failure;
    return failure->status != HR_OK ? HR_FAIL(error, failure->status, "%s", failure->message)
                                    : HR_OK;
}

static bool is_within(const char *path, const char *group) {
    group += strspn(group, "/");
    size_t length = strlen(group);
    length -= length > 0 && group[length - 1] == '/';
    return length == 0 || (strncmp(path + 1, group, length) == 0 && path[1 + length] == '/');
}

/* Writes the paths within `group`, as far as there is room, and returns how many there are. */
static size_t list_paths(const shelf *listed, const char *group, char *text) {
    size_t count = 0;
    size_t shown = 0;
    size_t used = 0;
    for (size_t index = 0; index < listed->count; index++) {
        const char *path = listed->items[index]->path;
        if (is_within(path, group) && count++ == shown &&
            used + strlen(path) + sizeof ",  and 18446744073709551615 more" < SUGGESTION_BYTES) {
            used += (size_t)snprintf(text + used, SUGGESTION_BYTES - used, "%s%s",
                                     shown++ > 0 ? ", " : "", path);
        }
    }
    (void)snprintf(text + used, SUGGESTION_BYTES - used, count > shown ? " and %zu more" : "",
                   count - shown);
    return count;
}

hr_status hr_h5_suggest(hr_hdf5 *file, const char *path, hr_status status, hr_error *error) {
    if (status != HR_ERROR_NOT_FOUND || error == NULL) {
        return status;
    }
    hr_h5_enter();
    if (walk(file, NULL) == HR_OK) {
        const hr_error cause = *error;
        char paths[SUGGESTION_BYTES];
        const shelf *listed = &file->catalog->listed;
        const char *lead = path != NULL && list_paths(listed, path, paths) > 0 ? "it holds "
                           : list_paths(listed, "", paths) > 0                 ? "the file has "
                                                               : "the file has no dataset";
        hr_error_set(error, status, "%s; %s%s", cause.message, lead, paths);
    }
    hr_h5_leave();
    return status;
}

static hr_status dataset_at(hr_hdf5 *file, int64_t index, const hr_hdf5_dataset **dataset,
                            hr_error *error) {
    HR_TRY(walk(file, error));
    const shelf *listed = &file->catalog->listed;
    if ((uint64_t)index >= listed->count) {
        HR_TRY(walk_outcome(file->catalog, error));
        return HR_FAIL(error, HR_ERROR_NOT_FOUND, "there is no dataset %" PRId64 ": there are %zu",
                       index, listed->count);
    }
    *dataset = &listed->items[index]->info;
    return HR_OK;
}

hr_status hr_hdf5_dataset_at(hr_hdf5 *file, int64_t index, const hr_hdf5_dataset **dataset,
                             hr_error *error) {
    HR_REQUIRE(file, error);
    HR_REQUIRE(dataset, error);
    *dataset = NULL;
    hr_h5_enter();
    const hr_status status = dataset_at(file, index, dataset, error);
    hr_h5_leave();
    return hr_h5_blame(file, NULL, status, error);
}

static hr_status find_only(hr_hdf5 *file, const hr_hdf5_dataset **dataset, hr_error *error) {
    HR_TRY(walk(file, error));
    HR_TRY(walk_outcome(file->catalog, error));
    const shelf *listed = &file->catalog->listed;
    const hr_hdf5_dataset *only = NULL;
    for (size_t index = 0; index < listed->count; index++) {
        const hr_hdf5_dataset *each = &listed->items[index]->info;
        if (each->dtype != HR_DTYPE_NONE && only != NULL) {
            return HR_FAIL(error, HR_ERROR_NOT_FOUND, "one of its datasets must be named");
        }
        only = each->dtype != HR_DTYPE_NONE ? each : only;
    }
    *dataset = only;
    return only != NULL ? HR_OK : HR_FAIL(error, HR_ERROR_NOT_FOUND, "no dataset holds numbers");
}

static hr_status find_by_path(hr_hdf5 *file, const char *path, const hr_hdf5_dataset **dataset,
                              hr_error *error) {
    HR_TRY(make_catalog(file, error));
    shelf *found = &file->catalog->found;
    size_t index = 0;
    while (index < found->count &&
           strcmp(found->items[index]->path + 1, path + (path[0] == '/')) != 0) {
        index++;
    }
    if (index == found->count) {
        HR_TRY(describe_onto(file, path, found, error));
    }
    *dataset = &found->items[index]->info;
    return HR_OK;
}

hr_status hr_hdf5_find_dataset(hr_hdf5 *file, const char *path, const hr_hdf5_dataset **dataset,
                               hr_error *error) {
    HR_REQUIRE(file, error);
    HR_REQUIRE(dataset, error);
    *dataset = NULL;
    hr_h5_enter();
    const hr_status status =
        path != NULL ? find_by_path(file, path, dataset, error) : find_only(file, dataset, error);
    hr_h5_leave();
    return hr_h5_suggest(file, path, hr_h5_blame(file, path, status, error), error);
}
