#include "walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A folder is listed anew for each page of its names, of which a megabyte or so is held. Listing
 * takes a thousandth as long for each name as a small image does, so the two meet at some millions
 * of files in one folder. */
enum {
    PAGE_NAMES = 8192
};

typedef struct entry {
    char *name;
    bool is_folder;
} entry;

typedef struct folder {
    struct folder *parent;
    char *path;
    entry *page; /* in order */
    size_t count;
    size_t taken;
    bool has_more; /* past this page */
} folder;

static bool is_named(const char *name, const char *pattern) {
    return fnmatch(pattern, name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* Packings that cannot be read are among these, so that such files are reported and not lost. */
static bool has_wanted_name(const walk *self, const char *name) {
    const char *suffix = strrchr(name, '.');
    if (suffix != NULL && is_named(suffix, ".@(gz|bz2|xz|zst|z|zip)")) {
        suffix = memrchr(name, '.', (size_t)(suffix - name));
    }
    return suffix != NULL && ((self->takes_fits && is_named(suffix, ".@(fits|fit|fts|fz)?(.*)")) ||
                              (self->takes_hdf5 && is_named(suffix, ".@(h5|hdf5|h5ad)?(.*)")));
}

static unsigned char type_of(DIR *stream, const struct dirent *found) {
    struct stat status;
    if (found->d_type == DT_UNKNOWN &&
        fstatat(dirfd(stream), found->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        return (unsigned char)IFTODT(status.st_mode);
    }
    return found->d_type;
}

/* A pipe or device could block for ever. A link that leads nowhere is taken, to be reported. */
static bool is_file(DIR *stream, const char *name, unsigned char type) {
    struct stat status;
    return type == DT_REG || fstatat(dirfd(stream), name, &status, 0) != 0 ||
           S_ISREG(status.st_mode);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const entry *)a)->name, ((const entry *)b)->name);
}

static void keep_first(folder *listed, size_t count) {
    if (listed->count > 1) {
        qsort(listed->page, listed->count, sizeof *listed->page, by_name);
    }
    while (listed->count > count) {
        free(listed->page[--listed->count].name);
    }
}

/* Gathers the first names past `after`. Returns an errno, or 0. */
static int gather(const walk *self, folder *listed, DIR *stream, const char *after) {
    const char *last = NULL; /* once the page is known to end by this name */
    for (;;) {
        errno = 0;
        const struct dirent *found = readdir(stream);
        if (found == NULL) {
            return errno;
        }
        const char *name = found->d_name;
        if (name[0] == '.' || strcmp(name, after) <= 0 ||
            (last != NULL && strcmp(name, last) > 0)) {
            continue;
        }
        const unsigned char type = type_of(stream, found);
        if (type == DT_DIR || (has_wanted_name(self, name) && is_file(stream, name, type))) {
            listed->page = with_room(listed->page, listed->count, sizeof *listed->page);
            listed->page[listed->count++] = (entry){or_exit(strdup(name)), type == DT_DIR};
        }
        if (listed->count == 2 * (size_t)PAGE_NAMES) {
            keep_first(listed, PAGE_NAMES);
            last = listed->page[PAGE_NAMES - 1].name;
            listed->has_more = true;
        }
    }
}

static void turn_page(walk *self, folder *listed) {
    const label after =
        label_of("%s", listed->count > 0 ? listed->page[listed->count - 1].name : "");
    keep_first(listed, 0);
    listed->taken = 0;
    listed->has_more = false;
    DIR *stream = opendir(listed->path);
    const int problem = stream != NULL ? gather(self, listed, stream, after.text) : errno;
    if (stream != NULL) {
        (void)closedir(stream);
    }
    keep_first(listed, listed->count);
    self->has_result |= problem != 0;
    if (problem != 0 && !self->is_quiet) {
        job_fail(self->owner, listed->path, "%s: cannot list the folder: %s", listed->path,
                 strerror(problem));
    }
}

/* Takes over `path`. */
static void enter(walk *self, char *path) {
    folder *entered = zeroed(1, sizeof *entered);
    entered->parent = self->folder;
    entered->path = path;
    entered->has_more = true;
    self->folder = entered;
}

static void leave(walk *self) {
    folder *left = self->folder;
    self->folder = left->parent;
    keep_first(left, 0);
    free(left->page);
    free(left->path);
    free(left);
}

static void report_empty(const walk *self, const char *path) {
    hr_hdf5 *never_opened = NULL;
    hr_error error;
    /* It knows the formats that are kept as folders. */
    if (hr_hdf5_open(path, NULL, &never_opened, &error) == HR_ERROR_FORMAT) {
        job_fail(self->owner, path, "%s", error.message);
    } else {
        job_fail(self->owner, path, "%s: the folder has no file named like %s%s%s", path,
                 self->takes_fits ? "FITS (.fits, .fit, .fts, .fz)" : "",
                 self->takes_fits && self->takes_hdf5 ? " or " : "",
                 self->takes_hdf5 ? "HDF5 (.h5, .hdf5, .h5ad)" : "");
    }
    hr_hdf5_close(never_opened);
}

/* These two return the path of a file, or NULL after any other step. */

static char *step_in_folder(walk *self) {
    folder *listed = self->folder;
    if (listed->taken < listed->count) {
        const entry *next = &listed->page[listed->taken++];
        const bool has_slash = listed->path[strlen(listed->path) - 1] == '/';
        char *path = text_of("%s%s%s", listed->path, has_slash ? "" : "/", next->name);
        if (!next->is_folder) {
            return path;
        }
        enter(self, path);
    } else if (listed->has_more) {
        turn_page(self, listed);
    } else {
        if (listed->parent == NULL && !self->has_result && !self->is_quiet) {
            report_empty(self, listed->path);
        }
        leave(self);
    }
    return NULL;
}

static char *begin_operand(walk *self) {
    char *path = or_exit(strdup(*self->operands++));
    self->operand_count--;
    self->has_result = false;
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) {
        return path;
    }
    self->owner->progress.file_count = 0; /* counting them could take minutes */
    enter(self, path);
    return NULL;
}

walk walk_start(job *owner, char *const *operands, size_t operand_count) {
    const arguments *asked = owner->asked;
    return (walk){.takes_fits = asked->hdu_count > 0 || asked->dataset_count == 0,
                  .takes_hdf5 = asked->dataset_count > 0 || asked->hdu_count == 0,
                  .owner = owner,
                  .operands = operands,
                  .operand_count = operand_count};
}

bool walk_next(walk *self) {
    self->position += self->path != NULL;
    free(self->path);
    self->path = NULL;
    while (self->path == NULL && (self->folder != NULL || self->operand_count > 0)) {
        self->path = self->folder != NULL ? step_in_folder(self) : begin_operand(self);
    }
    self->is_in_folder = self->folder != NULL;
    self->has_result = true;
    return self->path != NULL;
}

input walk_open(const walk *self, default_parts defaults) {
    return input_open_path(self->owner, self->path, self->position, defaults);
}

void walk_stop(walk *self) {
    while (self->folder != NULL) {
        leave(self);
    }
    free(self->path);
    self->path = NULL;
    self->operand_count = 0;
}
