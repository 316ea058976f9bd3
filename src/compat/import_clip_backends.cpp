// The list that clip_backends.py saves: one object for each model, backend and input size.
#include "formats/importers.hpp"

namespace infermeter {
namespace {

Shape clip_image_size(const ForeignRecord& record) {
  const Json& size = record.field("image_size");
  const auto is_length = [](const Json& length) {
    const double value = length.is_number() ? length.get<double>() : -1;
    return value >= 0 && value < 0x1p31 && value == std::floor(value);
  };
  if (!size.is_array() || size.size() != 2 || !is_length(size[0]) || !is_length(size[1]))
    record.refuse("image_size", "a height and a width");
  return size;
}

ContenderResult clip_row(const ForeignRecord& record) {
  constexpr Seconds millisecond{1e-3};
  ContenderResult row;
  row.status = Status::ok;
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
  row.averages =
      record.averages(calls, "latency_min_ms", "latency_mean_ms", "latency_max_ms", millisecond);
  if (calls > 1 && record.has("latency_std_ms")) {
    const auto n = static_cast<double>(calls);  // the script divides by n, and we by n - 1
    row.averages->std = record.time("latency_std_ms", millisecond).count() * std::sqrt(n / (n - 1));
  }
  row.items_per_call = record.count("batch_size", 1);
  row.throughput = static_cast<double>(*row.items_per_call) / row.averages->mean;
  return row;
}

}  // namespace

std::vector<CaseResult> import_clip_backends(const Json& rows, const std::string& path) {
  std::vector<CaseResult> cases;
  std::map<std::string, std::size_t> places;
  std::size_t number = 0;
  for (const Json& item : rows) {
    const ForeignRecord record(item, fmt::format("item {} of '{}'", ++number, path));
    ContenderResult row = clip_row(record);
    const std::int64_t batch = *row.items_per_call;
    Params params{{"batch", batch}};
    std::string name = fmt::format("batch={}", batch);
    if (record.has("image_size") && !record.field("image_size").empty()) {
      const Shape size = clip_image_size(record);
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

}  // namespace infermeter
