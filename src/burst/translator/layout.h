/*
 * The layout of a code cache, as offsets from its start. Everything below CACHE_CODE is data that translated code
 * writes, so the tracer trusts none of it. These are macros because routines.c pastes them into assembly.
 */
#pragma once

/* A chain entry. The one at offset 0 stands for an empty bucket. */
#define ENTRY_KEY 0    /* 1 - target: adding the target gives the 1 that `loop` tests for without touching flags. */
#define ENTRY_CODE 8   /* The target's translation. */
#define ENTRY_NEXT 16  /* The offset of the next entry, or 0. */
#define ENTRY_CAUSE 20 /* For a pair: its site, as in SLOT_CAUSE. */
#define ENTRY_COUNT 24
#define ENTRY_SIZE 32

#define SLOT_REGISTERS 64 /* One word for each register, by its number in machine code. */
#define SLOT_TARGET 192   /* The original address at which the thread goes on. */
#define SLOT_JUMP 200     /* The translated one. */
#define SLOT_ENTERED 208  /* Time-stamp counter readings. */
#define SLOT_LEFT 216
#define SLOT_CAUSE 224 /* Why the thread leaves: a CAUSE_, plus a segment's index shifted by CAUSE_BITS. */
#define SLOT_SALT 228
#define SLOT_PAIR_SPACE 232 /* Free bytes at the start of CACHE_PAIRS, which fills downwards. */

/* Three tables of 32-bit offsets, each indexed by the low 16 bits of an address. */
#define CACHE_RETURN_BUCKETS 0x001000 /* To return pads, from CACHE_CODE. */
#define CACHE_PAIR_BUCKETS 0x041000   /* To counted pairs of an indirect branch and a target. */
#define CACHE_TARGET_BUCKETS 0x081000 /* To the addresses that indirect branches may reach. */
/* The parts of these that fill first share two huge pages. */
#define CACHE_COUNTERS 0x100000 /* 32 bits for each segment. */
#define CACHE_PAIRS 0x900000
#define CACHE_TARGETS 0xb00000
#define CACHE_CODE 0x2000000
#define CACHE_SIZE 0x8000000

#define CAUSE_MISS 0        /* A direct branch to code that has no translation yet. */
#define CAUSE_RETURN 1      /* A return to an address that has no pad. */
#define CAUSE_INDIRECT 2    /* An indirect branch to an unknown target. It is not counted yet. */
#define CAUSE_LIMIT 3       /* A loop's counter is full. Its segment is unfinished. */
#define CAUSE_UNSUPPORTED 4 /* The next instruction must run natively. */
#define CAUSE_BITS 8

/* Where a stopped thread's original instruction pointer is found. */
#define AT_ADDRESS 0   /* In the stop point. */
#define AT_COPY 1      /* In the stop point, plus the distance from it: these instructions are plain copies. */
#define AT_R11 2       /* In r11. */
#define AT_R11_SITE 3  /* In r11, and the indirect branch of the stop point's segment is not counted yet. */
#define AT_R11_CAUSE 4 /* In r11, and SLOT_CAUSE holds. */
#define AT_SLOT 5      /* In SLOT_TARGET, and SLOT_CAUSE holds. */
#define AT_JUMP 6      /* As for a thread stopped at SLOT_JUMP. */

#define RAX 0
#define RCX 1
#define RDX 2
#define RSP 4
#define R10 10
#define R11 11
#define SLOT_OF(reg) (SLOT_REGISTERS + 8 * (reg))

/* Look-ups borrow these three, which are seldom live at a call or a return. */
#define LOOKUP_REGISTERS ((1 << RCX) | (1 << R10) | (1 << R11))
