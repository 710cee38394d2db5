#include "hdf5/library.h"

#include "codecs/lzf.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int depth;

/* Under the lock: */
static bool is_prepared;
static bool has_failed;
static H5E_auto2_t callers_printer;
static void *callers_printer_data;

/* h5py leaves a chunk's size in the third parameter, but gives too little for strings. */
static size_t decode_lzf(unsigned flags, size_t parameter_count, const unsigned parameters[],
                         size_t size, size_t *buffer_size, void **buffer) {
    const size_t stated = parameter_count > 2 ? parameters[2] : 0;
    hr_fault fault = (flags & H5Z_FLAG_REVERSE) != 0 ? HR_FAULT_TOO_LONG : HR_FAULT_WRAPPER;
    for (size_t capacity = stated != 0 ? stated : size; fault == HR_FAULT_TOO_LONG; capacity *= 2) {
        uint8_t *decoded = H5allocate_memory(capacity, true);
        size_t made = 0;
        fault = decoded != NULL ? hr_lzf_decode(*buffer, size, decoded, capacity, &made)
                                : HR_FAULT_LENGTH;
        (void)H5free_memory(fault == HR_FAULT_NONE ? *buffer : decoded);
        if (fault == HR_FAULT_NONE) {
            *buffer = decoded;
            *buffer_size = capacity;
            return made;
        }
    }
    return 0;
}

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void give_lock(void) {
    pthread_mutex_unlock(&lock);
}

/* An h5py that shares this libhdf5 keeps its own LZF, or replaces ours when it is imported. */
static void prepare(void) {
    static const H5Z_class2_t lzf = {.version = H5Z_CLASS_T_VERS,
                                     .id = HR_H5_FILTER_LZF,
                                     .decoder_present = 1,
                                     .name = "lzf",
                                     .filter = decode_lzf};
    if (H5Zfilter_avail(HR_H5_FILTER_LZF) <= 0) {
        (void)H5Zregister(&lzf);
    }
    (void)pthread_atfork(take_lock, give_lock, give_lock);
    is_prepared = true;
}

void hr_h5_enter(void) {
    if (depth++ > 0) {
        return;
    }
    take_lock();
    (void)H5Eget_auto2(H5E_DEFAULT, &callers_printer, &callers_printer_data);
    (void)H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    if (!is_prepared) {
        prepare();
    }
}

void hr_h5_leave(void) {
    if (--depth > 0) {
        return;
    }
    (void)H5Eclear2(H5E_DEFAULT);
    (void)H5Eset_auto2(H5E_DEFAULT, callers_printer, callers_printer_data);
    give_lock();
}

static herr_t keep_first(unsigned place, const H5E_error2_t *record, void *kept) {
    if (place == 0) {
        *(H5E_error2_t *)kept = *record;
    }
    return 0;
}

/* Libhdf5 1.10 leaks an object header that it fails to load. Its own exit handler, which runs after
 * this one, would then print "infinite loop closing library". */
static void silence_exit(void) {
    (void)H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

/* The stack's other records only repeat that each caller failed in turn. */
static H5E_error2_t innermost_failure(void) {
    if (!has_failed) {
        has_failed = atexit(silence_exit) == 0;
    }
    H5E_error2_t record = {.desc = "libhdf5 gives no reason"};
    (void)H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &record);
    return record;
}

void hr_h5_explain(hr_error *error, const char *what, ...) {
    char action[sizeof error->message];
    va_list arguments;
    va_start(arguments, what);
    (void)vsnprintf(action, sizeof action, what, arguments);
    va_end(arguments);
    const char *cause = innermost_failure().desc;
    const bool may_be_new = strstr(cause, "bad version number") != NULL;
    hr_error_set(error, HR_ERROR_FORMAT, "%s: %s%s", action, cause,
                 may_be_new ? "; the file may need a later libhdf5 than " H5_PACKAGE_VERSION : "");
}

bool hr_h5_failed_to_find(void) {
    const hid_t not_found = H5E_NOTFOUND;
    return innermost_failure().min_num == not_found;
}

void hr_h5_close(hid_t id) {
    if (id > 0) {
        (void)H5Idec_ref(id);
    }
}
