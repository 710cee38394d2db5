/* Opening a file, and finding its HDUs as they are asked for. */
#include "fits/file.h"

#include "core/error.h"
#include "core/poll.h"
#include "core/sized.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_GZIPPED_HEADERS_MIB = 64 /* 23,301 of the shortest */
};

hr_status hr_fits_blame(const hr_fits *file, int64_t index, hr_status status, hr_error *error) {
    if (status != HR_OK && index >= 0) {
        hr_error_prefix(error, "%s: HDU %" PRId64, file->name, index);
    } else if (status != HR_OK) {
        hr_error_prefix(error, "%s", file->name);
    }
    return status;
}

hr_status hr_fits_begin_turn(hr_fits *file, const hr_watch *watch, hr_error *error) {
    for (;;) {
        const struct timespec until = hr_next_report_time();
        if (pthread_mutex_timedlock(&file->turn, &until) == 0) {
            return HR_OK;
        }
        HR_TRY(hr_fits_blame(file, -1, hr_watch_tell(watch, 0, 1, error), error));
    }
}

void hr_fits_end_turn(hr_fits *file) {
    pthread_mutex_unlock(&file->turn);
}

static hr_status make_room(hr_fits *file, hr_error *error) {
    if (file->count == file->capacity) {
        const int64_t capacity = 2 * file->capacity + 8;
        hr_hdu **hdus = (hr_hdu **)realloc((void *)file->hdus, (size_t)capacity * sizeof(hr_hdu *));
        if (hdus == NULL) {
            return HR_FAIL_MEMORY(error);
        }
        file->hdus = hdus;
        file->capacity = capacity;
    }
    return HR_OK;
}

/* Goes past the last HDU known, to where the next would start. */
static hr_status look_past(hr_fits *file, const hr_hdu *last, const hr_watch *watch,
                           uint64_t *offset, bool *more, hr_error *error) {
    const int64_t index = last->info.index;
    if (last->info.stored_bytes > 0) {
        HR_TRY(hr_fits_blame(
            file, index, hr_source_skip(file->source, hr_hdu_data_end(last), watch, error), error));
    }
    HR_TRY(hr_fits_blame(file, index, hr_hdu_check_complete(last, file->source, error), error));
    *offset = hr_round_up(hr_hdu_data_end(last), HR_FITS_BLOCK);
    hr_status status = hr_fits_has_extension(file->source, *offset, watch, more, error);
    /* A cut may have left zeros, which pass for padding. */
    if (status == HR_OK && !*more && !hr_source_is_sequential(file->source)) {
        status = hr_source_verify(file->source, watch, error);
    }
    if (status != HR_OK) {
        hr_error_prefix(error, "%s: after HDU %" PRId64, file->name, index);
    }
    return status;
}

/* A bare file's headers take memory in proportion to its size, but a gzipped one's may not. */
static hr_status keep(hr_fits *file, hr_hdu *hdu, uint64_t header_bytes, hr_error *error) {
    if (hr_source_is_sequential(file->source) &&
        file->header_bytes + header_bytes > MAX_GZIPPED_HEADERS_MIB * HR_MIB) {
        hr_hdu_free(hdu);
        return HR_FAIL(error, HR_ERROR_LIMIT,
                       "the headers exceed the limit of %d MiB for a gzipped file; unpack it first",
                       MAX_GZIPPED_HEADERS_MIB);
    }
    pthread_mutex_lock(&file->lock);
    file->hdus[file->count++] = hdu;
    file->header_bytes += header_bytes;
    pthread_mutex_unlock(&file->lock);
    return HR_OK;
}

static hr_status scan_next(hr_fits *file, const hr_watch *watch, hr_error *error) {
    uint64_t offset = 0;
    bool more = true;
    if (file->count > 0) {
        HR_TRY(look_past(file, file->hdus[file->count - 1], watch, &offset, &more, error));
    }
    pthread_mutex_lock(&file->lock);
    file->ended = !more;
    hr_status status = more ? make_room(file, error) : HR_OK;
    pthread_mutex_unlock(&file->lock);
    hr_hdu *next = NULL;
    if (more && status == HR_OK) {
        status = hr_hdu_scan(file->source, offset, file->count, watch, &next, error);
    }
    if (next != NULL) {
        status = keep(file, next, next->data_offset - offset, error);
    }
    return hr_fits_blame(file, file->count, status, error);
}

/* False if more must be scanned to tell. *hdu is NULL past the last one. */
static bool recall(hr_fits *file, int64_t index, const hr_hdu **hdu) {
    pthread_mutex_lock(&file->lock);
    *hdu = index < file->count ? file->hdus[index] : NULL;
    const bool known = *hdu != NULL || file->ended;
    pthread_mutex_unlock(&file->lock);
    return known;
}

static hr_status reach(hr_fits *file, int64_t index, const hr_watch *watch, const hr_hdu **hdu,
                       hr_error *error) {
    if (recall(file, index, hdu)) {
        return HR_OK;
    }
    HR_TRY(hr_fits_begin_turn(file, watch, error));
    hr_status status = HR_OK;
    while (status == HR_OK && !recall(file, index, hdu)) {
        status = scan_next(file, watch, error);
    }
    hr_fits_end_turn(file);
    return status;
}

static hr_status create(hr_source *source, const char *name, hr_fits **file, hr_error *error) {
    hr_fits *made = calloc(1, sizeof *made);
    if (made == NULL) {
        hr_source_close(source);
        return HR_FAIL_MEMORY(error);
    }
    made->source = source;
    made->name = strdup(name);
    pthread_mutex_init(&made->turn, NULL);
    pthread_mutex_init(&made->lock, NULL);
    hr_status status = hr_fits_check_signature(source, error);
    if (made->name == NULL) {
        status = HR_FAIL_MEMORY(error);
    }
    if (status != HR_OK) {
        hr_fits_close(made);
        return status;
    }
    *file = made;
    return HR_OK;
}

static hr_status finish_opening(hr_status status, hr_source *source, const char *name,
                                hr_fits **file, hr_error *error) {
    if (status == HR_OK) {
        status = create(source, name, file, error);
    }
    if (status != HR_OK) {
        hr_error_prefix(error, "%s", name);
    }
    return status;
}

static hr_status clear_file(hr_fits **file, hr_error *error) {
    if (file == NULL) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "the pointer to receive the file is NULL");
    }
    *file = NULL;
    return HR_OK;
}

hr_status hr_fits_open(const char *path, hr_fits **file, hr_error *error) {
    HR_TRY(clear_file(file, error));
    if (path == NULL) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "the path is NULL");
    }
    hr_source *source = NULL;
    const hr_status status = hr_source_open(path, &source, error);
    return finish_opening(status, source, path, file, error);
}

hr_status hr_fits_open_memory(const void *bytes, size_t size, const char *name, hr_fits **file,
                              hr_error *error) {
    HR_TRY(clear_file(file, error));
    hr_source *source = NULL;
    const hr_status status = hr_source_open_memory(bytes, size, &source, error);
    return finish_opening(status, source, name != NULL ? name : "<memory>", file, error);
}

void hr_fits_close(hr_fits *file) {
    if (file == NULL) {
        return;
    }
    for (int64_t k = 0; k < file->count; k++) {
        hr_hdu_free(file->hdus[k]);
    }
    free((void *)file->hdus);
    free(file->name);
    pthread_mutex_destroy(&file->turn);
    pthread_mutex_destroy(&file->lock);
    hr_source_close(file->source);
    free(file);
}

static const char *kind_name(hr_fits_kind kind) {
    static const char *const names[] = {[HR_FITS_EMPTY] = "no pixels",
                                        [HR_FITS_IMAGE] = "image",
                                        [HR_FITS_TABLE] = "table",
                                        [HR_FITS_OTHER] = "other data"};
    return names[kind];
}

/* Says what is missing, then what the file holds. The file has ended, so the list is fixed. */
static void set_not_found(const hr_fits *file, const char *missing, hr_error *error) {
    char list[512] = "";
    const size_t longest_entry = HR_CARD_BYTES + 64;
    size_t used = 0;
    int64_t listed = 0;
    for (; listed < file->count && used + longest_entry < sizeof list; listed++) {
        const hr_fits_hdu *info = &file->hdus[listed]->info;
        char version[24] = "";
        if (info->version != 1) {
            (void)snprintf(version, sizeof version, ":%" PRId64, info->version);
        }
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%" PRId64 "%s%s%s (%s)",
                                 listed > 0 ? ", " : "", listed, *info->name != '\0' ? " " : "",
                                 info->name, version, kind_name(info->kind));
    }
    hr_error_set(error, HR_ERROR_NOT_FOUND, "there is no %s; the file has %" PRId64 " HDU%s: %s%s",
                 missing, file->count, file->count == 1 ? "" : "s", list,
                 listed < file->count ? ", ..." : "");
    hr_error_prefix(error, "%s", file->name);
}

hr_status hr_fits_any_hdu(hr_fits *file, int64_t index, const hr_watch *watch, const hr_hdu **hdu,
                          hr_error *error) {
    if (index < 0) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "the HDU index %" PRId64 " is negative", index);
    }
    HR_TRY(reach(file, index, watch, hdu, error));
    if (*hdu == NULL) {
        char missing[32];
        (void)snprintf(missing, sizeof missing, "HDU %" PRId64, index);
        set_not_found(file, missing, error);
        return HR_ERROR_NOT_FOUND;
    }
    return HR_OK;
}

static hr_status begin_lookup(const hr_fits *file, const hr_options *options,
                              const hr_fits_hdu **hdu, hr_watch *watch, hr_error *error) {
    if (hdu != NULL) {
        *hdu = NULL;
    }
    if (file == NULL || hdu == NULL) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "the %s is NULL",
                       file == NULL ? "file" : "pointer to receive the HDU");
    }
    hr_options chosen;
    HR_TRY(hr_sized_import(&chosen, sizeof chosen, options, "hr_options", error));
    *watch = (hr_watch){.progress = chosen.progress, .progress_data = chosen.progress_data};
    return HR_OK;
}

hr_status hr_fits_hdu_at(hr_fits *file, int64_t index, const hr_options *options,
                         const hr_fits_hdu **hdu, hr_error *error) {
    hr_watch watch;
    HR_TRY(begin_lookup(file, options, hdu, &watch, error));
    const hr_hdu *found = NULL;
    HR_TRY(hr_fits_any_hdu(file, index, &watch, &found, error));
    *hdu = &found->info;
    return HR_OK;
}

static bool matches(const hr_fits_hdu *info, const char *name, int64_t version) {
    if (version != 0 && version != info->version) {
        return false;
    }
    if (name == NULL) {
        return info->kind == HR_FITS_IMAGE;
    }
    return hr_same_name(name, info->name) || (info->index == 0 && hr_same_name(name, "PRIMARY"));
}

hr_status hr_fits_find_hdu(hr_fits *file, const char *name, int64_t version,
                           const hr_options *options, const hr_fits_hdu **hdu, hr_error *error) {
    hr_watch watch;
    HR_TRY(begin_lookup(file, options, hdu, &watch, error));
    for (int64_t index = 0;; index++) {
        const hr_hdu *next = NULL;
        HR_TRY(reach(file, index, &watch, &next, error));
        if (next == NULL) {
            break;
        }
        if (matches(&next->info, name, version)) {
            *hdu = &next->info;
            return HR_OK;
        }
    }
    char missing[2 * HR_CARD_BYTES] = "image with pixels";
    if (name != NULL) {
        (void)snprintf(missing, sizeof missing, "HDU named '%.80s'", name);
    }
    if (version != 0) {
        const size_t used = strlen(missing);
        (void)snprintf(missing + used, sizeof missing - used, " with EXTVER %" PRId64, version);
    }
    set_not_found(file, missing, error);
    return HR_ERROR_NOT_FOUND;
}

hr_status hr_fits_readable_image(hr_fits *file, int64_t index, const hr_watch *watch,
                                 const hr_hdu **hdu, hr_error *error) {
    if (file == NULL) {
        return HR_FAIL(error, HR_ERROR_ARGUMENT, "the file is NULL");
    }
    HR_TRY(hr_fits_any_hdu(file, index, watch, hdu, error));
    const hr_fits_kind kind = (*hdu)->info.kind;
    hr_status status = (*hdu)->problem.status;
    if (kind != HR_FITS_IMAGE) {
        status = HR_FAIL(error, HR_ERROR_ARGUMENT, "it holds %s",
                         kind == HR_FITS_EMPTY   ? "no pixels"
                         : kind == HR_FITS_TABLE ? "a table, not an image"
                                                 : "random groups or other data, not an image");
    } else if (status != HR_OK && error != NULL) {
        *error = (*hdu)->problem;
    }
    return hr_fits_blame(file, index, status, error);
}
