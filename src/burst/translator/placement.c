/* Fits the translations to the process that is about to run them, by patching what depends on where its files are. */
#include "burst/translator/placement.h"

#include "burst/translator/emit.h"

enum {
	FIXUP_KIND_BITS = 2,
};

Image *cache_image(const CodeCache *cache, uint64_t address)
{
	return &g_array_index(cache->images, Image, address >> CODE_IMAGE_BITS);
}

uint64_t cache_run_time_address(const CodeCache *cache, uint64_t address)
{
	return address + cache_image(cache, address)->shift;
}

uint64_t cache_lasting_address(const CodeCache *cache, uint64_t run_time_address)
{
	for (guint i = 0; i < cache->placements->len; i++) {
		const CodePlacement *placement = &g_array_index(cache->placements, CodePlacement, i);
		if (run_time_address - placement->shift - placement->start < placement->end - placement->start)
			return run_time_address - placement->shift;
	}
	return 0;
}

static void append_number(GArray **numbers, uint32_t number)
{
	if (!*numbers)
		*numbers = g_array_new(false, false, sizeof number);
	g_array_append_val(*numbers, number);
}

void placement_add_fixup(CodeCache *cache, uint64_t address, FixupKind kind)
{
	Image *image = cache_image(cache, address);
	if (!image->is_pinned)
		append_number(&image->fixups, cache->end << FIXUP_KIND_BITS | kind);
}

static void apply_fixups(CodeCache *cache, const GArray *fixups, uint64_t distance)
{
	for (guint i = 0; fixups && i < fixups->len; i++) {
		uint32_t fixup = g_array_index(fixups, uint32_t, i), offset = fixup >> FIXUP_KIND_BITS;
		switch ((FixupKind)(fixup & ((1 << FIXUP_KIND_BITS) - 1))) {
		case FIXUP_ADDRESS:
			cache_set64(cache, offset, cache_get64(cache, offset) + distance);
			break;
		case FIXUP_KEY:
			cache_set64(cache, offset, cache_get64(cache, offset) - distance);
			break;
		case FIXUP_LOW_HALF:
			cache_set32(cache, offset, cache_get32(cache, offset) + distance);
			break;
		case FIXUP_HALVES: {
			uint64_t high = cache_get32(cache, offset + STORE_CONSTANT_SIZE);
			uint64_t address = (high << 32 | cache_get32(cache, offset)) + distance;
			cache_set32(cache, offset, address);
			cache_set32(cache, offset + STORE_CONSTANT_SIZE, address >> 32);
		}
		}
	}
}

static Way *find_way(const CodeCache *cache, uint32_t index)
{
	return &g_array_index(cache->ways, Way, index);
}

/* Makes `to` follow `from` in a bucket's chain, or head it if `from` is 0. */
static void join_ways(CodeCache *cache, WayKind kind, uint16_t bucket, uint32_t from, uint32_t to)
{
	Way *before = find_way(cache, from);
	uint32_t offset = find_way(cache, to)->offset;
	*(from ? &before->next : &cache->first_ways[kind][bucket]) = to;
	if (kind == WAY_TARGET)
		cache_set32(cache, from ? before->offset + ENTRY_NEXT : CACHE_TARGET_BUCKETS + bucket * sizeof offset,
		            offset);
	else if (from)
		emit_link(cache, before->offset - sizeof offset, to ? offset : CACHE_CODE);
	else
		cache_set32(cache, CACHE_RETURN_BUCKETS + bucket * sizeof offset, to ? offset - CACHE_CODE : 0);
}

static void open_way(CodeCache *cache, uint32_t index)
{
	const Way *way = find_way(cache, index);
	uint64_t address = cache_run_time_address(cache, way->address);
	if (way->kind == WAY_TARGET) {
		cache_set64(cache, way->offset + ENTRY_KEY, 1 - address);
		cache_set64(cache, way->offset + ENTRY_CODE, cache->base + way->code);
	}
	join_ways(cache, way->kind, address, index, cache->first_ways[way->kind][(uint16_t)address]);
	join_ways(cache, way->kind, address, 0, index);
}

static void close_way(CodeCache *cache, uint32_t index)
{
	const Way *way = find_way(cache, index);
	uint16_t bucket = cache_run_time_address(cache, way->address);
	uint32_t before = 0;
	for (uint32_t at = cache->first_ways[way->kind][bucket]; at != index; at = find_way(cache, at)->next)
		before = at;
	join_ways(cache, way->kind, bucket, before, way->next);
}

void placement_add_way(CodeCache *cache, Way way)
{
	Image *image = cache_image(cache, way.address);
	append_number(&image->ways, cache->ways->len);
	g_array_append_val(cache->ways, way);
	if (image->is_present)
		open_way(cache, cache->ways->len - 1);
}

static void set_present(CodeCache *cache, Image *image, bool is_present)
{
	for (guint i = 0; image->ways && i < image->ways->len; i++)
		(is_present ? open_way : close_way)(cache, g_array_index(image->ways, uint32_t, i));
	image->is_present = is_present;
}

void placement_forget_code(CodeCache *cache)
{
	for (guint i = 0; i < cache->images->len; i++) {
		Image *image = &g_array_index(cache->images, Image, i);
		g_clear_pointer(&image->fixups, g_array_unref);
		g_clear_pointer(&image->ways, g_array_unref);
	}
	g_array_set_size(cache->ways, 1);
	memset(cache->first_ways, 0, sizeof cache->first_ways);
}

static bool stays(const CodePlacement *old, const CodePlacement *placements, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (cache_same_image(old->start, placements[i].start))
			return old->shift == placements[i].shift;
	return false;
}

static void place_image(CodeCache *cache, const CodePlacement *placement)
{
	if (placement->start >> CODE_IMAGE_BITS >= cache->images->len)
		g_array_set_size(cache->images, (placement->start >> CODE_IMAGE_BITS) + 1);
	Image *image = cache_image(cache, placement->start);
	if (image->is_present)
		return;
	if (!image->was_placed || image->shift != placement->shift) {
		if (image->is_pinned)
			code_cache_flush(cache);
		apply_fixups(cache, image->fixups, placement->shift - image->shift);
		image->is_pinned = !image->was_placed && placement->end + placement->shift <= INT32_MAX;
		image->shift = placement->shift;
	}
	image->was_placed = true;
	set_present(cache, image, true);
}

void code_cache_place(CodeCache *cache, uint64_t base, const CodePlacement *placements, size_t count)
{
	bool has_pairs = true;
	for (guint i = 0; i < cache->placements->len; i++) {
		const CodePlacement *old = &g_array_index(cache->placements, CodePlacement, i);
		if (base == cache->base && stays(old, placements, count))
			continue;
		if (has_pairs)
			cache_forget_pairs(cache);
		has_pairs = false;
		set_present(cache, cache_image(cache, old->start), false);
	}
	cache->base = base;
	g_array_set_size(cache->placements, 0);
	g_array_append_vals(cache->placements, placements, count);
	for (size_t i = 0; i < count; i++)
		place_image(cache, &placements[i]);
}
