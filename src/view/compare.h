/* A comparison, as text or JSON. */
#pragma once

#include "analysis/compare.h"
#include "view/screen.h"

/* `arguments` repeat the slow group's file and the flags in a suggested command. */
void view_compare_text(const Screen *screen, const Comparison *comparison, const char *arguments);
void view_compare_json(FILE *out, const Comparison *comparison);
