/* The text of --section, and what it means for a position. */
#ifndef HEADRACE_CLI_SECTION_H
#define HEADRACE_CLI_SECTION_H

#include <headrace/headrace.h>

#include <stdbool.h>

/* Takes what NumPy has between brackets, such as "0:100,50:80". Returns false after saying what is
 * wrong. Free section->subscripts either way. */
bool section_parse(const char *text, hr_section *section);

/* Turns a position within a section, which hr_section_shape has passed, into one in the image. */
void section_locate(const hr_section *section, int32_t image_ndim, const int64_t *image_shape,
                    const int64_t *within, int64_t *position);

#endif
