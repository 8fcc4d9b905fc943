/* A binary's call-frame information. Threads may share it. */
#pragma once

#include "symbols/binary.h"

typedef struct Cfi Cfi;

/* Cheap, and never fails: a binary without CFI has no rules. */
Cfi *cfi_new(Binary *binary);
void cfi_free(Cfi *cfi);
