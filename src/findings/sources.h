/* Private to findings/: where findings come from, and how they are ranked. */
#pragma once

#include "findings/summary.h"
#include "findings/thresholds.h"

/* Each adds the findings of its analysis that matter, or none if the analysis does not apply. */
void findings_from_executions(Summary *summary);
void findings_from_run(Summary *summary);

/* The part of the first that is for a service. It comes after the trees and the comparison are made. */
void findings_from_requests(Summary *summary);

/* Each returns how many it added. Without a group, the typical execution is the mean of all. */
unsigned findings_add_slow_causes(Summary *summary);
unsigned findings_add_typical(Summary *summary, const Group *group);

/* The same in two steps, between which the search runs beside the other analyses. It may be NULL. */
VariationSearch *findings_start_latency(const Timeline *timeline);
void findings_from_latency(Summary *summary, VariationSearch *search);

/* Says what a finding's CPU time is, and counts it where the trace can. */
void finding_explain_cpu(const Summary *summary, Finding *finding);

/* Finds who waits for its place, and for running code whether it keeps other CPUs from helping. */
void finding_explain_waiters(const Summary *summary, Finding *finding);

/* Gives each finding its gain, where a replay can tell and costs little. They must be in order. */
void findings_add_gains(Summary *summary);

/* Sorts them, and drops those that repeat an earlier one or that there is no room for. */
void findings_rank(Summary *summary);

static inline void summary_add(Summary *summary, Finding finding)
{
	g_array_append_val(summary->findings, finding);
}
