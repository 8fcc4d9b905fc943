#pragma once

#include "analysis/hot/hot.h"
#include "symbols/source_text.h"
#include "view/json/json.h"
#include "view/text/screen.h"

/* `arguments` are the file and filters, for the suggested commands. `limit` is the most rows of a table. */
void hot_print(const Screen *screen, const HotProfile *profile, const char *arguments, unsigned limit);
void hot_print_annotation(const Screen *screen, const HotProfile *profile, const Annotation *annotation,
                          SourceText *source);

json_t *hot_json(const HotProfile *profile);
json_t *hot_annotation_json(const HotProfile *profile, const Annotation *annotation, SourceText *source);
