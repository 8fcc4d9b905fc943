/* The source view's data: the hottest functions line by line, and the most frequent branches. */
#include "analysis/edges/edges.h"
#include "view/html/sections.h"
#include "view/text/edges.h"
#include "view/words/hot.h"

enum {
	MAX_FUNCTIONS = 40,
	MAX_BRANCHES = 100,
	MAX_INSTRUCTIONS = 3000, /* Of one function. */
	MAX_LINES = 2000,        /* Likewise. */
	CONTEXT_LINES = 3,
};

static const double LEAST_SHARE = 0.002;

typedef struct {
	const HotProfile *profile;
	const Report *report;
	json_t *annotations; /* By name. */
} Annotator;

/* A trace can name any file as its source, and pages get passed on, so only what looks like code is copied. */
static bool is_source_file(const char *path)
{
	return g_regex_match_simple("\\.(c|cc|cpp|cxx|c\\+\\+|h|hh|hpp|hxx|inc|inl|ipp|tcc|cu|rs|go|zig|d|swift|m|mm|s|"
	                            "asm|f|f90|adb|ml|hs|nim|y|l|py|java|kt|scala)$|/include/c\\+\\+/[\\w/]+$",
	                            path, G_REGEX_CASELESS, 0);
}

char *html_source_line(const Report *report, const char *file, uint32_t line)
{
	return is_source_file(file) ? source_text_line(report->source, file, line) : NULL;
}

static json_t *figures_json(const HotFigures *figures)
{
	char mark = hot_mark(figures);
	return json_pack("{sI sI sI sI ss#}", "raw_ns", figures->raw, "self_ns", figures->self, "low_ns", figures->low,
	                 "high_ns", figures->high, "mark", &mark, mark != ' ');
}

static void add_line(const Annotator *annotator, json_t *lines, const char *file, uint32_t line,
                     const HotFigures *figures)
{
	char *text = html_source_line(annotator->report, file, line);
	if (!text && !figures)
		return;
	json_t *object = figures_json(figures ?: &(HotFigures){ 0 });
	json_object_update_new(
		object, json_pack("{ss sI so}", "file", file, "line", (json_int_t)line, "text", json_take_text(text)));
	json_array_append_new(lines, object);
}

/* The lines with code, and a few around each. */
static json_t *lines_json(const Annotator *annotator, const GArray *annotated)
{
	json_t *lines = json_array();
	const AnnotatedLine *first = (const AnnotatedLine *)annotated->data;
	uint64_t next = 0;
	for (guint i = 0; i < annotated->len; i++) {
		const AnnotatedLine *at = first + i;
		if (json_array_size(lines) >= MAX_LINES && !at->figures.self && !at->figures.raw)
			continue;
		bool has_next = i + 1 < annotated->len && g_str_equal(at[1].file, at->file);
		next = MAX(i && g_str_equal(at[-1].file, at->file) ? next : 0, at->line - MIN(at->line, CONTEXT_LINES));
		uint64_t end = MIN((uint64_t)at->line + 1 + (has_next ? CONTEXT_LINES : 1),
		                   has_next ? at[1].line : UINT32_MAX);
		for (; next < end; next++)
			add_line(annotator, lines, at->file, next, next == at->line ? &at->figures : NULL);
	}
	return lines;
}

/* Of a very long function, only the instructions with time or counts are listed. */
static json_t *instructions_json(const Annotation *annotation)
{
	json_t *list = json_array();
	for (guint i = 0; i < annotation->pieces->len; i++) {
		const GArray *instructions = g_array_index(annotation->pieces, AnnotatedPiece, i).instructions;
		bool all_fit = json_array_size(list) + instructions->len <= MAX_INSTRUCTIONS, skipped = true;
		for (guint j = 0; j < instructions->len && json_array_size(list) < MAX_INSTRUCTIONS; j++) {
			const AnnotatedInstruction *at = &g_array_index(instructions, AnnotatedInstruction, j);
			if (!all_fit && !at->figures.self && !at->figures.raw && !at->has_counts) {
				skipped = true;
				continue;
			}
			json_t *object = json_add_location(figures_json(&at->figures), at->location);
			json_object_update_new(
				object,
				json_pack("{so ss sb sb sI sI}", "address",
			                  json_take_text(g_strdup_printf("%" G_GINT64_MODIFIER "x", at->address)),
			                  "text", at->text, "belongs", at->belongs, "follows_gap",
			                  skipped || at->follows_gap, "taken", at->taken, "not_taken", at->not_taken));
			json_array_append_new(list, object);
			skipped = false;
		}
	}
	return list;
}

static char *describe_problem(const Report *report, const Annotation *annotation, const Module *module)
{
	const char *file = annotation->lines->len ? g_array_index(annotation->lines, AnnotatedLine, 0).file : "";
	if (!*file)
		return hot_why_no_lines(report->timeline, module, annotation->function);
	const char *problem = is_source_file(file) ? source_text_problem(report->source, file)
	                                           : "the file's name is not that of source code";
	return problem ? g_strdup_printf("The source is missing or in doubt: %s.", problem) : NULL;
}

static void annotate(const Annotator *annotator, const char *function, const Module *module)
{
	if (json_object_get(annotator->annotations, function) ||
	    json_object_size(annotator->annotations) >= 2 * (size_t)MAX_FUNCTIONS)
		return;
	g_autoptr(Annotation) annotation = annotation_new(annotator->profile, function, NULL);
	if (!annotation)
		return;
	json_object_set_new(annotator->annotations, function,
	                    json_pack("{so so so}", "problem",
	                              json_take_text(describe_problem(annotator->report, annotation, module)), "lines",
	                              lines_json(annotator, annotation->lines), "instructions",
	                              instructions_json(annotation)));
}

static json_t *functions_json(const Annotator *annotator)
{
	const HotProfile *profile = annotator->profile;
	json_t *functions = json_array();
	guint count = profile->samples ? profile->functions->len : 0;
	for (guint i = 0; i < count && json_array_size(functions) < MAX_FUNCTIONS; i++) {
		const HotRow *row = &g_array_index(profile->functions, HotRow, i);
		if ((double)MAX(row->figures.self, row->figures.raw) < LEAST_SHARE * (double)profile->total)
			continue;
		json_t *object = json_add_location(figures_json(&row->figures), row->location);
		json_object_set_new(object, "module", json_string(row->module->name));
		json_array_append_new(functions, object);
		annotate(annotator, row->location->function, row->module);
	}
	return functions;
}

static json_t *branches_json(const Annotator *annotator, const EdgeReport *report)
{
	json_t *branches = json_array();
	for (guint i = 0; report && i < MIN(report->branches->len, MAX_BRANCHES); i++) {
		const BranchRow *row = &g_array_index(report->branches, BranchRow, i);
		json_array_append_new(branches, json_pack("{ss ss sI sI sI}", "function", row->site.function, "file",
		                                          row->site.file, "line", (json_int_t)row->site.line, "taken",
		                                          row->taken, "not_taken", row->not_taken));
		annotate(annotator, row->site.function, row->site.module);
	}
	return branches;
}

json_t *html_put_source(Report *report)
{
	Page *page = report->page;
	const Timeline *timeline = report->timeline;
	g_autoptr(HotProfile) profile = hot_profile_new(timeline, NULL, NULL);
	g_autoptr(EdgeReport) edges = edge_report_new(timeline, NULL, NULL);
	Annotator annotator = { profile, report, json_object() };
	page_put(page, "total_ns", json_integer(profile->total));
	page_put(page, "function_count", json_integer(profile->functions->len));
	page_put(page, "functions", functions_json(&annotator));
	page_put(page, "branches", branches_json(&annotator, edges));
	page_put(page, "branch_basis", json_take_text(edges ? edges_headline(edges) : NULL));
	page_put(page, "branch_doubt", json_take_text(edges_doubt_coverage(timeline->trace)));

	json_t *names = json_array(), *annotations = json_array();
	for (void *at = json_object_iter(annotator.annotations); at;
	     at = json_object_iter_next(annotator.annotations, at)) {
		json_array_append_new(names, json_string(json_object_iter_key(at)));
		json_array_append(annotations, json_object_iter_value(at));
	}
	json_decref(annotator.annotations);
	page_put(page, "annotations", annotations);
	page_end_section(page, "source");
	return names;
}
