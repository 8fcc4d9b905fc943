sources += files(
  'binary.c', 'debug_files.c', 'debug_info.c', 'die_names.c', 'dwarf_file.c', 'elf_file.c', 'frame_ranges.c',
  'go_table.c', 'kernel_symbols.c', 'line_table.c', 'mini_debug_info.c', 'names.c', 'needed.c', 'perf_map.c', 'plt.c',
  'ranges.c', 'references.c', 'source_text.c', 'split_dwarf.c', 'symbol_table.c', 'symbolizer.c', 'usdt.c',
)
