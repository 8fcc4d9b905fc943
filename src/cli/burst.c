#include "base/text.h"
#include "base/units.h"
#include "burst/session.h"
#include "cli/command.h"
#include "view/edges.h"

#define DEFAULT_BURST_NS (500 * NS_PER_US)
#define DEFAULT_PERIOD_NS (35 * NS_PER_MS)
#define MIN_BURST_NS (20 * NS_PER_US)
#define MAX_BURST_NS (100 * NS_PER_MS) /* No 32-bit counter can overflow in this time. */
#define MAX_PERIOD_NS (3600 * NS_PER_S)

enum {
	/* A tenth of what `record` takes, which alone would use most of the overhead that bursts may have. */
	DEFAULT_SAMPLE_HZ = 97,
	MAX_SAMPLE_HZ = 50000,
};

typedef struct {
	char *output, *duration, *burst, *period, *prefill;
	GStrv words;
	int pid, frequency_hz;
	gboolean as_root, no_prefill;
} Flags;

static void flags_clear(Flags *flags)
{
	char *texts[] = { flags->output, flags->duration, flags->burst, flags->period, flags->prefill };
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		g_free(texts[i]);
	g_strfreev(flags->words);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flags, flags_clear)

static bool parse_flags(const Command *command, char **argv, Flags *flags, GError **error)
{
	const GOptionArg text = G_OPTION_ARG_FILENAME, number = G_OPTION_ARG_INT, none = G_OPTION_ARG_NONE;
	const GOptionEntry entries[] = {
		{ "output", 'o', 0, text, &flags->output, "Write the trace here (default " DEFAULT_TRACE ")", "FILE" },
		{ "pid", 'p', 0, number, &flags->pid, "Attach to this process and its children", "PID" },
		{ "burst", 0, 0, text, &flags->burst, "Count for this long each time (default 500us)", "TIME" },
		{ "period", 0, 0, text, &flags->period, "Run natively for about this long in between (default 35ms)",
		  "TIME" },
		{ "duration", 0, 0, text, &flags->duration, "Stop after this long; the program runs on", "TIME" },
		{ "frequency", 'F', 0, number, &flags->frequency_hz, "Timer samples a second (default 97)", "HZ" },
		{ "prefill", 0, 0, text, &flags->prefill, "First translate the code that this earlier trace saw",
		  "FILE" },
		{ "no-prefill", 0, 0, none, &flags->no_prefill, "Translate code only when a burst reaches it", NULL },
		{ "as-root", 0, 0, none, &flags->as_root, "Under sudo, run the program as root too", NULL },
		{ 0 },
	};
	flags->words = command_parse(command, (const GOptionEntry *[]){ entries, NULL }, argv, error);
	return flags->words != NULL;
}

static void warn(const char *message)
{
	command_warn("%s", message);
}

static bool read_options(const Flags *flags, BurstOptions *options, GError **error)
{
	*options = (BurstOptions){
		.output = flags->output ?: DEFAULT_TRACE,
		.command = flags->pid ? NULL : flags->words,
		.pid = flags->pid,
		.as_root = flags->as_root,
		.burst_ns = DEFAULT_BURST_NS,
		.period_ns = DEFAULT_PERIOD_NS,
		.frequency_hz = flags->frequency_hz,
		.prefill = !flags->no_prefill,
		.earlier_trace = flags->prefill,
		.warn = warn,
	};
	if (flags->pid < 0 || !flags->pid == !flags->words[0])
		return fail_usage(error, "name either a program to run, after --, or a process with -p PID");
	if (flags->frequency_hz < 1 || flags->frequency_hz > MAX_SAMPLE_HZ)
		return fail_usage(error, "-F must be between 1 and %d", MAX_SAMPLE_HZ);
	if (flags->prefill && flags->no_prefill)
		return fail_usage(error, "give --prefill or --no-prefill, not both");
	if (!command_parse_time("--burst", flags->burst, &options->burst_ns, error) ||
	    !command_parse_time("--period", flags->period, &options->period_ns, error))
		return false;
	if (flags->duration &&
	    (!parse_time(flags->duration, NS_PER_S, &options->duration_ns, NULL) || !options->duration_ns))
		return fail_usage(error, "--duration takes a time above 0, such as 10s");
	if (options->burst_ns < MIN_BURST_NS || options->burst_ns > MAX_BURST_NS)
		return fail_usage(error, "--burst must be between %s and %s", format_time(MIN_BURST_NS).text,
		                  format_time(MAX_BURST_NS).text);
	if (options->period_ns < MIN_BURST_NS || options->period_ns > MAX_PERIOD_NS)
		return fail_usage(error, "--period must be between %s and an hour", format_time(MIN_BURST_NS).text);
	return true;
}

static int run_burst(const Command *command, char **argv, GError **error)
{
	g_auto(Flags) flags = { .frequency_hz = DEFAULT_SAMPLE_HZ };
	BurstOptions options;
	int status = STATUS_FAILED;
	if (!parse_flags(command, argv, &flags, error) || !read_options(&flags, &options, error))
		return status;
	g_autoptr(BurstSession) session = burst_session_start(&options, &status, error);
	if (!session)
		return status;
	if (options.pid)
		command_note("counting in process %d%s", options.pid, options.duration_ns ? "" : "; Ctrl-C stops");

	/* Our own trouble does not change the program's exit status. */
	g_autoptr(GError) problem = NULL;
	BurstTotals totals;
	if (burst_session_run(session, &totals, &problem)) {
		g_autofree char *coverage = view_burst_coverage(&totals);
		command_note("wrote %s, with %s burst%s. %s", options.output, format_count(totals.burst_count).text,
		             plural(totals.burst_count), coverage);
	} else {
		command_note("%s", problem->message);
	}
	if (burst_session_target_lives(session))
		command_note("counting has ended; waiting for %s to exit", flags.words[0]);
	status = burst_session_wait(session);
	return problem && options.pid ? STATUS_FAILED : status;
}

const Command burst_command = {
	.name = "burst",
	.arguments = "(-p PID | -- PROGRAM [ARGUMENT...])",
	.summary = "Count branches and calls in short instrumented bursts",
	.example = "  sudo whyslow burst -p 1234 --duration 30s\n  whyslow edges",
	.runs_program = true,
	.run = run_burst,
};
