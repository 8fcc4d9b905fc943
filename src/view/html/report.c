#include "view/html/report.h"

#include "view/html/sections.h"
#include "view/json/summary.h"
#include "view/words/bottlenecks.h"
#include "view/words/findings.h"
#include "view/words/requests.h"
#include "view/words/summary.h"

enum {
	MAX_STUCK = 500
};

/* From page/, by way of the embed script. */
extern const unsigned char html_style[], html_script[];

static char *policy_hash(const unsigned char *text)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	guint8 digest[32];
	gsize size = sizeof digest;
	g_checksum_update(checksum, text, -1);
	g_checksum_get_digest(checksum, digest, &size);
	return g_base64_encode(digest, size);
}

/* The policy lets the page run its own script and style, and neither fetch anything nor parse a string as markup. */
static void write_head(FILE *out)
{
	g_autofree char *script_hash = policy_hash(html_script), *style_hash = policy_hash(html_style);
	fprintf(out,
	        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
	        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; script-src 'sha256-%s'; "
	        "style-src 'sha256-%s'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'\">\n"
	        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	        "<meta name=\"generator\" content=\"whyslow " WHYSLOW_VERSION "\">\n"
	        "<title>whyslow</title>\n<style>%s</style>\n</head>\n<body>\n"
	        "<noscript>This report needs JavaScript. It uses no network.</noscript>\n",
	        script_hash, style_hash, (const char *)html_style);
}

static json_t *stuck_json(const Summary *summary)
{
	const Timeline *timeline = summary->timeline;
	json_t *rows = json_array();
	for (guint i = 0; summary->hang && i < MIN(summary->hang->stuck->len, MAX_STUCK); i++) {
		const StuckThreads *group = &g_array_index(summary->hang->stuck, StuckThreads, i);
		char *outline = stack_outline(timeline->contexts, timeline_context(timeline, group->span->stack));
		json_array_append_new(rows, json_pack("{so so}", "phrase",
		                                      json_take_text(stuck_threads_phrase(timeline, group)), "outline",
		                                      json_take_text(outline)));
	}
	return rows;
}

/* By topic. */
static json_t *limitations_json(const Trace *trace)
{
	g_autoptr(GPtrArray) keys = trace_property_keys(trace, PROPERTY_LIMITATION);
	json_t *rows = json_array();
	for (guint i = 0; i < keys->len; i++) {
		const char *key = keys->pdata[i];
		json_array_append_new(rows, json_pack("{ss ss}", "topic", key + strlen(PROPERTY_LIMITATION), "sentence",
		                                      trace_property(trace, key)));
	}
	return rows;
}

static void put_overview(const Report *report, json_t *annotated)
{
	Page *page = report->page;
	const Summary *summary = report->summary;
	const Timeline *timeline = summary->timeline;
	g_autoptr(GPtrArray) caveats = summary_caveats(summary);
	page_put(page, "headline", json_take_text(summary_headline(summary)));
	page_put(page, "service", json_take_text(service_headline(summary)));
	page_put(page, "verdict", json_take_text(summary_verdict(summary)));
	page_put(page, "findings", html_findings(report));
	page_put(page, "wall", summary_wall_json(summary->bottlenecks));
	page_put(page, "stuck", stuck_json(summary));
	page_put(page, "caveats", json_texts(caveats));
	page_put(page, "limitations", limitations_json(timeline->trace));
	page_put(page, "noun", json_string(executions_noun(summary->executions)));
	page_put(page, "arguments", json_string(summary->arguments));
	page_put(page, "version", json_string(WHYSLOW_VERSION));
	page_put(page, "start_ns", json_integer(timeline->start_ns));
	page_put(page, "end_ns", json_integer(timeline->end_ns));
	page_put(page, "events", json_integer((json_int_t)timeline->event_count));
	page_put(page, "is_narrowed",
	         json_boolean(timeline_duration_ns(timeline) < timeline->recorded_ns ||
	                      summary->trust.unselected_threads));
	page_put(page, "has_schedule", json_boolean(timeline->has_schedule));
	page_put(page, "has_wakers", json_boolean(timeline->has_wakers));
	page_put(page, "has_stacks", json_boolean(timeline->has_stacks));
	page_put(page, "annotated", annotated);
	page_end_section(page, "overview");
}

static void put_sections(Page *page, const Summary *summary)
{
	const Timeline *timeline = summary->timeline;
	g_autoptr(SourceText) source = source_text_new(trace_number(timeline->trace, PROPERTY_START_TIME));
	g_autoptr(GPtrArray) examples = g_ptr_array_new();
	g_autoptr(GArray) listed = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autofree uint8_t *lock_numbers = g_new0(uint8_t, timeline->locks->len);
	g_autofree bool *marked_stacks = g_new0(bool, timeline->trace->stacks->len);

	g_autoptr(GError) problem = NULL;
	const Comparison *own = summary->comparison;
	bool is_unaided = own && own->groups.split != SPLIT_BY_FILTERS;
	g_autoptr(Comparison) unaided = summary->trees && !is_unaided ? compare_new(summary->trees, summary->trees,
	                                                                            &(CompareOptions){ 0 }, &problem)
	                                                              : NULL;
	Report report = { page,
		          summary,
		          timeline,
		          source,
		          { is_unaided ? own : unaided, is_unaided ? NULL : own },
		          examples,
		          listed,
		          lock_numbers,
		          .marked_stacks = marked_stacks };

	/* The flame graph comes first, so that the numbers of its stacks, which links hold, depend on nothing else. */
	html_put_profile(&report);
	html_put_evidence(&report);
	html_put_criticality(&report);
	html_put_locks(&report);
	html_put_latency(&report);
	html_put_executions(&report, problem);
	/* The timeline suffers least if the page runs out of room for stacks. */
	html_put_timeline(&report);
	put_overview(&report, html_put_source(&report));
	id_table_clear(&report.marks);
}

bool html_write_report(const Summary *summary, FILE *out, GError **error)
{
	write_head(out);
	Page *page = page_new(summary->timeline->contexts, out);
	put_sections(page, summary);
	if (!page_finish(page, error))
		return false;
	fprintf(out, "<script type=\"module\">%s</script>\n</body>\n</html>\n", (const char *)html_script);
	return true;
}
