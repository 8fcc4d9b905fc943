/* Private to findings/: the run's wall time, sorted into groups that each have one mechanism. */
#pragma once

#include "findings/summary.h"

typedef struct {
	Diagnosis diagnosis; /* Of its first chain. */
	const ContendedLock *lock;
	double ns;
	double fork_ns;
	GArray *items;  /* RollupItem: the links that the mechanism is about. */
	GArray *leaves; /* RollupItem: what took the time beneath those links. */
} MechanismGroup;

/* A lock, a pattern's site and a parent of many processes have a group each. Other mechanisms have one in all. */
GArray *mechanism_groups_new(const Summary *summary);
