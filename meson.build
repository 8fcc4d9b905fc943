project(
  'whyslow',
  'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DWHYSLOW_VERSION="@0@"'.format(meson.project_version()),
  '-DWHYSLOW_LATENCY=@0@'.format(get_option('latency').to_int()),
  '-Wshadow',
  '-Wmissing-prototypes',
  language: 'c',
)
if cc.get_id() == 'clang'
  # It takes scope guards for unused variables.
  add_project_arguments('-Wno-unused-variable', '-Wno-missing-field-initializers', language: 'c')
endif

libraries = [
  dependency('glib-2.0', include_type: 'system'),
  dependency('jansson'),
  dependency('libbpf'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('liblzma'),
  dependency('libprotobuf-c'),
  dependency('libzstd'),
  dependency('threads'),
  dependency('zlib'),
  cc.find_library('iberty'),
  cc.find_library('m'),
  cc.find_library('Zycore'),
  cc.find_library('Zydis'),
]

subdir('src')
whyslow = executable('whyslow', 'src/cli/main.c', dependencies: core, install: true)
subdir('packaging')

if get_option('tests')
  subdir('tests')
endif
