#include "burst/translator/routines.h"

#include "burst/translator/layout.h"

#include <glib.h>
#include <sys/syscall.h>

/* clang-format off */
#define N(number) G_STRINGIFY(number)
#define DATA(offset) "(.Lcode - " N(CACHE_CODE) " + " N(offset) ")(%rip)"
#define SPILL(name, reg) "mov %" name ", " DATA(SLOT_OF(reg)) "\n"
#define RESTORE(name, reg) "mov " DATA(SLOT_OF(reg)) ", %" name "\n"
#define NOTE_TIME(slot) "rdtsc; mov %eax, " DATA(slot) "; mov %edx, " DATA((slot) + 4) "\n"
/* Says how to rebuild the native state of a thread that stops between here and the next STATE. */
#define STATE(at, spilled) "9: .subsection 1; .short 9b - .Lcode, " N(at) ", " N(spilled) "; .subsection 0\n"
#define CLOCK_REGISTERS ((1 << RAX) | (1 << RDX))

__asm__(
	".pushsection .rodata.routines, \"a\"\n"
	".globl routine_code, routine_index\n"
	".subsection 1\n"
	".balign 2\n"
	"routine_index:\n"
	".short .Lend - .Lcode, .Lenter - .Lcode, .Ldepart - .Lcode, .Lannounce - .Lcode, .Lprobe - .Lcode\n"
	".short (.Lstates_end - .Lstates) / 6\n"
	".Lstates:\n"
	".subsection 0\n"
	"routine_code:\n"
	".Lcode:\n"

	STATE(AT_R11, LOOKUP_REGISTERS)
	"movl $" N(CAUSE_RETURN) ", " DATA(SLOT_CAUSE) "\n"
	".Lmiss:\n"
	STATE(AT_R11_CAUSE, LOOKUP_REGISTERS)
	"mov %r11, " DATA(SLOT_TARGET) "\n"
	STATE(AT_SLOT, LOOKUP_REGISTERS)
	RESTORE("rcx", RCX) RESTORE("r10", R10) RESTORE("r11", R11)

	".Lannounce:\n"
	STATE(AT_SLOT, 0)
	SPILL("rax", RAX) SPILL("rcx", RCX) SPILL("rdx", RDX) SPILL("r11", R11)
	STATE(AT_SLOT, CLOCK_REGISTERS | (1 << RCX) | (1 << R11))
	NOTE_TIME(SLOT_LEFT)
	"mov $" N(SYS_getpid) ", %eax\n"
	"syscall\n"
	RESTORE("rax", RAX) RESTORE("rcx", RCX) RESTORE("rdx", RDX) RESTORE("r11", R11)
	"jmp *" DATA(SLOT_TARGET) "\n"

	".Ldepart:\n"
	STATE(AT_SLOT, 0)
	SPILL("rax", RAX) SPILL("rdx", RDX)
	STATE(AT_SLOT, CLOCK_REGISTERS)
	NOTE_TIME(SLOT_LEFT)
	RESTORE("rax", RAX) RESTORE("rdx", RDX)
	"jmp *" DATA(SLOT_TARGET) "\n"

	".Lenter:\n"
	NOTE_TIME(SLOT_ENTERED)
	RESTORE("rax", RAX) RESTORE("rdx", RDX)
	"jmp *" DATA(SLOT_JUMP) "\n"

	/* r11 is the target, and r10 a pair that is not its own. */
	".Lprobe:\n"
	STATE(AT_R11_CAUSE, LOOKUP_REGISTERS)
	"mov " N(ENTRY_NEXT) "(%r10), %ecx\n"
	"jrcxz .Lfind_target\n"
	"lea " DATA(0) ", %r10\n"
	"lea (%r10, %rcx), %r10\n"
	"mov " N(ENTRY_KEY) "(%r10), %rcx\n"
	"lea (%rcx, %r11), %rcx\n"
	"loop .Lprobe\n"
	".Lcount_pair:\n"
	"mov " N(ENTRY_COUNT) "(%r10), %ecx\n"
	"lea 1(%rcx), %ecx\n"
	"mov %ecx, " N(ENTRY_COUNT) "(%r10)\n"
	STATE(AT_R11, LOOKUP_REGISTERS)
	"mov " N(ENTRY_CODE) "(%r10), %rcx\n"
	"mov %rcx, " DATA(SLOT_JUMP) "\n"
	RESTORE("rcx", RCX) RESTORE("r10", R10) RESTORE("r11", R11)
	STATE(AT_JUMP, 0)
	"jmp *" DATA(SLOT_JUMP) "\n"

	STATE(AT_R11_CAUSE, LOOKUP_REGISTERS)
	".Lgive_up:\n"
	"jmp .Lmiss\n"
	".Lfind_target:\n"
	"movzwl %r11w, %ecx\n"
	"lea " DATA(CACHE_TARGET_BUCKETS) ", %r10\n"
	"mov (%r10, %rcx, 4), %ecx\n"
	"1: jrcxz .Lgive_up\n"
	"lea " DATA(0) ", %r10\n"
	"lea (%r10, %rcx), %r10\n"
	"mov " N(ENTRY_KEY) "(%r10), %rcx\n"
	"lea -1(%rcx, %r11), %rcx\n"
	"jrcxz 2f\n"
	"mov " N(ENTRY_NEXT) "(%r10), %ecx\n"
	"jmp 1b\n"

	/* The target is known, so the new pair is made here: a trip to the tracer would cost a thousand times more. */
	"2: mov " DATA(SLOT_PAIR_SPACE) ", %ecx\n"
	"jrcxz .Lgive_up\n"
	SPILL("rax", RAX) SPILL("rdx", RDX)
	STATE(AT_R11_CAUSE, LOOKUP_REGISTERS | CLOCK_REGISTERS)
	"lea -" N(ENTRY_SIZE) "(%rcx), %ecx\n"
	"mov %ecx, " DATA(SLOT_PAIR_SPACE) "\n"
	"lea " N(CACHE_PAIRS) "(%rcx), %eax\n"
	"lea " DATA(0) ", %rdx\n"
	"mov " N(ENTRY_KEY) "(%r10), %rcx\n"
	"mov %rcx, " N(ENTRY_KEY) "(%rdx, %rax)\n"
	"mov " N(ENTRY_CODE) "(%r10), %rcx\n"
	"lea (%rdx, %rax), %r10\n"
	"mov %rcx, " N(ENTRY_CODE) "(%r10)\n"
	"mov " DATA(SLOT_CAUSE) ", %ecx\n"
	"mov %ecx, " N(ENTRY_CAUSE) "(%r10)\n"
	"mov " DATA(SLOT_SALT) ", %ecx\n"
	"lea (%rcx, %r11), %ecx\n"
	"movzwl %cx, %ecx\n"
	"lea " N(CACHE_PAIR_BUCKETS) "(%rdx, %rcx, 4), %rdx\n"
	"mov (%rdx), %ecx\n"
	"mov %ecx, " N(ENTRY_NEXT) "(%r10)\n"
	"mov %eax, (%rdx)\n"
	RESTORE("rax", RAX) RESTORE("rdx", RDX)
	"jmp .Lcount_pair\n"

	".Lend:\n"
	".subsection 1\n"
	".Lstates_end:\n"
	".popsection\n"
);
/* clang-format on */
