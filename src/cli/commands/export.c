#include "export/export.h"
#include "analysis/weights.h"
#include "cli/destination.h"
#include "cli/input.h"
#include "view/text/edges.h"

#include <unistd.h>

#define FORMAT_NAMES "folded, pprof, chrome, llvm-sample or bolt"
#define WEIGHT_NAMES "wall, cpu, wait or criticality"

typedef struct {
	const char *name;
	Exporter *write;
	bool weighted;
	bool per_module;
	bool binary;
} Format;

static const Format formats[] = {
	{ "folded", export_folded, .weighted = true },  { "pprof", export_pprof, .weighted = true, .binary = true },
	{ "chrome", export_chrome, .weighted = false }, { "llvm-sample", export_llvm_sample, .per_module = true },
	{ "bolt", export_bolt, .per_module = true },
};

static const Format *find_format(const char *name, GError **error)
{
	for (size_t i = 0; name && i < G_N_ELEMENTS(formats); i++)
		if (g_str_equal(name, formats[i].name))
			return &formats[i];
	if (name)
		fail_usage(error, "'%s' is not a format; choose " FORMAT_NAMES, name);
	else
		fail_usage(error, "--format is missing; choose " FORMAT_NAMES);
	return NULL;
}

static bool parse_weight(const Format *format, const char *name, Weight *weight, GError **error)
{
	if (!name)
		return true;
	if (!format->weighted)
		return fail_usage(error, "--weight does not apply to the %s format", format->name);
	for (*weight = WEIGHT_WALL; *weight <= WEIGHT_CRITICALITY; (*weight)++)
		if (g_str_equal(name, weight_name(*weight)))
			return true;
	return fail_usage(error, "'%s' is not a weight; choose " WEIGHT_NAMES, name);
}

static bool check_options(const Format *format, const ExportOptions *options, const char *output, GError **error)
{
	if (options->module && !format->per_module)
		return fail_usage(error, "--module does not apply to the %s format", format->name);
	if (format->binary && !output && isatty(STDOUT_FILENO))
		return fail_usage(error, "the %s format is binary; name a file with -o", format->name);
	return true;
}

static int run_export(const Command *command, char **argv, GError **error)
{
	g_autofree char *format_name = NULL, *weight = NULL, *output = NULL, *module = NULL;
	g_auto(GStrv) labels = NULL;
	const GOptionEntry flags[] = {
		{ "format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, FORMAT_NAMES, "FORMAT" },
		{ "weight", 0, 0, G_OPTION_ARG_FILENAME, &weight, WEIGHT_NAMES " (default wall)", "WEIGHT" },
		{ "output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write here (default standard output)", "OUT" },
		{ "label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &labels, "Label the profile; may be repeated",
		  "KEY=VALUE" },
		{ "module", 0, 0, G_OPTION_ARG_FILENAME, &module, "The binary that llvm-sample or bolt describes",
		  "NAME" },
		{ 0 },
	};
	g_auto(Input) input = { 0 };
	if (!input_parse(&input, command, flags, 1, argv, error))
		return STATUS_FAILED;
	if (g_strcmp0(output, "-") == 0)
		g_clear_pointer(&output, g_free);

	ExportOptions options = { WEIGHT_WALL, (const char *const *)labels, module };
	const Format *format = find_format(format_name, error);
	if (!format || !parse_weight(format, weight, &options.weight, error) || !command_check_labels(labels, error) ||
	    !check_options(format, &options, output, error))
		return STATUS_FAILED;

	g_autoptr(OutputFile) file = output ? destination_open(output, OUTPUT_DERIVED, input.files[0], error) : NULL;
	if (output && !file)
		return STATUS_FAILED;
	g_autoptr(Timeline) timeline = input_load(&input, input.files[0], error);
	g_autofree char *doubt = timeline && format->per_module ? edges_doubt_coverage(timeline->trace) : NULL;
	if (doubt)
		command_warn("%s", doubt);
	if (!timeline || !format->write(timeline, &options, file ? output_file_stream(file) : stdout, error))
		return STATUS_FAILED;
	return !file || output_file_publish(file, error) ? STATUS_OK : STATUS_FAILED;
}

const Command export_command = {
	.name = "export",
	.arguments = "--format FORMAT [FILE]",
	.summary = "Write the trace in another tool's format",
	.example = "  whyslow export --format folded --weight wait | flamegraph.pl --countname ns > waits.svg\n"
		   "  whyslow export --format pprof --label service=api -o api.pb.gz",
	.lacks_json = true,
	.run = run_export,
};
