/* A comparison, as text. */
#pragma once

#include "analysis/compare/compare.h"
#include "view/text/screen.h"

/* `arguments` repeat the slow group's file and the flags in a suggested command. */
void compare_print(const Screen *screen, const Comparison *comparison, const char *arguments);
