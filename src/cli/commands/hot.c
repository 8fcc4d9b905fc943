#include "view/text/hot/hot.h"

#include "cli/input.h"

enum {
	DEFAULT_ROWS = 10
};

typedef struct {
	char *function, *event;
	int skid_cycles, rows;
} Flags;

static void flags_clear(Flags *flags)
{
	g_free(flags->function);
	g_free(flags->event);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flags, flags_clear)

static bool parse(const Command *command, char **argv, Input *input, Flags *flags, GError **error)
{
	const GOptionEntry entries[] = {
		{ "annotate", 0, 0, G_OPTION_ARG_FILENAME, &flags->function,
		  "Show this function's source and instructions", "FUNCTION" },
		{ "event", 0, 0, G_OPTION_ARG_FILENAME, &flags->event,
		  "Rank by a counter of 'record --event', not by time", "NAME" },
		{ "skid", 0, 0, G_OPTION_ARG_INT, &flags->skid_cycles,
		  "The instruction counter's skid, in place of the calibrated one", "CYCLES" },
		{ "top", 0, 0, G_OPTION_ARG_INT, &flags->rows, "Show this many functions and lines (default 10)", "N" },
		{ 0 },
	};
	if (!input_parse(input, command, entries, 1, argv, error))
		return false;
	if (flags->skid_cycles < 0 || flags->skid_cycles > COUNT_MAX_SKID)
		return fail_usage(error, "--skid must be from 1 to %d cycles", COUNT_MAX_SKID);
	if (flags->skid_cycles && !flags->event)
		return fail_usage(error, "--skid goes with --event instructions");
	return command_check_top(flags->rows, error);
}

static void show(const Input *input, const Flags *flags, const HotProfile *profile, const Annotation *annotation)
{
	g_autoptr(SourceText) source = source_text_new(trace_number(profile->timeline->trace, PROPERTY_START_TIME));
	g_autofree char *arguments = input_as_arguments(input, input->files[0]);
	Screen screen = screen_for(stdout);
	if (input->json) {
		json_t *answer = hot_json(profile);
		if (annotation)
			json_object_set_new(answer, "annotation", hot_annotation_json(profile, annotation, source));
		json_print_answer(stdout, answer);
	} else if (annotation) {
		hot_print_annotation(&screen, profile, annotation, source);
	} else {
		hot_print(&screen, profile, arguments, flags->rows);
	}
}

static int run(const Command *command, char **argv, GError **error)
{
	g_auto(Input) input = { 0 };
	g_auto(Flags) flags = { .rows = DEFAULT_ROWS };
	if (!parse(command, argv, &input, &flags, error))
		return STATUS_FAILED;
	g_autoptr(Timeline) timeline = input_load(&input, input.files[0], error);
	if (!timeline)
		return STATUS_FAILED;
	HotOptions options = { flags.event ?: tally_sole_measure(timeline), flags.skid_cycles };
	g_autoptr(HotProfile) profile = hot_profile_new(timeline, &options, error);
	if (!profile)
		return STATUS_FAILED;
	g_autoptr(Annotation) annotation = flags.function ? annotation_new(profile, flags.function, error) : NULL;
	if (flags.function && !annotation)
		return STATUS_FAILED;
	show(&input, &flags, profile, annotation);
	return STATUS_OK;
}

const Command hot_command = {
	.name = "hot",
	.arguments = "[FILE]",
	.summary = "Show which functions, lines and instructions use the CPU, with skid corrected",
	.example = "  whyslow hot\n  whyslow hot --annotate next_node",
	.run = run,
};
