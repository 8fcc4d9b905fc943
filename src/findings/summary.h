/* The answer to "what should I fix first?": findings from every analysis that applies, ranked. */
#pragma once

#include "analysis/trust.h"
#include "findings/finding.h"

typedef struct {
	const Timeline *timeline;
	const char *arguments; /* The file and filters, from input_as_arguments(). */
	const char *choice;    /* The flag that chose the executions, with a space before it, or nothing. */
	Trust trust;
	const char *interpreter;  /* See interpreters_find(). */
	Bottlenecks *bottlenecks; /* With the default threshold. */
	Hang *hang;               /* Or NULL. */
	bool service_leads;       /* The program is a service, and is judged by its requests. */
	bool has_tail;            /* Of its requests. */
	GArray *findings;         /* Finding, ranked. */

	/* What the findings point into. Each may be NULL. */
	RunProfile *profile;
	Executions *executions;
	Spread *spread; /* Only of requests. */
	ExecutionTrees *trees;
	Comparison *comparison;
	Causes *typical;
	double *typical_ns; /* By BlameId: the mean time of the executions that `typical` describes. */
	GPtrArray *rollups;
} Summary;

Summary *summary_new(const Timeline *timeline, const char *arguments);
/* Takes `executions`, which stand in for the default ones. */
Summary *summary_new_for(Executions *executions, const char *arguments, const char *choice);
void summary_free(Summary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Summary, summary_free)
