/* A prediction for the terminal. */
#pragma once

#include "analysis/replay/replay.h"

#include <stdio.h>

/* `arguments` are the file and filters, for a suggested command. */
void whatif_print(const WhatIf *whatif, const char *arguments, FILE *out);
