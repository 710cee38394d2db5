#include "section.h"

#include "arguments.h"
#include "text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Leaves *number as it is if the text is blank. */
static bool parse_place(char *text, int64_t *number) {
    text = trim_blanks(text);
    const bool is_negative = *text == '-';
    if (*text != '\0' && !parse_number(text + is_negative, 0, INT64_MAX, number)) {
        return false;
    }
    *number = is_negative ? -*number : *number;
    return true;
}

static bool parse_subscript(char *text, hr_subscript *parsed) {
    *parsed = (hr_subscript){.start = HR_OPEN_END, .stop = HR_OPEN_END, .step = 1};
    text = trim_blanks(text);
    if (strcmp(text, "...") == 0) {
        parsed->kind = HR_SUBSCRIPT_ELLIPSIS;
        return true;
    }
    if (strchr(text, ':') == NULL) {
        parsed->kind = HR_SUBSCRIPT_INDEX;
        return *text != '\0' && parse_place(text, &parsed->start);
    }
    return parse_place(strsep(&text, ":"), &parsed->start) &&
           parse_place(strsep(&text, ":"), &parsed->stop) &&
           (text == NULL || parse_place(text, &parsed->step)) && parsed->step != 0;
}

/* In FITS's own notation a "*" is a whole axis, and brackets stand around it all. */
static bool parse_list(const char *text, bool as_fits, hr_section *section) {
    char *copy = or_exit(strdup(text));
    for (char *mark = copy; as_fits && (mark = strpbrk(mark, "[]*")) != NULL;) {
        *mark = *mark == '*' ? ':' : ' ';
    }
    hr_subscript *subscripts = NULL;
    size_t count = 0;
    bool parsed = true;
    for (char *rest = copy; parsed && rest != NULL;) {
        subscripts = with_room(subscripts, count, sizeof *subscripts);
        parsed = parse_subscript(strsep(&rest, ","), &subscripts[count++]);
    }
    free(copy);
    free((void *)section->subscripts);
    *section = (hr_section){subscripts, (int64_t)count};
    return parsed;
}

/* What a section in FITS's notation is in ours; "" unless it is simple. */
static label translated(const hr_section *fits) {
    label ours = label_of("%s", "");
    for (int64_t k = fits->count - 1; k >= 0; k--) {
        const hr_subscript *each = &fits->subscripts[k];
        const bool is_whole = each->start == HR_OPEN_END && each->stop == HR_OPEN_END;
        if (each->kind != HR_SUBSCRIPT_SLICE || each->step != 1 ||
            (!is_whole && (each->start < 1 || each->stop < each->start))) {
            return label_of("%s", "");
        }
        const label range = is_whole
                                ? label_of(":")
                                : label_of("%" PRId64 ":%" PRId64, each->start - 1, each->stop);
        ours = label_of("%s%s%s", ours.text, range.text, k > 0 ? "," : "");
    }
    return ours;
}

bool section_parse(const char *text, hr_section *section) {
    const bool as_fits = strpbrk(text, "[]*") != NULL;
    const bool parsed = parse_list(text, as_fits, section);
    if (as_fits) {
        const label ours = parsed ? translated(section) : label_of("%s", "");
        complain("--section counts from 0, leaves out the stop, gives the slowest axis first and "
                 "has no brackets or stars, as in 0:100,50:80; '%s' looks like FITS notation%s%s",
                 text, ours.text[0] != '\0' ? ", for which write --section " : "", ours.text);
    } else if (!parsed) {
        complain(
            "--section takes START:STOP, START:STOP:STEP, an index or ... for each axis, as in "
            "0:100,50:80, not '%s'",
            text);
    }
    return parsed && !as_fits;
}

void section_locate(const hr_section *section, int32_t image_ndim, const int64_t *image_shape,
                    const int64_t *within, int64_t *position) {
    int32_t axis = 0;
    for (int64_t k = 0; k < section->count; k++) {
        const hr_subscript *each = &section->subscripts[k];
        if (each->kind == HR_SUBSCRIPT_ELLIPSIS) {
            for (const int64_t later = section->count - 1 - k; axis + later < image_ndim; axis++) {
                position[axis] = *within++;
            }
            continue;
        }
        const int64_t open_start = each->step < 0 ? -1 : 0;
        const int64_t start = each->start != HR_OPEN_END ? each->start : open_start;
        position[axis] = start < 0 ? start + image_shape[axis] : start;
        position[axis++] += each->kind == HR_SUBSCRIPT_SLICE ? each->step * *within++ : 0;
    }
    while (axis < image_ndim) {
        position[axis++] = *within++;
    }
}
