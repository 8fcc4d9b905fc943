/* The places to which a function's switch statements may jump. */
#pragma once

#include "arch/x86_64/code_reader.h"
#include "arch/x86_64/flow.h"

/* A quick test, for sparing the decoding: if it is false, the bytes use no jump table. */
bool jump_tables_may_be_used(const uint8_t *bytes, size_t size);

/* The sorted entries (uint64_t) of what look like this function's jump tables. */
GArray *jump_tables_read(const Flow *flow, CodeReader read, const void *source);
