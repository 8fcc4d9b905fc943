sources += files(
  'cpython/cpython.c',
  'go/go.c',
  'reading.c',
  'recording.c',
  'runtimes.c',
)
