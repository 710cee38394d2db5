/* The files that operands stand for, one at a time and in bounded memory.
 *
 * An operand that is not a folder stands for itself. A folder stands for the files in it and in its
 * subfolders that are named like FITS or HDF5, depth first and in the order of their names' bytes.
 * Hidden names are passed over, and so are links to folders, so no link can make a loop. */
#ifndef HEADRACE_CLI_WALK_H
#define HEADRACE_CLI_WALK_H

#include "job.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct walk {
    /* These three may be changed before the first file. */
    bool takes_fits; /* from folders: --hdu alone leaves out HDF5, and --dataset alone FITS */
    bool takes_hdf5;
    bool is_quiet; /* whether folders that are unreadable or have no such files go unreported */

    /* The current file. */
    char *path;
    size_t position; /* among all files so far */
    bool is_in_folder;

    job *owner;
    char *const *operands; /* those not yet begun */
    size_t operand_count;
    struct folder *folder; /* the innermost one that is being listed */
    bool has_result;       /* whether the current operand has given a file or a failure */
} walk;

walk walk_start(job *owner, char *const *operands, size_t operand_count);

/* Moves to the next file. False if there is none. */
bool walk_next(walk *self);

/* input_open for the current file. Close it before the walk moves on. */
input walk_open(const walk *self, default_parts defaults);

/* Needed only to end a walk before walk_next has returned false. */
void walk_stop(walk *self);

#endif
