#include "analysis/code_map.h"

/* Bounds memory, at some 100 bytes an instruction. Routines past it count as absent. */
enum {
	MAX_INSTRUCTIONS = 4 << 20
};

Flow *code_map_decode(const CodeRecord *code)
{
	Flow *flow = flow_recover(code->bytes, code->size, code->elf_address);
	for (Cursor offsets = code->table_offsets; flow && cursor_left(&offsets);)
		flow_add_indirect_target(flow, code->elf_address + cursor_varint(&offsets));
	return flow;
}

static void decode_routines(CodeMap *map)
{
	g_autoptr(GArray) records = code_read(map->trace);
	map->routines = g_new(Routine, records->len);
	map->instruction_limit = 1;
	for (guint i = 0; i < records->len && map->instruction_limit < MAX_INSTRUCTIONS; i++) {
		const CodeRecord *code = &g_array_index(records, CodeRecord, i);
		if (!(code->flags & CODE_HAS_FRAMES))
			continue;
		Routine routine = { *code, NULL, map->instruction_limit };
		if (trace_find_frame(map->trace, code->module, code->elf_address))
			routine.flow = code_map_decode(code);
		map->instruction_limit = routine_end(&routine);
		map->routines[map->routine_count++] = routine;
	}
}

static void map_instructions(CodeMap *map, const Routine *routine)
{
	FrameId frame = 0;
	for (InstructionId id = routine->first; id < routine_end(routine); id++) {
		const Instruction *instruction = &routine->flow->instructions[id - routine->first];
		frame = trace_find_frame(map->trace, routine->code.module, instruction->address) ?: frame;
		map->instructions[id] = (MappedInstruction){ routine, instruction, frame };
	}
}

static InstructionId find_holding(const CodeMap *map, ModuleId module, uint64_t elf_address)
{
	const Routine *routine = code_map_routine(map, module, elf_address);
	return routine && routine->flow ? routine->first + flow_holding(routine->flow, elf_address) : 0;
}

CodeMap *code_map_new(const Trace *trace)
{
	CodeMap *map = g_new0(CodeMap, 1);
	map->trace = trace;
	decode_routines(map);
	map->instructions = g_new0(MappedInstruction, map->instruction_limit);
	for (uint32_t i = 0; i < map->routine_count; i++)
		map_instructions(map, &map->routines[i]);
	map->by_frame = g_new0(InstructionId, trace->frames->len);
	for (FrameId id = 1; id < trace->frames->len; id++)
		map->by_frame[id] = find_holding(map, trace_frame(trace, id)->module, trace_frame(trace, id)->address);
	return map;
}

void code_map_free(CodeMap *map)
{
	for (uint32_t i = 0; i < map->routine_count; i++)
		flow_free(map->routines[i].flow);
	g_free(map->routines);
	g_free(map->instructions);
	g_free(map->by_frame);
	g_free(map);
}

const Routine *code_map_routine(const CodeMap *map, ModuleId module, uint64_t elf_address)
{
	for (uint32_t low = 0, high = map->routine_count; low < high;) {
		uint32_t middle = low + (high - low) / 2;
		const CodeRecord *code = &map->routines[middle].code;
		if (code->module == module && elf_address - code->elf_address < code->size)
			return &map->routines[middle];
		if (code->module != module ? code->module < module : code->elf_address < elf_address)
			low = middle + 1;
		else
			high = middle;
	}
	return NULL;
}

static InstructionId find_starting(const CodeMap *map, ModuleId module, uint64_t elf_address)
{
	InstructionId id = find_holding(map, module, elf_address);
	return id && code_map_instruction(map, id)->address == elf_address ? id : 0;
}

InstructionId code_map_at_frame(const CodeMap *map, FrameId frame)
{
	InstructionId id = map->by_frame[frame];
	return id && code_map_instruction(map, id)->address == trace_frame(map->trace, frame)->address ? id : 0;
}

InstructionId code_map_target(const CodeMap *map, InstructionId id)
{
	const MappedInstruction *from = &map->instructions[id];
	if (!instruction_jumps_directly(from->instruction) && from->instruction->kind != FLOW_CALL)
		return 0;
	return find_starting(map, from->routine->code.module, from->instruction->target);
}

char *code_map_disassemble(const CodeMap *map, InstructionId id)
{
	const MappedInstruction *at = &map->instructions[id];
	const CodeRecord *code = &at->routine->code;
	return flow_disassemble(code->bytes + (at->instruction->address - code->elf_address), at->instruction);
}
