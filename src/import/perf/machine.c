#include "import/perf/machine.h"

#include "base/units.h"
#include "os/clock.h"
#include "os/open_regular.h"
#include "symbols/elf/elf_file.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

/* perf's clock starts at boot, but not at the same instant as CLOCK_MONOTONIC. */
#define CLOCK_TOLERANCE_NS NS_PER_S

static char *running_kernel_build_id(void)
{
	g_autofree char *notes = NULL;
	gsize size = 0;
	g_file_get_contents("/sys/kernel/notes", &notes, &size, NULL);
	for (Cursor in = cursor_over(notes, size); cursor_left(&in);) {
		Elf64_Nhdr note;
		cursor_copy(&in, &note, sizeof note);
		Cursor name = cursor_take(&in, (note.n_namesz + 3) & ~3U),
		       id = cursor_take(&in, (note.n_descsz + 3) & ~3U);
		if (!in.failed && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
		    memcmp(name.at, "GNU", 4) == 0)
			return build_id_text(id.at, MIN(note.n_descsz, cursor_left(&id)));
	}
	return NULL;
}

PerfMachine perf_machine_compare(const PerfSurvey *survey, bool use_local_files)
{
	PerfMachine machine = { .trusted = use_local_files };
	struct utsname names;
	if (!use_local_files || uname(&names) != 0)
		return machine;
	machine.kernel_build_id = running_kernel_build_id();
	machine.is_this_one = g_strcmp0(survey->file->host, names.nodename) == 0 &&
	                      g_strcmp0(survey->file->kernel_release, names.release) == 0;

	int64_t uptime_ns = monotonic_ns(), origin_ns = survey->file->wall_minus_perf_ns;
	if (!origin_ns && (int64_t)survey->last_ns < uptime_ns + CLOCK_TOLERANCE_NS + uptime_ns / 1000)
		origin_ns = g_get_real_time() * NS_PER_US - uptime_ns;
	if (machine.is_this_one && origin_ns && survey->last_ns) {
		machine.start_unix_ns = origin_ns + (int64_t)survey->first_ns;
		machine.end_unix_ns = origin_ns + (int64_t)survey->last_ns;
	}
	return machine;
}

void perf_machine_clear(PerfMachine *machine)
{
	g_clear_pointer(&machine->kernel_build_id, g_free);
}

static bool was_before_the_end(const PerfMachine *machine, int64_t unix_s, int64_t fraction_ns)
{
	return machine->end_unix_ns && unix_s <= (machine->end_unix_ns - fraction_ns + CLOCK_TOLERANCE_NS) / NS_PER_S;
}

/* A linker makes a new file, which may get the old inode but not its generation. cp writes into the old file. */
bool perf_machine_has_file(const PerfMachine *machine, const PerfMapping *mapping)
{
	int fd = machine->is_this_one && mapping->inode ? open_regular_file(-1, mapping->path) : -1;
	if (fd < 0)
		return false;
	struct stat status;
	long generation = 0;
	bool same = fstat(fd, &status) == 0 && status.st_ino == mapping->inode &&
	            was_before_the_end(machine, status.st_ctim.tv_sec, status.st_ctim.tv_nsec) &&
	            (!mapping->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) != 0 ||
	             (uint32_t)generation == (uint32_t)mapping->generation);
	close(fd);
	return same;
}

int perf_machine_open_cached(const PerfMachine *machine, const PerfMapping *mapping)
{
	const char *id = mapping->build_id;
	if (!machine->trusted || strlen(id) < 4)
		return -1;
	g_autofree char *path = g_strdup_printf("%s/.debug/.build-id/%.2s/%s/%s", g_get_home_dir(), id, id + 2,
	                                        g_str_equal(mapping->path, "[vdso]") ? "vdso" : "elf");
	return open_regular_file(-1, path);
}

bool perf_machine_has_kernel(const PerfMachine *machine, const PerfMapping *mapping, uint64_t running_start)
{
	if (*mapping->build_id)
		return g_strcmp0(mapping->build_id, machine->kernel_build_id) == 0;
	return machine->is_this_one && mapping->file_offset == running_start;
}

bool perf_machine_has_jit_map(const PerfMachine *machine, int32_t pid)
{
	g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", pid);
	struct statx status;
	if (!machine->end_unix_ns ||
	    statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_MTIME, &status) != 0)
		return false;
	struct statx_timestamp made = status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_mtime;
	return was_before_the_end(machine, made.tv_sec, made.tv_nsec);
}
