/* Finds the areas of an address space, in the maple tree where the kernel keeps them. The tree must hold still. */
#pragma once

#include "capture/bpf/kernel_files.h"

enum {
	MAPLE_MAX_HEIGHT = 8,
	MAPLE_MAX_PIVOTS = 15,
	MAPLE_TAG_MASK = 0xff, /* A pointer to a node has the node's type among these bits. */
	MAPLE_TYPE_SHIFT = 3,
	MAPLE_TYPE_MASK = 0xf,
};

enum maple_type {
	maple_leaf_64 = 1,
	maple_arange_64 = 3,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct vm_unmapped_area_info {
	unsigned long length;
};

struct maple_range_64 {
	unsigned long pivot[1];
	void *slot[1];
};

struct maple_arange_64 {
	unsigned long pivot[1];
	void *slot[1];
};

#pragma clang attribute pop

/* A stretch of addresses that is one area, or one gap. */
struct stretch {
	uint64_t address;
	uint64_t last;
	uint64_t entry; /* A node, on the way down. In the end, the area or 0. */
	bool is_found;
};

/* Slot i reaches up to pivot i. After the last pivot, or at one that is 0, it reaches as far as its node. */
static long descend(UNUSED uint32_t level, struct stretch *stretch)
{
	uint64_t node = stretch->entry & ~(uint64_t)MAPLE_TAG_MASK;
	uint64_t type = stretch->entry >> MAPLE_TYPE_SHIFT & MAPLE_TYPE_MASK;
	bool is_leaf = type == bpf_core_enum_value(enum maple_type, maple_leaf_64);
	if (!is_leaf && type != bpf_core_enum_value(enum maple_type, maple_arange_64))
		return 1;
	uint64_t pivot = node + (is_leaf ? bpf_core_field_offset(struct maple_range_64, pivot)
	                                 : bpf_core_field_offset(struct maple_arange_64, pivot));
	uint64_t first_slot = node + (is_leaf ? bpf_core_field_offset(struct maple_range_64, slot)
	                                      : bpf_core_field_offset(struct maple_arange_64, slot));
	uint64_t slot = first_slot;
	for (int i = 0; i < MAPLE_MAX_PIVOTS && pivot < first_slot; i++, pivot += 8, slot += 8) {
		uint64_t last = kernel_word((void *)pivot);
		if (last >= stretch->address)
			stretch->last = last;
		if (last >= stretch->address || (i && !last))
			break;
	}
	stretch->entry = kernel_word((void *)slot);
	stretch->is_found = is_leaf;
	return is_leaf;
}

/* `is_found` stays false if the tree has a shape that we do not know. */
static __always_inline void find_stretch(struct mm_struct *space, struct stretch *stretch)
{
	stretch->last = UINT64_MAX;
	stretch->entry = (uint64_t)BPF_CORE_READ(space, mm_mt.ma_root);
	stretch->is_found = false;
	bpf_loop(MAPLE_MAX_HEIGHT, descend, stretch, 0);
}
