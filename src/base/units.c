#include "base/units.h"

#include "base/error.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

typedef struct {
	const char *name;
	int64_t ns;
} Unit;

/* For three digits. The limits are where rounding carries over. */
static int decimals_of(double value)
{
	return fabs(value) < 9.995 ? 2 : fabs(value) < 99.95 ? 1 : 0;
}

ShortText format_time(int64_t ns)
{
	static const Unit units[] = { { "s", NS_PER_S }, { "ms", NS_PER_MS }, { "us", NS_PER_US } };
	ShortText out;
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		double value = (double)ns / (double)units[i].ns;
		if (fabs(value) < 0.9995)
			continue;
		g_snprintf(out.text, sizeof out.text, "%.*f %s", decimals_of(value), value, units[i].name);
		return out;
	}
	g_snprintf(out.text, sizeof out.text, "%" PRId64 " ns", ns);
	return out;
}

ShortText format_count(uint64_t count)
{
	char digits[24];
	int length = g_snprintf(digits, sizeof digits, "%" PRIu64, count);
	ShortText out = { 0 };
	for (int from = 0, to = 0; from < length; from++) {
		if (from && (length - from) % 3 == 0)
			out.text[to++] = ',';
		out.text[to++] = digits[from];
	}
	return out;
}

ShortText format_estimate(double count)
{
	const char *prefix = " kMGTPE";
	for (; count >= 999.5 && prefix[1]; prefix++)
		count /= 1000;
	ShortText out;
	if (*prefix == ' ')
		g_snprintf(out.text, sizeof out.text, "%.3g", count);
	else
		g_snprintf(out.text, sizeof out.text, "%.*f %c", decimals_of(count), count, *prefix);
	return out;
}

ShortText format_share(double part, double whole)
{
	double percent = whole > 0 ? 100 * part / whole : 0;
	if (percent > 0 && percent < 0.1)
		return (ShortText){ "<0.1%" };
	ShortText out;
	g_snprintf(out.text, sizeof out.text, "%.*f%%", percent != 0 && fabs(percent) < 9.95 ? 1 : 0, percent);
	return out;
}

static int64_t unit_ns(const char *name)
{
	static const Unit units[] = {
		{ "ns", 1 },       { "us", NS_PER_US },    { "µs", NS_PER_US },      { "ms", NS_PER_MS },
		{ "s", NS_PER_S }, { "m", 60 * NS_PER_S }, { "min", 60 * NS_PER_S }, { "h", 3600 * NS_PER_S },
	};
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (g_str_equal(name, units[i].name))
			return units[i].ns;
	return 0;
}

bool parse_time(const char *text, int64_t bare_unit_ns, int64_t *ns, GError **error)
{
	char *rest = NULL;
	double value = g_ascii_strtod(text, &rest);
	bool has_number = rest != text;
	while (*rest == ' ')
		rest++;

	int64_t unit = *rest ? unit_ns(rest) : bare_unit_ns;
	if (!has_number || !(value >= 0) || (!unit && (*rest || value != 0)))
		return fail_usage(error, "'%s' is not a time; write it like 500us, 20ms or 2s", text);
	if (value * (double)unit > 0x1p62)
		return fail_usage(error, "the time '%s' is too long", text);
	*ns = llround(value * (double)unit);
	return true;
}
