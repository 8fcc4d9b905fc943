#include "base/text.h"
#include "base/units.h"
#include "burst/session.h"
#include "cli/launcher.h"
#include "view/text/edges.h"

#define DEFAULT_BURST_NS NS_PER_MS
#define DEFAULT_BUDGET_PERCENT 3.0
#define MIN_BUDGET_PERCENT 0.01
#define MAX_BUDGET_PERCENT 1000.0
#define MIN_BURST_NS (20 * NS_PER_US)
#define MAX_BURST_NS (100 * NS_PER_MS) /* No 32-bit counter can overflow in this time. */
#define MAX_PERIOD_NS (3600 * NS_PER_S)

enum {
	/* A tenth of what `record` takes, which alone would use most of the overhead that bursts may have. */
	DEFAULT_SAMPLE_HZ = 97,
};

typedef struct {
	Launcher launcher;
	char *burst, *period, *budget, *prefill;
	gboolean no_prefill;
} Flags;

static void flags_clear(Flags *flags)
{
	launcher_clear(&flags->launcher);
	g_free(flags->burst);
	g_free(flags->period);
	g_free(flags->budget);
	g_free(flags->prefill);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flags, flags_clear)

static bool parse_flags(const Command *command, char **argv, Flags *flags, GError **error)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME, none = G_OPTION_ARG_NONE;
	const GOptionEntry entries[] = {
		{ "budget", 0, 0, text, &flags->budget, "Spend this share of the target's CPU time (default 3)",
		  "PERCENT" },
		{ "burst", 0, 0, text, &flags->burst, "Count for this long each time (default 1ms)", "TIME" },
		{ "period", 0, 0, text, &flags->period, "Run natively for at least about this much CPU time in between",
		  "TIME" },
		{ "prefill", 0, 0, text, &flags->prefill, "First translate the code that this earlier trace saw",
		  "FILE" },
		{ "no-prefill", 0, 0, none, &flags->no_prefill, "Translate code only when a burst reaches it", NULL },
		{ 0 },
	};
	return launcher_parse(&flags->launcher, command, entries, argv, error);
}

static void warn(const char *message)
{
	command_warn("%s", message);
}

/* A period by itself sets the rate, whatever that costs. */
static bool read_budget(const Flags *flags, double *budget, GError **error)
{
	double percent = flags->period ? MAX_BUDGET_PERCENT : DEFAULT_BUDGET_PERCENT;
	char *rest = "";
	if (flags->budget)
		percent = g_ascii_strtod(flags->budget, &rest);
	if ((*rest && !g_str_equal(rest, "%")) || !(percent >= MIN_BUDGET_PERCENT && percent <= MAX_BUDGET_PERCENT))
		return fail_usage(error, "--budget must be a percentage between %g and %g", MIN_BUDGET_PERCENT,
		                  MAX_BUDGET_PERCENT);
	*budget = percent / 100;
	return true;
}

static bool read_options(const Flags *flags, BurstOptions *options, GError **error)
{
	const Launcher *launcher = &flags->launcher;
	*options = (BurstOptions){
		.output = launcher->output,
		.command = launcher->command,
		.pid = launcher->command ? 0 : g_array_index(launcher->pids, int32_t, 0),
		.as_root = launcher->as_root,
		.duration_ns = launcher->duration_ns,
		.burst_ns = DEFAULT_BURST_NS,
		.frequency_hz = launcher->frequency_hz,
		.prefill = !flags->no_prefill,
		.earlier_trace = flags->prefill,
		.warn = warn,
	};
	if (launcher->pids->len > 1)
		return fail_usage(error, "burst attaches to one process and its children; give -p once");
	if (flags->prefill && flags->no_prefill)
		return fail_usage(error, "give --prefill or --no-prefill, not both");
	if (!command_parse_time("--burst", flags->burst, &options->burst_ns, error) ||
	    !command_parse_time("--period", flags->period, &options->period_ns, error))
		return false;
	if (options->burst_ns < MIN_BURST_NS || options->burst_ns > MAX_BURST_NS)
		return fail_usage(error, "--burst must be between %s and %s", format_time(MIN_BURST_NS).text,
		                  format_time(MAX_BURST_NS).text);
	if (flags->period && (options->period_ns < MIN_BURST_NS || options->period_ns > MAX_PERIOD_NS))
		return fail_usage(error, "--period must be between %s and an hour", format_time(MIN_BURST_NS).text);
	return read_budget(flags, &options->budget, error);
}

static int run_burst(const Command *command, char **argv, GError **error)
{
	g_auto(Flags) flags = { .launcher.frequency_hz = DEFAULT_SAMPLE_HZ };
	BurstOptions options;
	int status = STATUS_FAILED;
	if (!parse_flags(command, argv, &flags, error) || !read_options(&flags, &options, error))
		return status;
	g_autoptr(BurstSession) session = burst_session_start(&options, &status, error);
	if (!session)
		return status;
	launcher_announce(&flags.launcher, "counting in");

	g_autoptr(GError) problem = NULL;
	BurstTotals totals;
	if (burst_session_run(session, &totals, &problem)) {
		g_autofree char *coverage = edges_describe_coverage(&totals);
		command_note("wrote %s, with %s burst%s. %s", options.output, format_count(totals.burst_count).text,
		             plural(totals.burst_count), coverage);
	} else {
		command_note("%s", problem->message);
	}
	if (burst_session_target_lives(session))
		launcher_announce_wait(&flags.launcher, "counting");
	return launcher_exit_status(&flags.launcher, burst_session_wait(session), problem);
}

const Command burst_command = {
	.name = "burst",
	.arguments = LAUNCHER_ARGUMENTS,
	.summary = "Count branches and calls in short instrumented bursts",
	.example = "  sudo whyslow burst -p 1234 --duration 30s\n  whyslow edges\n  sudo whyslow burst --budget 50 -- "
		   "./app training-input",
	.runs_program = true,
	.run = run_burst,
};
