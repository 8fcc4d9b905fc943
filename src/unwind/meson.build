sources += files(
  'cfi.c',
  'dwarf_rule.c',
  'expression.c',
  'go_rule.c',
  'unwinder.c',
)
