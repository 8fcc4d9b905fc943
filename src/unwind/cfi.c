#include "unwind/cfi.h"

#include "arch/x86_64/idioms.h"
#include "arch/x86_64/stack_scan.h"
#include "base/id_table.h"
#include "symbols/dwarf/dwarf_file.h"
#include "unwind/dwarf_rule.h"
#include "unwind/go_rule.h"

#include <string.h>

/* The dynamic loader's entry code is about this long, and has no CFI to say that it is outermost. */
enum {
	ENTRY_CODE_SIZE = 72
};

struct Cfi {
	Binary *binary;
	GMutex lock;          /* Guards all that follows. */
	IdTable rule_numbers; /* By address. */
	GPtrArray *rules;
	GHashTable *distinct; /* From a Rule to its number. A few hundred serve all of a compiler's addresses. */
	bool has_read_eh_frame, has_read_rest;
	Elf *elf;
	Dwarf_CFI *eh_frame;
	DwarfFile debug_frame;
	GoTable *go;
};

static void rule_free(void *rule)
{
	g_free(((Rule *)rule)->expressions);
	g_free(rule);
}

static size_t rule_size(const Rule *rule)
{
	return offsetof(Rule, saved) + rule->saved_count * sizeof(SavedRegister);
}

static guint hash_rule(const void *key)
{
	const Rule *rule = key;
	guint hash = rule->cfa_offset + (uintptr_t)rule->expressions;
	for (uint32_t i = 0; i < rule->saved_count; i++)
		hash = (hash * 31 + rule->saved[i].which) * 31 + rule->saved[i].operand;
	return hash;
}

static gboolean are_same_rule(const void *a, const void *b)
{
	return rule_size(a) == rule_size(b) && memcmp(a, b, rule_size(a)) == 0;
}

Cfi *cfi_new(Binary *binary)
{
	Cfi *cfi = g_new0(Cfi, 1);
	cfi->binary = binary_ref(binary);
	cfi->rules = g_ptr_array_new_with_free_func(rule_free);
	cfi->distinct = g_hash_table_new(hash_rule, are_same_rule);
	g_mutex_init(&cfi->lock);
	return cfi;
}

void cfi_free(Cfi *cfi)
{
	if (!cfi)
		return;
	g_hash_table_unref(cfi->distinct);
	g_ptr_array_unref(cfi->rules);
	id_table_clear(&cfi->rule_numbers);
	if (cfi->eh_frame)
		dwarf_cfi_end(cfi->eh_frame);
	dwarf_file_close(&cfi->debug_frame);
	go_table_free(cfi->go);
	elf_end(cfi->elf);
	binary_unref(cfi->binary);
	g_mutex_clear(&cfi->lock);
	g_free(cfi);
}

static void read_eh_frame(Cfi *cfi)
{
	cfi->has_read_eh_frame = true;
	cfi->elf = binary_new_elf(cfi->binary);
	/* Without that section, libdw goes by the program headers, and reads on to the end of the file. */
	if (elf_file_section(cfi->elf, ".eh_frame") || binary_size(cfi->binary) <= ELF_MAX_READ_SIZE)
		cfi->eh_frame = dwarf_getcfi_elf(cfi->elf);
	if (cfi->eh_frame && !binary_is_intact(cfi->binary))
		dwarf_cfi_end(g_steal_pointer(&cfi->eh_frame));
}

/* The tables that few binaries have or need. */
static void read_rest(Cfi *cfi)
{
	cfi->has_read_rest = true;
	cfi->go = go_table_read(cfi->binary);
	dwarf_file_open(&cfi->debug_frame, cfi->binary, (const char *const[]){ "frame", NULL }, NULL);
}

static bool find_in_tables(Cfi *cfi, uint64_t elf_address, StopKind stop, Rule *rule)
{
	if (!cfi->has_read_eh_frame)
		read_eh_frame(cfi);
	if (dwarf_rule_find(cfi->eh_frame, elf_address, rule))
		return true;
	if (!cfi->has_read_rest)
		read_rest(cfi);
	return go_rule_find(cfi->go, elf_address, stop, rule) ||
	       dwarf_rule_find(dwarf_getcfi(cfi->debug_frame.dwarf), elf_address, rule);
}

static bool is_entry_code(const Cfi *cfi, uint64_t elf_address)
{
	uint64_t entry = binary_entry_point(cfi->binary);
	return entry && elf_address - entry < ENTRY_CODE_SIZE;
}

/* A scan that runs on past a call that never returns finds the next function's return, and mostly a misaligned frame.
 */
static void infer_from_code(const Cfi *cfi, uint64_t elf_address, StopKind stop, Rule *rule)
{
	FrameLayout layout, from_start;
	bool returns = stack_scan(elf_address, binary_peek, cfi->binary, &layout);
	bool is_doubtful = stop == STOP_CALL && rule->is_plausible && !(returns && frame_layout_suits_call(&layout));
	if (is_doubtful && is_entry_code(cfi, elf_address))
		return;
	if (is_doubtful && stack_scan_from_start(elf_address, binary_peek, cfi->binary, &from_start))
		layout = from_start;
	else if (!returns)
		return;
	rule->kind = RULE_INFERRED;
	rule->cfa_register = layout.base;
	rule->cfa_offset = layout.cfa_offset;
	rule->kept = layout.kept;
	for (CpuRegister which = 0; which < CPU_REGISTER_COUNT; which++)
		if (layout.saved_at[which])
			rule_save(rule, which, SAVED_AT_OFFSET, layout.saved_at[which]);
}

static void describe_signal_frame(Rule *rule)
{
	rule->kind = RULE_SIGNAL;
	rule->cfa_register = CPU_STACK_POINTER;
	for (CpuRegister which = 0; which < CPU_REGISTER_COUNT; which++)
		rule_save(rule, which, SAVED_AT_OFFSET, idiom_signal_frame_offset(which));
}

/* Returns false if the code cannot be read at all. */
static bool read_window(const Cfi *cfi, uint64_t elf_address, CodeWindow *window)
{
	*window = (CodeWindow){ 0 };
	/* Near its segment's start, the window begins outside. */
	for (int back = IDIOM_REACH; back >= 0; back--) {
		uint8_t *first = window->bytes + IDIOM_REACH - back;
		if (binary_peek(cfi->binary, elf_address - back, first, IDIOM_REACH + back) >= (size_t)MAX(back, 1))
			return true;
	}
	return false;
}

static void make_rule(Cfi *cfi, uint64_t elf_address, StopKind stop, Rule *rule)
{
	CodeWindow window;
	bool has_code = read_window(cfi, elf_address, &window);
	rule->is_plausible = stop != STOP_CALL || !has_code || idiom_follows_call(&window);

	if (idiom_is_signal_return(&window)) {
		describe_signal_frame(rule);
		rule->is_plausible = rule->is_trampoline = true;
	} else if (!rule->is_plausible && idiom_is_context_start(&window)) {
		rule->kind = RULE_OUTERMOST;
		rule->is_plausible = rule->is_trampoline = true;
	} else if (stop != STOP_CALL && idiom_follows_clone(&window)) {
		infer_from_code(cfi, elf_address, stop, rule);
		rule->kind = rule->kind == RULE_INFERRED ? RULE_CLONE : RULE_DEAD_END;
	} else if (find_in_tables(cfi, elf_address - (stop != STOP_INTERRUPTED), stop, rule)) {
		/* The kernel or a runtime puts the return address into these frames, without a call. */
		if (rule->kind == RULE_SIGNAL || rule->kind == RULE_OUTERMOST)
			rule->is_plausible = true;
	} else if (stop == STOP_CALL && idiom_follows_first_call(&window)) {
		rule->kind = RULE_OUTERMOST;
	} else if (has_code) {
		infer_from_code(cfi, elf_address, stop, rule);
		if (rule->kind == RULE_NONE && is_entry_code(cfi, elf_address))
			rule->kind = RULE_OUTERMOST;
	} else {
		rule->kind = RULE_DEAD_END;
	}
}

static uint32_t intern_rule(Cfi *cfi, const Rule *rule)
{
	uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(cfi->distinct, rule));
	if (number)
		return number;
	Rule *copy = g_memdup2(rule, sizeof *rule);
	g_ptr_array_add(cfi->rules, copy);
	g_hash_table_insert(cfi->distinct, copy, GUINT_TO_POINTER(cfi->rules->len));
	return cfi->rules->len;
}

const Rule *cfi_rule(Cfi *cfi, uint64_t elf_address, StopKind stop)
{
	g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cfi->lock);
	uint32_t number = id_table_find(&cfi->rule_numbers, stop, elf_address);
	if (!number) {
		Rule rule = { 0 };
		make_rule(cfi, elf_address, stop, &rule);
		number = intern_rule(cfi, &rule);
		id_table_set(&cfi->rule_numbers, stop, elf_address, number);
	}
	return cfi->rules->pdata[number - 1];
}
