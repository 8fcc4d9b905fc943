/*
 * Private to replay/: which code runs under which lock. A hold is seen only while somebody waits. But code that is
 * found in such holds, and never beside another thread's, holds the lock at other times too.
 */
#pragma once

#include "timeline/waits.h"

IdTable guards_find(const Timeline *timeline);

/* The lock that a thread holds while it runs, or else while it sleeps, in this stack. Or 0. */
LockId guards_lock(const IdTable *guards, const Timeline *timeline, StackId stack, bool running);
