support = declare_dependency(
  link_with: static_library(
    'support',
    'support/flow_counts.c', 'support/imported.c', 'support/process_code.c', 'support/random_program.c',
    'support/random_schedule.c', 'support/requests.c', 'support/scenario.c', 'support/waits.c',
    dependencies: core,
  ),
  include_directories: include_directories('.'),
  dependencies: core,
)

units = [
  'base', 'bottlenecks', 'calibration', 'compare', 'cpython', 'damaged_binary', 'edges', 'executions', 'flow', 'hot',
  'import_ftrace', 'import_perf', 'own_stack', 'path', 'replay', 'requests', 'summary', 'symbols', 'timeline', 'trace', 'transcriber', 'translator',
  'unwind',
]
units += ['graph', 'mechanisms']
if get_option('latency')
  units += ['inference', 'latency']
endif
units += ['request_names']
foreach name : units
  test(name, executable(name + '_test', 'unit' / name + '_test.c', dependencies: support), protocol: 'tap', timeout: 300)
endforeach

foreach name : [
  'count_edges', 'describe_addresses', 'dump_facts', 'make_executions', 'replay_cpus', 'simulate_calls', 'simulate_counters',
  'simulate_schedule', 'step_stacks', 'time_replay', 'unwind_speed',
]
  executable(name, 'tools' / name + '.c', dependencies: support)
endforeach

if get_option('fuzzers')
  foreach name : ['filter', 'flow', 'ftrace', 'perf', 'request', 'trace', 'unwind']
    executable(
      name + '_fuzzer',
      ['fuzz' / name + '_fuzzer.c', 'fuzz/importer.c'],
      dependencies: support,
      link_args: '-fsanitize=fuzzer',
    )
  endforeach
endif
