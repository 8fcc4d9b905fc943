/* Usage: coroutines zero|filler|function|assembly|call. Starts a coroutine in each of the ways that libraries do. */
#include "program.h"

#include <string.h>

void jump_in(void *stack, void (*entry)(void)), call_in(void *stack, void (*entry)(void)), finish(void);

__asm__(".text\n"
        "jump_in: mov %rdi, %rsp\n jmp *%rsi\n"
        "finish: xor %edi, %edi\n hlt\n"
        "call_in: lea 8(%rdi), %rsp\n call *%rsi\n ud2\n");

static FRAME void work(void)
{
	COMPUTE_US(40000);
}

static FRAME void entry(void)
{
	work();
	exit(0);
}

static FRAME void returned(void)
{
	abort();
}

int main(int argc, char **argv)
{
	enum {
		WORDS = 8192
	};
	static _Alignas(16) uintptr_t stack[WORDS];
	uintptr_t *top = stack + WORDS - 3;
	const char *way = argv[argc - 1];
	*top = !strcmp(way, "filler")     ? 0xdeaddeaddeaddead
	       : !strcmp(way, "function") ? (uintptr_t)returned
	       : !strcmp(way, "assembly") ? (uintptr_t)finish
	                                  : 0;
	(strcmp(way, "call") ? jump_in : call_in)(top, entry);
}
