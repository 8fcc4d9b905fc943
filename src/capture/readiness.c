#include "capture/readiness.h"

#include "capture/bpf_source.h"
#include "capture/perf/unprivileged.h"
#include "capture/privileges.h"

#include <errno.h>
#include <linux/capability.h>
#include <unistd.h>

static Ability check_full_recording(void)
{
	Ability ability = { "bpf", "Full recording", .works = false };
	CaptureOptions options = { .frequency_hz = DEFAULT_FREQUENCY_HZ,
		                   .timer = TIMER_PER_THREAD,
		                   .schedule_stacks = true };
	g_autoptr(GError) error = NULL;
	g_autoptr(BpfSource) source = bpf_source_new(&options, &error);
	ability.works = source && bpf_source_follow(source, getpid(), &error);
	ability.detail = g_strdup(error ? error->message : "switches, wakers, samples and whole stacks");
	ability.fix = error && error->code == ERROR_PERMISSION ? privileges_fix() : NULL;
	return ability;
}

static Ability check_fall_back(void)
{
	enum {
		HIGHEST_USABLE_PARANOIA = 2
	};
	Ability ability = { "perf_event", "Basic recording", .works = false };
	g_autoptr(GError) error = NULL;
	Unprivileged *source = unprivileged_new(DEFAULT_FREQUENCY_HZ, walker_new(NULL, NULL, NULL), &error);
	ability.works = source != NULL;
	ability.detail =
		g_strdup(!source                           ? error->message
	                 : unprivileged_has_stacks(source) ? "switches, and samples with stacks"
	                                                   : "switches and samples; the kernel refuses stacks");
	if (!source && privileges_perf_paranoia() > HIGHEST_USABLE_PARANOIA)
		ability.fix = g_strdup(
			"Allow users to profile their own processes:\n  sudo sysctl kernel.perf_event_paranoid=2");
	g_clear_pointer(&source, unprivileged_free);
	return ability;
}

static Ability check_kernel_names(void)
{
	g_autoptr(KernelSymbols) symbols = kernel_symbols_load("/proc/kallsyms");
	bool works = kernel_symbols_base(symbols) != 0;
	return (Ability){
		"kernel_symbols", "Kernel function names", works,
		g_strdup(works ? "from /proc/kallsyms" : "/proc/kallsyms hides its addresses"),
		works ? NULL : g_strdup("Use sudo, or grant CAP_SYSLOG too. kernel.kptr_restrict must be below 2.")
	};
}

static Ability check_markers(void)
{
	bool has_uprobes = access("/sys/bus/event_source/devices/uprobe/type", R_OK) == 0;
	bool allowed = privileges_check_bpf(NULL);
	return (Ability){ "markers", "Function and USDT markers", has_uprobes && allowed,
		          g_strdup(!has_uprobes ? "the kernel was built without CONFIG_UPROBE_EVENTS"
		                   : allowed    ? "--execution, --begin and --end"
		                                : "they need full recording"),
		          NULL };
}

static Ability check_other_users(void)
{
	bool works = privileges_have(CAP_SYS_PTRACE);
	return (Ability){ "other_users", "Other users' processes", works,
		          g_strdup(works ? "-p takes any process" : "-p takes only your own processes"),
		          works ? NULL : g_strdup("Use sudo, or grant CAP_SYS_PTRACE too.") };
}

static Ability check_counters(void)
{
	struct perf_event_attr cycles = {
		.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES, .disabled = 1, .exclude_kernel = 1
	};
	int fd = perf_open(&cycles, 0, -1);
	const char *detail = fd >= 0 ? "--event cycles,instructions"
	                     : errno == EACCES || errno == EPERM
	                             ? "perf events are refused"
	                             : "this machine has no PMU, like most virtual machines";
	return (Ability){ "hardware_counters", "Hardware counters", fd >= 0 && close(fd) == 0, g_strdup(detail), NULL };
}

static void clear_ability(void *data)
{
	g_free(((Ability *)data)->detail);
	g_free(((Ability *)data)->fix);
}

GArray *readiness_check(void)
{
	const Ability found[] = { check_full_recording(), check_fall_back(),   check_kernel_names(),
		                  check_markers(),        check_other_users(), check_counters() };
	GArray *abilities = g_array_new(FALSE, FALSE, sizeof(Ability));
	g_array_set_clear_func(abilities, clear_ability);
	return g_array_append_vals(abilities, found, G_N_ELEMENTS(found));
}
