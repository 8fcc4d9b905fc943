/* What the libFuzzer targets share. */
#pragma once

#include "import/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Whatever an importer accepts must give a trace that loads. */
void fuzz_importer(bool (*importer)(Import *import, Cursor input, GError **error), Cursor input);
