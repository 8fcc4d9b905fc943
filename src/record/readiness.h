/* Finds out what can be recorded here, by rehearsing each kind of recording on a child that never runs. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
	const char *key;
	const char *title;
	bool works;
	char *detail; /* What it gives, or why it does not work. */
	char *fix;    /* Lines that say how to enable it, or NULL. */
} Ability;

GArray *readiness_check(void);
