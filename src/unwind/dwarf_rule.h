/* Rules from DWARF call-frame information. Private to unwind/. */
#pragma once

#include "unwind/rule.h"

/* False if `table`, which may be NULL, does not cover the address. The rule's expressions point into the table. */
bool dwarf_rule_find(Dwarf_CFI *table, uint64_t elf_address, Rule *rule);
