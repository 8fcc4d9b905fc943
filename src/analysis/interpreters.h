/* Notices a program whose own code is a script, of which stacks show only the interpreter. */
#pragma once

#include "timeline/timeline.h"

/* The language, such as "Python", whose interpreter is in many stacks of the selected threads. Or NULL. */
const char *interpreters_find(const Timeline *timeline);
