#include "view/html/report.h"

#include "view/html/sections.h"
#include "view/json/bottlenecks.h"
#include "view/json/summary.h"

enum {
	MAX_ROWS = 500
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

/* Returns how many rows the list had. */
static size_t keep_first_rows(json_t *object, const char *key)
{
	json_t *rows = json_object_get(object, key);
	size_t count = json_array_size(rows);
	for (size_t i = count; i > MAX_ROWS; i--)
		json_array_remove(rows, i - 1);
	return count;
}

static void put_criticality(Page *page, const Bottlenecks *bottlenecks)
{
	g_autoptr(json_t) answer = bottlenecks_json(bottlenecks);
	page_put(page, "thread_count", json_integer((json_int_t)keep_first_rows(answer, "threads")));
	page_put(page, "finding_count", json_integer((json_int_t)keep_first_rows(answer, "findings")));
	static const char *const keys[] = { "threads", "findings", "parallelism", "threshold", "idle_ns" };
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		page_put(page, keys[i], json_incref(json_object_get(answer, keys[i])));
	page_end_section(page, "criticality");
}

static void put_overview(Page *page, const Summary *summary, json_t *annotated)
{
	const Timeline *timeline = summary->timeline;
	json_t *answer = summary_json(summary);
	keep_first_rows(answer, "stuck");
	g_autoptr(GPtrArray) limitations = trust_limitations(timeline);
	page_put(page, "summary", answer);
	page_put(page, "arguments", json_string(summary->arguments));
	page_put(page, "version", json_string(WHYSLOW_VERSION));
	page_put(page, "start_ns", json_integer(timeline->start_ns));
	page_put(page, "end_ns", json_integer(timeline->end_ns));
	page_put(page, "events", json_integer((json_int_t)timeline->event_count));
	page_put(page, "has_schedule", json_boolean(timeline->has_schedule));
	page_put(page, "has_wakers", json_boolean(timeline->has_wakers));
	page_put(page, "has_stacks", json_boolean(timeline->has_stacks));
	page_put(page, "limitations", json_texts(limitations));
	page_put(page, "annotated", annotated);
	page_end_section(page, "overview");
}

bool html_write_report(const Summary *summary, FILE *out, GError **error)
{
	const Timeline *timeline = summary->timeline;
	write_head(out);
	Page *page = page_new(timeline->contexts, out);
	put_overview(page, summary, html_put_source(page, timeline));
	put_criticality(page, summary->bottlenecks);

	/* The timeline comes last, since it suffers least if the page runs out of room for stacks. */
	html_put_flame(page, timeline);
	html_put_latency(page, timeline);
	g_autoptr(Executions) executions = executions_by_default(timeline);
	g_autoptr(GArray) listed = html_put_executions(page, executions);
	html_put_timeline(page, executions, listed);
	if (!page_finish(page, error))
		return false;
	fprintf(out, "<script type=\"module\">%s</script>\n</body>\n</html>\n", (const char *)html_script);
	return true;
}
