/* Chains of blame as they stand in a sentence. */
#pragma once

#include "analysis/path/path.h"

/*
 * To follow "14.8 ms is": "in lookup (db.c:12), waiting for a mutex while thread janitor runs compact_log (log.c:88)".
 * `theme` may be NULL. If given, the words cover all of it, with `chain` as its example.
 */
char *chain_describe(Chain chain, const Theme *theme);

char *theme_describe(const Causes *causes, uint32_t index);

/* Appends sentences on its mechanism and the usual cure, each after a space, where the chain alone does not say. */
void say_theme_mechanism(GString *text, const Causes *causes, uint32_t index);

/* A few words on the chain's last link: "janitor runs compact_log". */
char *chain_describe_briefly(Chain chain, const Theme *theme);

/* The chain's names on one line, with the start-up code and most system frames left out. */
char *chain_outline(Chain chain);
