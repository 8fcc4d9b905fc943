/* One function for the data of each view. All keep within a budget of size, and tell the page what that cost. */
#pragma once

#include "findings/summary.h"
#include "symbols/source_text.h"
#include "view/html/page.h"

enum {
	MAX_COMPARISONS = 2,
	MAX_LOCKS = 100,
};

/* What the sections have to know of each other. */
typedef struct {
	Page *page;
	const Summary *summary;
	const Timeline *timeline;
	SourceText *source;

	/* The one that `compare` makes unaided, and the summary's if that is another. Each may be NULL. */
	const Comparison *comparisons[MAX_COMPARISONS];
	GPtrArray *examples; /* Execution: those that causes link to. */
	GArray *listed;      /* The indices (uint32_t) of the executions that the page holds, the slowest first. */

	uint8_t *lock_numbers; /* By LockId: its place in the page's list, from 1. Or 0. */

	/* Where findings lie on the timeline: by stack, state and thread name, a bit for each finding. */
	IdTable marks;
	bool *marked_stacks;
	uint32_t findings_on_timeline;
} Report;

/* In the order in which they must be called. */
void html_put_profile(Report *report);
void html_put_evidence(Report *report);
void html_put_criticality(Report *report);
void html_put_locks(Report *report);
void html_put_latency(Report *report);
void html_put_executions(Report *report, const GError *why_not_compared);
void html_put_timeline(Report *report);
/* Returns the names of the functions that it annotated. */
json_t *html_put_source(Report *report);

/* The findings as the first view lists them, with where their links lead. */
json_t *html_findings(const Report *report);

/* A bit for each finding whose evidence has this stack. */
uint32_t html_marks_of(const Report *report, const char *thread, StackId stack, SpanState state);

/* One of the report's comparisons. `told` is from html_told_themes(). */
json_t *html_comparison(Report *report, const Comparison *comparison, const GPtrArray *told);

/* The themes (const Score) that the page tells of: all that `compare` does, and those of the findings. */
GPtrArray *html_told_themes(const Report *report, const Comparison *comparison);

/* A line's text, or NULL if it is missing or its file is no source code. */
char *html_source_line(const Report *report, const char *file, uint32_t line);
