sources += files(
  'cgroups.c',
  'clock.c',
  'invoker.c',
  'mapped_code.c',
  'network.c',
  'open_regular.c',
  'output_file.c',
  'processors.c',
  'procfs.c',
  'syscalls.c',
  'task_files.c',
  'task_maps.c',
)
