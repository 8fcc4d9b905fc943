/* Serves small requests for one second through much library code, and prints their latencies in microseconds. */
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
	MAX_REQUESTS = 1 << 20
};

static double now_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void serve(long id)
{
	char text[128];
	size_t size = strftime(text, sizeof text, "%A %d %B %Y ", gmtime(&(time_t){ id * 86400 }));
	snprintf(text + size, sizeof text - size, "%g", id / 7.0);
	regex_t pattern;
	regmatch_t parts[3];
	if (regcomp(&pattern, "([A-Z][a-z]+) [0-9]{4} ([0-9.e+]+)$", REG_EXTENDED) ||
	    regexec(&pattern, text, 3, parts, 0) || strtod(text + parts[2].rm_so, NULL) < 0)
		abort();
	regfree(&pattern);
}

int main(void)
{
	static double took[MAX_REQUESTS];
	long count = 0;
	serve(0);
	for (double start = now_us(), last = start; last - start < 1e6 && count < MAX_REQUESTS; count++) {
		serve(count);
		took[count] = now_us() - last;
		last += took[count];
	}
	qsort(took, count, sizeof *took, compare);
	printf("{\"requests\":%ld,\"p50\":%f,\"p99\":%f,\"p99.9\":%f,\"max\":%f}\n", count, took[count / 2],
	       took[count * 99 / 100], took[count * 999 / 1000], took[count - 1]);
}
