#include <cmath>
#include <filesystem>

#include "formats/archive.hpp"
#include "plan/contenders.hpp"
#include "report/phrases.hpp"
#include "report/sources.hpp"

namespace infermeter {
namespace {

/// The script names a file by its stem and a module by its class.
std::string clip_model_name(const std::string& target) {
  const std::string name = short_name(target);
  const auto colon = name.rfind(':');
  return colon == std::string::npos ? std::filesystem::path(name).stem().string()
                                    : name.substr(colon + 1);
}

/// Returns the height and width of the first input of four axes, or null if there is none.
Json clip_image_size(const ContenderResult& row) {
  for (const TensorInfo& input : row.inputs) {
    const Shape& shape = input.shape;
    if (shape.size() != 4) continue;
    const bool channels_last = shape[3] <= 4 && shape[1] > 4;
    return channels_last ? Json::array({shape[1], shape[2]}) : Json::array({shape[2], shape[3]});
  }
  return nullptr;
}

Json clip_record(const ContenderResult& row, const Metric& latency, std::string started) {
  const auto milliseconds = [](double time) { return 1e3 * time; };
  const auto spread = [&](double time) {
    return times_single_calls(row) ? Json(milliseconds(time)) : Json();
  };
  // The script's deviation is NumPy's, which divides by n and not by n - 1.
  const auto count = static_cast<double>(latency.count);
  const double deviation = latency.std.value_or(0) * std::sqrt((count - 1) / count);
  const std::int64_t batch = row.items_per_call.value_or(1);
  // The script counts PyTorch's tensors only, and writes zero for the other runtimes.
  const std::int64_t memory = row.memory.value_or(Memory{}).gpu_allocated_bytes.value_or(0);
  // Python reads a final Z only from 3.11 on.
  if (started.ends_with('Z')) started.replace(started.size() - 1, 1, "+00:00");
  return {{"model_name", clip_model_name(row.target)},
          {"mode", setting(row.settings, "mode", setting(row.settings, "arg.mode", "unknown"))},
          {"backend", row.backend == "torch" ? "pytorch" : row.backend},
          {"precision", row.precision.value_or("unknown")},
          {"image_size", clip_image_size(row)},
          {"batch_size", batch},
          {"warmup_rounds", row.warmup ? Json(row.warmup->calls) : Json()},
          {"test_rounds", row.calls.value_or(latency.count)},
          {"latency_mean_ms", milliseconds(latency.mean)},
          {"latency_std_ms", spread(deviation)},
          {"latency_min_ms", spread(latency.min)},
          {"latency_max_ms", spread(latency.max)},
          {"throughput_fps", static_cast<double>(batch) / latency.mean},
          {"memory_mb", static_cast<double>(memory) / 0x1p20},
          {"timestamp", started}};
}

}  // namespace

/// Writes the list that `clip_backends.py` writes.
std::string render_clip_backends(Sources sources) {
  Json records = Json::array();
  for (const Source& source : sources) {
    for (const CaseResult& one : source.result->cases) {
      for (const ContenderResult& row : one.contenders) {
        const Metric* latency = row.metric("latency");
        if (one.kind == CaseKind::run && latency != nullptr && row.status != Status::failed)
          records.push_back(clip_record(row, *latency, source.result->started));
      }
    }
  }
  if (records.empty()) reject("clip-backends holds models that were measured, and none was");
  return to_indented_text(records);
}

}  // namespace infermeter
