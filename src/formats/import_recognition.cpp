// Says what a file is when it is not a result, and what to do with it.
#include <algorithm>
#include <array>

#include "formats/importers.hpp"

namespace infermeter {
namespace {

/// Whether `list` starts with an object that has the field.
bool first_item_has(const Json& list, const char* name) {
  return list.is_array() && !list.empty() && list[0].contains(name);
}

constexpr const char* measure_again =
    "Measure with `infermeter run ... -o result.json` to get a result";

}  // namespace

std::optional<ForeignKind> recognise_document(const Json& document) {
  const auto readable = [](const char* what, Importer importer) {
    return ForeignKind{what,
                       "`infermeter compare BEFORE AFTER -o report.html` reads such files, beside "
                       "each other or beside ours",
                       importer};
  };
  if (document.contains("use_pe_false") || document.contains("use_pe_true"))
    return readable("the JSON of image_ab.py", import_image_ab);
  if (first_item_has(document, "latency_mean_ms"))
    return readable("the JSON of clip_backends.py", import_clip_backends);
  if (first_item_has(document, "computeMs"))
    return readable("the times of trtexec --exportTimes", import_trtexec);
  if (document.contains("Layers") ||
      (document.is_array() && document.size() > 1 && document[1].contains("averageMs"))) {
    return ForeignKind{"trtexec's list of layers",
                       "Save its times with --exportTimes, which `infermeter compare` reads"};
  }
  if (document.contains("benchmarks")) {
    if (document.contains("machine_info"))
      return ForeignKind{"the JSON of pytest-benchmark", "`pytest-benchmark compare` reads it"};
    if (document.contains("devices"))
      return ForeignKind{"the JSON of nvbench", "Its nvbench_compare.py reads it"};
    if (document.contains("context")) {
      return ForeignKind{"in Google Benchmark's format, which infermeter only writes",
                         "That project's compare.py reads it; if it is our export, name the "
                         "result that it was made from"};
    }
  }
  if (document.contains("results") && first_item_has(document["results"], "command"))
    return ForeignKind{"the JSON of hyperfine", measure_again};
  if (document.contains("mean_ttft_ms") || document.contains("request_throughput")) {
    return ForeignKind{"the summary of vLLM's or SGLang's serving benchmark",
                       "Measure with `infermeter load URL -o result.json` to get a result"};
  }
  return std::nullopt;
}

std::optional<ForeignKind> recognise_text(std::string_view text) {
  constexpr const char* name_the_json = "Name the JSON result, which `-o result.json` saves";
  const std::string_view start = text.substr(0, 4096);
  if (start.starts_with("infermeter journal ")) {
    return ForeignKind{"the journal of an unfinished `load`",
                       "Run the same command with --resume, and name the result that it saves"};
  }
  if (start.starts_with("result,complete,")) return ForeignKind{"our CSV export", name_the_json};
  if (start.starts_with('<')) return ForeignKind{"an HTML or XML page", name_the_json};
  if (contains(start, "&&&& RUNNING TensorRT.trtexec")) {
    return ForeignKind{"trtexec's log",
                       "Save its times with --exportTimes, which `infermeter compare` reads"};
  }
  if (contains(start, "Avg Cost for dim")) {
    return ForeignKind{"a log in the format of op_costs.py",
                       "Measure with `infermeter ops -o result.json` to get a result"};
  }
  if (std::ranges::any_of(std::array{"[[run]]", "[[ops]]", "[[load]]"},
                          [&](const char* table) { return contains(start, table); })) {
    return ForeignKind{"a suite",
                       "Measure it with `infermeter suite FILE -o result.json` to get a result"};
  }
  return std::nullopt;
}

}  // namespace infermeter
