#include "view/text/readiness.h"

#include "record/readiness.h"
#include "view/json/json.h"
#include "view/text/screen.h"

void readiness_print(const GArray *abilities, FILE *out)
{
	Screen screen = screen_for(out);
	for (guint i = 0; i < abilities->len; i++) {
		const Ability *ability = &g_array_index(abilities, Ability, i);
		g_autofree char *lead =
			g_strdup_printf("%s%-3s%s  %-26s ", ability->works ? screen.accent : screen.warning,
		                        ability->works ? "yes" : "no", screen.plain, ability->title);
		screen_paragraph(&screen, lead, "%s", ability->detail);
		g_auto(GStrv) lines = g_strsplit(ability->fix ? ability->fix : "", "\n", -1);
		for (char **line = lines; *line; line++)
			fprintf(out, "       %s\n", *line);
	}
}

void readiness_print_json(const GArray *abilities, FILE *out)
{
	json_t *list = json_array();
	for (guint i = 0; i < abilities->len; i++) {
		const Ability *ability = &g_array_index(abilities, Ability, i);
		json_array_append_new(list, json_pack("{s:s, s:b, s:s, s:s?}", "name", ability->key, "works",
		                                      ability->works, "detail", ability->detail, "fix", ability->fix));
	}
	json_print_answer(out, json_pack("{s:o}", "abilities", list));
}
