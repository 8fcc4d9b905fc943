/* Hand-made stacks, over code whose unwind tables are written out below. None of that code is ever run. */
#include "support/process_code.h"

#include <unistd.h>

__asm__(".pushsection .text\n"
        ".macro function name\n .p2align 4\n .type \\name, @function\n \\name:\n .endm\n"
        ".macro end name\n ud2\n .size \\name, . - \\name\n .endm\n"
        ".macro mark name\n .globl \\name\n \\name:\n .endm\n"

        "function root\n .cfi_startproc\n .cfi_undefined rip\n call middle\n mark in_root\n .cfi_endproc\n end root\n"

        "function middle\n .cfi_startproc\n push %rbx\n .cfi_adjust_cfa_offset 8\n .cfi_offset rbx, -16\n"
        "call leaf\n mark in_middle\n nop\n nop\n nop\n nop\n nop\n mark after_no_call\n pop %rbx\n "
        ".cfi_adjust_cfa_offset -8\n"
        "mark after_pop\n ret\n .cfi_endproc\n end middle\n"

        "function leaf\n .cfi_startproc\n mark in_leaf\n ret\n .cfi_endproc\n end leaf\n"

        "function by_rbx\n .cfi_startproc\n .cfi_def_cfa rbx, 8\n call middle\n mark in_by_rbx\n .cfi_endproc\n end "
        "by_rbx\n"

        "function like_vfork\n .cfi_startproc\n pop %rdi\n .cfi_adjust_cfa_offset -8\n .cfi_register rip, rdi\n"
        "syscall\n mark in_like_vfork\n .cfi_endproc\n end like_vfork\n"

        /* CFA = *(rsp + 8) + 8, as in code that realigns its stack. */
        "function realigned\n .cfi_startproc\n .cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8\n"
        "mark in_realigned\n nop\n .cfi_endproc\n end realigned\n"

        /* An expression that skips back to itself. */
        "function endless\n .cfi_startproc\n .cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff\n"
        "mark in_endless\n nop\n .cfi_endproc\n end endless\n"

        "function bare\n push %r12\n sub $16, %rsp\n call leaf\n mark in_bare\n add $16, %rsp\n pop %r12\n ret\n end "
        "bare\n"

        "function like_clone\n syscall\n mark in_like_clone\n test %rax, %rax\n jl 1f\n je 1f\n ret\n 1:\n end "
        "like_clone\n"

        "function restorer\n mark at_restorer\n mov $15, %rax\n syscall\n end restorer\n"
        ".popsection\n");

extern const char in_root[], in_middle[], after_no_call[], after_pop[], in_leaf[], in_by_rbx[], in_like_vfork[],
	in_realigned[], in_endless[], in_bare[], in_like_clone[], at_restorer[];

#define AT(mark) ((uint64_t)(mark))
#define SLOT(index) (STACK + sizeof(uint64_t) * (index))

static const uint64_t STACK = 0x100000, OTHER_STACK = 0x5000, GENERATED = 0x2000;
static ProcessCode *code;
static Unwinder *unwinder;
static UnwoundStack stack;

static const CodeRegion *find_region(uint64_t address, void *data)
{
	static const CodeRegion REGION = { .start = 0x2000, .end = 0x3000 };
	return REGION.start <= address && address < REGION.end ? &REGION : process_code_find(address, data);
}

static UnwindInput input_at(uint64_t ip, const uint64_t *words, size_t size)
{
	return (UnwindInput){
		.registers.values = { [CPU_RIP] = ip, [CPU_RSP] = STACK },
		.stacks = { { .address = STACK, .bytes = (const uint8_t *)words, .size = size } },
		.find_region = find_region,
		.data = code,
	};
}

#define INPUT(ip, ...) input_at(ip, (const uint64_t[]){ __VA_ARGS__ }, sizeof((const uint64_t[]){ __VA_ARGS__ }))

/* A stack that is not whole ends in "...". */
static void expect(const UnwindInput *input, const char *expected)
{
	unwinder_walk(unwinder, input, &stack);
	g_autofree char *names = process_code_names(&stack),
			*found = g_strconcat(names, stack.whole ? "" : "...", NULL);
	g_assert_cmpstr(found, ==, expected);
}

static void test_callers_stand_inside_their_calls(void)
{
	UnwindInput input = INPUT(AT(in_leaf), AT(in_middle), 0, AT(in_root));
	expect(&input, "leaf middle root");
	g_assert_cmphex(process_code_address(stack.frames[0]), ==, AT(in_leaf));
	g_assert_cmphex(process_code_address(stack.frames[1]), ==, AT(in_middle) - 1);
}

static void test_short_copy_or_hole_cuts_the_stack(void)
{
	UnwindInput input = INPUT(AT(in_leaf), AT(in_middle), 0, AT(in_root));
	input.stacks[0].size--;
	expect(&input, "leaf middle...");
	input.stacks[0].size++;
	input.stacks[0].address = input.registers.values[CPU_RSP] = STACK - 8;
	input.stacks[0].missing_pages = 2;
	expect(&input, "leaf middle...");
}

static void test_no_frame_is_invented(void)
{
	UnwindInput unmapped = INPUT(AT(in_leaf), 42, 0, AT(in_root));
	expect(&unmapped, "leaf...");
	UnwindInput uncalled = INPUT(AT(in_leaf), AT(after_no_call), 0, AT(in_root));
	expect(&uncalled, "leaf...");
	UnwindInput nowhere = INPUT(42, AT(in_root));
	expect(&nowhere, "...");
}

static void test_popped_register_comes_from_the_red_zone(void)
{
	UnwindInput input = INPUT(AT(after_pop), SLOT(3), AT(in_by_rbx), 0, AT(in_root));
	input.registers.values[CPU_RSP] = SLOT(1);
	expect(&input, "middle by_rbx root");
}

static void test_unmentioned_register_is_kept(void)
{
	UnwindInput input = INPUT(AT(in_leaf), AT(in_by_rbx), 0, AT(in_root));
	input.registers.values[CPU_RBX] = SLOT(2);
	expect(&input, "leaf by_rbx root");
}

static void test_return_address_in_a_register(void)
{
	UnwindInput input = INPUT(AT(in_like_vfork), 0, AT(in_root));
	input.in_syscall = true;
	input.registers.values[CPU_RDI] = AT(in_middle);
	expect(&input, "like_vfork middle root");
}

static void test_expressions(void)
{
	UnwindInput input = INPUT(AT(in_realigned), 0, SLOT(3), 0, AT(in_root));
	expect(&input, "realigned root");
	input.registers.values[CPU_RIP] = AT(in_endless);
	expect(&input, "endless...");
}

static void test_code_without_tables_is_read(void)
{
	UnwindInput input = INPUT(AT(in_leaf), AT(in_bare), AT(in_middle), 0, 0, AT(in_by_rbx), AT(in_root));
	input.registers.values[CPU_RBX] = SLOT(5);
	expect(&input, "leaf bare by_rbx root");
}

static void test_both_sides_of_clone(void)
{
	UnwindInput input = INPUT(AT(in_like_clone), AT(in_root));
	input.in_syscall = true;
	expect(&input, "like_clone");
	input.registers.values[CPU_RAX] = 1234;
	expect(&input, "like_clone root");
}

static void test_frame_pointers_are_checked(void)
{
	uint64_t words[] = { 0, SLOT(3), GENERATED + 9, 0, AT(in_root) };
	UnwindInput input = input_at(GENERATED, words, sizeof words);
	input.registers.values[CPU_RBP] = SLOT(1);
	expect(&input, "[generated] [generated] root");
	words[4] = AT(after_no_call);
	expect(&input, "[generated] [generated]...");
	words[1] = SLOT(1);
	expect(&input, "[generated] [generated]...");
	input.stack_top = SLOT(3);
	expect(&input, "[generated] [generated]");
}

static void test_signal_frame_leads_to_the_other_stack(void)
{
	struct {
		uint64_t return_address;
		ucontext_t context;
	} frame = { .return_address = AT(at_restorer) };
	frame.context.uc_mcontext.gregs[REG_RIP] = (greg_t)in_leaf;
	frame.context.uc_mcontext.gregs[REG_RSP] = (greg_t)OTHER_STACK;
	UnwindInput input = input_at(AT(in_leaf), &frame.return_address, sizeof frame);
	expect(&input, "leaf restorer leaf...");
	uint64_t other = AT(in_root);
	input.stacks[1] = (StackCopy){ .address = OTHER_STACK, .bytes = (const uint8_t *)&other, .size = sizeof other };
	expect(&input, "leaf restorer leaf root");
	g_assert_cmphex(process_code_address(stack.frames[2]), ==, AT(in_leaf));
}

static void test_depth_is_limited(void)
{
	static uint64_t words[4 * UNWIND_MAX_FRAMES];
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		words[i] = AT(in_middle);
	UnwindInput input = input_at(AT(in_leaf), words, sizeof words);
	unwinder_walk(unwinder, &input, &stack);
	g_assert_cmpuint(stack.count, ==, UNWIND_MAX_FRAMES);
	g_assert_false(stack.whole);
}

static void test_perf_registers(void)
{
	uint64_t values[CPU_REGISTER_COUNT];
	for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
		values[i] = 100 + i;
	/* perf's order is ax, bx, cx, dx, si, di, bp, sp, ip, and after some that we leave out, r8. */
	Registers registers = registers_from_perf(registers_perf_mask(), values);
	g_assert_cmpuint(registers.values[CPU_RBX], ==, 101);
	g_assert_cmpuint(registers.values[CPU_RIP], ==, 108);
	g_assert_cmpuint(registers.values[CPU_R15], ==, 116);
	registers = registers_from_perf(1 << 7 | 1 << 8, values);
	g_assert_cmpuint(registers.values[CPU_RSP], ==, 100);
	g_assert_cmpuint(registers.values[CPU_RBP], ==, 0);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	code = process_code_new(getpid());
	unwinder = unwinder_new();
	g_test_add_func("/unwind/callers-stand-inside-their-calls", test_callers_stand_inside_their_calls);
	g_test_add_func("/unwind/short-copy-or-hole-cuts-the-stack", test_short_copy_or_hole_cuts_the_stack);
	g_test_add_func("/unwind/no-frame-is-invented", test_no_frame_is_invented);
	g_test_add_func("/unwind/popped-register-comes-from-the-red-zone",
	                test_popped_register_comes_from_the_red_zone);
	g_test_add_func("/unwind/unmentioned-register-is-kept", test_unmentioned_register_is_kept);
	g_test_add_func("/unwind/return-address-in-a-register", test_return_address_in_a_register);
	g_test_add_func("/unwind/expressions", test_expressions);
	g_test_add_func("/unwind/code-without-tables-is-read", test_code_without_tables_is_read);
	g_test_add_func("/unwind/both-sides-of-clone", test_both_sides_of_clone);
	g_test_add_func("/unwind/frame-pointers-are-checked", test_frame_pointers_are_checked);
	g_test_add_func("/unwind/signal-frame-leads-to-the-other-stack", test_signal_frame_leads_to_the_other_stack);
	g_test_add_func("/unwind/depth-is-limited", test_depth_is_limited);
	g_test_add_func("/unwind/perf-registers", test_perf_registers);
	int status = g_test_run();
	unwinder_free(unwinder);
	process_code_free(code);
	return status;
}
