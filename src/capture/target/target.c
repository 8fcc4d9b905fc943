#include "capture/target/target.h"

#include "base/units.h"
#include "os/clock.h"
#include "os/procfs.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
	SECOND_DELIVERY_US = 20000
};
#define SAME_SIGNAL_NS (200 * NS_PER_MS)

static Target *target_new(sigset_t *old_mask)
{
	sigset_t taken;
	sigemptyset(&taken);
	const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 };
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		sigaddset(&taken, numbers[i]);
	/* Under nohup, a hang-up must not end the recording. */
	struct sigaction hang_up;
	if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler == SIG_IGN)
		sigdelset(&taken, SIGHUP);
	Target *target = g_new(Target, 1);
	*target = (Target){ .roots = g_array_new(FALSE, FALSE, sizeof(TargetRoot)),
		            .signal_fd = signalfd(-1, &taken, SFD_CLOEXEC),
		            .wake_fd = eventfd(0, EFD_CLOEXEC) };

	/* Blocked, these turn into write errors, which we report. */
	sigaddset(&taken, SIGPIPE);
	sigaddset(&taken, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &taken, old_mask);
	return target;
}

Target *target_launch(char *const *command, bool as_root, GError **error)
{
	sigset_t old_mask;
	g_autoptr(Target) target = target_new(&old_mask);
	target->launch = launch_new(command, as_root, &old_mask, error);
	if (!target->launch)
		return NULL;
	target->pid = target->launch->pid;
	target->pidfd = target->launch->pidfd;
	g_array_append_val(target->roots, ((TargetRoot){ target->pid, target->pidfd }));
	target->command_line = launch_command_line(command);
	return g_steal_pointer(&target);
}

static bool has_ended(const TargetRoot *root)
{
	return poll(&(struct pollfd){ .fd = root->pidfd, .events = POLLIN }, 1, 0) > 0;
}

static const TargetRoot *root_at(const Target *target, guint index)
{
	return &g_array_index(target->roots, TargetRoot, index);
}

static bool add_root(Target *target, int32_t id, GError **error)
{
	TargetRoot root = { .pid = procfs_process_of(id) };
	if (root.pid == getpid())
		return fail_usage(error, "whyslow cannot attach to itself");
	for (guint i = 0; i < target->roots->len; i++)
		if (root_at(target, i)->pid == root.pid)
			return true;
	root.pidfd = root.pid ? pidfd_open(root.pid, 0) : -1;
	if (root.pidfd >= 0)
		g_array_append_val(target->roots, root);
	return (root.pidfd >= 0 && !has_ended(&root)) || fail(error, "no running process has the id %d", id);
}

Target *target_attach(const int32_t *pids, size_t count, char *const *cgroups, GError **error)
{
	g_autoptr(Target) target = target_new(NULL);
	for (size_t i = 0; i < count; i++)
		if (!add_root(target, pids[i], error))
			return NULL;
	if (cgroups && *cgroups && !(target->members = members_new(cgroups, error)))
		return NULL;
	target->pid = count ? root_at(target, 0)->pid : g_array_index(members_first(target->members), int32_t, 0);
	target->pidfd = count ? root_at(target, 0)->pidfd : -1;
	target->command_line = procfs_command_line(target->pid);
	return g_steal_pointer(&target);
}

GArray *target_processes(const Target *target)
{
	GArray *processes = target->members ? members_now(target->members) : g_array_new(FALSE, FALSE, sizeof(int32_t));
	for (guint i = 0; i < target->roots->len; i++) {
		g_autoptr(GArray) family = procfs_family(root_at(target, i)->pid);
		g_array_append_vals(processes, family->data, family->len);
	}
	return processes;
}

void target_free(Target *target)
{
	for (guint i = 0; !target->launch && i < target->roots->len; i++)
		close(root_at(target, i)->pidfd);
	g_clear_pointer(&target->launch, launch_free);
	g_clear_pointer(&target->members, members_free);
	g_array_unref(target->roots);
	close(target->signal_fd);
	close(target->wake_fd);
	g_free(target->command_line);
	g_free(target);
}

static bool is_told_to_stop(void)
{
	sigset_t pending;
	sigpending(&pending);
	return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) || sigismember(&pending, SIGQUIT);
}

/* The kernel refuses a dying process in the same words as a forbidden one. */
static bool attach(const TargetRoot *root, Capture *capture, GError **error)
{
	g_autoptr(GError) problem = NULL;
	if (capture_attach(capture, root->pid, &problem))
		return true;
	TaskStatus status;
	if (has_ended(root) || !procfs_status(root->pid, &status) || (status.is_exiting && status.state != 'Z'))
		return fail(error, "process %d exited before the recording began", root->pid);
	if (status.is_kernel_thread)
		return fail(error, "process %d is a thread of the kernel, which has no program to record", root->pid);
	g_propagate_error(error, g_steal_pointer(&problem));
	return false;
}

static void note_roots(const Target *target, TraceWriter *writer)
{
	g_autoptr(GString) pids = g_string_new(NULL);
	for (guint i = 0; i < target->roots->len; i++)
		g_string_append_printf(pids, "%s%d", i ? "," : "", root_at(target, i)->pid);
	const GArray *first = target->members ? members_first(target->members) : NULL;
	for (guint i = 0; first && i < first->len; i++)
		g_string_append_printf(pids, "%s%d", pids->len ? "," : "", g_array_index(first, int32_t, i));
	trace_writer_set_property(writer, PROPERTY_ATTACHED, "%s", pids->str);
}

bool target_start(Target *target, Capture *capture, TraceWriter *writer, GError **error)
{
	capture_lock(capture);
	trace_writer_set_property(writer, PROPERTY_COMMAND, "%s", target->command_line);
	if (!target->launch)
		note_roots(target, writer);
	bool writable = trace_writer_flush(writer, error);
	capture_unlock(capture);
	if (!writable)
		return false;
	if (is_told_to_stop())
		return fail(error, "interrupted before the recording began");
	if (target->launch)
		return capture_follow_launch(capture, target->launch, error) && launch_release(target->launch, error);
	for (guint i = 0; i < target->roots->len; i++)
		if (!attach(root_at(target, i), capture, error))
			return false;
	return !target->members || members_start(target->members, capture, writer, error);
}

/* The terminal signals a whole process group, as does `kill -PGID`. A second Ctrl-C would cut a graceful exit short. */
static bool has_its_own_copy(const Target *target, const Capture *capture, const struct signalfd_siginfo *signal)
{
	if (signal->ssi_code == SI_KERNEL && signal->ssi_signo != SIGHUP)
		return getpgid(target->pid) == getpgrp();
	if (!capture || !capture_bpf(capture))
		return false;
	int64_t received_ns = monotonic_ns();
	g_usleep(SECOND_DELIVERY_US);
	int64_t sent_ns = bpf_source_signalled_ns(capture_bpf(capture), (int)signal->ssi_signo);
	return sent_ns > received_ns - SAME_SIGNAL_NS;
}

TargetNews target_wait(Target *target, Capture *capture, int64_t deadline_ns)
{
	enum {
		ENDING,
		SIGNALS,
		WAKING
	};
	struct pollfd watched[] = { { target->pidfd, POLLIN, 0 },
		                    { target->signal_fd, POLLIN, 0 },
		                    { target->wake_fd, POLLIN, 0 } };
	for (guint ended = 0;;) {
		bool roots_live = ended < target->roots->len;
		int64_t look_ns = target->members ? members_follow(target->members, capture) : INT64_MAX;
		if (!roots_live && (!target->members || members_are_gone(target->members)))
			return TARGET_ENDED;
		watched[ENDING].fd = roots_live ? root_at(target, ended)->pidfd : -1;
		int64_t until_ns = MIN(deadline_ns ?: INT64_MAX, look_ns), left_ns = MAX(until_ns - monotonic_ns(), 0);
		struct timespec timeout = { left_ns / NS_PER_S, left_ns % NS_PER_S };
		if (ppoll(watched, G_N_ELEMENTS(watched), until_ns < INT64_MAX ? &timeout : NULL, NULL) == 0 &&
		    until_ns == deadline_ns)
			return TARGET_TIME_UP;
		if (watched[ENDING].revents) {
			ended++;
			continue;
		}
		eventfd_t count;
		if (watched[WAKING].revents && eventfd_read(target->wake_fd, &count) == 0)
			return TARGET_WOKEN;

		struct signalfd_siginfo signal;
		if (!watched[SIGNALS].revents || read(target->signal_fd, &signal, sizeof signal) != sizeof signal)
			continue;
		if (signal.ssi_signo == SIGUSR1 && target->takes_user_signal)
			return TARGET_USER_SIGNAL;
		if (!target->launch)
			return TARGET_INTERRUPTED;
		if ((pid_t)signal.ssi_pid != target->pid && !has_its_own_copy(target, capture, &signal))
			pidfd_send_signal(target->pidfd, (int)signal.ssi_signo, NULL, 0);
	}
}

void target_reap(Target *target, TraceWriter *writer)
{
	if (!target_lives(target))
		return;
	g_autofree char *outcome = launch_wait(target->launch);
	trace_writer_set_property(writer, PROPERTY_OUTCOME, "%s", outcome);
	target->is_reaped = true;
}

bool target_lives(const Target *target)
{
	return target->launch && !target->is_reaped;
}

int target_await_status(Target *target)
{
	if (target_lives(target)) {
		while (target_wait(target, NULL, 0) != TARGET_ENDED)
			;
		g_free(launch_wait(target->launch));
		target->is_reaped = true;
	}
	return target->launch ? target->launch->status : 0;
}

void target_wake(const Target *target)
{
	eventfd_write(target->wake_fd, 1);
}
