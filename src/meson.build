fs = import('fs')
generated = []
foreach folder : ['capture', 'export', 'view/html']
  if fs.exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach

sources = run_command('find', '.', '-name', '*.c', '!', '-name', '*.bpf.c', '!', '-path', './cli/main.c', check: true)

includes = include_directories('.')
core = declare_dependency(
  link_whole: static_library(
    'whyslow',
    sources.stdout().split() + generated,
    include_directories: includes,
    dependencies: libraries,
  ),
  include_directories: includes,
  dependencies: libraries,
)
