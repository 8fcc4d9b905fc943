/* What /sys says about the machine's processors. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The numbers (int) of the CPUs that are online. A virtual machine may have room for hundreds more. */
GArray *processors_online(void);

/* The counters of one kind of core. */
typedef struct {
	char name[32]; /* Such as cpu_atom. */
	uint32_t type; /* For perf_event_open. */
} CorePmu;

/* CorePmu, by name, on a processor with several kinds of core. Otherwise it is empty. */
GArray *processors_hybrid_pmus(void);
