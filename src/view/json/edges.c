#include "view/text/edges.h"

static json_t *json_site(const CodeSite *site)
{
	return json_pack("{s:s, s:s, s:I, s:s, s:I}", "function", site->function, "file", site->file, "line",
	                 (json_int_t)site->line, "module", site->module->name, "address", (json_int_t)site->address);
}

static json_t *with(json_t *object, const char *key, uint64_t value)
{
	return json_set_integer(object, key, (int64_t)MIN(value, INT64_MAX));
}

static json_t *json_branch(const void *data)
{
	const BranchRow *row = data;
	return with(with(with(json_site(&row->site), "taken", row->taken), "not_taken", row->not_taken), "observed",
	            row->observed);
}

static json_t *json_loop(const void *data)
{
	const LoopRow *row = data;
	json_t *loop = with(with(json_site(&row->site), "iterations", row->iterations), "entries", row->entries);
	json_object_set_new(loop, "trips", row->trips ? json_real(row->trips) : json_null());
	return with(loop, "observed_entries", row->observed_entries);
}

static json_t *json_call(const void *data)
{
	const TransferRow *row = data;
	json_t *call = json_site(&row->site);
	json_object_del(call, "function");
	json_object_update_new(call, json_pack("{s:s, s:s, s:b, s:b}", "caller", row->site.function, "callee",
	                                       row->target.real_function, "indirect", row->is_indirect, "tail",
	                                       row->is_jump));
	return with(with(call, "count", row->count), "observed", row->observed);
}

static json_t *json_target(const void *data)
{
	const TransferRow *row = data;
	json_t *target = json_site(&row->target);
	if (!row->is_jump)
		json_object_set_new(target, "function", json_string(row->target.real_function));
	return with(with(target, "count", row->count), "observed", row->observed);
}

static json_t *json_rows(const GArray *rows, json_t *(*convert)(const void *row))
{
	json_t *array = json_array();
	for (size_t i = 0; i < rows->len; i++)
		json_array_append_new(array, convert(rows->data + i * g_array_get_element_size((GArray *)rows)));
	return array;
}

static json_t *json_indirect(const void *data)
{
	const IndirectRow *row = data;
	json_t *site = with(json_site(&row->site), "count", row->count);
	json_object_set_new(site, "kind", json_string(row->is_jump ? "jump" : "call"));
	json_object_set_new(site, "targets", json_rows(row->targets, json_target));
	return site;
}

static json_t *json_block(const void *data)
{
	const BlockRow *row = data;
	return with(with(json_site(&row->site), "size", row->size), "count", row->count);
}

static json_t *json_coverage(const BurstTotals *totals)
{
	json_t *coverage = with(with(json_object(), "cpu_ns", totals->cpu_ns), "covered_ns", totals->covered_ns);
	with(with(coverage, "kernel_ns", totals->kernel_ns), "untranslatable_ns", totals->untranslatable_ns);
	with(with(coverage, "unready_ns", totals->unready_ns), "cold_ns", totals->cold_ns);
	json_object_set_new(coverage, "too_cold", json_boolean(burst_totals_are_cold(totals)));
	json_object_set_new(coverage, "too_low", json_boolean(burst_totals_are_thin(totals)));
	return with(with(coverage, "refused_ns", totals->refused_ns), "translated_ns", totals->translated_ns);
}

json_t *edges_json(const EdgeReport *report)
{
	return json_pack("{s:I, s:o, s:o, s:o, s:o, s:o, s:o}", "bursts",
	                 (json_int_t)(report->has_totals ? report->batch_count : 0), "coverage",
	                 report->has_totals ? json_coverage(&report->totals) : json_null(), "branches",
	                 json_rows(report->branches, json_branch), "loops", json_rows(report->loops, json_loop),
	                 "calls", json_rows(report->calls, json_call), "indirect",
	                 json_rows(report->indirect, json_indirect), "blocks", json_rows(report->blocks, json_block));
}
