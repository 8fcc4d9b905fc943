#pragma once

#include "runtime/cpython/notes.h"
#include "symbols/binary.h"

/* Where a build keeps what. `version` is as in PY_VERSION_HEX. False for one that is not known. */
bool cpython_find_layout(const Binary *binary, uint32_t version, uint64_t runtime_address,
                         struct cpython_layout *layout);
