#include "cli/command.h"

#include "base/text.h"
#include "base/units.h"

#include <stdio.h>
#include <stdlib.h>

static void print_help(const Command *command, const GOptionEntry *const *tables)
{
	printf("Usage: whyslow %s [OPTION...]%s%s\n\n%s.\n\nOptions:\n", command->name, *command->arguments ? " " : "",
	       command->arguments, command->summary);
	for (; *tables; tables++) {
		for (const GOptionEntry *entry = *tables; entry->long_name; entry++) {
			const char short_form[] = { '-', entry->short_name, ',', 0 };
			g_autofree char *form = g_strjoin(" ", entry->long_name, entry->arg_description, NULL);
			printf("  %-3s --%-22s %s\n", entry->short_name ? short_form : "", form, entry->description);
		}
	}
	printf("  -h, --%-22s Show this help\n\nExample:\n%s\n", "help", command->example);
}

GStrv command_parse(const Command *command, const GOptionEntry *const *tables, char **argv, GError **error)
{
	gboolean help = FALSE;
	const GOptionEntry help_flag[] = { { "help", 'h', 0, G_OPTION_ARG_NONE, &help, NULL, NULL }, { 0 } };
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_option_context_set_help_enabled(context, FALSE);
	g_option_context_set_strict_posix(context, command->runs_program);
	g_option_context_add_main_entries(context, help_flag, NULL);
	for (const GOptionEntry *const *table = tables; *table; table++)
		g_option_context_add_main_entries(context, *table, NULL);

	/* GLib would drop a later "--" that belongs to the program, so it sees only the words before the first. */
	g_auto(GStrv) flags = g_new0(char *, g_strv_length(argv) + 1);
	char **rest = argv;
	for (; *rest && !g_str_equal(*rest, "--"); rest++)
		flags[rest - argv] = g_strdup(*rest);

	g_autoptr(GError) problem = NULL;
	if (!g_option_context_parse_strv(context, &flags, &problem)) {
		problem->message[0] = g_ascii_tolower(problem->message[0]);
		fail_usage(error, "%s", problem->message);
		return NULL;
	}
	if (help) {
		print_help(command, tables);
		exit(STATUS_OK);
	}

	g_autoptr(GStrvBuilder) words = g_strv_builder_new();
	g_strv_builder_addv(words, (const char **)flags + 1);
	bool program_began = command->runs_program && flags[1];
	g_strv_builder_addv(words, (const char **)rest + (*rest && !program_began));
	return g_strv_builder_end(words);
}

bool command_parse_time(const char *flag, const char *text, gint64 *ns, GError **error)
{
	if (!text || parse_time(text, 0, ns, error))
		return true;
	g_prefix_error(error, "%s: ", flag);
	return false;
}

bool command_parse_span(const char *flag, const char *text, gint64 bare_unit_ns, gint64 *ns, GError **error)
{
	if (!text ||
	    (parse_time(text, bare_unit_ns, ns, error) && (*ns || fail_usage(error, "the time must be above 0"))))
		return true;
	g_prefix_error(error, "%s: ", flag);
	return false;
}

bool command_check_labels(char *const *labels, GError **error)
{
	for (; labels && *labels; labels++)
		if (**labels == '=' || !strchr(*labels, '=') || !g_utf8_validate(*labels, -1, NULL))
			return fail_usage(error, "--label takes KEY=VALUE in UTF-8, not '%s'", *labels);
	return true;
}

bool command_check_top(int top, GError **error)
{
	return top > 0 || fail_usage(error, "--top must be at least 1");
}

G_GNUC_PRINTF(2, 0) static void print_message(const char *prefix, const char *format, va_list arguments)
{
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	g_auto(GStrv) lines = g_strsplit(message, "\n", -1);
	for (char **line = lines; *line; line++) {
		g_autofree char *clean = text_clean(*line, -1);
		fprintf(stderr, "%s%s\n", line == lines ? prefix : "", clean);
	}
}

void command_warn(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	print_message("whyslow: warning: ", format, arguments);
	va_end(arguments);
}

void command_note(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	print_message("whyslow: ", format, arguments);
	va_end(arguments);
}
