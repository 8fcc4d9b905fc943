/* The threads of a recording: who a key or an id stands for, and how each is named and set to run. */
#pragma once

#include "capture/bpf/shared.h"
#include "trace/copier.h"

typedef struct Roster Roster;

Roster *roster_new(TraceWriter *writer);
void roster_free(Roster *roster);

/* 0 for the idle task. A key whose identity was lost gets a thread all the same. */
ThreadId roster_thread(Roster *roster, uint32_t key);

/* Returns whether it gives a thread of the target another name, for which it fills in an EVENT_RENAME. */
bool roster_identify(Roster *roster, const struct raw_identity *identity, Event *rename);

void roster_set_command(Roster *roster, const struct raw_command *command);

/* Fills in an EVENT_USAGE for each kind that has grown, and returns how many those are. */
size_t roster_take_usage(Roster *roster, const struct raw_usage *usage, Event events[USAGE_KIND_COUNT]);

void roster_fork(Roster *roster, ThreadId parent, ThreadId child);
void roster_bury(Roster *roster, ThreadId thread);

/* A goroutine is named for its first function, once a stack shows that. It does not count as living. */
void roster_add_goroutine(Roster *roster, uint32_t key, ThreadId carrier);
bool roster_lacks_name(const Roster *roster, ThreadId id);
void roster_name_goroutine(Roster *roster, ThreadId id, const char *function);

/* After a round's stacks. */
void roster_end_round(Roster *roster);

/* See transcriber_renew(). The newcomers are those added since. */
void roster_renew(Roster *roster, TraceCopier *copier);
uint32_t roster_newcomers(const Roster *roster);

/* Of the target. */
int64_t roster_living_count(const Roster *roster);

/* The living thread of the target that `asker` knows by this id, or 0. A process is known by its first thread. */
ThreadId roster_find_holder(const Roster *roster, ThreadId asker, HolderKind kind, uint32_t id);

/* The living thread whose end the futex with this key announces, or 0. */
ThreadId roster_find_joined(const Roster *roster, uint64_t futex_key);
