/* What info shows of a header: its cards as typed values, the image's own if it is compressed. */
#include "job.h"

#include <string.h>

enum {
    VALUE_WIDTH = 20 /* as in the fixed format */
};

static hr_fits_header *parse(job *self, const input *from, const hr_fits_hdu *hdu) {
    hr_fits_header *header = NULL;
    hr_error error;
    (void)job_check(self, from->path,
                    hr_fits_header_parse(hdu->cards, hdu->card_count, &header, &error), &error);
    return header;
}

/* Returns the columns that it took. */
static int print_quoted(const char *text) {
    int width = printf("'");
    for (; *text != '\0'; text++) {
        width += *text == '\'' ? printf("''") : printf("%c", *text);
    }
    return width + printf("'");
}

static void print_card(const hr_fits_card *card) {
    if (card->type == HR_CARD_COMMENTARY) {
        (void)printf("%-*s%s\n", *card->text != '\0' ? 8 : 0, card->keyword, card->text);
        return;
    }
    (void)printf("%-8s%s= ", card->keyword, strlen(card->keyword) > 8 ? " " : "");
    const int width = card->type == HR_CARD_STRING ? print_quoted(card->text)
                                                   : printf("%*s", VALUE_WIDTH, card->text);
    if (*card->comment != '\0') {
        (void)printf("%*s / %s", width < VALUE_WIDTH ? VALUE_WIDTH - width : 0, "", card->comment);
    }
    (void)putchar('\n');
}

void header_print(job *self, const input *from, const part *shown) {
    hr_fits_header *header = parse(self, from, shown->hdu);
    (void)printf("\n%s\n", part_title(shown).text);
    const hr_fits_card *card = NULL;
    for (int64_t index = 0; (card = hr_fits_header_card(header, index)) != NULL; index++) {
        print_card(card);
    }
    hr_fits_header_free(header);
}

static void write_value(json *out, const hr_fits_card *card) {
    static const char *const types[] = {"undefined", "logical", "integer", "integer",
                                        "real",      "complex", "string",  "commentary"};
    json_string(out, "type", types[card->type]);
    switch (card->type) {
    case HR_CARD_UNDEFINED:
        json_null(out, "value");
        break;
    case HR_CARD_LOGICAL:
        json_bool(out, "value", card->integer != 0);
        break;
    case HR_CARD_INTEGER:
        json_int(out, "value", card->integer);
        break;
    case HR_CARD_LARGE_INTEGER:
        json_digits(out, "value", *card->text == '-', card->text + strspn(card->text, "+-0"));
        break;
    case HR_CARD_REAL:
        json_double(out, "value", card->real);
        break;
    case HR_CARD_COMPLEX:
        json_open_row(out, "value");
        json_double(out, NULL, card->real);
        json_double(out, NULL, card->imaginary);
        json_close(out, ']');
        break;
    default:
        json_string(out, "value", card->text);
    }
}

void header_write_json(job *self, const input *from, const part *shown) {
    json *out = &self->json;
    hr_fits_header *header = parse(self, from, shown->hdu);
    json_open(out, "header", '[');
    const hr_fits_card *card = NULL;
    for (int64_t index = 0; (card = hr_fits_header_card(header, index)) != NULL; index++) {
        json_open(out, NULL, '{');
        json_string(out, "keyword", card->keyword);
        write_value(out, card);
        json_string(out, "comment", card->comment);
        json_close(out, '}');
    }
    json_close(out, ']');
    hr_fits_header_free(header);
}
