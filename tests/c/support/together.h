/* Eight threads that start at the same moment. */
#ifndef TEST_SUPPORT_TOGETHER_H
#define TEST_SUPPORT_TOGETHER_H

#include <stdbool.h>

/* Fails the test unless `work` returns true on each. It must not use cmocka's assertions, which
 * belong to the main thread. */
void test_together(bool (*work)(void *shared, int thread), void *shared);

#endif
