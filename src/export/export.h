/* Other tools' formats. Each exporter covers the timeline's window and selected threads. */
#pragma once

#include "analysis/weights.h"

#include <stdio.h>

typedef struct {
	Weight weight;
	const char *const *labels; /* KEY=VALUE, NULL-terminated. May be NULL. */
	const char *module;        /* For formats that describe one binary. NULL means the busiest. */
} ExportOptions;

typedef bool Exporter(const Timeline *timeline, const ExportOptions *options, FILE *out, GError **error);

Exporter export_folded, export_pprof, export_chrome, export_llvm_sample, export_bolt;
