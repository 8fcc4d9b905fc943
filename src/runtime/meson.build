sources += files(
  'cpython/cpython.c',
  'go/go.c',
  'hotspot/code_cache.c',
  'hotspot/hotspot.c',
  'hotspot/layout.c',
  'hotspot/methods.c',
  'hotspot/sites.c',
  'hotspot/sources.c',
  'hotspot/walk.c',
  'reading.c',
  'recording.c',
  'runtimes.c',
)
