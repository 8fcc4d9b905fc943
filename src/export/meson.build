sources += files(
  'bolt.c',
  'chrome.c',
  'folded.c',
  'labels.c',
  'llvm_sample.c',
  'pprof.c',
)

generated += custom_target(
  input: 'pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@', '--c_out=@OUTDIR@', '@INPUT@'],
)
