#include "os/clock.h"

#include "base/units.h"

#include <string.h>
#include <time.h>

static void *read_namespace_offset(void *offset_ns)
{
	g_autofree char *text = NULL;
	char *at = g_file_get_contents("/proc/self/timens_offsets", &text, NULL, NULL) ? strchr(text, ' ') : NULL;
	if (at) {
		int64_t seconds = g_ascii_strtoll(at, &at, 10);
		*(int64_t *)offset_ns = seconds * NS_PER_S + g_ascii_strtoll(at, NULL, 10);
	}
	return NULL;
}

int64_t monotonic_ns(void)
{
	static GOnce once = G_ONCE_INIT;
	static int64_t offset_ns;
	g_once(&once, read_namespace_offset, &offset_ns);
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec - offset_ns;
}

int64_t thread_cpu_ns(void)
{
	struct timespec used;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec * NS_PER_S + used.tv_nsec;
}
