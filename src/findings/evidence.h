/* The stacks of which a finding's figure is the sum. */
#pragma once

#include "findings/summary.h"

typedef struct {
	const char *thread;
	StackId stack;    /* As it was seen on that thread. STACK_NONE where only the context is known. */
	StackId spent_in; /* The same less a sample's skid, or the stack of the last thread that it waited for. */
	State state;
	ContextId context; /* To show: the thread's name, its stack, and those of the threads that it waited for. */
	double ns;
} Exhibit;

/*
 * Exhibit. Their times add up to finding_figure_ns(). There are none for a difference between executions, whose
 * evidence is the comparison. A hang's are the stuck threads, which share its time.
 */
GArray *finding_exhibits(const Summary *summary, const Finding *finding);

/* The time that its sentence gives as its size. */
double finding_figure_ns(const Summary *summary, const Finding *finding);
