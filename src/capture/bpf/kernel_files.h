/* The kernel's types for files, pipes, sockets and their locks, reduced as in kernel.h. */
#pragma once

#include "capture/bpf/kernel.h"

enum {
	S_IFMT = 0170000,
	S_IFSOCK = 0140000,
	S_IFBLK = 0060000,
	S_IFCHR = 0020000,
	S_IFIFO = 0010000,
	PIPEFS_MAGIC = 0x50495045,
	ANON_INODE_FS_MAGIC = 0x09041934,
	PID_FS_MAGIC = 0x50494446,
	MINOR_BITS = 20,
	VM_MAYSHARE = 0x80,
};

enum {
	AF_UNIX = 1,
	AF_INET = 2,
	AF_INET6 = 10,
	SOCK_STREAM = 1,
	SOCK_DGRAM = 2,
	MSG_PEEK = 0x2,
	MSG_ERRQUEUE = 0x2000,
	SOCK_BOUND_BY_USER = 0x4 | 0x8,
	LOOPBACK_NETWORK = 127,
	IPPROTO_TCP = 6,
	IPPROTO_UDP = 17,
	TCP_SYN_SENT = 2,
	TCP_FIN_WAIT1 = 4,
	TCP_CLOSE = 7,
	TCP_LAST_ACK = 9,
	TCP_LISTEN = 10,
	TCP_NAGLE_OFF = 1,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
	struct super_block *d_sb;
};

struct vfsmount {
	struct dentry *mnt_root;
	struct super_block *mnt_sb;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct fs_struct {
	struct path root;
};

struct backing_file {
	struct path user_path;
};

struct super_block {
	uint32_t s_dev;
	unsigned long s_magic;
};

struct pipe_inode_info {
	unsigned int files;
};

struct file_lock_context {
	struct list_head flc_flock, flc_posix;
};

struct file_lock_core {
	struct list_head flc_list, flc_blocked_requests, flc_blocked_member;
	int flc_pid;
};

/* Before Linux 6.9. */
struct file_lock {
	struct list_head fl_list, fl_blocked_requests, fl_blocked_member;
	unsigned int fl_pid;
};

struct inode {
	unsigned short i_mode;
	struct super_block *i_sb;
	unsigned long i_ino;
	uint32_t i_rdev, i_generation;
	long long i_mtime_sec;
	uint32_t i_mtime_nsec;
	struct file_lock_context *i_flctx;
	struct pipe_inode_info *i_pipe;
};

struct file {
	struct inode *f_inode;
	struct path f_path;
	void *private_data;
	struct {
		long counter;
	} f_count, f_ref; /* The second, from Linux 6.13, counts from -1. */
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct file *vm_file;
};

/* Stands for any word, since only a structure can be cast to. */
struct timespec64 {
	long long tv_sec;
};

struct rb_node {
	struct rb_node *rb_right, *rb_left;
};

struct epitem {
	struct rb_node rbn;
	struct list_head rdllink;
	struct {
		struct file *file;
	} ffd;
};

struct eventpoll {
	struct list_head rdllist;
	struct {
		struct {
			struct rb_node *rb_node;
		} rb_root;
	} rbr;
};

struct net {
	struct ns_common ns;
};

struct in6_addr {
	uint8_t bytes[16];
};

struct sock_common {
	uint32_t skc_daddr, skc_rcv_saddr;
	uint16_t skc_dport;
	unsigned short skc_family;
	unsigned char skc_state;
	struct {
		struct net *net;
	} skc_net;
	struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct socket {
	struct file *file;
	struct sock *sk;
};

struct sock {
	struct sock_common __sk_common;
	struct socket *sk_socket;
	struct {
		uint32_t qlen;
	} sk_receive_queue;
	long sk_rcvtimeo, sk_sndtimeo;
	uint16_t sk_type, sk_protocol;
	uint8_t sk_userlocks : 4;
	uint32_t sk_max_ack_backlog;
};

struct inet_sock {
	uint16_t inet_sport;
};

struct tcp_sock {
	uint32_t copied_seq, snd_una, snd_nxt, snd_wnd, write_seq, mss_cache, total_retrans, srtt_us;
	uint8_t nonagle : 4;
};

struct unix_address {
	struct {
		struct {
			int counter;
		} refs;
	} refcnt;
	int len;
};

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
};

#pragma clang attribute pop

extern void *bpf_rdonly_cast(const void *address, uint32_t type) __ksym __weak;
const volatile bool can_cast = false;

/*
 * BPF_CORE_READ() for what is read at every switch. From Linux 6.2 it makes no call, and a call
 * is dear where returns are guarded against speculation.
 */
#define READ_FIELD(type, address, field)                                                                               \
	({                                                                                                             \
		typeof(type) *holder_ = (type *)(address);                                                             \
		can_cast ? ((type *)bpf_rdonly_cast(holder_, bpf_core_type_id_kernel(type)))->field                    \
			 : BPF_CORE_READ(holder_, field);                                                              \
	})

/* NULL if the descriptor is not open. */
static __always_inline struct file *file_of_descriptor(struct task_struct *task, uint32_t descriptor)
{
	struct fdtable *table = task->files->fdt;
	struct file **slot = table->fd + descriptor;
	return descriptor < table->max_fds ? (struct file *)READ_FIELD(struct timespec64, slot, tv_sec) : 0;
}
