sources += files(
  'cpu.c',
  'diagnosis.c',
  'evidence.c',
  'executions.c',
  'gains.c',
  'groups.c',
  'rank.c',
  'requests.c',
  'rollup.c',
  'run.c',
  'summary.c',
  'waiters.c',
)
if get_option('latency')
  sources += files(
    'latency.c',
  )
endif
