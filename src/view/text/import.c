#include "view/text/import.h"

#include "base/text.h"
#include "base/units.h"
#include "view/text/screen.h"

void import_print(const Import *import, const char *output, FILE *out)
{
	Screen screen = screen_for(out);
	for (guint i = 0; i < import->counts->len; i++) {
		const ImportCount *entry = &g_array_index(import->counts, ImportCount, i);
		g_autofree char *what = text_clean(entry->what, -1);
		fprintf(out, "%12s  %s\n", format_count(entry->count).text, what);
	}
	if (import->limitations->len)
		fputc('\n', out);
	for (guint i = 0; i < import->limitations->len; i++) {
		g_autofree char *sentence = text_clean(import->limitations->pdata[i], -1);
		screen_paragraph(&screen, "  - ", "%s", sentence);
	}
	g_autofree char *word = text_shell_word(output);
	fprintf(out, "\nWrote %s. Next: whyslow report %s\n", word, word);
}
