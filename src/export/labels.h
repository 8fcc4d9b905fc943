#pragma once

#include "export/export.h"
#include "view/json/json.h"

/* An object of the trace's labels and the export's, which win. Each key is given the prefix. */
json_t *labels_collect(const Trace *trace, const ExportOptions *options, const char *prefix);
