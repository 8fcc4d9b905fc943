#pragma once

#include "program.h"

#include <string.h>
#include <sys/timerfd.h>

enum {
	DELAY_US = 2000
};

typedef struct {
	const char *function;
	const char *kind;
	int file, timer;
} Delay;

extern Delay delay;

void codec_encode(void);

/* A macro, since debug information would name even an inlined function as the culprit. */
#define DELAY_POINT()                                                                                                  \
	do {                                                                                                           \
		if (!delay.function || strcmp(delay.function, __func__) != 0)                                          \
			break;                                                                                         \
		struct itimerspec soon = { .it_value.tv_nsec = DELAY_US * 1000L };                                     \
		uint64_t ticks = 0;                                                                                    \
		if (strcmp(delay.kind, "cpu") == 0)                                                                    \
			COMPUTE_US(DELAY_US);                                                                          \
		else if (strcmp(delay.kind, "sleep") == 0)                                                             \
			usleep(DELAY_US);                                                                              \
		else if (strcmp(delay.kind, "read") == 0)                                                              \
			ticks = timerfd_settime(delay.timer, 0, &soon, NULL) +                                         \
			        read(delay.timer, &ticks, sizeof ticks);                                               \
		else                                                                                                   \
			for (long until_ns = wall_ns() + DELAY_US * 1000L; wall_ns() < until_ns;)                      \
				ticks += pwrite(delay.file, &until_ns, sizeof until_ns, 0) + fsync(delay.file);        \
	} while (0)
