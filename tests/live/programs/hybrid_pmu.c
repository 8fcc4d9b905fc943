/*
 * Preloaded, this mocks a processor with two kinds of core: PMU 4 has the CPU $CORE_CPU, and PMU 10 has
 * $ATOM_CPU. The choice of PMU follows perf_init_event() in the kernel. The CPU clock on that CPU stands in for the
 * counter.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>

enum {
	CORE_PMU = PERF_TYPE_RAW,
	ATOM_PMU = 10,
	ATOM_PRECISION = 1,
	ARGUMENT_COUNT = 6,
};

long syscall(long number, ...);

static long open_counter(long (*real)(long, ...), struct perf_event_attr attr, long pid, long flags)
{
	int is_generic = attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE;
	unsigned pmu = is_generic ? (attr.config >> PERF_PMU_TYPE_SHIFT ?: CORE_PMU) : attr.type;
	int is_unknown =
		attr.type == PERF_TYPE_HARDWARE && (attr.config & PERF_HW_EVENT_MASK) == PERF_COUNT_HW_REF_CPU_CYCLES;
	if (pmu == ATOM_PMU && (is_unknown || attr.precise_ip > ATOM_PRECISION)) {
		errno = is_unknown ? ENOENT : EOPNOTSUPP;
		return -1;
	}
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_CPU_CLOCK;
	attr.precise_ip = 0;
	long cpu = strtol(getenv(pmu == ATOM_PMU ? "ATOM_CPU" : "CORE_CPU") ?: "0", NULL, 10);
	return real(SYS_perf_event_open, &attr, pid, cpu, -1, flags);
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	long words[ARGUMENT_COUNT];
	va_list arguments;
	va_start(arguments, number);
	for (int i = 0; i < ARGUMENT_COUNT; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	const struct perf_event_attr *attr = (const void *)words[0];
	if (number == SYS_perf_event_open && attr->type != PERF_TYPE_SOFTWARE)
		return open_counter(real, *attr, words[1], words[4]);
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
