/* Rules for Go code. Its runtime's own table knows, as its DWARF does not, where stacks begin and switch. */
#pragma once

#include "symbols/elf/go_table.h"
#include "unwind/rule.h"

/* False if `table`, which may be NULL, does not cover the address. */
bool go_rule_find(const GoTable *table, uint64_t elf_address, StopKind stop, Rule *rule);
