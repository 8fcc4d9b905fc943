#include "os/syscalls.h"

#include <stdint.h>
#include <sys/syscall.h>

/* In the order of their numbers: from 0, and after a gap from that of pidfd_send_signal. */
static const char EARLY[] =
	"read write open close stat fstat lstat poll lseek mmap mprotect munmap brk rt_sigaction rt_sigprocmask "
	"rt_sigreturn ioctl pread64 pwrite64 readv writev access pipe select sched_yield mremap msync mincore "
	"madvise shmget shmat shmctl dup dup2 pause nanosleep getitimer alarm setitimer getpid sendfile socket "
	"connect accept sendto recvfrom sendmsg recvmsg shutdown bind listen getsockname getpeername socketpair "
	"setsockopt getsockopt clone fork vfork execve exit wait4 kill uname semget semop semctl shmdt msgget "
	"msgsnd msgrcv msgctl fcntl flock fsync fdatasync truncate ftruncate getdents getcwd chdir fchdir rename "
	"mkdir rmdir creat link unlink symlink readlink chmod fchmod chown fchown lchown umask gettimeofday "
	"getrlimit getrusage sysinfo times ptrace getuid syslog getgid setuid setgid geteuid getegid setpgid "
	"getppid getpgrp setsid setreuid setregid getgroups setgroups setresuid getresuid setresgid getresgid "
	"getpgid setfsuid setfsgid getsid capget capset rt_sigpending rt_sigtimedwait rt_sigqueueinfo rt_sigsuspend "
	"sigaltstack utime mknod uselib personality ustat statfs fstatfs sysfs getpriority setpriority "
	"sched_setparam sched_getparam sched_setscheduler sched_getscheduler sched_get_priority_max "
	"sched_get_priority_min sched_rr_get_interval mlock munlock mlockall munlockall vhangup modify_ldt "
	"pivot_root _sysctl prctl arch_prctl adjtimex setrlimit chroot sync acct settimeofday mount umount2 swapon "
	"swapoff reboot sethostname setdomainname iopl ioperm create_module init_module delete_module "
	"get_kernel_syms query_module quotactl nfsservctl getpmsg putpmsg afs_syscall tuxcall security gettid "
	"readahead setxattr lsetxattr fsetxattr getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr "
	"removexattr lremovexattr fremovexattr tkill time futex sched_setaffinity sched_getaffinity set_thread_area "
	"io_setup io_destroy io_getevents io_submit io_cancel get_thread_area lookup_dcookie epoll_create "
	"epoll_ctl_old epoll_wait_old remap_file_pages getdents64 set_tid_address restart_syscall semtimedop "
	"fadvise64 timer_create timer_settime timer_gettime timer_getoverrun timer_delete clock_settime "
	"clock_gettime clock_getres clock_nanosleep exit_group epoll_wait epoll_ctl tgkill utimes vserver mbind "
	"set_mempolicy get_mempolicy mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr "
	"kexec_load waitid add_key request_key keyctl ioprio_set ioprio_get inotify_init inotify_add_watch "
	"inotify_rm_watch migrate_pages openat mkdirat mknodat fchownat futimesat newfstatat unlinkat renameat "
	"linkat symlinkat readlinkat fchmodat faccessat pselect6 ppoll unshare set_robust_list get_robust_list "
	"splice tee sync_file_range vmsplice move_pages utimensat epoll_pwait signalfd timerfd_create eventfd "
	"fallocate timerfd_settime timerfd_gettime accept4 signalfd4 eventfd2 epoll_create1 dup3 pipe2 "
	"inotify_init1 preadv pwritev rt_tgsigqueueinfo perf_event_open recvmmsg fanotify_init fanotify_mark "
	"prlimit64 name_to_handle_at open_by_handle_at clock_adjtime syncfs sendmmsg setns getcpu process_vm_readv "
	"process_vm_writev kcmp finit_module sched_setattr sched_getattr renameat2 seccomp getrandom memfd_create "
	"kexec_file_load bpf execveat userfaultfd membarrier mlock2 copy_file_range preadv2 pwritev2 pkey_mprotect "
	"pkey_alloc pkey_free statx io_pgetevents rseq ";
static const char LATE[] =
	"pidfd_send_signal io_uring_setup io_uring_enter io_uring_register open_tree move_mount fsopen fsconfig "
	"fsmount fspick pidfd_open clone3 close_range openat2 pidfd_getfd faccessat2 process_madvise epoll_pwait2 "
	"mount_setattr quotactl_fd landlock_create_ruleset landlock_add_rule landlock_restrict_self memfd_secret "
	"process_mrelease futex_waitv set_mempolicy_home_node ";

static const uint8_t KINDS[] = {
	[SYS_futex] = SYSCALL_FUTEX,
	[SYS_futex_waitv] = SYSCALL_FUTEX,
	[SYS_semop] = SYSCALL_SEMAPHORE,
	[SYS_semtimedop] = SYSCALL_SEMAPHORE,
	[SYS_flock] = SYSCALL_FILE_LOCK,
	[SYS_fcntl] = SYSCALL_FILE_LOCK,
	[SYS_wait4] = SYSCALL_CHILD,
	[SYS_waitid] = SYSCALL_CHILD,
	[SYS_nanosleep] = SYSCALL_SLEEP,
	[SYS_clock_nanosleep] = SYSCALL_SLEEP,
	[SYS_pause] = SYSCALL_SIGNAL,
	[SYS_rt_sigsuspend] = SYSCALL_SIGNAL,
	[SYS_rt_sigtimedwait] = SYSCALL_SIGNAL,
	[SYS_poll] = SYSCALL_POLL,
	[SYS_ppoll] = SYSCALL_POLL,
	[SYS_select] = SYSCALL_POLL,
	[SYS_pselect6] = SYSCALL_POLL,
	[SYS_epoll_wait] = SYSCALL_POLL,
	[SYS_epoll_pwait] = SYSCALL_POLL,
	[SYS_epoll_pwait2] = SYSCALL_POLL,
	[SYS_io_uring_enter] = SYSCALL_POLL,
	[SYS_accept] = SYSCALL_ACCEPT,
	[SYS_accept4] = SYSCALL_ACCEPT,
	[SYS_connect] = SYSCALL_CONNECT,
	[SYS_read] = SYSCALL_INPUT,
	[SYS_readv] = SYSCALL_INPUT,
	[SYS_pread64] = SYSCALL_INPUT,
	[SYS_preadv] = SYSCALL_INPUT,
	[SYS_preadv2] = SYSCALL_INPUT,
	[SYS_recvfrom] = SYSCALL_INPUT,
	[SYS_recvmsg] = SYSCALL_INPUT,
	[SYS_recvmmsg] = SYSCALL_INPUT,
	[SYS_msgrcv] = SYSCALL_INPUT,
	[SYS_mq_timedreceive] = SYSCALL_INPUT,
	[SYS_write] = SYSCALL_OUTPUT,
	[SYS_writev] = SYSCALL_OUTPUT,
	[SYS_pwrite64] = SYSCALL_OUTPUT,
	[SYS_pwritev] = SYSCALL_OUTPUT,
	[SYS_pwritev2] = SYSCALL_OUTPUT,
	[SYS_sendto] = SYSCALL_OUTPUT,
	[SYS_sendmsg] = SYSCALL_OUTPUT,
	[SYS_sendmmsg] = SYSCALL_OUTPUT,
	[SYS_sendfile] = SYSCALL_OUTPUT,
	[SYS_fsync] = SYSCALL_SYNC,
	[SYS_fdatasync] = SYSCALL_SYNC,
	[SYS_sync] = SYSCALL_SYNC,
	[SYS_syncfs] = SYSCALL_SYNC,
	[SYS_msync] = SYSCALL_SYNC,
	[SYS_sync_file_range] = SYSCALL_SYNC,
	[SYS_fork] = SYSCALL_SPAWN,
	[SYS_vfork] = SYSCALL_SPAWN,
	[SYS_clone] = SYSCALL_SPAWN,
	[SYS_clone3] = SYSCALL_SPAWN,
	[SYS_execve] = SYSCALL_SPAWN,
	[SYS_execveat] = SYSCALL_SPAWN,
	[SYS_sched_yield] = SYSCALL_YIELD,
	[SYS_mmap] = SYSCALL_MEMORY,
	[SYS_munmap] = SYSCALL_MEMORY,
	[SYS_mremap] = SYSCALL_MEMORY,
	[SYS_mprotect] = SYSCALL_MEMORY,
	[SYS_madvise] = SYSCALL_MEMORY,
	[SYS_brk] = SYSCALL_MEMORY,
};

SyscallKind syscall_kind(long number)
{
	return (unsigned long)number < G_N_ELEMENTS(KINDS) ? KINDS[number] : SYSCALL_OTHER;
}

const char *const *syscall_names(void)
{
	static GStrv names;
	if (g_once_init_enter(&names)) {
		g_autoptr(GString) all = g_string_new(EARLY);
		for (int number = SYS_rseq + 1; number < SYS_pidfd_send_signal; number++)
			g_string_append_c(all, ' ');
		g_once_init_leave(&names, g_strsplit(g_strchomp(g_string_append(all, LATE)->str), " ", -1));
	}
	return (const char *const *)names;
}

const char *syscall_name(long number)
{
	const char *const *names = syscall_names();
	return (unsigned long)number < g_strv_length((GStrv)names) && *names[number] ? names[number] : NULL;
}
