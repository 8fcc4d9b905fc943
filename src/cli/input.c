#include "cli/input.h"

#include "base/text.h"
#include "base/units.h"
#include "timeline/namesakes.h"
#include "timeline/ownership.h"

void input_clear(Input *input)
{
	g_strfreev(input->files);
	g_strfreev(input->threads);
	g_strfreev(input->own);
	g_strfreev(input->not_own);
	g_free(input->from);
	g_free(input->to);
}

static bool parse_window(const Input *input, int64_t *from_ns, int64_t *to_ns, GError **error)
{
	*from_ns = 0;
	*to_ns = INT64_MAX;
	return command_parse_time("--from", input->from, from_ns, error) &&
	       command_parse_time("--to", input->to, to_ns, error);
}

static void clean_name(char **name)
{
	g_autofree char *typed = *name;
	*name = typed ? text_clean(typed, -1) : NULL;
}

static void clean_names(Input *input, const GOptionEntry *flags)
{
	for (char **thread = input->threads; thread && *thread; thread++)
		clean_name(thread);
	for (; flags && flags->long_name; flags++)
		if (!g_strcmp0(flags->arg_description, "NAME") || !g_strcmp0(flags->arg_description, "FUNCTION"))
			clean_name(flags->arg_data);
}

bool input_parse(Input *input, const Command *command, const GOptionEntry *flags, unsigned max_files, char **argv,
                 GError **error)
{
	const GOptionEntry shared[] = {
		{ "from", 0, 0, G_OPTION_ARG_FILENAME, &input->from, "Leave out what came before this time", "TIME" },
		{ "to", 0, 0, G_OPTION_ARG_FILENAME, &input->to, "Leave out what came after this time", "TIME" },
		{ "thread", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &input->threads, "Only these threads; may be repeated",
		  "NAME|TID" },
		{ "own", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &input->own,
		  "Count these functions, files or libraries as your code", "PATTERN" },
		{ "not-own", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &input->not_own,
		  "Blame the callers of these, as for libc", "PATTERN" },
		{ 0 },
	};
	const GOptionEntry json[] = { JSON_FLAG(&input->json), { 0 } };
	const GOptionEntry *tables[] = { flags, shared, command->lacks_json ? NULL : json, NULL };
	input->files = command_parse(command, flags ? tables : tables + 1, argv, error);
	if (!input->files)
		return false;
	if (g_strv_length(input->files) > max_files)
		return fail_usage(error, "unexpected argument '%s'", input->files[max_files]);
	if (!input->files[0]) {
		g_strfreev(input->files);
		input->files = g_strdupv((char *[]){ DEFAULT_TRACE, NULL });
	}
	clean_names(input, flags);
	int64_t from_ns, to_ns;
	return parse_window(input, &from_ns, &to_ns, error);
}

static void warn_of_faults(const Timeline *timeline, const char *path)
{
	if (timeline->trace->damage)
		command_warn("%s: %s; showing the %s before that point", path, timeline->trace->damage,
		             format_time(timeline->recorded_ns).text);
	if (timeline->losses[LOSS_EVENTS])
		command_warn("%s: %s events were lost, so some times are wrong; 'whyslow info' shows where", path,
		             format_count(timeline->losses[LOSS_EVENTS]).text);
}

static void override_owner(Trace *trace, GStrv patterns, Owner owner, const char *path)
{
	for (; patterns && *patterns; patterns++)
		if (!ownership_override(trace, *patterns, owner) && path)
			command_warn("%s: no function, source file or library matches '%s'", path, *patterns);
}

/* Without a `path`, it warns of nothing. */
static void learn_names(const Input *input, Trace *trace, const char *path, Namesakes *namesakes)
{
	ownership_guess_static_libc(trace);
	override_owner(trace, input->not_own, OWNER_SYSTEM, path);
	override_owner(trace, input->own, OWNER_USER, path);
	namesakes_learn(namesakes, trace);
}

/* Traces that are compared must spell their functions alike, so each is named in the light of both. */
static void settle_names(const Input *input, Trace *trace, const char *path)
{
	g_autoptr(Namesakes) namesakes = namesakes_new();
	const char *second = input->files ? input->files[1] ?: input->baseline : NULL;
	const char *paths[] = { second ? input->files[0] : path, second };
	for (size_t i = 0; i < G_N_ELEMENTS(paths) && paths[i]; i++) {
		bool is_this = g_str_equal(paths[i], path);
		g_autoptr(Trace) other = is_this ? NULL : trace_open(paths[i], NULL);
		if (is_this || other)
			learn_names(input, is_this ? trace : other, is_this ? path : NULL, namesakes);
	}
	namesakes_rename(namesakes, trace);
}

Timeline *input_load(const Input *input, const char *path, GError **error)
{
	int64_t from_ns, to_ns;
	Trace *trace = parse_window(input, &from_ns, &to_ns, error) ? trace_open(path, error) : NULL;
	if (!trace)
		return NULL;
	settle_names(input, trace, path);
	g_autoptr(Timeline) timeline = timeline_new(trace, error);
	if (!timeline) {
		g_prefix_error(error, "%s: ", path);
		return NULL;
	}
	warn_of_faults(timeline, path);
	if ((input->from || input->to) && !timeline_clip(timeline, from_ns, to_ns, error))
		return NULL;
	if (input->threads && !timeline_select_threads(timeline, (const char *const *)input->threads, error))
		return NULL;
	return g_steal_pointer(&timeline);
}

static void append_argument(GString *arguments, const char *flag, const char *value)
{
	if (!value)
		return;
	g_autofree char *word = text_shell_word(value);
	g_string_append_printf(arguments, " %s%s", flag, word);
}

char *input_as_arguments(const Input *input, const char *path)
{
	GString *arguments = g_string_new(NULL);
	if (!g_str_equal(path, DEFAULT_TRACE))
		append_argument(arguments, *path == '-' ? "./" : "", path);
	append_argument(arguments, "--from ", input->from);
	append_argument(arguments, "--to ", input->to);
	for (char **thread = input->threads; thread && *thread; thread++)
		append_argument(arguments, "--thread ", *thread);
	for (char **pattern = input->own; pattern && *pattern; pattern++)
		append_argument(arguments, "--own ", *pattern);
	for (char **pattern = input->not_own; pattern && *pattern; pattern++)
		append_argument(arguments, "--not-own ", *pattern);
	return g_string_free(arguments, FALSE);
}
