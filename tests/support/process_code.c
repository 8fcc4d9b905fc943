#include "support/process_code.h"

#include "arch/x86_64/idioms.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

enum {
	RED_ZONE_SIZE = 128
};

typedef struct {
	CodeRegion region;
	Symbolizer *symbolizer;
} Module;

struct ProcessCode {
	pid_t pid;
	int memory_fd;
	GPtrArray *modules;
};

static void module_free(void *data)
{
	Module *module = data;
	cfi_free(module->region.cfi);
	symbolizer_free(module->symbolizer);
	g_free(module);
}

ProcessCode *process_code_new(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
	ProcessCode *code = g_new(ProcessCode, 1);
	*code = (ProcessCode){ pid, open(path, O_RDONLY | O_CLOEXEC), g_ptr_array_new_with_free_func(module_free) };
	g_assert_cmpint(code->memory_fd, >=, 0);
	return code;
}

void process_code_free(ProcessCode *code)
{
	close(code->memory_fd);
	g_ptr_array_unref(code->modules);
	g_free(code);
}

static Module *module_new(uint64_t start, uint64_t end, uint64_t file_offset, const char *path)
{
	Module *module = g_new0(Module, 1);
	module->region = (CodeRegion){ .start = start, .end = end, .module = module };
	g_autoptr(Binary) binary = g_str_equal(path, "[vdso]") ? binary_open_vdso(NULL) : binary_open(path, NULL);
	uint64_t shift;
	if (binary && binary_mapping_shift(binary, file_offset, end - start, &shift)) {
		module->region.bias = start - file_offset - shift;
		module->region.cfi = cfi_new(binary);
		module->symbolizer = symbolizer_new(binary, -1);
	}
	return module;
}

static Module *read_module(const ProcessCode *code, uint64_t address)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/maps", code->pid), *text = NULL;
	g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	for (char **line = lines; **line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, " ", 6);
		char *dash;
		uint64_t start = strtoull(fields[0], &dash, 16), end = strtoull(dash + 1, NULL, 16);
		if (start <= address && address < end && strchr(fields[1], 'x'))
			return module_new(start, end, strtoull(fields[2], NULL, 16),
			                  fields[5] ? g_strchug(fields[5]) : "");
	}
	return NULL;
}

const CodeRegion *process_code_find(uint64_t address, void *code)
{
	GPtrArray *modules = ((ProcessCode *)code)->modules;
	for (size_t i = 0; i < modules->len; i++) {
		const Module *module = modules->pdata[i];
		if (module->region.start <= address && address < module->region.end)
			return &module->region;
	}
	Module *module = read_module(code, address);
	if (!module)
		return NULL;
	g_ptr_array_add(modules, module);
	return &module->region;
}

uint64_t process_code_address(UnwoundFrame frame)
{
	return frame.elf_address + ((const Module *)frame.module)->region.bias;
}

const char *process_code_name(UnwoundFrame frame)
{
	const Module *module = frame.module;
	return module && module->symbolizer
	               ? symbolizer_describe(module->symbolizer, frame.elf_address).locations->function
	               : "[generated]";
}

char *process_code_names(const UnwoundStack *stack)
{
	GString *names = g_string_new("");
	for (uint32_t i = 0; i < stack->count; i++)
		g_string_append_printf(names, "%s%s", i ? " " : "", process_code_name(stack->frames[i]));
	return g_string_free(names, FALSE);
}

StackCopy process_code_copy_stack(const ProcessCode *code, uint64_t stack_pointer, uint8_t *buffer, size_t size)
{
	uint64_t address = stack_pointer - RED_ZONE_SIZE;
	ssize_t count = pread(code->memory_fd, buffer, size, address);
	return (StackCopy){ .address = address, .bytes = buffer, .size = MAX(count, 0) };
}

UnwindInput process_code_own_stack(ProcessCode *code)
{
	static uint8_t bytes[1 << 17];
	ucontext_t context = { 0 };
	getcontext(&context);
	UnwindInput input = { .find_region = process_code_find, .data = code };
	for (CpuRegister which = 0; which < CPU_REGISTER_COUNT; which++)
		memcpy(&input.registers.values[which], (char *)&context + idiom_signal_frame_offset(which),
		       sizeof(uint64_t));
	input.stacks[0] = process_code_copy_stack(code, input.registers.values[CPU_RSP], bytes, sizeof bytes);
	return input;
}
