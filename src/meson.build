sources = []
generated = []
foreach folder : [
  'base', 'os', 'arch', 'symbols', 'unwind', 'trace', 'runtime', 'capture', 'record', 'burst', 'import', 'timeline',
  'analysis', 'findings', 'view', 'export', 'cli',
]
  subdir(folder)
endforeach

includes = include_directories('.')
core = declare_dependency(
  link_with: static_library('whyslow', sources + generated, include_directories: includes, dependencies: libraries),
  include_directories: includes,
  dependencies: libraries,
)
