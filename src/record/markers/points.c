#include "record/markers/points.h"

#include "base/text.h"
#include "os/syscalls.h"

#include <string.h>
#include <sys/syscall.h>

#define USDT_PREFIX "usdt:"
#define SYSCALL_PREFIX "syscall:"

static bool parse_syscall(MarkerPoint *point, const char *name, GError **error)
{
	point->kind = POINT_SYSCALL;
	guint64 number = 0;
	if (g_ascii_string_to_unsigned(name, 10, 0, UINT16_MAX, &number, NULL)) {
		point->syscall = (long)number;
		return true;
	}
	const char *const *names = syscall_names();
	for (point->syscall = 0; names[point->syscall]; point->syscall++)
		if (*name && g_str_equal(name, names[point->syscall]))
			return true;
	g_autofree char *near = text_suggest(name, names, point->syscall);
	return fail_usage(error, "there is no syscall named '%s'.%s", name, *name ? near : "");
}

/* A path has a slash, and the colon after it is single. No name in C++, Rust or Go looks like that. */
static const char *take_file(MarkerPoint *point, const char *text)
{
	const char *colon = strchr(text, ':');
	if (!colon || colon[1] == ':' || !memchr(text, '/', colon - text))
		return text;
	point->file = g_strndup(text, colon - text);
	return colon + 1;
}

static bool parse_usdt(MarkerPoint *point, const char *text, GError **error)
{
	point->kind = POINT_USDT;
	point->name = g_strdup(take_file(point, text));
	const char *colon = strchr(point->name, ':');
	return (colon && colon > point->name && colon[1] && !strchr(colon + 1, ':')) ||
	       fail_usage(error, "write a USDT probe as usdt:PROVIDER:NAME, not as '%s'", point->text);
}

static bool parse_point(MarkerPoint *point, const char *text, struct marker_point events, GError **error)
{
	point->text = text_clean(text, -1);
	point->events = events;
	if (g_str_has_prefix(text, SYSCALL_PREFIX))
		return parse_syscall(point, text + strlen(SYSCALL_PREFIX), error);
	if (g_str_has_prefix(text, USDT_PREFIX))
		return parse_usdt(point, text + strlen(USDT_PREFIX), error);

	point->kind = POINT_FUNCTION;
	point->name = g_strdup(take_file(point, text));
	if (g_str_has_suffix(point->name, "()") && !g_str_has_suffix(point->name, "operator()"))
		point->name[strlen(point->name) - strlen("()")] = 0;
	const char *colon = strchr(point->name, ':');
	return (*point->name && (!colon || colon[1] == ':')) ||
	       fail_usage(error,
	                  "'%s' is not a point. Write FUNCTION, ./FILE:FUNCTION, usdt:PROVIDER:NAME or syscall:NAME",
	                  point->text);
}

static const char *lead_in(const MarkerPoint *point)
{
	if (point->kind == POINT_SYSCALL)
		return point->events.on_entry & MARKER_BEGIN ? "the return of " : "the start of ";
	return point->kind == POINT_FUNCTION ? "a call of " : "";
}

bool marker_points_parse(MarkerPoints *points, const char *execution, const char *begin, const char *end,
                         GError **error)
{
	MarkerPoint *first = &points->at[0], *second = &points->at[1];
	if (execution) {
		if (!parse_point(first, execution, (struct marker_point){ MARKER_BEGIN, MARKER_END }, error))
			return false;
		points->description = g_strdup_printf("calls of %s", first->text);
		return first->kind == POINT_FUNCTION ||
		       fail_usage(error, "--execution takes a function; for %s, use --begin and --end", first->text);
	}

	if (!parse_point(first, begin, (struct marker_point){ MARKER_BEGIN, 0 }, error))
		return false;
	if (first->kind != POINT_SYSCALL && g_str_equal(begin, end)) {
		first->events.on_entry |= MARKER_END;
		points->description = g_strdup_printf("from %s%s to the next", lead_in(first), first->text);
		return true;
	}
	if (!parse_point(second, end, (struct marker_point){ MARKER_END, 0 }, error))
		return false;
	points->description =
		g_strdup_printf("from %s%s to %s%s", lead_in(first), first->text, lead_in(second), second->text);
	return true;
}

bool marker_points_set_key(MarkerPoints *points, const char *key, GError **error)
{
	if (!points->at[1].kind)
		return fail_usage(error, "--key needs --begin and --end, at two different points");
	if (!g_regex_match_simple("^arg[0-5](,arg[0-5])?\\z", key, G_REGEX_RAW, 0))
		return fail_usage(error,
		                  "--key takes one of arg0 (the first argument) to arg5, or one for each point, as in "
		                  "arg1,arg0; not '%s'",
		                  key);
	points->at[0].is_keyed = points->at[1].is_keyed = true;
	points->at[0].key_argument = g_ascii_digit_value(key[strlen("arg")]);
	points->at[1].key_argument = g_ascii_digit_value(key[strlen(key) - 1]);
	g_autofree char *unkeyed = points->description;
	points->description = g_strdup_printf("%s, paired by %s", unkeyed, key);
	return true;
}

void marker_points_clear(MarkerPoints *points)
{
	for (int i = 0; i < MARKER_POINT_COUNT; i++) {
		g_free(points->at[i].text);
		g_free(points->at[i].name);
		g_free(points->at[i].file);
	}
	g_free(points->description);
}

/* Rust's `<T as Trait>::method` keeps its brackets, as they follow no name. Go writes arguments in square ones. */
static char *without_type_arguments(const char *name)
{
	GString *bare = g_string_new(NULL);
	int depth = 0;
	for (const char *at = name; *at; at++) {
		bool follows_name = at > name && (g_ascii_isalnum(at[-1]) || at[-1] == '_');
		if ((*at == '<' || *at == '[') && (depth || (follows_name && !g_str_has_suffix(bare->str, "operator"))))
			depth++;
		else if (depth)
			depth -= *at == '>' || *at == ']';
		else
			g_string_append_c(bare, *at);
	}
	return g_string_free(bare, FALSE);
}

static NameMatch match_name(const char *wanted, const char *name)
{
	if (!g_str_has_suffix(name, wanted))
		return MATCH_NONE;
	size_t skipped = strlen(name) - strlen(wanted);
	return !skipped ? MATCH_WHOLE : strchr(":./", name[skipped - 1]) ? MATCH_LAST_PART : MATCH_NONE;
}

NameMatch marker_point_match(const MarkerPoint *point, const char *name, const char *symbol_name)
{
	if (g_str_equal(point->name, symbol_name))
		return MATCH_WHOLE;
	NameMatch match = match_name(point->name, name);
	if (match || !strpbrk(name, "<["))
		return match;
	g_autofree char *bare = without_type_arguments(name);
	return match_name(point->name, bare);
}

long marker_point_least_result(const MarkerPoint *point)
{
	/* For these, 0 is the end of the input and no request. */
	long number = point->syscall;
	return number == SYS_read || number == SYS_readv || number == SYS_recvfrom || number == SYS_recvmsg;
}
