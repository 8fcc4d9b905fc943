/* MiniDebugInfo: an xz-compressed ELF file in .gnu_debugdata, which holds the symbols that .dynsym lacks. */
#pragma once

#include "symbols/binary.h"

/* NULL if the binary has none. */
Binary *mini_debug_info_open(const Binary *binary);
