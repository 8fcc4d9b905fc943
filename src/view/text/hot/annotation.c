#include "timeline/places.h"
#include "view/text/hot/hot.h"
#include "view/words/hot.h"

#include <inttypes.h>

enum {
	LINE_SURROUNDINGS = 3,
	/* In a long piece of code, only the surroundings of sampled instructions are shown. */
	MAX_WHOLE_PIECE = 150,
	INSTRUCTION_SURROUNDINGS = 4,
	NOTABLE_FRACTION = 500,
	MAX_PIECES = 8,
};

typedef struct {
	const Screen *screen;
	const HotProfile *profile;
	const Annotation *annotation;
	SourceText *source;
	GString *marks;
} Page;

static ShortText share_or_blank(const Page *page, int64_t amount)
{
	return amount ? format_share((double)amount, (double)page->profile->total) : (ShortText){ "" };
}

static void print_figures(Page *page, const HotFigures *figures)
{
	const Screen *screen = page->screen;
	bool stands_out = figures->self * 10 >= page->annotation->figures.self;
	g_string_append_c(page->marks, hot_mark(figures));
	fprintf(screen->out, "%s%9s%s%c %6s  ", stands_out ? screen->warning : "",
	        share_or_blank(page, figures->self).text, screen->plain, hot_mark(figures),
	        share_or_blank(page, figures->raw).text);
}

static bool is_notable(const Page *page, const HotFigures *figures)
{
	return MAX(figures->self, figures->raw) > page->annotation->figures.self / NOTABLE_FRACTION;
}

static void print_gap(const Page *page)
{
	fprintf(page->screen->out, "%19s%s...%s\n", "", page->screen->dim, page->screen->plain);
}

static void print_source_line(Page *page, const char *file, uint64_t number, const HotFigures *figures)
{
	g_autofree char *text = source_text_line(page->source, file, number);
	if (!text && !figures->self && !figures->raw)
		return;
	print_figures(page, figures);
	fprintf(page->screen->out, "%s%6" PRIu64 "%s%s%s\n", page->screen->dim, number, page->screen->plain,
	        text && *text ? "  " : "", text ?: "");
}

static void print_file(Page *page, const AnnotatedLine *lines, const AnnotatedLine *end)
{
	const AnnotatedLine *figured = lines;
	const char *problem = source_text_problem(page->source, lines->file);
	g_autofree char *first_line = source_text_line(page->source, lines->file, 1);
	uint64_t next = 0;
	for (const AnnotatedLine *line = lines; line < end; line++) {
		if (!is_notable(page, &line->figures))
			continue;
		uint64_t from = line->line - MIN(line->line - 1, LINE_SURROUNDINGS);
		if (!next) {
			screen_heading(page->screen, "%9s  %6s  %s", "corrected", "raw", lines->file);
			if (problem)
				fprintf(page->screen->out, "%19s(%s%s)\n", "",
				        first_line ? "" : "no source text: ", problem);
		} else if (from > next && first_line) {
			print_gap(page);
		}
		for (next = MAX(next, from); next <= (uint64_t)line->line + LINE_SURROUNDINGS; next++) {
			while (figured + 1 < end && figured->line < next)
				figured++;
			print_source_line(page, lines->file, next,
			                  figured->line == next ? &figured->figures : &(HotFigures){ 0 });
		}
	}
}

static void print_source(Page *page)
{
	const GArray *lines = page->annotation->lines;
	const GArray *pieces = page->annotation->pieces;
	if (!lines->len && pieces->len) {
		g_autofree char *why =
			hot_why_no_lines(page->profile->timeline, g_array_index(pieces, AnnotatedPiece, 0).module,
		                         page->annotation->function);
		screen_paragraph(page->screen, "", "There is no source to show. %s", why);
	}
	for (guint first = 0, end = 0; first < lines->len; first = end) {
		const AnnotatedLine *line = &g_array_index(lines, AnnotatedLine, first);
		while (end < lines->len && g_array_index(lines, AnnotatedLine, end).file == line->file)
			end++;
		print_file(page, line, line + (end - first));
	}
}

static void print_instruction(Page *page, const AnnotatedInstruction *at, const Location *previous)
{
	const Screen *screen = page->screen;
	const Location *location = at->location;
	g_autoptr(GString) remark = g_string_new(NULL);
	bool moved = !previous || previous->line != location->line || previous->function != location->function;
	if (moved && location->line)
		g_string_append_printf(remark, "  %s:%u", place_file_name(location->file), location->line);
	if (moved && location->function != page->annotation->function)
		g_string_append_printf(remark, " %s", location->function);
	if (at->has_counts)
		g_string_append_printf(remark, "  taken %s, not taken %s", format_count(at->taken).text,
		                       format_count(at->not_taken).text);

	print_figures(page, &at->figures);
	fprintf(screen->out, "%s%c%8" PRIx64 "  %-*s%s%s%s\n", at->belongs ? "" : screen->dim,
	        at->starts_block ? '>' : ' ', at->address, remark->len ? 32 : 0, at->text, screen->dim, remark->str,
	        screen->plain);
}

static bool is_shown(const Page *page, const GArray *instructions, guint index)
{
	guint end = MIN(index + 1 + INSTRUCTION_SURROUNDINGS, instructions->len);
	for (guint i = index - MIN(index, INSTRUCTION_SURROUNDINGS); i < end; i++) {
		const AnnotatedInstruction *near = &g_array_index(instructions, AnnotatedInstruction, i);
		if (near->belongs && is_notable(page, &near->figures))
			return true;
	}
	return instructions->len <= MAX_WHOLE_PIECE;
}

static void print_piece(Page *page, const AnnotatedPiece *piece)
{
	bool is_inlined = piece->function != page->annotation->function;
	screen_heading(page->screen, "%9s  %6s  %s%s [%s]", "corrected", "raw", is_inlined ? "inlined in " : "",
	               piece->function, piece->module->name);
	if (!piece->has_code)
		fprintf(page->screen->out, "%19s(no disassembly: the trace has no code for it that decodes)\n", "");
	const AnnotatedInstruction *previous = NULL;
	for (guint i = 0; i < piece->instructions->len; i++) {
		const AnnotatedInstruction *at = &g_array_index(piece->instructions, AnnotatedInstruction, i);
		if (!is_shown(page, piece->instructions, i))
			continue;
		if (previous && (previous != at - 1 || at->follows_gap))
			print_gap(page);
		print_instruction(page, at, previous ? previous->location : NULL);
		previous = at;
	}
}

void hot_print_annotation(const Screen *screen, const HotProfile *profile, const Annotation *annotation,
                          SourceText *source)
{
	g_autoptr(GString) marks = g_string_new(NULL);
	Page page = { screen, profile, annotation, source, marks };
	const HotFigures *figures = &annotation->figures;
	double total = (double)profile->total;
	screen_paragraph(
		screen, "",
		"%s%s%s, with what is inlined into it, has %s of %s%s%s: %s (95%% interval %s to %s, raw %s).",
		screen->bold, annotation->function, screen->plain, hot_format_amount(profile, figures->self).text,
		hot_format_amount(profile, profile->total).text, profile->event ? " " : "", profile->event ?: "",
		format_share((double)figures->self, total).text, format_share((double)figures->low, total).text,
		format_share((double)figures->high, total).text, format_share((double)figures->raw, total).text);
	print_source(&page);
	guint shown = 0;
	for (; shown < MIN(annotation->pieces->len, MAX_PIECES); shown++) {
		const AnnotatedPiece *piece = &g_array_index(annotation->pieces, AnnotatedPiece, shown);
		if (shown && !is_notable(&page, &piece->figures))
			break;
		print_piece(&page, piece);
	}
	fputc('\n', screen->out);
	if (shown < annotation->pieces->len)
		screen_paragraph(screen, "", "Other copies or parts of it with fewer samples: %u. --json lists them.",
		                 annotation->pieces->len - shown);
	hot_print_legend(screen, marks->str);
	screen_paragraph(screen, "", "Shares are of the whole profile. > starts a basic block.");
}
