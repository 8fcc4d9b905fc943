#include "os/network.h"

#include <glib.h>

/* The file has pairs of lines: names, and then their values. The first pair is TCP's. */
uint64_t network_listen_overflows(int32_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/net/netstat", pid), *text = NULL;
	if (!g_file_get_contents(path, &text, NULL, NULL))
		return 0;
	g_auto(GStrv) lines = g_strsplit(text, "\n", 3);
	if (g_strv_length(lines) < 2)
		return 0;
	g_auto(GStrv) names = g_strsplit(lines[0], " ", -1), values = g_strsplit(lines[1], " ", -1);
	for (size_t i = 0; names[i] && values[i]; i++)
		if (g_str_equal(names[i], "ListenOverflows"))
			return g_ascii_strtoull(values[i], NULL, 10);
	return 0;
}
