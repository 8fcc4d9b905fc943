#pragma once

#include "runtime/runtime.h"

/* Whether the code is Go's runtime, its standard library, or a module that was downloaded or vendored. */
bool go_is_library(const RuntimeCode *code);
