#include "view/html/strip.h"

enum {
	FINEST_RESOLUTION_NS = 1000
};

Strip strip_new(uint32_t limit)
{
	return (Strip){ g_array_new(FALSE, FALSE, sizeof(Piece)), limit, 0 };
}

void strip_clear(Strip *strip)
{
	g_array_unref(strip->pieces);
}

static bool absorb(Piece *last, const Piece *next, int64_t resolution_ns)
{
	if (last->row != next->row || last->pinned || next->pinned ||
	    MAX(last->duration_ns, next->duration_ns) >= resolution_ns)
		return false;
	last->duration_ns += next->duration_ns;
	last->running_ns += next->running_ns;
	last->runnable_ns += next->runnable_ns;
	last->marks |= next->marks;
	last->merged = true;
	if (next->longest_ns > last->longest_ns) {
		last->longest_ns = next->longest_ns;
		last->what = next->what;
	}
	return true;
}

static void coarsen(Strip *strip)
{
	strip->resolution_ns = MAX(2 * strip->resolution_ns, FINEST_RESOLUTION_NS);
	guint last = 0;
	for (guint i = 1; i < strip->pieces->len; i++)
		if (!absorb(strip_at(strip, last), strip_at(strip, i), strip->resolution_ns))
			*strip_at(strip, ++last) = *strip_at(strip, i);
	g_array_set_size(strip->pieces, last + 1);
}

void strip_add(Strip *strip, Piece piece)
{
	GArray *pieces = strip->pieces;
	piece.longest_ns = piece.duration_ns;
	if (!pieces->len || !absorb(strip_at(strip, pieces->len - 1), &piece, strip->resolution_ns))
		g_array_append_val(pieces, piece);
	while (pieces->len > strip->limit && strip->resolution_ns <= INT64_MAX / 2)
		coarsen(strip);
}
