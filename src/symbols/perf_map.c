#include "symbols/perf_map.h"

#include "base/units.h"
#include "symbols/ranges.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	MAX_LINE_LENGTH = 1 << 16,
	MAX_FILE_SIZE = 1 << 30,
};

/* The part of an entry that no newer entry has covered. */
typedef struct {
	Range visible;
	Range entry;
	const char *name;
	uint32_t replaced_at; /* The refresh at which it took the place of another function, or 0. */
} Piece;

struct PerfMap {
	int fd;
	uint64_t read_size;
	uint32_t refresh_count;
	bool in_long_line;
	GTree *pieces; /* Disjoint, by address. */
	GStringChunk *names;
};

static int compare_pieces(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
	return COMPARE(((const Piece *)a)->visible.start, ((const Piece *)b)->visible.start);
}

static int locate_overlap(const void *key, const void *data)
{
	const Range *visible = &((const Piece *)key)->visible, *wanted = data;
	return (wanted->start >= visible->end) - (wanted->end <= visible->start);
}

PerfMap *perf_map_new(int fd)
{
	PerfMap *map = g_new0(PerfMap, 1);
	map->fd = fd;
	map->pieces = g_tree_new_full(compare_pieces, NULL, g_free, NULL);
	map->names = g_string_chunk_new(1 << 14);
	return map;
}

void perf_map_free(PerfMap *map)
{
	if (!map)
		return;
	close(map->fd);
	g_tree_unref(map->pieces);
	g_string_chunk_free(map->names);
	g_free(map);
}

static void add_piece(PerfMap *map, Piece piece, uint64_t start, uint64_t end)
{
	if (start >= end)
		return;
	piece.visible = (Range){ start, end };
	Piece *copy = g_memdup2(&piece, sizeof piece);
	g_tree_insert(map->pieces, copy, copy);
}

/* A line reads "START SIZE name", with both numbers in hexadecimal. */
static void add_line(PerfMap *map, char *line)
{
	char *after_start, *name;
	Range range = { .start = strtoull(line, &after_start, 16) };
	range.end = range.start + strtoull(after_start, &name, 16);
	if (range.end <= range.start || !g_ascii_isspace(*name) || !*g_strstrip(name))
		return;
	Piece piece = { .entry = range, .name = g_string_chunk_insert_const(map->names, name) };
	for (const Piece *found; (found = g_tree_search(map->pieces, locate_overlap, &range));) {
		Piece old = *found;
		piece.replaced_at =
			old.name != piece.name ? map->refresh_count : MAX(piece.replaced_at, old.replaced_at);
		g_tree_remove(map->pieces, &old);
		add_piece(map, old, old.visible.start, range.start);
		add_piece(map, old, range.end, old.visible.end);
	}
	add_piece(map, piece, range.start, range.end);
}

/* An unfinished last line is left for the next call. */
void perf_map_refresh(PerfMap *map)
{
	char block[MAX_LINE_LENGTH];
	ssize_t size;
	map->refresh_count++;
	while (map->read_size < MAX_FILE_SIZE && (size = pread(map->fd, block, sizeof block, map->read_size)) > 0) {
		char *line = block;
		for (char *end; (end = memchr(line, '\n', block + size - line)); line = end + 1) {
			*end = '\0';
			if (!map->in_long_line)
				add_line(map, line);
			map->in_long_line = false;
		}
		if (line == block && size < MAX_LINE_LENGTH)
			return;
		map->in_long_line = line == block;
		map->read_size += map->in_long_line ? size : line - block;
	}
}

const char *perf_map_find(PerfMap *map, uint64_t address, uint64_t *start, uint64_t *size)
{
	const Piece *piece = g_tree_search(map->pieces, locate_overlap, &(Range){ address, address + 1 });
	if (!piece)
		return NULL;
	*start = piece->entry.start;
	*size = piece->entry.end - piece->entry.start;
	return piece->name;
}

/* The stacks named after one refresh were taken before it, and a few of those named after the next were too. */
bool perf_map_is_doubtful(PerfMap *map, uint64_t address)
{
	const Piece *piece = g_tree_search(map->pieces, locate_overlap, &(Range){ address, address + 1 });
	return piece && piece->replaced_at && map->refresh_count - piece->replaced_at <= 1;
}
