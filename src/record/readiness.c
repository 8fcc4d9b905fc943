#include "record/readiness.h"

#include "capture/perf/throttling.h"
#include "capture/perf/unprivileged.h"
#include "capture/privileges.h"
#include "os/procfs.h"
#include "record/counters.h"
#include "record/recording.h"

#include <linux/capability.h>

/* Our own program has it from libc, so its probes are confined to the child. */
#define REHEARSED_FUNCTION "getppid"

static void ignore_message(G_GNUC_UNUSED bool is_warning, G_GNUC_UNUSED const char *message)
{
}

static unsigned usual_frequency_hz(void)
{
	return MIN(DEFAULT_FREQUENCY_HZ, throttling_safe_hz());
}

static bool rehearse(CaptureOptions capture, const char *execution, GError **error)
{
	g_autofree char *self = procfs_own_program();
	capture.frequency_hz = usual_frequency_hz();
	capture.schedule_stacks = true;
	capture.stack_budget = DEFAULT_STACK_BUDGET;
	return recording_rehearse(&(RecordOptions){ .output = "/dev/null",
	                                            .command = (char *[]){ self ?: "whyslow", NULL },
	                                            .execution = execution,
	                                            .capture = capture,
	                                            .notify = ignore_message },
	                          error);
}

/* The first line of an error is the cause, and any others are advice. */
static Ability judge(const char *key, const char *title, const char *benefit, const GError *error)
{
	if (!error)
		return (Ability){ key, title, true, g_strdup(benefit), NULL };
	size_t size = strcspn(error->message, "\n");
	return (Ability){ key, title, false, g_strndup(error->message, size - (error->message[size] == '\n')), NULL };
}

static Ability check_full_recording(void)
{
	g_autoptr(GError) error = NULL;
	rehearse((CaptureOptions){ .needs_bpf = true }, NULL, &error);
	Ability ability = judge("bpf", "Full recording", "switches, wakers, samples and whole stacks", error);
	ability.fix = error && error->code == ERROR_PERMISSION ? privileges_fix() : NULL;
	return ability;
}

static Ability check_fall_back(void)
{
	g_autoptr(GError) error = NULL;
	rehearse((CaptureOptions){ .avoids_bpf = true }, NULL, &error);
	Unprivileged *source = unprivileged_new(usual_frequency_hz(), walker_new(NULL, NULL, NULL), NULL);
	bool has_stacks = source && unprivileged_has_stacks(source);
	g_clear_pointer(&source, unprivileged_free);
	Ability ability = judge("perf_event", "Basic recording",
	                        has_stacks ? "switches, and samples with stacks"
	                                   : "switches and samples; the kernel refuses stacks",
	                        error);
	if (error && privileges_perf_is_restricted())
		ability.fix = g_strdup("Allow users to profile their own processes:\n  " PRIVILEGES_ALLOW_PERF);
	return ability;
}

static Ability check_sampling_rate(void)
{
	bool works = usual_frequency_hz() == DEFAULT_FREQUENCY_HZ;
	return (Ability){ "sampling_rate", "Usual sampling rate", works,
		          g_strdup_printf("the kernel throttles at %u samples a second", throttling_limit_hz()),
		          works ? NULL : g_strdup("Raise its limit:\n  " THROTTLING_CURE) };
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

static Ability check_markers(bool records_fully)
{
	g_autoptr(GError) error = NULL;
	if (records_fully)
		rehearse((CaptureOptions){ 0 }, REHEARSED_FUNCTION, &error);
	else
		fail(&error, "they need full recording");
	return judge("markers", "Function and USDT markers", "--execution, --begin and --end", error);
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
	g_autoptr(GError) error = NULL;
	g_autoptr(GArray) counters = counters_parse("cycles,instructions", usual_frequency_hz(), &error);
	if (counters)
		rehearse((CaptureOptions){ .counters = counters }, NULL, &error);
	return judge("hardware_counters", "Hardware counters", "--event cycles,instructions", error);
}

static void clear_ability(void *data)
{
	g_free(((Ability *)data)->detail);
	g_free(((Ability *)data)->fix);
}

GArray *readiness_check(void)
{
	Ability full = check_full_recording();
	const Ability found[] = { full,
		                  check_fall_back(),
		                  check_kernel_names(),
		                  check_markers(full.works),
		                  check_other_users(),
		                  check_counters(),
		                  check_sampling_rate() };
	GArray *abilities = g_array_new(FALSE, FALSE, sizeof(Ability));
	g_array_set_clear_func(abilities, clear_ability);
	return g_array_append_vals(abilities, found, G_N_ELEMENTS(found));
}
