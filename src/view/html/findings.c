/* The findings' data: where their links lead, and the evidence that is found there. */
#include "view/words/findings.h"
#include "base/units.h"
#include "findings/evidence.h"
#include "timeline/ownership.h"
#include "timeline/places.h"
#include "view/html/sections.h"

enum {
	MAX_STACKS = 10000, /* Of one finding. */
	MAX_ROWS = 10,
	MAX_MARKED_FINDINGS = 16,
};

/* The exhibits that agree in something. */
typedef struct {
	const Exhibit *first;
	double ns;
} Sum;

typedef struct {
	uint32_t number;
	const void *pointer;
} Key;

typedef Key KeyOf(const Trace *trace, const Exhibit *exhibit);

static Key context_key(G_GNUC_UNUSED const Trace *trace, const Exhibit *exhibit)
{
	return (Key){ exhibit->context, NULL };
}

static Key thread_key(G_GNUC_UNUSED const Trace *trace, const Exhibit *exhibit)
{
	return (Key){ 0, exhibit->thread };
}

static Key line_key(const Trace *trace, const Exhibit *exhibit)
{
	const Location *location = exhibit->spent_in ? stack_culprit(trace, exhibit->spent_in).location : NULL;
	return location && location->line ? (Key){ location->line, location->file } : (Key){ 0 };
}

static int by_time(const void *a, const void *b)
{
	const Sum *left = a, *right = b;
	return COMPARE(right->ns, left->ns) ?: COMPARE(left->first, right->first);
}

/* Sum, largest first. */
static GArray *sum_by(const Trace *trace, const GArray *exhibits, KeyOf *key_of)
{
	GArray *sums = g_array_new(FALSE, FALSE, sizeof(Sum));
	g_auto(IdTable) ids = { 0 };
	for (guint i = 0; i < exhibits->len; i++) {
		const Exhibit *exhibit = &g_array_index(exhibits, Exhibit, i);
		Key key = key_of(trace, exhibit);
		uint32_t id = id_table_intern(&ids, key.number, (uintptr_t)key.pointer, sums->len + 1);
		if (id > sums->len)
			g_array_append_val(sums, ((Sum){ exhibit, 0 }));
		g_array_index(sums, Sum, id - 1).ns += exhibit->ns;
	}
	g_array_sort(sums, by_time);
	return sums;
}

static void add_stacks(const Report *report, json_t *evidence, const GArray *exhibits)
{
	g_autoptr(GArray) sums = sum_by(report->timeline->trace, exhibits, context_key);
	json_t *stacks = json_array(), *times = json_array();
	double rest_ns = 0;
	for (guint i = 0; i < sums->len; i++) {
		const Sum *sum = &g_array_index(sums, Sum, i);
		rest_ns += sum->ns;
		if (i >= MAX_STACKS && i + 1 < sums->len)
			continue;
		ContextId context = i < MAX_STACKS ? sum->first->context
		                                   : context_append_label(report->timeline->contexts, CONTEXT_ROOT,
		                                                          "[small calls]");
		json_array_append_new(stacks, json_integer(page_stack(report->page, context)));
		json_array_append_new(times, json_real(rest_ns));
		rest_ns = 0;
	}
	json_object_set_new(evidence, "stacks", stacks);
	json_object_set_new(evidence, "ns", times);
}

static json_t *threads_json(const Report *report, const GArray *exhibits)
{
	g_autoptr(GArray) sums = sum_by(report->timeline->trace, exhibits, thread_key);
	json_t *rows = json_array();
	for (guint i = 0; i < MIN(sums->len, MAX_ROWS); i++) {
		const Sum *sum = &g_array_index(sums, Sum, i);
		json_array_append_new(rows, json_pack("{ss sf}", "name", sum->first->thread, "ns", sum->ns));
	}
	return rows;
}

static json_t *lines_json(const Report *report, const GArray *exhibits)
{
	const Trace *trace = report->timeline->trace;
	g_autoptr(GArray) sums = sum_by(trace, exhibits, line_key);
	json_t *rows = json_array();
	for (guint i = 0; i < sums->len && json_array_size(rows) < MAX_ROWS; i++) {
		const Sum *sum = &g_array_index(sums, Sum, i);
		if (!line_key(trace, sum->first).number)
			continue;
		const Location *location = stack_culprit(trace, sum->first->spent_in).location;
		json_t *row = json_pack("{sf so}", "ns", sum->ns, "text",
		                        json_take_text(html_source_line(report, location->file, location->line)));
		json_array_append_new(rows, json_add_location(row, location));
	}
	return rows;
}

static uint32_t mark_key(StackId stack, SpanState state)
{
	return stack << 2 | state;
}

static void add_marks(Report *report, const GArray *exhibits, uint32_t bit)
{
	for (guint i = 0; i < exhibits->len; i++) {
		const Exhibit *exhibit = &g_array_index(exhibits, Exhibit, i);
		SpanState state = exhibit->state == STATE_RUNNING     ? SPAN_RUNNING
		                  : exhibit->state <= STATE_THROTTLED ? SPAN_RUNNABLE
		                                                      : SPAN_BLOCKED;
		report->marked_stacks[exhibit->stack] = true;
		id_table_set(&report->marks, mark_key(exhibit->stack, state), (uintptr_t)exhibit->thread,
		             html_marks_of(report, exhibit->thread, exhibit->stack, state) | bit);
	}
}

uint32_t html_marks_of(const Report *report, const char *thread, StackId stack, SpanState state)
{
	return report->marked_stacks[stack] ? id_table_find(&report->marks, mark_key(stack, state), (uintptr_t)thread)
	                                    : 0;
}

void html_put_evidence(Report *report)
{
	const GArray *findings = report->summary->findings;
	json_t *list = json_array();
	for (guint i = 0; i < findings->len; i++) {
		g_autoptr(GArray) exhibits = finding_exhibits(report->summary, &g_array_index(findings, Finding, i));
		json_t *evidence = json_pack("{so so}", "threads", threads_json(report, exhibits), "lines",
		                             lines_json(report, exhibits));
		add_stacks(report, evidence, exhibits);
		json_array_append_new(list, evidence);
		if (i < MAX_MARKED_FINDINGS)
			add_marks(report, exhibits, 1U << i);
	}
	page_put(report->page, "findings", list);
	page_end_section(report->page, "evidence");
}

static json_t *cause_json(const Report *report, const Score *score)
{
	const Comparison *comparison = report->summary->comparison;
	g_autoptr(GPtrArray) told = html_told_themes(report, comparison);
	guint index = 0;
	g_ptr_array_find(told, score, &index);
	const Execution *example = comparison_example(comparison, score);
	return json_pack("{ss? ss? si si}", "fast", comparison->groups.fast.filter, "slow",
	                 comparison->groups.slow.filter, "index", (int)index, "example",
	                 example ? (int)example->id : 0);
}

static json_t *gain_json(const Timeline *timeline, const Finding *finding)
{
	const Gain *gain = &finding->gain;
	GString *text = g_string_new(NULL);
	say_gain(text, timeline, finding);
	return json_pack("{so sf sf}", "sentence", json_take_text(g_strstrip(g_string_free(text, FALSE))), "low_ns",
	                 gain->firm ? gain->ns : gain->low_ns, "high_ns", gain->firm ? gain->ns : gain->high_ns);
}

/* Counts from 1, as the page's links do. */
static int lock_number(const Summary *summary, const ContendedLock *lock)
{
	ptrdiff_t index = lock ? lock - (const ContendedLock *)summary->bottlenecks->locks->data : MAX_LOCKS;
	return index < MAX_LOCKS ? (int)index + 1 : 0;
}

json_t *html_findings(const Report *report)
{
	const Summary *summary = report->summary;
	json_t *list = json_array();
	for (guint i = 0; i < summary->findings->len; i++) {
		const Finding *finding = &g_array_index(summary->findings, Finding, i);
		const char *function = finding->location ? finding->location->function : "";
		const char *measure = finding->executions.causes              ? "execution"
		                      : finding->kind == FINDING_HELD_REPLIES ? "held"
		                      : finding->kind == FINDING_SPINNING     ? "cpu"
		                      : finding->kind == FINDING_VARIATION    ? "calls"
		                      : finding->kind == FINDING_HANG         ? "stuck"
		                                                              : "wall";
		json_array_append_new(
			list,
			json_pack("{so so ss ss sI ss sb si so? so?}", "sentence",
		                  json_take_text(finding_sentence(summary, finding)), "command",
		                  json_take_text(finding_command(summary, finding)), "function", function, "name",
		                  place_short_name(function), "figure_ns",
		                  page_time(finding_figure_ns(summary, finding)), "measure", measure, "on_timeline",
		                  i < MAX_MARKED_FINDINGS && report->findings_on_timeline >> i & 1, "lock",
		                  lock_number(summary, finding->lock), "cause",
		                  finding->executions.score ? cause_json(report, finding->executions.score) : NULL,
		                  "gain", finding->gain.known ? gain_json(report->timeline, finding) : NULL));
	}
	return list;
}
