#include "capture/target/launch.h"

#include "base/text.h"
#include "os/invoker.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
	bool in_exec;
	int number;
} Failure;

static bool become(const Invoker *invoker)
{
	const struct passwd *account = getpwuid(invoker->uid);
	if (account) {
		setenv("HOME", account->pw_dir, 1);
		setenv("USER", account->pw_name, 1);
		setenv("LOGNAME", account->pw_name, 1);
	}
	return (account ? initgroups(account->pw_name, invoker->gid) : setgroups(0, NULL)) == 0 &&
	       setgid(invoker->gid) == 0 && setuid(invoker->uid) == 0;
}

G_GNUC_NORETURN static void run_child(char *const *command, bool as_root, const sigset_t *signal_mask, int channel)
{
	char go;
	if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) != 1)
		_exit(EXIT_FAILURE);

	Invoker invoker;
	Failure failure = { .in_exec = as_root || !invoker_behind_sudo(&invoker) || become(&invoker) };
	if (failure.in_exec) {
		sigprocmask(SIG_SETMASK, signal_mask, NULL);
		execvp(command[0], command);
	}
	failure.number = errno;
	send(channel, &failure, sizeof failure, MSG_NOSIGNAL);
	_exit(EXIT_FAILURE);
}

Launch *launch_new(char *const *command, bool as_root, const sigset_t *signal_mask, GError **error)
{
	int channel[2];
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) == 0 ? fork() : -1;
	if (pid < 0) {
		fail_errno(error, "cannot start %s", command[0]);
		return NULL;
	}
	close(channel[pid != 0]);
	if (!pid)
		run_child(command, as_root, signal_mask, channel[1]);

	/* If we inherited it as ignored, the kernel would discard the exit status. */
	signal(SIGCHLD, SIG_DFL);
	g_autoptr(Launch) launch = g_new(Launch, 1);
	*launch =
		(Launch){ .pid = pid, .program = g_strdup(command[0]), .channel = channel[0], .status = EXIT_FAILURE };
	launch->pidfd = pidfd_open(pid, 0);
	if (launch->pidfd < 0) {
		fail_errno(error, "cannot watch %s", command[0]);
		return NULL;
	}
	return g_steal_pointer(&launch);
}

static bool explain_absence(const char *program, GError **error)
{
	g_autofree char *found = g_find_program_in_path(program);
	g_autofree char *word = text_shell_word(program);
	if (found)
		return fail(error, "cannot run %s: the file is there, but its interpreter or dynamic loader is not",
		            found);
	if (strchr(program, '/'))
		return fail(error, "cannot run %s: %s", program, g_strerror(ENOENT));
	if (g_file_test(program, G_FILE_TEST_IS_REGULAR))
		return fail(error, "cannot run %s: command not found. For the file in this folder, write ./%s", program,
		            word);
	if (!g_getenv("SUDO_UID"))
		return fail(error, "cannot run %s: command not found", program);
	return fail(error,
	            "cannot run %s: command not found in sudo's PATH, which is %s.\n"
	            "Give its whole path, or keep your own PATH:\n"
	            "  sudo env \"PATH=$PATH\" whyslow ... -- %s",
	            program, g_getenv("PATH") ?: "empty", word);
}

bool launch_release(Launch *launch, GError **error)
{
	Failure failure;
	if (send(launch->channel, "", 1, MSG_NOSIGNAL) != 1)
		return fail(error, "%s was ended before it could start", launch->program);
	if (TEMP_FAILURE_RETRY(recv(launch->channel, &failure, sizeof failure, 0)) != sizeof failure) {
		launch->released = true;
		return true;
	}

	if (!failure.in_exec)
		return fail(error, "cannot become the user who ran sudo: %s; --as-root skips this",
		            g_strerror(failure.number));
	launch->status = failure.number == ENOENT ? LAUNCH_NOT_FOUND : LAUNCH_NOT_EXECUTABLE;
	if (failure.number == ENOENT)
		return explain_absence(launch->program, error);
	return fail(error, "cannot run %s: %s", launch->program, g_strerror(failure.number));
}

char *launch_wait(Launch *launch)
{
	enum {
		KILLED_BASE = 128
	};
	int status = 0;
	TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, 0));
	launch->status = WIFSIGNALED(status) ? KILLED_BASE + WTERMSIG(status) : WEXITSTATUS(status);
	if (WIFSIGNALED(status))
		return g_strdup_printf("was ended by signal %d (%s)", WTERMSIG(status), g_strsignal(WTERMSIG(status)));
	return g_strdup_printf("exited with status %d", launch->status);
}

void launch_free(Launch *launch)
{
	close(launch->channel);
	if (!launch->released)
		TEMP_FAILURE_RETRY(waitpid(launch->pid, NULL, 0));
	if (launch->pidfd >= 0)
		close(launch->pidfd);
	g_free(launch->program);
	g_free(launch);
}

char *launch_command_line(char *const *command)
{
	GString *line = g_string_new(NULL);
	for (; *command; command++) {
		g_autofree char *word = text_shell_word(*command);
		g_string_append_printf(line, "%s%s", line->len ? " " : "", word);
	}
	return g_string_free(line, FALSE);
}
