/* Values as groups: which are the same, their order, and their names. */
#ifndef HR_H5AD_GROUPS_H
#define HR_H5AD_GROUPS_H

#include "h5ad/visit.h"

/* Finds the distinct values in order, and the place of each value among them. A code that is -1
 * beforehand stays so, and NaN gets -1 too. */
HR_NODISCARD hr_status hr_find_distinct(hr_visit *visit, const hr_values *values, int32_t *codes,
                                        hr_values *distinct);

/* One value as Python spells it. NULL if out of memory. */
const char *hr_spell_value(hr_arena *arena, const hr_values *values, uint64_t place);

#endif
