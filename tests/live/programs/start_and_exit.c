/* Passes once through start-up code, lazily bound calls, IFUNC stubs, the vDSO and exit handlers. */
#include "program.h"

#include <string.h>

static char text[64];

static int compare(const void *a, const void *b)
{
	return *(const char *)a - *(const char *)b;
}

__attribute__((constructor)) static void before_main(void)
{
	snprintf(text, sizeof text, "%ld", wall_ns());
}

static void after_main(void)
{
	free(strdup(text));
}

int main(void)
{
	qsort(text, strlen(text), 1, compare);
	return atexit(after_main);
}
