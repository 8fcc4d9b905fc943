#include "export/labels.h"

#include "base/text.h"

#define PROPERTY_PREFIX "label."

static void set_label(json_t *labels, const char *prefix, const char *key, const char *value)
{
	g_autofree char *name = g_strconcat(prefix, key, NULL);
	json_object_set_new(labels, name, json_string(value));
}

json_t *labels_collect(const Trace *trace, const ExportOptions *options, const char *prefix)
{
	json_t *labels = json_object();
	g_autoptr(GPtrArray) keys = trace_property_keys(trace, PROPERTY_PREFIX);
	for (guint i = 0; i < keys->len; i++) {
		const char *key = keys->pdata[i];
		set_label(labels, prefix, key + strlen(PROPERTY_PREFIX), trace_property(trace, key));
	}
	for (const char *const *given = options->labels; given && *given; given++) {
		g_autofree char *clean = text_clean(*given, -1);
		g_auto(GStrv) parts = g_strsplit(clean, "=", 2);
		set_label(labels, prefix, parts[0], parts[1]);
	}
	return labels;
}
