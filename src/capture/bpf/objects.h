/*
 * Keys for what a thread can wait on. A key is a hash that a hook can afford at every switch. Each CPU remembers the
 * keys that it has explained to the recorder, so a path or an address is looked up once.
 *
 * The functions that are not static are verified once, however often they are called. They may take only numbers.
 */
#pragma once

#include "capture/bpf/kernel_files.h"
#include "capture/bpf/rings.h"

enum {
	MAX_PATH_STEPS = 64,
	NAME_SIZE = 256,
	SHARED_FUTEX_EPOCH_SHIFT = 24, /* Another file may come to be mapped there, so look again every 17 ms. */
	BARE_OBJECT_SIZE = __builtin_offsetof(struct raw_object, module) + sizeof(void *),
	SOCKET_OBJECT_SIZE = __builtin_offsetof(struct raw_object, socket.remote) + sizeof(struct raw_address),
};

static __always_inline uint64_t mix(uint64_t a, uint64_t b)
{
	uint64_t product = a * 0x9e3779b97f4a7c15ULL;
	return ((product ^ product >> 32) + b) * 0xd6e8feb86659fd93ULL;
}

static __always_inline struct raw_known_object *known_object(struct raw_cpu *cpu, uint64_t key)
{
	return &cpu->objects[key >> (64 - RAW_OBJECT_CACHE_BITS)];
}

/* What goes before the union in a raw_object. */
struct description {
	uint64_t key, identity, id, offset;
	uint32_t thread, pid, flags;
	uint8_t kind;
	bool is_tentative;
};

static __always_inline void commit_object(struct raw_object *record, const struct description *object, uint32_t size,
                                          uint32_t stamp, uint64_t now_ns)
{
	record->identity = object->identity;
	record->id = object->id;
	record->offset = object->offset;
	record->is_tentative = object->is_tentative;
	struct raw_event event = { .kind = RAW_OBJECT,
		                   .detail = object->kind,
		                   .time_ns = now_ns,
		                   .value = object->key,
		                   .thread = object->thread,
		                   .other = object->pid,
		                   .count = object->flags };
	ring_commit(&record->event, &event, size, stamp);
}

static __always_inline bool send_bare_object(struct raw_cpu *cpu, const struct description *object, uint64_t now_ns)
{
	uint32_t stamp = 0;
	struct raw_object *record = reserve_event(cpu, BARE_OBJECT_SIZE, &stamp);
	if (!record)
		return false;
	record->module = 0;
	commit_object(record, object, BARE_OBJECT_SIZE, stamp, now_ns);
	return true;
}

static __always_inline uint64_t futex_key(const struct raw_thread *thread, uint64_t address)
{
	return mix(thread->space_id, address);
}

static long note_shared_mapping(UNUSED struct task_struct *task, struct vm_area_struct *area, struct description *futex)
{
	if (area->vm_flags & VM_MAYSHARE) {
		struct inode *inode = area->vm_file->f_inode;
		futex->id += area->vm_pgoff * RAW_PAGE_SIZE - area->vm_start;
		futex->identity =
			mix(mix(inode->i_ino, (uint64_t)inode->i_generation << 32 | inode->i_sb->s_dev), futex->id);
		futex->pid = 0;
	}
	return 0;
}

static __noinline void describe_futex(struct task_struct *task, const struct raw_thread *thread, uint64_t address,
                                      uint64_t epoch, uint64_t now_ns)
{
	uint64_t key = futex_key(thread, address);
	struct description futex = { key, key, address, .pid = thread->pid, .kind = OBJECT_FUTEX };
	/* This never waits for the lock on the mappings, and fails instead. */
	futex.is_tentative = epoch && bpf_find_vma(task, address, note_shared_mapping, &futex, 0);
	struct raw_cpu *cpu = this_cpu();
	if (cpu && send_bare_object(cpu, &futex, now_ns) && !futex.is_tentative)
		known_object(cpu, key)->fingerprint = key + epoch;
}

static __always_inline uint64_t futex_object(struct raw_cpu *cpu, struct task_struct *task,
                                             const struct raw_thread *thread, uint64_t address, bool is_private,
                                             uint64_t now_ns)
{
	uint64_t key = futex_key(thread, address), epoch = is_private ? 0 : (now_ns >> SHARED_FUTEX_EPOCH_SHIFT) + 1;
	if (known_object(cpu, key)->fingerprint != key + epoch)
		describe_futex(task, thread, address, epoch, now_ns);
	return key;
}

struct path_walk {
	struct raw_object *record;
	struct dentry *entry;
	struct mount *mount;
};

static long step_to_root(UNUSED uint32_t index, struct path_walk *walk)
{
	struct raw_object *record = walk->record;
	struct dentry *entry = walk->entry, *parent = BPF_CORE_READ(entry, d_parent);
	struct mount *mount = walk->mount;
	if (entry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->entry = BPF_CORE_READ(mount, mnt_mountpoint);
		walk->mount = BPF_CORE_READ(mount, mnt_parent);
		record->path.is_whole = walk->mount == mount;
		return walk->mount == mount;
	}
	uint64_t size = record->path.size;
	OPAQUE(size);
	if (size > RAW_TEXT_SIZE - NAME_SIZE)
		return 1;
	long added = bpf_probe_read_kernel_str(record->path.names + size, NAME_SIZE, BPF_CORE_READ(entry, d_name.name));
	record->path.size += added > 0 ? added : 0;
	walk->entry = parent;
	return entry == parent;
}

static __always_inline bool is_terminal(uint32_t device)
{
	uint32_t major = device >> MINOR_BITS;
	return major == 4 || major == 5 || (major >= 136 && major <= 143);
}

/* Returns whether the description was sent. */
__noinline int describe_file(uint64_t address, uint64_t key, uint64_t now_ns)
{
	struct file *file = (struct file *)address;
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	struct super_block *system = BPF_CORE_READ(inode, i_sb);
	uint64_t type = BPF_CORE_READ(inode, i_mode) & S_IFMT, magic = BPF_CORE_READ(system, s_magic);
	struct description object = { key, .id = BPF_CORE_READ(inode, i_ino), .kind = OBJECT_FILE };
	object.identity =
		mix(object.id, (uint64_t)BPF_CORE_READ(inode, i_generation) << 32 | BPF_CORE_READ(system, s_dev));
	if (magic == ANON_INODE_FS_MAGIC || magic == PID_FS_MAGIC) {
		/* These share one inode. */
		object.kind = OBJECT_OTHER;
		object.identity = mix(address, (uint64_t)BPF_CORE_READ(file, private_data));
	} else if (type == S_IFIFO) {
		object.kind = OBJECT_PIPE;
	} else if (type == S_IFCHR || type == S_IFBLK) {
		object.flags =
			type == S_IFCHR && is_terminal(BPF_CORE_READ(inode, i_rdev)) ? OBJECT_TERMINAL : OBJECT_DEVICE;
	}

	struct raw_cpu *cpu = this_cpu();
	if (!cpu || magic == PIPEFS_MAGIC)
		return cpu && send_bare_object(cpu, &object, now_ns);
	uint32_t stamp = 0;
	struct raw_object *record = reserve_event(cpu, sizeof *record, &stamp);
	if (!record)
		return false;
	record->path.size = record->path.is_whole = 0;
	struct path_walk walk = { record, BPF_CORE_READ(file, f_path.dentry),
		                  HOLDING(BPF_CORE_READ(file, f_path.mnt), struct mount, mnt) };
	bpf_loop(MAX_PATH_STEPS, step_to_root, &walk, 0);
	commit_object(record, &object, sizeof *record, stamp, now_ns);
	return true;
}

/* Returns how many sockets share the address: a listener shares it with those that it accepted. */
static __always_inline uint32_t copy_unix_address(struct raw_address *out, struct unix_sock *socket)
{
	struct unix_address *address = BPF_CORE_READ(socket, addr);
	uint64_t size = BPF_CORE_READ(address, len) - sizeof(uint16_t);
	OPAQUE(size);
	if (size > sizeof out->bytes)
		return 0;
	out->size = size;
	bpf_probe_read_kernel(out->bytes, size,
	                      (void *)address + bpf_core_type_size(struct unix_address) + sizeof(uint16_t));
	return BPF_CORE_READ(address, refcnt.refs.counter);
}

/* These two return which end the socket is, or 0 if it is not connected. */
static __always_inline ObjectFlags copy_unix_ends(struct raw_object *record, struct unix_sock *socket)
{
	struct sock *peer = BPF_CORE_READ(socket, peer);
	uint32_t sharers = copy_unix_address(&record->socket.local, socket),
		 peer_sharers = copy_unix_address(&record->socket.remote, (struct unix_sock *)peer);
	record->socket.peer_inode = BPF_CORE_READ(peer, sk_socket, file, f_inode, i_ino);
	return !peer ? 0 : sharers > peer_sharers ? OBJECT_ACCEPTED : peer_sharers ? OBJECT_CONNECTED : OBJECT_PAIRED;
}

static __always_inline ObjectFlags copy_internet_ends(struct raw_object *record, struct sock *socket, bool is_version_6)
{
	struct raw_address *local = &record->socket.local, *remote = &record->socket.remote;
	struct sock_common *common = (struct sock_common *)socket;
	if (!is_version_6) {
		local->size = remote->size = 4;
		bpf_core_read(local->bytes, 4, &common->skc_rcv_saddr);
		bpf_core_read(remote->bytes, 4, &common->skc_daddr);
	} else if (bpf_core_field_exists(common->skc_v6_daddr)) {
		local->size = remote->size = 16;
		bpf_core_read(local->bytes, 16, &common->skc_v6_rcv_saddr);
		bpf_core_read(remote->bytes, 16, &common->skc_v6_daddr);
	}
	local->port = __builtin_bswap16(BPF_CORE_READ((struct inet_sock *)socket, inet_sport));
	remote->port = __builtin_bswap16(BPF_CORE_READ(common, skc_dport));
	record->socket.network = BPF_CORE_READ(common, skc_net.net, ns.inum);
	/* A connect sets the remote port first. */
	if (!local->port)
		return 0;
	if (!remote->port) {
		bool is_bound = BPF_CORE_READ_BITFIELD_PROBED(socket, sk_userlocks) & SOCK_BOUND_BY_USER;
		return BPF_CORE_READ(socket, sk_type) == SOCK_DGRAM && !is_bound ? OBJECT_CONNECTED : 0;
	}
	/* An accepted socket began as a copy of its listener. */
	return BPF_CORE_READ(socket, sk_max_ack_backlog) ? OBJECT_ACCEPTED : OBJECT_CONNECTED;
}

/* A datagram client need not connect. Its peer is then where the current thread has just sent. */
static __always_inline void copy_destination(struct raw_object *record, uint64_t inode)
{
	const struct raw_thread *thread = target_thread(bpf_get_current_task_btf());
	if (!thread || thread->asked_inode != inode || thread->asked_peer.family != record->socket.family)
		return;
	const struct raw_destination *peer = &thread->asked_peer;
	record->socket.remote.port = __builtin_bswap16(peer->port);
	bpf_probe_read_kernel(record->socket.remote.bytes, sizeof peer->version_6,
	                      peer->family == AF_INET ? peer->version_4 : peer->version_6);
}

/* Returns whether a description that will last was sent. */
__noinline int describe_socket(uint64_t address, uint64_t key, uint64_t inode, uint64_t now_ns)
{
	struct sock *socket = (struct sock *)address;
	struct raw_cpu *cpu = this_cpu();
	uint32_t stamp = 0;
	struct raw_object *record = cpu ? reserve_event(cpu, SOCKET_OBJECT_SIZE, &stamp) : 0;
	if (!record)
		return false;
	uint32_t family = record->socket.family = BPF_CORE_READ(socket, __sk_common.skc_family);
	record->socket.network = record->socket.peer_inode = 0;
	record->socket.local.size = record->socket.local.port = 0;
	record->socket.remote.size = record->socket.remote.port = 0;

	struct description object = { key, inode, inode, .kind = OBJECT_SOCKET };
	bool is_internet = family == AF_INET || family == AF_INET6;
	if (is_internet)
		object.flags = copy_internet_ends(record, socket, family == AF_INET6);
	else if (family == AF_UNIX && bpf_core_type_exists(struct unix_sock))
		object.flags = copy_unix_ends(record, (struct unix_sock *)socket);
	if (BPF_CORE_READ(socket, __sk_common.skc_state) == TCP_LISTEN)
		object.flags = OBJECT_LISTENING;
	bool may_lack_peer = is_internet && object.flags == OBJECT_CONNECTED;
	if (may_lack_peer && !record->socket.remote.port)
		copy_destination(record, inode);
	object.is_tentative = !object.flags || (may_lack_peer && !record->socket.remote.port);
	commit_object(record, &object, SOCKET_OBJECT_SIZE, stamp, now_ns);
	bool is_bound = family == AF_UNIX || record->socket.local.port;
	return object.flags || (is_bound && BPF_CORE_READ(socket, sk_type) == SOCK_DGRAM) ||
	       !(is_internet || family == AF_UNIX);
}

static __always_inline void learn_file(struct raw_cpu *cpu, uint64_t address, uint64_t key, uint64_t now_ns)
{
	struct file *file = (struct file *)address;
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	bool is_socket = (BPF_CORE_READ(inode, i_mode) & S_IFMT) == S_IFSOCK;
	struct socket *socket = is_socket ? BPF_CORE_READ(file, private_data) : 0;
	uint64_t inner = (uint64_t)BPF_CORE_READ(socket, sk);
	bool lasts = inner ? describe_socket(inner, key, BPF_CORE_READ(inode, i_ino), now_ns)
	                   : describe_file(address, key, now_ns);
	*known_object(cpu, key) = (struct raw_known_object){ lasts ? key : 0, inner };
}

/* The key of an open file of any kind, or 0. known_object() then has its socket. */
static __always_inline uint64_t file_object(struct raw_cpu *cpu, struct file *file, uint64_t now_ns)
{
	if (!file)
		return 0;
	/* A new file often has the address of the last one, and even its inode's number. */
	struct inode *inode = READ_FIELD(struct file, file, f_inode);
	uint64_t generation = READ_FIELD(struct inode, inode, i_generation);
	uint64_t key = mix((uint64_t)file, READ_FIELD(struct inode, inode, i_ino) ^ generation << 32);
	if (known_object(cpu, key)->fingerprint != key)
		learn_file(cpu, (uint64_t)file, key, now_ns);
	return key;
}

/* 0 for a socket that has no descriptor, such as a connection that is still to be accepted. */
static __always_inline uint64_t socket_object(struct raw_cpu *cpu, struct sock *socket, uint64_t now_ns)
{
	return file_object(cpu, BPF_CORE_READ(socket, sk_socket, file), now_ns);
}

/* The end of the child with this id in the thread's namespace, or of any child for 0. */
static __noinline uint64_t child_object(struct raw_cpu *cpu, const struct raw_thread *thread, uint32_t id,
                                        uint64_t now_ns)
{
	uint64_t key = mix(~thread->space_id, id);
	struct description child = { key, key, id, .thread = thread->key, .pid = thread->pid, .kind = OBJECT_TASK };
	return send_bare_object(cpu, &child, now_ns) ? key : 0;
}

static __noinline uint64_t semaphore_object(struct raw_cpu *cpu, struct task_struct *task, uint32_t set, uint16_t index,
                                            uint64_t now_ns)
{
	uint64_t key = mix((uint64_t)BPF_CORE_READ(task, nsproxy, ipc_ns), (uint64_t)set << 16 | index);
	struct description semaphore = { key, key, set, index, .kind = OBJECT_SEMAPHORE };
	struct raw_known_object *known = known_object(cpu, key);
	if (known->fingerprint != key && send_bare_object(cpu, &semaphore, now_ns))
		known->fingerprint = key;
	return key;
}
