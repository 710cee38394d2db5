/* What the built-in transforms do to one element, on every device. Included once for each kind:
 *   NAMED(name)  the name for this kind
 *   ELEMENT      its type, which is unsigned for integers
 *   IS_FLOAT     1 or 0
 *
 * transform.c has turned the operators that are not here into those that are.
 */

/* X(operator) for each but HR_FILL */
#define HR_COMMON_TRANSFORMS(X)                                                                    \
    X(HR_ADD) X(HR_MULTIPLY) X(HR_MINIMUM) X(HR_MAXIMUM) X(HR_ABSOLUTE) X(HR_SQUARE)
#define HR_FLOAT_TRANSFORMS(X) X(HR_NEGATE) X(HR_DIVIDE) X(HR_SQRT) X(HR_REPLACE_NAN)

/* `builtin` is a constant wherever this is inlined. */
HR_INLINE ELEMENT NAMED(transformed)(hr_builtin builtin, ELEMENT x, ELEMENT c, uint64_t sign_bit) {
    switch (builtin) {
#if IS_FLOAT
    case HR_MULTIPLY:
        return x * c;
    case HR_SQUARE:
        return x * x;
    case HR_MINIMUM:
        return x >= c ? c : x;
    case HR_MAXIMUM:
        return x <= c ? c : x;
    case HR_ABSOLUTE:
        return sizeof x == sizeof(float) ? fabsf((float)x) : (ELEMENT)fabs((double)x);
    case HR_NEGATE:
        return -x;
    case HR_DIVIDE:
        return x / c;
    case HR_SQRT:
        return sizeof x == sizeof(float) ? sqrtf((float)x) : (ELEMENT)sqrt((double)x);
    case HR_REPLACE_NAN:
        return isnan(x) ? c : x;
#else
    case HR_MULTIPLY:
        return (ELEMENT)(1U * x * c); /* or narrow ones would be multiplied as int, and overflow */
    case HR_SQUARE:
        return (ELEMENT)(1U * x * x);
    case HR_MINIMUM:
        return (ELEMENT)(x ^ sign_bit) < (ELEMENT)(c ^ sign_bit) ? x : c;
    case HR_MAXIMUM:
        return (ELEMENT)(x ^ sign_bit) > (ELEMENT)(c ^ sign_bit) ? x : c;
    case HR_ABSOLUTE:
        return (ELEMENT)(x & sign_bit) != 0 ? (ELEMENT)(0U - x) : x;
#endif
    case HR_ADD:
        return (ELEMENT)(x + c);
    default:
        (void)sign_bit;
        return c;
    }
}
