#include "formats/import.hpp"

#include <algorithm>
#include <array>

#include "base/limits.hpp"
#include "formats/importers.hpp"
#include "formats/result_file.hpp"
#include "formats/text_file.hpp"
#include "stats/distribution.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

constexpr Seconds trtexec_unit{1e-3};

struct Query {
  Seconds latency;
  Seconds compute;
  bool warms_up;
};

Query read_query(const ForeignRecord& record) {
  constexpr Seconds default_warm_up{0.2};
  // Older versions write the warm-up's queries too, and nothing in the file marks them or tells the
  // version. The clock starts with the warm-up, so a file without them starts after it.
  const bool warms_up =
      record.has("startComputeMs") && record.time("startComputeMs", trtexec_unit) < default_warm_up;
  const Query query{record.time("latencyMs", trtexec_unit), record.time("computeMs", trtexec_unit),
                    warms_up};
  if (query.latency <= Seconds{}) record.refuse("latencyMs", "a time above zero");
  return query;
}

/// Neighbouring queries are alike, so the rounds are long runs of them.
Metric summarize_queries(const std::vector<Query>& queries, Seconds Query::* time) {
  const std::size_t rounds = std::min<std::size_t>(queries.size(), 20);
  Series series;
  for (std::size_t i = 0; i < queries.size(); ++i)
    series.add(static_cast<std::int64_t>(i * rounds / queries.size()), 0,
               (queries[i].*time).count());
  return series.summarize(Statistic::median);
}

/// Reads the list that `trtexec --exportTimes` saves: one object for each query, with times in
/// milliseconds. computeMs lies between two events around the engine, and latencyMs adds the
/// intervals of the copies in and out. It says nothing of the model, its inputs or the machine.
std::vector<CaseResult> import_trtexec(const Json& queries, const std::string& path) {
  std::vector<Query> timed;
  for (const Json& item : queries)
    timed.push_back(read_query({item, fmt::format("item {} of '{}'", timed.size() + 1, path)}));
  CaseResult result{"default"};
  // Like trtexec, count every query from the first that starts after the warm-up.
  if (const auto first = std::ranges::find(timed, false, &Query::warms_up);
      first != timed.begin() && first != timed.end()) {
    timed.erase(timed.begin(), first);
    warn(result, WarningCode::warm_up_dropped,
         "the queries of the first 200 ms are left out, since that is trtexec's warm-up, which "
         "some versions save too. If --warmUp was longer, remove the rest from the file.");
  }
  const bool copies =
      std::ranges::any_of(timed, [](const Query& query) { return query.latency > query.compute; });
  result.timing = copies ? Timing::end_to_end : Timing::compute;

  result.contenders = {{.name = "trtexec", .backend = "tensorrt", .status = Status::ok}};
  ContenderResult& row = result.contenders[0];
  row.details = Params{{"source", "trtexec"}};
  row.calls = std::ssize(timed);
  row.metrics["latency"] = summarize_queries(timed, &Query::latency);
  row.metrics["device"] = summarize_queries(timed, &Query::compute);
  return {result};
}

/// Says what a document that is not a result is, and what to do with it.
std::optional<ForeignKind> recognise_document(const Json& document, const ExtraFormats& extra) {
  if (const auto kind = extra.recognise_document(document)) return kind;
  if (first_item_has(document, "computeMs"))
    return ForeignKind{.what = "the times of trtexec --exportTimes", .importer = import_trtexec};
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
    return ForeignKind{"the JSON of hyperfine",
                       "Measure with `infermeter run ... -o result.json` to get a result"};
  if (document.contains("mean_ttft_ms") || document.contains("request_throughput")) {
    return ForeignKind{"the summary of vLLM's or SGLang's serving benchmark",
                       "Measure with `infermeter load URL -o result.json` to get a result"};
  }
  return std::nullopt;
}

/// Says what a file that is not JSON is, and what to do with it.
std::optional<ForeignKind> recognise_text(std::string_view text, const ExtraFormats& extra) {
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
  if (const auto kind = extra.recognise_text(start)) return kind;
  if (std::ranges::any_of(std::array{"[[run]]", "[[ops]]", "[[load]]"},
                          [&](const char* table) { return contains(start, table); })) {
    return ForeignKind{"a suite",
                       "Measure it with `infermeter suite FILE -o result.json` to get a result"};
  }
  return std::nullopt;
}

[[noreturn]] void reject_foreign(const std::string& path, const ExtraFormats& extra,
                                 std::string_view reason = {}) {
  reject("'{}' is not an infermeter result, nor the JSON of {} or trtexec --exportTimes{}", path,
         extra.tools, reason);
}

std::string decode_result(std::string_view bytes, const std::string& path) {
  try {
    return decode_text(bytes, {}, path).text;
  } catch (const Error&) {
    // If the file was cut inside a character, or saved in a code page, the parser says where.
    return std::string(bytes);
  }
}

[[noreturn]] void reject_kind(const std::string& path, const ForeignKind& kind) {
  reject("'{}' is not an infermeter result: it is {}. {}", path, kind.what, kind.cure);
}

bool claims_our_format(std::string_view text) {
  return text.starts_with('{') && contains(text, "\"format\"") && contains(text, "\"infermeter\"");
}

/// A suite may start with a bracket, as JSON does, but no JSON goes on with a table's name.
bool starts_as_json(std::string_view text) {
  return text.starts_with('{') ||
         (text.starts_with('[') && !text.starts_with("[defaults") &&
          (!text.starts_with("[[") || text.find_first_of("abcdefghijklmnopqrstuvwxyz") != 2));
}

std::string how_it_starts(std::string_view text) {
  const std::size_t end = text.find_first_of(std::string_view("\n\0", 2));
  return fmt::format(": it is not JSON, but starts with '{}'",
                     text.substr(0, std::min<std::size_t>(end, 20)));
}

/// Returns if `bytes` are meant as a result of ours, however damaged.
void reject_unless_ours(std::string_view bytes, const std::string& path,
                        const ExtraFormats& extra) {
  const std::string decoded = decode_result(bytes, path);
  const std::string_view text = strip(decoded);
  if (claims_our_format(text)) return;
  const bool json = starts_as_json(text);
  if (const auto kind =
          json ? recognise_document(parse_json(decoded, fmt::format("'{}'", path)), extra)
               : recognise_text(text, extra))
    reject_kind(path, *kind);
  reject(
      "'{}' is not an infermeter result{}. Name a file that run, ops, load or suite saved with "
      "`-o result.json`",
      path, json ? "" : how_it_starts(text));
}

}  // namespace

Result read_own_result(const std::string& path, const ExtraFormats& extra) {
  const MappedFile file(path, "the result");
  require_content(path, file.bytes());
  require_size(path, file.bytes(), limits::result_file_bytes);
  try {
    return parse_result(file.bytes(), path);
  } catch (const Error&) {
    reject_unless_ours(file.bytes(), path, extra);
    throw;
  }
}

Result import_result(std::string_view bytes, const std::string& path, const ExtraFormats& extra) {
  require_content(path, bytes);
  require_size(path, bytes, limits::result_file_bytes);
  const std::string decoded = decode_result(bytes, path);
  const std::string_view text = strip(decoded);
  if (!starts_as_json(text)) {
    if (const auto kind = recognise_text(text, extra)) reject_kind(path, *kind);
    reject_foreign(path, extra, how_it_starts(text));
  }
  if (claims_our_format(text)) return parse_result(decoded, path);
  const Json document = parse_json(decoded, fmt::format("'{}'", path));
  if (document.is_array() && document.empty()) reject("'{}' holds no measurements", path);
  const auto kind = recognise_document(document, extra);
  if (!kind) reject_foreign(path, extra);
  if (kind->importer == nullptr) reject_kind(path, *kind);
  return {.complete = true, .cases = kind->importer(document, path)};
}

}  // namespace infermeter
