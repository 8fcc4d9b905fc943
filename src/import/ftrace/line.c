/*
 * NAME-TID (TGID) [CPU] FLAGS SECONDS: EVENT: FIELDS, in which the TGID and the flags are optional. A task's name may
 * hold anything, so it is found from what follows it.
 */
#include "import/ftrace/line.h"

#include "base/units.h"

enum {
	MAX_TASK_COLUMNS = 160, /* A buffer's name, the task's, and two ids. */
	MAX_DIGITS = 18,
};

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " \t");
}

/* These two return the other end of the number, or NULL if there is none. */
static const char *read_number(const char *text, int64_t *number)
{
	const char *end = text;
	for (*number = 0; g_ascii_isdigit(*end) && end - text < MAX_DIGITS; end++)
		*number = *number * 10 + (*end - '0');
	return end == text || g_ascii_isdigit(*end) ? NULL : end;
}

static const char *read_id_before(const char *start, const char *end, int32_t *id)
{
	const char *digits = end;
	while (digits > start && g_ascii_isdigit(digits[-1]))
		digits--;
	int64_t number;
	if (!read_number(digits, &number) || number >= TASK_FOREIGN)
		return NULL;
	*id = number;
	return digits;
}

static const char *back_over(const char *start, const char *end, const char *characters)
{
	while (end > start && strchr(characters, end[-1]))
		end--;
	return end;
}

static bool read_task(const char *start, const char *end, FtraceLine *line)
{
	end = back_over(start, end, " \t");
	line->pid = 0;
	if (end > start && end[-1] == ')') {
		read_id_before(start, end - 1, &line->pid);
		end = back_over(start, end - 1, " -0123456789");
		if (end == start || end[-1] != '(')
			return false;
		end = back_over(start, end - 1, " \t");
	}
	const char *digits = read_id_before(start, end, &line->tid);
	if (!digits || digits == start || digits[-1] != '-')
		return false;
	bool forgotten = digits - start >= 6 && g_str_has_prefix(digits - 6, "<...>");
	line->task_name = cursor_over(start, forgotten ? 0 : digits - 1 - start);
	return true;
}

static const char *read_time(const char *text, FtraceLine *line)
{
	int64_t seconds, fraction = 0;
	const char *end = read_number(text, &seconds);
	if (!end)
		return NULL;
	line->counts_ticks = *end != '.';
	if (*end == '.') {
		const char *digits = end + 1;
		end = read_number(digits, &fraction);
		if (!end || end - digits > 9)
			return NULL;
		for (ptrdiff_t count = end - digits; count < 9; count++)
			fraction *= 10;
	}
	line->time_ns = seconds < INT64_MAX / NS_PER_S ? seconds * NS_PER_S + fraction : INT64_MAX;
	return *end == ':' ? end + 1 : NULL;
}

/* From the CPU's bracket to the end of the time. */
static const char *read_context(const char *bracket, FtraceLine *line)
{
	int64_t cpu;
	const char *at = read_number(bracket + 1, &cpu);
	if (!at || *at != ']')
		return NULL;
	line->cpu = MIN(cpu, INT32_MAX);
	line->irq = IRQ_UNKNOWN;
	at = skip_spaces(at + 1);
	if (!g_ascii_isdigit(*at)) {
		size_t size = strcspn(at, " \t");
		if (size < 4)
			return NULL;
		line->irq = strchr("hHzZ", at[2]) ? IRQ_HARD : at[2] == 's' ? IRQ_SOFT : IRQ_NONE;
		at = skip_spaces(at + size);
	}
	return read_time(at, line);
}

bool ftrace_line_split(char *text, FtraceLine *line)
{
	const char *start = skip_spaces(text), *rest = NULL;
	for (const char *at = start; !rest && (at = strchr(at, '[')) && at - start < MAX_TASK_COLUMNS; at++)
		rest = read_task(start, at, line) ? read_context(at, line) : NULL;
	if (!rest)
		return false;

	line->event = skip_spaces(rest);
	char *end = text + (line->event - text) + strcspn(line->event, ":");
	line->fields = skip_spaces(*end ? end + 1 : end);
	*end = 0;
	return true;
}

/* The value of the last " KEY=". A name comes before the numbers, so it cannot pass for one. */
static const char *find_value(const char *fields, const char *key)
{
	size_t size = strlen(key);
	const char *found = NULL;
	for (const char *at = fields; (at = strstr(at, key)); at += size)
		if ((at == fields || at[-1] == ' ') && at[size] == '=')
			found = at + size + 1;
	return found;
}

/* "NAME_KEY=NAME TID_KEY=TID". Returns where the id ends. */
static const char *read_keyed_task(const char *fields, const char *name_key, const char *tid_key, Cursor *name,
                                   int32_t *tid)
{
	const char *key = strstr(fields, name_key), *value = find_value(fields, tid_key);
	int64_t number;
	const char *end = key && value ? read_number(value, &number) : NULL;
	if (!end || number >= TASK_FOREIGN)
		return NULL;
	ptrdiff_t size = (value - key) - (ptrdiff_t)(strlen(name_key) + strlen(tid_key) + strlen("= ="));
	if (size < 0)
		return NULL;
	*name = cursor_over(key + strlen(name_key) + 1, size);
	*tid = number;
	return end;
}

/* trace-cmd's "NAME:TID [PRIORITY]", the last before `end`. Returns what follows it. */
static const char *read_short_task(const char *start, const char *end, Cursor *name, int32_t *tid)
{
	const char *bracket = g_strrstr_len(start, end - start, " [");
	const char *digits = bracket ? read_id_before(start, bracket, tid) : NULL;
	if (!digits || digits == start || digits[-1] != ':')
		return NULL;
	*name = cursor_over(start, digits - 1 - start);
	const char *close = strchr(bracket, ']');
	return close ? skip_spaces(close + 1) : NULL;
}

static const char *read_keyed_switch(FtraceLine *line, Tracepoint *point)
{
	const char *middle = strstr(line->fields, " prev_prio=");
	const char *state = middle ? strstr(middle, " prev_state=") : NULL;
	const char *digits = state ? read_id_before(line->fields, middle, &line->tid) : NULL;
	const char *name = line->fields + strlen("prev_comm=");
	if (!digits || digits - name < (ptrdiff_t)strlen(" prev_pid=") ||
	    !read_keyed_task(state, "next_comm", "next_pid", &point->name, &point->tid))
		return NULL;
	line->task_name = cursor_over(name, digits - name - strlen(" prev_pid="));
	return state + strlen(" prev_state=");
}

static const char *read_short_switch(FtraceLine *line, Tracepoint *point)
{
	const char *arrow = " ==> ";
	for (const char *at = line->fields; (at = strstr(at, arrow)) && at - line->fields < MAX_TASK_COLUMNS; at++) {
		const char *state = read_short_task(line->fields, at, &line->task_name, &line->tid);
		if (state && read_short_task(at + strlen(arrow), strchr(at, 0), &point->name, &point->tid))
			return state;
	}
	return NULL;
}

bool ftrace_line_decode(FtraceLine *line, Tracepoint *point)
{
	*point = (Tracepoint){ .kind = tracepoint_kind(line->event) };
	if (point->kind == TRACEPOINT_SWITCH) {
		const char *state = g_str_has_prefix(line->fields, "prev_comm=") ? read_keyed_switch(line, point)
		                                                                 : read_short_switch(line, point);
		if (state && !read_number(state, &point->number))
			point->number = tracepoint_state_number(state);
		return state != NULL;
	}

	const TracepointType *type = &tracepoint_types[point->kind];
	if (type->number_field) {
		const char *value = find_value(line->fields, type->number_field);
		if (!value || !read_number(value, &point->number))
			return false;
	}
	if (!type->tid_field) {
		point->name = cursor_over(line->fields, strlen(line->fields));
		return true;
	}
	return read_keyed_task(line->fields, type->name_field, type->tid_field, &point->name, &point->tid) ||
	       read_short_task(line->fields, strchr(line->fields, 0), &point->name, &point->tid);
}
