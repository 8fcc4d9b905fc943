#include "trace/counter_names.h"

#include <glib.h>

#define MODIFIERS "ukhpPGHSDIWebR"

static const char *usual_spelling(const char *event)
{
	static const char *const aliases[][2] = {
		{ "cpu-cycles", "cycles" },
		{ "cpu_cycles", "cycles" },
		{ "faults", "page-faults" },
		{ "cs", "context-switches" },
		{ "branch-instructions", "branches" },
		{ "migrations", "cpu-migrations" },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
		if (g_str_equal(event, aliases[i][0]))
			return aliases[i][1];
	return event;
}

/* Cuts off the modifiers that follow the last `mark`, and returns them. */
static const char *take_modifiers(char *text, char mark)
{
	char *last = strrchr(text, mark);
	if (!last || last[1 + strspn(last + 1, MODIFIERS)])
		return "";
	*last = 0;
	return last + 1;
}

CounterName counter_name_parse(const char *name)
{
	CounterName parsed = { 0 };
	g_autofree char *text = g_strdup(name);
	const char *outer = take_modifiers(text, ':'), *after_terms = take_modifiers(text, '/');
	char *event = text, *slash = strchr(text, '/');
	if (slash) {
		*slash = 0;
		/* In EVENT/TERM=VALUE/, what comes first is no PMU. */
		bool names_pmu = !strchr(slash + 1, '=') || slash[1 + strcspn(slash + 1, ",=")] == ',';
		bool is_raw = g_str_has_prefix(slash + 1, "event=") || g_str_has_prefix(slash + 1, "config=");
		if (slash[1] && (names_pmu || is_raw)) {
			g_strlcpy(parsed.pmu, text, sizeof parsed.pmu);
			event = slash + 1;
			event[strcspn(event, is_raw ? "" : ",")] = 0;
		}
	}
	g_autofree char *modifiers = g_strconcat(take_modifiers(event, ':'), after_terms, outer, NULL);
	g_strlcpy(parsed.event, usual_spelling(event), sizeof parsed.event);
	bool is_everywhere = !strpbrk(modifiers, "ukh");
	parsed.in_user = is_everywhere || strchr(modifiers, 'u');
	parsed.in_kernel = is_everywhere || strchr(modifiers, 'k');
	parsed.counts_cycles = g_str_equal(parsed.event, "cycles") || g_str_equal(parsed.event, "ref-cycles");
	parsed.is_clock = g_str_equal(parsed.event, "cpu-clock") || g_str_equal(parsed.event, "task-clock");
	return parsed;
}

bool counter_names_complement(const CounterName *a, const CounterName *b)
{
	bool other_cores = *a->pmu && *b->pmu && !g_str_equal(a->pmu, b->pmu);
	bool other_modes = !(a->in_user && b->in_user) && !(a->in_kernel && b->in_kernel);
	return g_str_equal(a->event, b->event) && (other_cores || other_modes);
}
