sources += files(
  'burst.c', 'census.c', 'controller.c', 'edge_log.c', 'modules.c', 'regions.c', 'session.c', 'shared_memory.c',
  'slowdown.c', 'space.c', 'task_files.c', 'tracee.c',
)
