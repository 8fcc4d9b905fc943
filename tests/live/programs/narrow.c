/* A 32-bit program that needs no library. It sleeps, and then polls a pipe. */
static long call(long number, const void *first, long second, long third)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(third) : "memory");
	return number;
}

void _start(void) /* NOLINT */
{
	enum {
		EXIT = 1,
		PIPE = 42,
		NANOSLEEP = 162,
		POLL = 168
	};
	int ends[2] = { 0 };
	call(NANOSLEEP, (const int[]){ 0, 30000000 }, 0, 0);
	call(PIPE, ends, 0, 0);
	call(POLL, (int[]){ ends[0], 1 }, 1, 20);
	call(EXIT, 0, 0, 0);
}
