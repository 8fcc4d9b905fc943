#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	fuzz_importer(import_any_text, cursor_over(bytes, size));
	return 0;
}
