#include "formats/trace_file.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <map>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/csv.hpp"
#include "formats/json_records.hpp"
#include "formats/text_file.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

// These are the names that the published traces, and the tools that write such traces, use.
constexpr std::array time_names{"timestamp",    "time",        "arrival_time", "arrival",
                                "arrived_at",   "timestamp_s", "time_s",       "seconds",
                                "timestamp_ms", "time_ms",     "arrival_ms"};
constexpr std::array input_names{"input_length",  "input_tokens",  "input",
                                 "prompt_tokens", "ContextTokens", "Request tokens",
                                 "input tokens",  "input_len",     "num_prefill_tokens"};
constexpr std::array output_names{"output_length",     "output_tokens",   "output",
                                  "completion_tokens", "GeneratedTokens", "Response tokens",
                                  "output tokens",     "output_len",      "num_decode_tokens"};

/// A count of seconds since 1970 stays below this, and one of milliseconds is above it.
constexpr double least_epoch_milliseconds = 1e11;

/// Returns the seconds since 1970 of a time such as "2023-11-16 18:15:46.68", with any offset.
std::optional<double> seconds_of_date(const std::string& text) {
  std::tm parts{};
  const std::string spaced = replace_all(text, "T", " ");
  const char* rest = ::strptime(spaced.c_str(), "%Y-%m-%d %H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  const auto length = static_cast<std::size_t>(rest - spaced.c_str());
  const std::size_t zone = std::min(text.find_first_of("Z+- ", length), text.size());
  const auto fraction = to_number("0" + text.substr(length, zone - length));
  const std::string offset = text.substr(zone);
  const char* end = offset.empty() ? "" : ::strptime(offset.c_str(), "%z", &parts);
  if (!fraction || fraction >= 1 || end == nullptr || *end != '\0') return std::nullopt;
  const auto ahead = static_cast<double>(parts.tm_gmtoff);
  return static_cast<double>(::timegm(&parts)) - ahead + *fraction;
}

class TraceReader {
 public:
  explicit TraceReader(const std::string& path) : path_(path) {}

  void read_json(std::string_view text) {
    for_each_json_record(text, path_, [&](simdjson::dom::element record, std::size_t line) {
      line_ = line;
      const auto member = [&](std::span<const char* const> names) {
        for (const char* name : names) {
          if (simdjson::dom::element value; record[name].get(value) == simdjson::SUCCESS)
            return std::pair(name, std::string(unquote(simdjson::minify(value))));
        }
        refuse(fmt::format("no '{}'", names[0]));
      };
      const auto [name, time] = member(time_names);
      // Mooncake's own name is the only one that means milliseconds without saying so.
      const bool in_milliseconds = name == time_names[0] || std::string_view(name).ends_with("_ms");
      add({time_in(time, in_milliseconds), tokens_in(member(input_names).second),
           tokens_in(member(output_names).second), hash_ids_in(record)});
      return true;
    });
  }

  void read_table(std::string_view text) {
    std::optional<CsvHeader> header;
    for (const char* name : input_names) {
      if (!header) header = find_csv_header(text, name);
    }
    std::string headed;
    if (!header) header = supply_header(text, headed);
    const std::size_t time = column_of(*header, time_names);
    const std::size_t output = column_of(*header, output_names);
    const bool in_milliseconds = lower(strip(header->headings[time])).ends_with("_ms");
    const auto take = [&](std::span<const std::string> cells, std::size_t line) {
      line_ = line - (headed.empty() ? 0 : 1);
      const auto cell = [&](std::size_t column) {
        const std::string own(column < cells.size() ? strip(cells[column]) : "");
        // Where commas do not part the cells, they are decimal ones.
        return header->delimiter == ',' ? own : replace_all(own, ",", ".");
      };
      add({time_in(cell(time), in_milliseconds), tokens_in(cell(header->column)),
           tokens_in(cell(output))});
    };
    trace_.notes = read_csv_column(headed.empty() ? text : headed, *header, path_, take);
  }

  TraceFile finish() {
    std::vector<TracedRequest>& requests = trace_.requests;
    if (requests.empty()) reject("'{}' holds no requests", path_);
    for (const auto& [remark, lines] : odd_lines_) {
      trace_.notes.push_back(fmt::format(
          "'{}', line {}{}: {}", path_, lines.first,
          lines.second > 1 ? fmt::format(" and {} more", lines.second - 1) : "", remark));
    }
    std::ranges::stable_sort(requests, {}, &TracedRequest::time);
    const Seconds start = requests[0].time;
    for (TracedRequest& request : requests) request.time -= start;
    if (requests.back().time > limits::duration)
      reject("'{}' lasts more than a year; is its time in another unit than {}?", path_, unit_);
    trace_.notes.push_back(fmt::format("read {} requests over {} from {}, with times in {}",
                                       format_count(std::ssize(requests)),
                                       format_duration(requests.back().time), path_, unit_));
    return std::move(trace_);
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const {
    reject("'{}', line {}: {}", path_, line_, problem);
  }

  void remark(const char* text) { ++odd_lines_.try_emplace(text, line_, 0).first->second.second; }

  /// A table that starts with a number has no headings, and then its three columns are in order.
  CsvHeader supply_header(std::string_view text, std::string& headed) const {
    const std::string_view first = strip(text).substr(0, strip(text).find('\n'));
    for (const char delimiter : {';', '\t', ','}) {
      const std::vector<std::string> cells = split(first, delimiter);
      if (cells.size() != 3 || !to_number(cells[1])) continue;
      headed = fmt::format("time{0}input{0}output\n{1}", delimiter, text);
      return {delimiter, 1, {"time", "input", "output"}, 1};
    }
    reject("'{}' needs the columns time, input_tokens and output_tokens; its first line is '{}'",
           path_, first.substr(0, 200));
  }

  [[nodiscard]] std::size_t column_of(const CsvHeader& header,
                                      std::span<const char* const> names) const {
    for (const char* name : names) {
      if (const auto column = find_csv_column(header, name, path_)) return *column;
    }
    reject("'{}' has no column '{}' or '{}'", path_, names[0], names[1]);
  }

  Seconds time_in(const std::string& text, bool in_milliseconds) {
    const auto number = to_number(text);
    const auto seconds = number ? number : seconds_of_date(text);
    if (!seconds || seconds < 0)
      refuse(fmt::format("'{}' is no time, such as 12.5 or 2024-05-10 09:30:00.25",
                         text.substr(0, 40)));
    in_milliseconds = number && (in_milliseconds || number > least_epoch_milliseconds);
    unit_ = in_milliseconds ? "milliseconds" : "seconds";
    return Seconds{in_milliseconds ? *seconds / 1e3 : *seconds};
  }

  [[nodiscard]] std::int64_t tokens_in(const std::string& text) const {
    const double count = to_number(text).value_or(-1);
    // "2.000" is two thousand in half of Europe.
    const bool ambiguous = text.size() > 4 && text[text.size() - 4] == '.';
    if (count < 0 || count > limits::request_tokens || count != std::floor(count) || ambiguous) {
      refuse(fmt::format("'{}' is not a count of tokens, in plain digits and up to {}",
                         text.substr(0, 40), limits::request_tokens));
    }
    return static_cast<std::int64_t>(count);
  }

  [[nodiscard]] std::vector<std::uint64_t> hash_ids_in(simdjson::dom::element record) const {
    std::vector<std::uint64_t> ids;
    const auto list = record["hash_ids"];
    if (list.error() != simdjson::SUCCESS || list.is_null()) return ids;
    simdjson::dom::array items;
    if (list.get(items) != simdjson::SUCCESS) refuse("'hash_ids' is not a list");
    for (const simdjson::dom::element id : items) {
      if (!id.is_uint64() && !id.is_int64())
        refuse("'hash_ids' holds something that is not a whole number");
      ids.push_back(id.is_uint64() ? id.get_uint64().value_unsafe()
                                   : static_cast<std::uint64_t>(id.get_int64().value_unsafe()));
    }
    return ids;
  }

  void add(TracedRequest request) {
    std::vector<TracedRequest>& requests = trace_.requests;
    if (request.input_tokens == 0 || request.output_tokens == 0)
      return remark("left out, since it has no input or no output");
    if (requests.size() == limits::prompts)
      reject("'{}' holds more than {} requests", path_, limits::prompts);
    if (!requests.empty() && request.time < requests.back().time)
      remark("earlier than the line above, and sent at its own time");
    if ((std::ssize(request.hash_ids) - 1) * tokens_of_a_hash_id >= request.input_tokens)
      remark("more hash_ids than one for each 512 tokens; only the first ones count");
    requests.push_back(std::move(request));
  }

  const std::string& path_;
  std::size_t line_ = 0;
  const char* unit_ = "seconds";
  TraceFile trace_;
  /// This has the first line that a remark is true of, and how many it is true of.
  std::map<std::string, std::pair<std::size_t, std::size_t>> odd_lines_;
};

}  // namespace

TraceFile parse_trace(std::string_view bytes, const std::string& path,
                      const std::string& encoding) {
  const TextFile file(bytes, encoding, path);
  TraceReader reader(path);
  const std::string_view text = file.text();
  if (strip(text).starts_with('{') || strip(text).starts_with('[') ||
      strip(text).starts_with("//")) {
    reader.read_json(text);
  } else {
    reader.read_table(text);
  }
  TraceFile trace = reader.finish();
  trace.digest = sha256(bytes);
  return trace;
}

TraceFile read_trace(const std::string& path, const std::string& encoding) {
  return blaming({"--replay"}, [&] {
    return parse_trace(FileOrPipe(path, "the trace").bytes(), path, encoding);
  });
}

}  // namespace infermeter
