support = declare_dependency(
  link_with: static_library(
    'support',
    run_command('find', 'support', '-name', '*.c', check: true).stdout().split(),
    dependencies: core,
  ),
  include_directories: include_directories('.'),
  dependencies: core,
)

foreach file : run_command('find', 'unit', '-name', '*_test.c', check: true).stdout().split()
  name = fs.stem(file)
  test(name, executable(name, file, dependencies: support), protocol: 'tap', timeout: 120)
endforeach

foreach file : run_command('find', 'tools', '-name', '*.c', check: false).stdout().split()
  executable(fs.stem(file), file, dependencies: support)
endforeach

if get_option('fuzzers')
  foreach name : ['filter', 'flow', 'ftrace', 'perf', 'trace', 'unwind']
    executable(
      name + '_fuzzer',
      ['fuzz' / name + '_fuzzer.c', 'fuzz/importer.c'],
      dependencies: support,
      link_args: '-fsanitize=fuzzer',
    )
  endforeach
endif
