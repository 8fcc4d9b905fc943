sources += files(
  'ftrace.c', 'ftrace_line.c', 'import.c', 'perf.c', 'perf_branches.c', 'perf_code.c', 'perf_file.c',
  'perf_kernel.c', 'perf_machine.c', 'perf_record.c', 'perf_stream.c', 'perf_summary.c', 'perf_survey.c',
  'perf_tracepoints.c', 'schedule.c', 'tasks.c', 'tracepoints.c',
)
