/* Doubles as decimal text, several times as fast as printf. */
#ifndef HEADRACE_CLI_DECIMAL_H
#define HEADRACE_CLI_DECIMAL_H

enum {
    DECIMAL_MOST_BYTES = 24 /* as in -1.2345678901234567e-308 */
};

/* Call once, before any thread writes a number. */
void decimal_prepare(void);

/* Writes 17 significant digits less the zeros at their end, which read back as the same double, or
 * else NaN, Inf or -Inf. Adds no NUL, and returns the end. */
char *decimal_write(char *text, double value);

#endif
