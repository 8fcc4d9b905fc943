/* The unwinder, and the symbolizer on the frames that it finds. The input is an ELF file, then registers and a stack.
 */
#include "fuzz/fuzz.h"
#include "symbols/elf/elf_file.h"
#include "symbols/symbolizer.h"
#include "unwind/unwinder.h"

enum {
	STACK_SIZE = 512,
	CODE_END = 1 << 20
};

static const CodeRegion *find_region(uint64_t address, void *region)
{
	return address < CODE_END ? region : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static UnwoundStack stack;
	Cursor input = cursor_over(bytes, size);
	Cursor elf = cursor_take(&input, size - sizeof(Registers) - STACK_SIZE);
	g_autoptr(GBytes) file = g_bytes_new(elf.at, cursor_left(&elf));
	g_autoptr(Binary) binary = binary_open_bytes(file, "fuzzed", NULL);
	if (!binary)
		return 0;

	CodeRegion region = { .end = CODE_END, .cfi = cfi_new(binary), .module = binary };
	UnwindInput request = { .find_region = find_region, .data = &region };
	cursor_copy(&input, &request.registers, sizeof request.registers);
	request.stacks[0] = (StackCopy){ request.registers.values[CPU_STACK_POINTER], input.at, STACK_SIZE, 0 };
	Unwinder *unwinder = unwinder_new();
	unwinder_walk(unwinder, &request, &stack);
	unwinder_free(unwinder);
	cfi_free(region.cfi);

	g_autoptr(Symbolizer) symbolizer = symbolizer_new(binary, -1);
	for (uint32_t i = 0; i < MIN(stack.count, 8); i++)
		g_assert_nonnull(symbolizer_describe(symbolizer, stack.frames[i].elf_address).locations[0].function);
	return 0;
}
