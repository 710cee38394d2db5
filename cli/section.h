/* The text of --section. */
#ifndef HEADRACE_CLI_SECTION_H
#define HEADRACE_CLI_SECTION_H

#include <headrace/headrace.h>

#include <stdbool.h>

/* Takes what NumPy has between brackets, such as "0:100,50:80". Returns false after saying what is
 * wrong. Free section->subscripts either way. */
bool section_parse(const char *text, hr_section *section);

#endif
