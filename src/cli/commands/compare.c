#include "view/json/compare.h"
#include "view/text/compare.h"

#include "cli/executions_input.h"

#include <math.h>

typedef struct {
	Input input;
	ExecutionChoice choice;
	char *filter_texts[2];
	char *limit_text;
	Filter *filters[2]; /* Fast, then slow. */
	double limit_percent;

	unsigned count;
	Timeline *timelines[2];
	Executions *executions[2];
	ExecutionTrees *trees[2];
} Job;

static void job_clear(Job *job)
{
	for (int i = 0; i < 2; i++) {
		g_clear_pointer(&job->trees[i], execution_trees_free);
		g_clear_pointer(&job->executions[i], executions_free);
		g_clear_pointer(&job->timelines[i], timeline_free);
		g_clear_pointer(&job->filters[i], filter_free);
		g_free(job->filter_texts[i]);
	}
	execution_choice_clear(&job->choice);
	g_free(job->limit_text);
	input_clear(&job->input);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static bool parse_limit(Job *job, GError **error)
{
	char *rest = NULL;
	job->limit_percent = g_ascii_strtod(job->limit_text, &rest);
	if (rest != job->limit_text && (!*rest || g_str_equal(rest, "%")) && job->limit_percent >= 0 &&
	    isfinite(job->limit_percent))
		return true;
	return fail_usage(error, "--fail-above takes a percentage, such as 10; not '%s'", job->limit_text);
}

static bool parse(Job *job, const Command *command, char **argv, GError **error)
{
	const GOptionEntry flags[] = {
		{ "fast", 0, 0, G_OPTION_ARG_FILENAME, &job->filter_texts[0],
		  "The fast group, such as 'duration<p50'; with two files, of the first", "FILTER" },
		{ "slow", 0, 0, G_OPTION_ARG_FILENAME, &job->filter_texts[1],
		  "The slow group, such as 'duration>10ms,disk>0'; with two files, of the second", "FILTER" },
		{ "fail-above", 0, 0, G_OPTION_ARG_FILENAME, &job->limit_text,
		  "Exit with status 3 if the mean grew by more than this", "PERCENT" },
		EXECUTION_FLAGS(&job->choice),
		{ 0 },
	};
	if (!input_parse(&job->input, command, flags, 2, argv, error))
		return false;
	job->count = g_strv_length(job->input.files);
	for (int i = 0; i < 2; i++) {
		job->filters[i] = job->filter_texts[i] ? filter_parse(job->filter_texts[i], error) : NULL;
		if (job->filter_texts[i] && !job->filters[i]) {
			g_prefix_error(error, "--%s: ", flags[i].long_name);
			return false;
		}
	}
	return !job->limit_text || parse_limit(job, error);
}

/* The length of such a recording says nothing of the service. */
static bool is_attached_to_service(const Timeline *timeline)
{
	g_autoptr(Executions) executions =
		trace_property(timeline->trace, PROPERTY_ATTACHED) ? executions_by_default(timeline) : NULL;
	return executions && executions->service && executions->finished->len;
}

static bool uses_executions(const Job *job)
{
	if (job->count == 1 || job->choice.function || job->choice.service)
		return true;
	bool marked[] = { timeline_was_marked(job->timelines[0]), timeline_was_marked(job->timelines[1]) };
	if (marked[0] != marked[1])
		command_warn("only %s has markers, so this compares whole runs", job->input.files[marked[1]]);
	return (marked[0] && marked[1]) ||
	       (is_attached_to_service(job->timelines[0]) && is_attached_to_service(job->timelines[1]));
}

static bool load(Job *job, GError **error)
{
	for (unsigned i = 0; i < job->count; i++) {
		job->timelines[i] = input_load(&job->input, job->input.files[i], error);
		if (!job->timelines[i])
			return false;
	}
	bool by_execution = uses_executions(job);
	for (unsigned i = 0; i < job->count; i++) {
		if (by_execution) {
			job->executions[i] = input_executions(job->timelines[i], &job->choice, error);
			if (!job->executions[i])
				g_prefix_error(error, "%s: ", job->input.files[i]);
			if (!job->executions[i] ||
			    !input_check_executions(job->executions[i], job->input.files[i], error))
				return false;
		}
		job->trees[i] = execution_trees_new(job->timelines[i], job->executions[i]);
	}
	if (job->executions[1] && !g_str_equal(job->executions[0]->definition, job->executions[1]->definition))
		command_warn("the recordings mark different things: %s, and %s", job->executions[0]->definition,
		             job->executions[1]->definition);
	return true;
}

static int run(const Command *command, char **argv, GError **error)
{
	g_auto(Job) job = { 0 };
	if (!parse(&job, command, argv, error) || !load(&job, error))
		return STATUS_FAILED;
	CompareOptions options = { job.filters[0], job.filters[1], job.limit_percent / 100 };
	g_autoptr(Comparison) comparison = compare_new(job.trees[0], job.trees[job.count - 1], &options, error);
	if (!comparison)
		return STATUS_FAILED;

	g_autofree char *arguments =
		input_arguments_with_choice(&job.input, job.input.files[job.count - 1], &job.choice);
	Screen screen = screen_for(stdout);
	if (job.input.json)
		compare_print_json(stdout, comparison);
	else
		compare_print(&screen, comparison, arguments);

	double growth_percent = 100 * comparison_growth(comparison);
	if (!job.limit_text || growth_percent <= job.limit_percent)
		return STATUS_OK;
	fflush(stdout);
	command_note("the mean grew by %.1f%%, which is above the limit of %g%%", growth_percent, job.limit_percent);
	return STATUS_ABOVE_LIMIT;
}

const Command compare_command = {
	.name = "compare",
	.arguments = "[FILE] [LATER-FILE]",
	.summary = "Say why the slow executions are slower, or what changed between two recordings",
	.example = "  sudo whyslow record --execution handle_request -- ./server\n"
		   "  whyslow compare\n"
		   "  whyslow compare --slow 'duration>p99' --fast 'duration<5ms'\n"
		   "  whyslow compare before.trace after.trace --fail-above 10",
	.run = run,
};
