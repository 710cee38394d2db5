/* Saying what a file is, when it is not of the format that was asked for. */
#ifndef HR_CORE_FORMATS_H
#define HR_CORE_FORMATS_H

/* A clause such as "it is a PNG picture", or NULL if the first bytes, up to a NUL, do not tell. */
const char *hr_other_format(const char *start);

#endif
