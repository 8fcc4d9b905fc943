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
	"process_mrelease futex_waitv set_mempolicy_home_node cachestat fchmodat2 map_shadow_stack futex_wake "
	"futex_wait futex_requeue ";

/* What each number of a 32-bit process does, by its name above. From pidfd_send_signal on, the numbers agree. */
static const char EARLY_32_BIT[] =
	"restart_syscall exit fork read write open close wait4 creat link unlink execve chdir time mknod chmod lchown "
	"- - lseek getpid mount umount2 setuid getuid - ptrace alarm - pause utime - - access - - sync kill rename "
	"mkdir rmdir dup pipe times - brk setgid getgid - geteuid getegid acct umount2 - ioctl fcntl - setpgid - - "
	"umask chroot ustat dup2 getppid getpgrp setsid rt_sigaction - - setreuid setregid rt_sigsuspend - "
	"sethostname setrlimit getrlimit getrusage gettimeofday settimeofday getgroups setgroups - symlink - readlink "
	"uselib swapon reboot - mmap munmap truncate ftruncate fchmod fchown getpriority setpriority - statfs fstatfs "
	"ioperm - syslog setitimer getitimer stat lstat fstat - iopl vhangup - - wait4 swapoff sysinfo - fsync "
	"rt_sigreturn clone setdomainname uname modify_ldt adjtimex mprotect rt_sigprocmask create_module init_module "
	"delete_module get_kernel_syms quotactl getpgid fchdir - sysfs personality afs_syscall setfsuid setfsgid "
	"lseek getdents select flock msync readv writev getsid fdatasync _sysctl mlock munlock mlockall munlockall "
	"sched_setparam sched_getparam sched_setscheduler sched_getscheduler sched_yield sched_get_priority_max "
	"sched_get_priority_min sched_rr_get_interval nanosleep mremap setresuid getresuid - query_module poll "
	"nfsservctl setresgid getresgid prctl rt_sigreturn rt_sigaction rt_sigprocmask rt_sigpending rt_sigtimedwait "
	"rt_sigqueueinfo rt_sigsuspend pread64 pwrite64 chown getcwd capget capset sigaltstack sendfile getpmsg "
	"putpmsg vfork getrlimit mmap truncate ftruncate stat lstat fstat lchown getuid getgid geteuid getegid "
	"setreuid setregid getgroups setgroups fchown setresuid getresuid setresgid getresgid chown setuid setgid "
	"setfsuid setfsgid pivot_root mincore madvise getdents64 fcntl - - gettid readahead setxattr lsetxattr "
	"fsetxattr getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr removexattr lremovexattr fremovexattr "
	"tkill sendfile futex sched_setaffinity sched_getaffinity set_thread_area get_thread_area io_setup io_destroy "
	"io_getevents io_submit io_cancel fadvise64 - exit_group lookup_dcookie epoll_create epoll_ctl epoll_wait "
	"remap_file_pages set_tid_address timer_create timer_settime timer_gettime timer_getoverrun timer_delete "
	"clock_settime clock_gettime clock_getres clock_nanosleep statfs fstatfs tgkill utimes fadvise64 vserver "
	"mbind get_mempolicy set_mempolicy mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr "
	"kexec_load waitid - add_key request_key keyctl ioprio_set ioprio_get inotify_init inotify_add_watch "
	"inotify_rm_watch migrate_pages openat mkdirat mknodat fchownat futimesat newfstatat unlinkat renameat linkat "
	"symlinkat readlinkat fchmodat faccessat pselect6 ppoll unshare set_robust_list get_robust_list splice "
	"sync_file_range tee vmsplice move_pages getcpu epoll_pwait utimensat signalfd timerfd_create eventfd "
	"fallocate timerfd_settime timerfd_gettime signalfd4 eventfd2 epoll_create1 dup3 pipe2 inotify_init1 preadv "
	"pwritev rt_tgsigqueueinfo perf_event_open recvmmsg fanotify_init fanotify_mark prlimit64 name_to_handle_at "
	"open_by_handle_at clock_adjtime syncfs sendmmsg setns process_vm_readv process_vm_writev kcmp finit_module "
	"sched_setattr sched_getattr renameat2 seccomp getrandom memfd_create bpf execveat socket socketpair bind "
	"connect listen accept4 getsockopt setsockopt getsockname getpeername sendto sendmsg recvfrom recvmsg "
	"shutdown userfaultfd membarrier mlock2 copy_file_range preadv2 pwritev2 pkey_mprotect pkey_alloc pkey_free "
	"statx arch_prctl io_pgetevents rseq - - - - - - semget semctl shmget shmctl shmat shmdt msgget msgsnd msgrcv "
	"msgctl clock_gettime clock_settime clock_adjtime clock_getres clock_nanosleep timer_gettime timer_settime "
	"timerfd_gettime timerfd_settime utimensat pselect6 ppoll - io_pgetevents recvmmsg mq_timedsend "
	"mq_timedreceive semtimedop rt_sigtimedwait futex sched_rr_get_interval";
static const char SOCKET_CALLS_32_BIT[] =
	"- socket bind connect listen accept getsockname getpeername socketpair sendto recvfrom sendto recvfrom "
	"shutdown setsockopt getsockopt sendmsg recvmsg accept4 recvmmsg sendmmsg";

/* Newer than the headers of Debian 12. */
#ifndef SYS_futex_wait
#define SYS_futex_wait 455
#endif

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
const SyscallRow SYSCALL_ROWS[SYSCALL_LIMIT] = {
	[SYS_futex_wait] = { SYSCALL_FUTEX, SUBJECT_FUTEX2, TIMEOUT_DEADLINE, 4 },
	[SYS_futex] = { SYSCALL_FUTEX, SUBJECT_FUTEX, TIMEOUT_BY_OPERATION, 3 },
	[SYS_futex_waitv] = { SYSCALL_FUTEX, SUBJECT_FUTEX_LIST, TIMEOUT_DEADLINE, 3 },
	[SYS_semop] = { SYSCALL_SEMAPHORE, SUBJECT_SEMAPHORE },
	[SYS_semtimedop] = { SYSCALL_SEMAPHORE, SUBJECT_SEMAPHORE, TIMEOUT_TIMESPEC, 3 },
	[SYS_flock] = { SYSCALL_FILE_LOCK, SUBJECT_LOCKED_FILE },
	[SYS_fcntl] = { SYSCALL_FILE_LOCK, SUBJECT_LOCKED_FILE },
	[SYS_wait4] = { SYSCALL_CHILD, SUBJECT_CHILD_PID },
	[SYS_waitid] = { SYSCALL_CHILD, SUBJECT_CHILD_ID },
	[SYS_nanosleep] = { SYSCALL_SLEEP, SUBJECT_NONE, TIMEOUT_TIMESPEC, 0 },
	[SYS_clock_nanosleep] = { SYSCALL_SLEEP, SUBJECT_NONE, TIMEOUT_BY_FLAGS, 2 },
	[SYS_pause] = { SYSCALL_SIGNAL },
	[SYS_rt_sigsuspend] = { SYSCALL_SIGNAL },
	[SYS_rt_sigtimedwait] = { SYSCALL_SIGNAL, SUBJECT_NONE, TIMEOUT_TIMESPEC, 2 },
	[SYS_poll] = { SYSCALL_POLL, SUBJECT_POLL_LIST, TIMEOUT_MILLISECONDS, 2 },
	[SYS_ppoll] = { SYSCALL_POLL, SUBJECT_POLL_LIST, TIMEOUT_TIMESPEC, 2 },
	[SYS_select] = { SYSCALL_POLL, SUBJECT_SELECT_SETS, TIMEOUT_TIMEVAL, 4 },
	[SYS_pselect6] = { SYSCALL_POLL, SUBJECT_SELECT_SETS, TIMEOUT_TIMESPEC, 4 },
	[SYS_epoll_wait] = { SYSCALL_POLL, SUBJECT_EPOLL, TIMEOUT_MILLISECONDS, 3 },
	[SYS_epoll_pwait] = { SYSCALL_POLL, SUBJECT_EPOLL, TIMEOUT_MILLISECONDS, 3 },
	[SYS_epoll_pwait2] = { SYSCALL_POLL, SUBJECT_EPOLL, TIMEOUT_TIMESPEC, 3 },
	[SYS_io_uring_enter] = { SYSCALL_POLL, SUBJECT_RING },
	[SYS_accept] = { SYSCALL_ACCEPT, SUBJECT_DESCRIPTOR, TIMEOUT_TO_RECEIVE },
	[SYS_accept4] = { SYSCALL_ACCEPT, SUBJECT_DESCRIPTOR, TIMEOUT_TO_RECEIVE },
	[SYS_connect] = { SYSCALL_CONNECT, SUBJECT_DESCRIPTOR, TIMEOUT_TO_SEND },
	[SYS_read] = { SYSCALL_INPUT, SUBJECT_DESCRIPTOR, TIMEOUT_TO_RECEIVE },
	[SYS_readv] = { SYSCALL_INPUT, SUBJECT_DESCRIPTOR, TIMEOUT_TO_RECEIVE },
	[SYS_pread64] = { SYSCALL_INPUT, SUBJECT_DESCRIPTOR },
	[SYS_preadv] = { SYSCALL_INPUT, SUBJECT_DESCRIPTOR },
	[SYS_preadv2] = { SYSCALL_INPUT, SUBJECT_DESCRIPTOR, TIMEOUT_TO_RECEIVE },
	[SYS_recvfrom] = { SYSCALL_INPUT, SUBJECT_DESCRIPTOR, TIMEOUT_TO_RECEIVE },
	[SYS_recvmsg] = { SYSCALL_INPUT, SUBJECT_DESCRIPTOR, TIMEOUT_TO_RECEIVE },
	[SYS_recvmmsg] = { SYSCALL_INPUT, SUBJECT_DESCRIPTOR, TIMEOUT_TO_RECEIVE },
	[SYS_msgrcv] = { SYSCALL_INPUT },
	[SYS_mq_timedreceive] = { SYSCALL_INPUT, SUBJECT_DESCRIPTOR },
	[SYS_write] = { SYSCALL_OUTPUT, SUBJECT_DESCRIPTOR, TIMEOUT_TO_SEND },
	[SYS_writev] = { SYSCALL_OUTPUT, SUBJECT_DESCRIPTOR, TIMEOUT_TO_SEND },
	[SYS_pwrite64] = { SYSCALL_OUTPUT, SUBJECT_DESCRIPTOR },
	[SYS_pwritev] = { SYSCALL_OUTPUT, SUBJECT_DESCRIPTOR },
	[SYS_pwritev2] = { SYSCALL_OUTPUT, SUBJECT_DESCRIPTOR, TIMEOUT_TO_SEND },
	[SYS_sendto] = { SYSCALL_OUTPUT, SUBJECT_DESCRIPTOR, TIMEOUT_TO_SEND },
	[SYS_sendmsg] = { SYSCALL_OUTPUT, SUBJECT_DESCRIPTOR, TIMEOUT_TO_SEND },
	[SYS_sendmmsg] = { SYSCALL_OUTPUT, SUBJECT_DESCRIPTOR, TIMEOUT_TO_SEND },
	[SYS_sendfile] = { SYSCALL_OUTPUT, SUBJECT_DESCRIPTOR, TIMEOUT_TO_SEND },
	[SYS_fsync] = { SYSCALL_SYNC, SUBJECT_DESCRIPTOR },
	[SYS_fdatasync] = { SYSCALL_SYNC, SUBJECT_DESCRIPTOR },
	[SYS_sync] = { SYSCALL_SYNC },
	[SYS_syncfs] = { SYSCALL_SYNC, SUBJECT_DESCRIPTOR },
	[SYS_msync] = { SYSCALL_SYNC },
	[SYS_sync_file_range] = { SYSCALL_SYNC, SUBJECT_DESCRIPTOR },
	[SYS_fork] = { SYSCALL_SPAWN },
	[SYS_vfork] = { SYSCALL_SPAWN, SUBJECT_NEW_CHILD },
	[SYS_clone] = { SYSCALL_SPAWN, SUBJECT_NEW_CHILD },
	[SYS_clone3] = { SYSCALL_SPAWN, SUBJECT_NEW_CHILD },
	[SYS_execve] = { SYSCALL_SPAWN },
	[SYS_execveat] = { SYSCALL_SPAWN },
	[SYS_sched_yield] = { SYSCALL_YIELD },
	[SYS_mmap] = { SYSCALL_MEMORY },
	[SYS_munmap] = { SYSCALL_MEMORY },
	[SYS_mremap] = { SYSCALL_MEMORY },
	[SYS_mprotect] = { SYSCALL_MEMORY },
	[SYS_madvise] = { SYSCALL_MEMORY },
	[SYS_brk] = { SYSCALL_MEMORY },
	[SYS_ioctl] = { SYSCALL_OTHER, SUBJECT_DESCRIPTOR },
	[SYS_lseek] = { SYSCALL_OTHER, SUBJECT_DESCRIPTOR },
	[SYS_fstat] = { SYSCALL_OTHER, SUBJECT_DESCRIPTOR },
	[SYS_ftruncate] = { SYSCALL_OTHER, SUBJECT_DESCRIPTOR },
	[SYS_fallocate] = { SYSCALL_OTHER, SUBJECT_DESCRIPTOR },
	[SYS_getdents64] = { SYSCALL_OTHER, SUBJECT_DESCRIPTOR },
	[SYS_copy_file_range] = { SYSCALL_OTHER, SUBJECT_DESCRIPTOR },
	[SYS_mq_timedsend] = { SYSCALL_OTHER, SUBJECT_DESCRIPTOR },
};

SyscallKind syscall_kind(long number)
{
	return (unsigned long)number < SYSCALL_LIMIT ? SYSCALL_ROWS[number].kind : SYSCALL_OTHER;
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

static void number_names(const char *list, uint16_t *numbers)
{
	g_auto(GStrv) names = g_strsplit(list, " ", -1);
	const char *const *known = syscall_names();
	for (size_t i = 0; names[i]; i++) {
		uint16_t number = 0;
		while (known[number] && !g_str_equal(known[number], names[i]))
			number++;
		numbers[i] = known[number] ? number : SYSCALL_UNKNOWN;
	}
}

void syscall_map_32_bit(uint16_t numbers[SYSCALL_LIMIT])
{
	for (int number = 0; number < SYSCALL_LIMIT; number++)
		numbers[number] = number;
	number_names(EARLY_32_BIT, numbers);
	number_names(SOCKET_CALLS_32_BIT, numbers + SYSCALL_SOCKET_CALLS);
}
