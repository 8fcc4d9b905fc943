/* Where hand-written code ends, when neither its symbol nor an unwind table says. */
#pragma once

#include "arch/x86_64/code_reader.h"

/* Just past the first return or jump that no earlier branch passes over. At most `limit`. */
uint64_t extent_find_end(uint64_t start, uint64_t limit, CodeReader read, const void *source);
