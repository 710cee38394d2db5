/* Reading cards as real files have them: whatever a card holds, it gets a type and keeps its text.
 */
#include "fits/typed.h"

#include <string.h>

/* Part of a card. */
typedef struct span {
    const char *start;
    const char *end;
} span;

typedef struct field {
    span value; /* of a string, what is between its quotes */
    span comment;
    bool is_quoted;
} field;

/* A card in printable ASCII, so that the functions for strings apply. */
typedef struct line {
    char text[HR_CARD_BYTES + 1];
} line;

static line printable(const char *card) {
    line made = {""};
    for (size_t at = 0; at < HR_CARD_BYTES; at++) {
        const char letter = card[at];
        const bool is_blank = letter == '\0' || (letter >= '\t' && letter <= '\r');
        made.text[at] = (char)(letter >= ' ' && letter <= '~' ? letter : is_blank ? ' ' : '?');
    }
    return made;
}

static const char *past_blanks(const char *text) {
    return text + strspn(text, " ");
}

static span trimmed_at_end(const char *start, const char *end) {
    while (end > start && end[-1] == ' ') {
        end--;
    }
    return (span){start, end};
}

static span trimmed(const char *start, const char *end) {
    while (start < end && *start == ' ') {
        start++;
    }
    return trimmed_at_end(start, end);
}

static char *append(char *text, span part) {
    return mempcpy(text, part.start, (size_t)(part.end - part.start));
}

/* Ends the string that starts at *texts, and takes it off them. */
static char *finish(char **texts, char *end) {
    char *start = *texts;
    while (end > start && end[-1] == ' ') {
        end--;
    }
    *end = '\0';
    *texts = end + 1;
    return start;
}

/* Writers forget to double a quote, the slash before a comment, or the closing quote itself. So the
 * best is a lone quote with only a comment after it, then the last lone quote, then the end. */
static const char *closing_quote(const char *text) {
    const char *found = strchr(text, '\0');
    for (const char *quote = text; (quote = strchr(quote, '\'')) != NULL; quote++) {
        const char after = *past_blanks(quote + 1);
        if (quote[1] == '\'') {
            quote++;
        } else if (after == '\0' || after == '/') {
            return quote;
        } else {
            found = quote;
        }
    }
    return found;
}

static field split_field(const char *text) {
    text = past_blanks(text);
    const bool is_quoted = *text == '\'';
    const char *end = is_quoted ? closing_quote(text + 1) : strchrnul(text, '/');
    const char *rest = past_blanks(end + (*end == '\''));
    return (field){.value = trimmed_at_end(text + is_quoted, end),
                   .comment = trimmed(rest + (*rest == '/'), strchr(rest, '\0')),
                   .is_quoted = is_quoted};
}

static bool ends_with_ampersand(span value) {
    return value.end > value.start && value.end[-1] == '&';
}

/* Reads a card as the next piece of a long string, if it is one. */
static bool read_piece(const char *card, line *room, field *piece) {
    *room = printable(card);
    const char *rest = room->text + HR_KEYWORD_BYTES;
    *piece = split_field(rest + (*rest == '='));
    return strncmp(room->text, "CONTINUE", HR_KEYWORD_BYTES) == 0 && piece->is_quoted;
}

static char *append_unquoted(char *text, span value, bool drops_ampersand) {
    value.end -= drops_ampersand && ends_with_ampersand(value);
    for (const char *at = value.start; at < value.end; at++) {
        *text++ = *at;
        at += *at == '\'' && at + 1 < value.end && at[1] == '\'';
    }
    return text;
}

/* Joins the string with as many of the `left` cards at `next` as continue it, and counts those. */
static size_t read_string(field first, const char *next, size_t left, hr_fits_card *card,
                          char **texts) {
    line room;
    field piece = first;
    size_t pieces = 0;
    while (pieces < left && ends_with_ampersand(piece.value) &&
           read_piece(next + pieces * HR_CARD_BYTES, &room, &piece)) {
        pieces++;
    }
    char *end = append_unquoted(*texts, first.value, pieces > 0);
    for (size_t index = 0; index < pieces; index++) {
        (void)read_piece(next + index * HR_CARD_BYTES, &room, &piece);
        end = append_unquoted(end, piece.value, true);
    }
    card->type = HR_CARD_STRING;
    card->text = finish(texts, end);
    end = append(*texts, first.comment);
    for (size_t index = 0; index < pieces; index++) {
        (void)read_piece(next + index * HR_CARD_BYTES, &room, &piece);
        if (end > *texts && piece.comment.end > piece.comment.start) {
            *end++ = ' ';
        }
        end = append(end, piece.comment);
    }
    card->comment = finish(texts, end);
    return pieces;
}

static bool read_number(span token, hr_number *number) {
    line copy = {""};
    (void)append(copy.text, token);
    return hr_number_parse(copy.text, number);
}

static hr_fits_card_type read_unquoted(hr_fits_card *card) {
    const char *text = card->text;
    const char *end = strchr(text, '\0');
    const char *comma = strchr(text, ',');
    hr_number number;
    hr_number imaginary;
    if (text == end) {
        return HR_CARD_UNDEFINED;
    }
    if (hr_same_name(text, "T") || hr_same_name(text, "F")) {
        card->integer = hr_same_name(text, "T");
        return HR_CARD_LOGICAL;
    }
    if (read_number((span){text, end}, &number)) {
        card->real = number.real;
        return strpbrk(text, ".EeDd") != NULL                ? HR_CARD_REAL
               : hr_number_to_int64(&number, &card->integer) ? HR_CARD_INTEGER
                                                             : HR_CARD_LARGE_INTEGER;
    }
    if (*text == '(' && end[-1] == ')' && comma != NULL &&
        read_number(trimmed(text + 1, comma), &number) &&
        read_number(trimmed(comma + 1, end - 1), &imaginary)) {
        card->real = number.real;
        card->imaginary = imaginary.real;
        return HR_CARD_COMPLEX;
    }
    return HR_CARD_STRING;
}

static bool is_always_commentary(const char *keyword) {
    return *keyword == '\0' || strcmp(keyword, "COMMENT") == 0 || strcmp(keyword, "HISTORY") == 0 ||
           strcmp(keyword, "CONTINUE") == 0;
}

/* Returns where the value starts, or NULL if the card has none. The equals sign belongs in column
 * 9, but may come sooner, as for the cards that decide the pixels. */
static const char *read_keyword(const char *text, hr_fits_card *card, char **texts) {
    const char *equals = strchr(text, '=');
    const size_t prefix = strlen(HR_HIERARCH);
    if (strncmp(text, HR_HIERARCH, prefix) == 0 && equals != NULL &&
        past_blanks(text + prefix) < equals) {
        char *end = append(*texts, (span){text, text + prefix});
        card->keyword = finish(texts, append(end, trimmed(text + prefix, equals)));
        return equals + 1;
    }
    const bool has_value = equals != NULL && equals <= text + HR_KEYWORD_BYTES;
    char *keyword =
        finish(texts, append(*texts, trimmed(text, has_value ? equals : text + HR_KEYWORD_BYTES)));
    for (char *letter = keyword; *letter != '\0'; letter++) {
        *letter = (char)hr_upper(*letter);
    }
    card->keyword = keyword;
    return has_value && !is_always_commentary(keyword) ? equals + 1 : NULL;
}

size_t hr_cards_parse(const char *cards, size_t count, hr_fits_card *typed, char *texts) {
    hr_fits_card *card = typed;
    for (size_t index = 0; index < count; index++, card++) {
        const line own = printable(cards + index * HR_CARD_BYTES);
        *card = (hr_fits_card){.struct_size = sizeof *card, .comment = ""};
        const char *value = read_keyword(own.text, card, &texts);
        if (value == NULL) {
            const span text = {own.text + HR_KEYWORD_BYTES, own.text + HR_CARD_BYTES};
            card->type = HR_CARD_COMMENTARY;
            card->text = finish(&texts, append(texts, text));
            continue;
        }
        const field parts = split_field(value);
        if (parts.is_quoted) {
            index += read_string(parts, cards + (index + 1) * HR_CARD_BYTES, count - index - 1,
                                 card, &texts);
        } else {
            card->text = finish(&texts, append(texts, parts.value));
            card->comment = finish(&texts, append(texts, parts.comment));
            card->type = read_unquoted(card);
        }
    }
    return (size_t)(card - typed);
}

const hr_fits_card *hr_cards_find(const hr_fits_card *cards, size_t count, const char *keyword) {
    for (const hr_fits_card *card = cards; card < cards + count; card++) {
        if (hr_same_name(card->keyword, keyword)) {
            return card;
        }
    }
    return NULL;
}
