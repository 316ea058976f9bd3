#include "compat/imports.hpp"

#include "base/secrets.hpp"
#include "formats/importers.hpp"

namespace infermeter {
namespace {

/// Reads the mean and the extremes of one run, which must be in order.
Averages read_averages(const ForeignRecord& record, std::int64_t samples, const char* min,
                       const char* mean, const char* max, Seconds unit) {
  const double centre = record.time(mean, unit).count();
  Averages figures{
      samples, centre, std::nullopt, record.time(min, unit).count(), record.time(max, unit).count(),
      {centre}};
  if (centre <= 0) record.refuse(mean, "a time above zero");
  // The mean of equal values can come out a rounding error beyond them.
  constexpr double slack = 1 + 1e-9;
  if (figures.min > centre * slack || centre > figures.max * slack)
    record.refuse(mean, fmt::format("between '{}' and '{}'", min, max));
  return figures;
}

Shape imported_image_size(const ForeignRecord& record) {
  const Json& size = record.field("image_size");
  const auto is_length = [](const Json& length) {
    const double value = length.is_number() ? length.get<double>() : -1;
    return value >= 0 && value < 0x1p31 && value == std::floor(value);
  };
  if (!size.is_array() || size.size() != 2 || !is_length(size[0]) || !is_length(size[1]))
    record.refuse("image_size", "a height and a width");
  return size;
}

ContenderResult imported_clip_row(const ForeignRecord& record) {
  constexpr Seconds millisecond{1e-3};
  ContenderResult row{.status = Status::ok};
  row.target = record.text("model_name");
  row.backend = record.text("backend");
  if (row.backend == "pytorch") row.backend = "torch";
  row.name = row.backend + " " + row.target;
  if (const std::string mode = record.text("mode"); mode != "unknown") row.name += " " + mode;
  // For the other backends the script assumes a precision, or guesses it from the file's name.
  if (row.backend == "torch") {
    row.precision = record.text("precision");
    row.name += " " + *row.precision;
  }
  // Only for ONNX Runtime are the copies to and from the GPU inside its clock.
  const Timing timing = row.backend == "onnxruntime" ? Timing::end_to_end : Timing::compute;
  row.details = Params{{"source", "clip_backends.py"}, {"timing", std::string(name_of(timing))}};

  const std::int64_t calls = record.count("test_rounds", 1);
  row.calls = calls;
  row.averages = read_averages(record, calls, "latency_min_ms", "latency_mean_ms", "latency_max_ms",
                               millisecond);
  if (calls > 1 && record.has("latency_std_ms")) {
    const auto n = static_cast<double>(calls);  // The script divides by n, and we by n - 1.
    row.averages->std = record.time("latency_std_ms", millisecond).count() * std::sqrt(n / (n - 1));
  }
  row.items_per_call = record.count("batch_size", 1);
  row.throughput = static_cast<double>(*row.items_per_call) / row.averages->mean;
  return row;
}

/// Reads the list that clip_backends.py saves: one object for each model, backend and input size.
std::vector<CaseResult> import_clip_backends(const Json& rows, const std::string& path) {
  std::vector<CaseResult> cases;
  std::map<std::string, std::size_t> places;
  std::size_t number = 0;
  for (const Json& item : rows) {
    const ForeignRecord record(item, fmt::format("item {} of '{}'", ++number, path));
    ContenderResult row = imported_clip_row(record);
    const std::int64_t batch = *row.items_per_call;
    Params params{{"batch", batch}};
    std::string name = fmt::format("batch={}", batch);
    if (record.has("image_size") && !record.field("image_size").empty()) {
      const Shape size = imported_image_size(record);
      row.inputs = {{"input",
                     row.precision == "fp16" ? DType::fp16 : DType::fp32,
                     {batch, 3, size[0], size[1]}}};
      params["image_size"] = format_shape(size);
      name = fmt::format("image_size={} {}", format_shape(size), name);
    }
    const auto [place, fresh] = places.try_emplace(name, cases.size());
    if (fresh) cases.push_back({name, params});
    cases[place->second].contenders.push_back(std::move(row));
  }
  return cases;
}

/// Rebuilds the request as image_ab.py sends it, without its prompt.
std::string imported_request(const ForeignRecord& params, bool use_pe) {
  Json body{{"prompt", ""}, {"negative_prompt", " "}, {"response_format", "b64_json"}, {"n", 1}};
  body["use_pe"] = use_pe;
  if (params.has("steps")) body["num_inference_steps"] = params.field("steps");
  for (const char* name : {"size", "guidance_scale", "seed"}) {
    if (params.has(name)) body[name] = params.field(name);
  }
  return to_text(body);
}

ContenderResult imported_image_row(const ForeignRecord& params, const ForeignRecord& totals,
                                   bool use_pe) {
  constexpr Seconds second{1};
  ContenderResult row{fmt::format("use_pe={}", use_pe), "images"};
  row.settings["use_pe"] = fmt::format("{}", use_pe);
  row.device = "server";
  const std::array url{params.text("server_url")};
  row.target = Secrets(url).scrub(url[0]);
  row.details = Params{{"source", "image_ab.py"}, {"body", imported_request(params, use_pe)}};

  Requests& requests = row.requests.emplace();
  requests.ok = totals.count("success", 0);
  requests.failed = totals.count("fail", 0);
  requests.wall_time = totals.time("wall_time", second);
  // The script then writes 0 for every time.
  if (requests.ok == 0) {
    row.status = Status::failed;
    row.error = fmt::format("none of its {} requests succeeded", requests.failed);
    return row;
  }
  row.status = Status::ok;
  row.averages =
      read_averages(totals, requests.ok, "min_time", "avg_success_time", "max_time", second);
  if (requests.wall_time > Seconds{})
    row.throughput = static_cast<double>(requests.ok) / requests.wall_time.count();
  return row;
}

/// Reads the object that image_ab.py saves: the request's fields, and totals for each use_pe.
std::vector<CaseResult> import_image_ab(const Json& document, const std::string& path) {
  const ForeignRecord record(document, fmt::format("'{}'", path));
  const ForeignRecord params = record.record("params");
  const std::int64_t concurrency = params.count("concurrency", 1);
  CaseResult result{
      fmt::format("concurrency={}", concurrency), {{"concurrency", concurrency}}, CaseKind::load};
  for (const bool use_pe : {false, true}) {
    const char* name = use_pe ? "use_pe_true" : "use_pe_false";
    if (record.has(name))
      result.contenders.push_back(imported_image_row(params, record.record(name), use_pe));
  }
  return {result};
}

std::optional<ForeignKind> recognise_script_json(const Json& document) {
  if (document.contains("use_pe_false") || document.contains("use_pe_true"))
    return ForeignKind{.what = "the JSON of image_ab.py", .importer = import_image_ab};
  if (first_item_has(document, "latency_mean_ms"))
    return ForeignKind{.what = "the JSON of clip_backends.py", .importer = import_clip_backends};
  return std::nullopt;
}

std::optional<ForeignKind> recognise_script_log(std::string_view start) {
  if (!contains(start, "Avg Cost for dim")) return std::nullopt;
  return ForeignKind{"a log in the format of op_costs.py",
                     "Measure with `infermeter ops -o result.json` to get a result"};
}

}  // namespace

const ExtraFormats script_formats{"clip_backends.py, image_ab.py", recognise_script_json,
                                  recognise_script_log};

}  // namespace infermeter
