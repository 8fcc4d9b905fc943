sources += files(
  'bpf_source.c',
  'capture.c',
  'code/address_space.c',
  'code/code_notes.c',
  'code/copies.c',
  'code/frames.c',
  'code/mapping_hooks.c',
  'code/modules.c',
  'goroutines.c',
  'naming/http.c',
  'naming/redis.c',
  'naming/request_names.c',
  'naming/sql.c',
  'perf/blind_spots.c',
  'perf/perf_rings.c',
  'perf/sideband.c',
  'perf/throttling.c',
  'perf/timers.c',
  'perf/unprivileged.c',
  'privileges.c',
  'reading/batch.c',
  'reading/merge.c',
  'reading/ring_reader.c',
  'target/launch.c',
  'target/members.c',
  'target/target.c',
  'uprobes.c',
  'writing/emitter.c',
  'writing/object_names.c',
  'writing/objects.c',
  'writing/roster.c',
  'writing/stacks.c',
  'writing/transcriber.c',
)

clang = find_program('clang')
bpftool = find_program('bpftool', '/usr/sbin/bpftool')
multiarch = host_machine.cpu_family() + '-linux-gnu'

foreach path : ['recorder', 'markers', 'mappings/mappings', 'bursts/bursts']
  name = path.split('/')[-1]
  object = custom_target(
    input: 'bpf' / path + '.bpf.c',
    output: name + '.bpf.o',
    depfile: name + '.bpf.d',
    command: [
      clang, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-ffreestanding', '-D__TARGET_ARCH_x86',
      '-Wall', '-Wextra', get_option('werror') ? '-Werror' : '-Wno-error', '-Wno-unused-parameter',
      '-I' + meson.project_source_root() / 'src', '-idirafter', '/usr/include' / multiarch,
      '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
    ],
  )
  # Linking drops the DWARF, which would only bloat the binary.
  linked = custom_target(input: object, output: name + '.o', command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'])
  generated += custom_target(
    input: linked,
    output: name + '.skel.h',
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name + '_bpf'],
    capture: true,
  )
endforeach
