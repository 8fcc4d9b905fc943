#pragma once

#include "analysis/edges/edges.h"
#include "view/json/json.h"
#include "view/text/screen.h"

/* Shows at most `limit` rows of each table. */
void edges_print(const Screen *screen, const EdgeReport *report, unsigned limit);
json_t *edges_json(const EdgeReport *report);

/* What the counts rest on. */
char *edges_headline(const EdgeReport *report);

/* A sentence on how much of the CPU time the counts stand for. */
char *edges_describe_coverage(const BurstTotals *totals);

/* A warning if bursts covered too little user time, or ran too cold, for their counts to be trusted. Else NULL. */
char *edges_doubt_coverage(const Trace *trace);
