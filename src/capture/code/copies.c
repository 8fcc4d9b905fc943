#include "capture/code/copies.h"

#include "arch/x86_64/idioms.h"
#include "os/mapped_code.h"

enum {
	BLOCK_SIZE = 4096,
	/* The rings wait meanwhile, so of larger code only this many blocks are compared, evenly spread. */
	MAX_BLOCKS = 1024,
	/* Segments that are aligned for huge pages lie this far apart at most. */
	MAX_GAP = 4 << 20,
};

/* The copy keeps any breakpoint that a probe or a debugger had set. */
static bool is_same_block(int32_t pid, const CodeRegion *region, uint64_t address)
{
	const CodeModule *module = region->module;
	uint8_t in_file[BLOCK_SIZE], in_memory[BLOCK_SIZE];
	size_t size = MIN(BLOCK_SIZE, region->end - address);
	if (!mapped_code_read(pid, address, in_memory, size) ||
	    binary_read(module->binary, address - region->bias, in_file, size) != size)
		return false;
	size_t breakpoints = 0;
	for (size_t i = 0; i < size; i++)
		if (in_memory[i] != in_file[i] && (in_memory[i] != IDIOM_BREAKPOINT || ++breakpoints > size / 16))
			return false;
	return true;
}

bool copies_verify(int32_t pid, CodeRegion *region)
{
	const CodeModule *module = region->module;
	Range code =
		binary_code_within(module->binary, (Range){ region->start - region->bias, region->end - region->bias });
	if (code.start == code.end)
		return false;
	region->start = code.start + region->bias;
	region->end = code.end + region->bias;
	uint64_t size = code.end - code.start, step = (size / BLOCK_SIZE / MAX_BLOCKS + 1) * BLOCK_SIZE;
	for (uint64_t at = 0; at < size; at += step)
		if (!is_same_block(pid, region, region->start + at))
			return false;
	return is_same_block(pid, region, region->end - MIN(size, BLOCK_SIZE));
}

bool copies_find_beside(Modules *modules, int32_t pid, const MappedFile *mapping, const MappedFile *neighbour,
                        ModuleKind kind, CodeRegion *region)
{
	if (MIN(mapping->start - neighbour->end, neighbour->start - mapping->end) > MAX_GAP ||
	    mapped_code_is_anonymous(neighbour))
		return false;
	CodeModule *module = modules_open(modules, neighbour, kind, (int32_t[]){ pid, 0 });
	if (!module->binary)
		return false;
	g_autoptr(GArray) shifts = binary_shifts(module->binary);
	for (guint i = 0; i < shifts->len; i++) {
		uint64_t bias = neighbour->start - neighbour->file_offset - g_array_index(shifts, uint64_t, i);
		*region = (CodeRegion){ mapping->start, mapping->end, bias, module->cfi, module };
		if (copies_verify(pid, region))
			return true;
	}
	return false;
}
