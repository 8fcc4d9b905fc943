/* Conditions on executions, such as "duration>10ms, under:parse<1ms". docs/executions.md lists the metrics. */
#pragma once

#include "analysis/path/path.h"

typedef struct Filter Filter;

/* Fails with a usage error. */
Filter *filter_parse(const char *text, GError **error);
void filter_free(Filter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Filter, filter_free)

/* The text as it was given, cleaned. */
const char *filter_text(const Filter *filter);

/* For each tree, whether it meets every condition. Fails if none does, and says which values there are. */
bool *filter_apply(const Filter *filter, const ExecutionTrees *trees, GError **error);
