sources += files(
  'chunks.c',
  'code.c',
  'definitions.c',
  'edges.c',
  'reader.c',
  'trace.c',
  'writer.c',
)
