#include "view/text/hot/hot.h"
#include "view/words/hot.h"

/* Amounts are NAME_ns for time, and NAME_count for a counter. */
static void set_amount(json_t *object, const HotProfile *profile, const char *name, int64_t amount)
{
	char key[32];
	g_snprintf(key, sizeof key, "%s_%s", name, profile->event ? "count" : "ns");
	json_object_set_new(object, key, json_integer(amount));
}

static json_t *add_figures(json_t *object, const HotProfile *profile, const HotFigures *figures)
{
	set_amount(object, profile, "raw", figures->raw);
	set_amount(object, profile, "self", figures->self);
	set_amount(object, profile, "low", figures->low);
	set_amount(object, profile, "high", figures->high);
	set_amount(object, profile, "estimated", figures->estimated);
	set_amount(object, profile, "uncorrected", figures->uncorrected);
	return object;
}

static json_t *row_json(const HotProfile *profile, const GArray *table, const HotRow *row)
{
	json_t *object = json_add_location(json_object(), row->location);
	json_object_set_new(object, "module", json_string(row->module->name));
	json_object_set_new(object, "inlined_in", row->host ? json_string(row->host->function) : json_null());
	add_figures(object, profile, &row->figures);
	if (row->caller) {
		json_t *caller = json_add_location(json_object(), row->caller);
		set_amount(caller, profile, "self", row->from_caller);
		json_object_set_new(object, "caller", caller);
	}
	if (table == profile->instructions) {
		json_object_set_new(object, "address", json_integer((json_int_t)row->address));
		json_object_set_new(object, "text",
		                    json_take_text(row->instruction
		                                           ? code_map_disassemble(profile->code, row->instruction)
		                                           : NULL));
	}
	return object;
}

static json_t *table_json(const HotProfile *profile, const GArray *table)
{
	json_t *rows = json_array();
	for (guint i = 0; i < table->len; i++)
		json_array_append_new(rows, row_json(profile, table, &g_array_index(table, HotRow, i)));
	return rows;
}

static json_t *loops_json(const HotProfile *profile)
{
	json_t *loops = json_array();
	for (guint i = 0; i < profile->loops->len; i++) {
		const CountedLoop *loop = &g_array_index(profile->loops, CountedLoop, i);
		json_t *object =
			json_pack("{ss sI ss sI}", "module", loop->module->name, "address", (json_int_t)loop->address,
		                  "verdict", hot_verdict_term(loop->verdict).key, "samples", (json_int_t)loop->samples);
		if (loop->path_count)
			json_object_update_new(object,
			                       json_pack("{si sf sf}", "paths", (int)loop->path_count, "residual",
			                                 loop->fit.residual, "sensitivity", loop->fit.sensitivity));
		json_array_append_new(loops, json_add_location(object, loop->location));
	}
	return loops;
}

json_t *hot_json(const HotProfile *profile)
{
	json_t *events = json_array(), *correction = json_object();
	g_autofree const char **names = tally_counter_names(profile->timeline->trace);
	for (const char **name = names; *name; name++)
		json_array_append_new(events, json_string(*name));
	for (SkidStatus status = 0; status < SKID_STATUS_COUNT; status++)
		set_amount(correction, profile, hot_status_term(status).key, profile->by_status[status]);

	json_t *answer = json_pack("{ss? so sI}", "event", profile->event, "events", events, "samples",
	                           (json_int_t)profile->samples);
	set_amount(answer, profile, "total", profile->total);
	json_object_set_new(answer, "correction", correction);
	json_object_set_new(answer, "functions", table_json(profile, profile->functions));
	json_object_set_new(answer, "lines", table_json(profile, profile->lines));
	json_object_set_new(answer, "instructions", table_json(profile, profile->instructions));
	if (profile->fit_state == HOT_FIT_TRIED) {
		json_object_set_new(answer, "skid_cycles", json_integer(profile->skid_cycles));
		json_object_set_new(answer, "loops", loops_json(profile));
	}
	return answer;
}

static json_t *piece_json(const HotProfile *profile, const AnnotatedPiece *piece)
{
	json_t *instructions = json_array();
	for (guint i = 0; i < piece->instructions->len; i++) {
		const AnnotatedInstruction *at = &g_array_index(piece->instructions, AnnotatedInstruction, i);
		json_t *object = json_pack("{sI ss? sb sb}", "address", (json_int_t)at->address, "text",
		                           piece->has_code ? at->text : NULL, "belongs", at->belongs, "starts_block",
		                           at->starts_block);
		add_figures(json_add_location(object, at->location), profile, &at->figures);
		if (at->has_counts)
			json_object_update_new(object, json_pack("{sI sI}", "taken", (json_int_t)at->taken, "not_taken",
			                                         (json_int_t)at->not_taken));
		json_array_append_new(instructions, object);
	}
	json_t *object = json_pack("{ss ss so}", "function", piece->function, "module", piece->module->name,
	                           "instructions", instructions);
	return add_figures(object, profile, &piece->figures);
}

json_t *hot_annotation_json(const HotProfile *profile, const Annotation *annotation, SourceText *source)
{
	json_t *lines = json_array(), *pieces = json_array();
	for (guint i = 0; i < annotation->lines->len; i++) {
		const AnnotatedLine *line = &g_array_index(annotation->lines, AnnotatedLine, i);
		json_t *object = json_pack("{ss sI so}", "file", line->file, "line", (json_int_t)line->line, "text",
		                           json_take_text(source_text_line(source, line->file, line->line)));
		json_array_append_new(lines, add_figures(object, profile, &line->figures));
	}
	for (guint i = 0; i < annotation->pieces->len; i++)
		json_array_append_new(pieces,
		                      piece_json(profile, &g_array_index(annotation->pieces, AnnotatedPiece, i)));
	json_t *object = json_pack("{ss so so}", "function", annotation->function, "lines", lines, "pieces", pieces);
	return add_figures(object, profile, &annotation->figures);
}
