#pragma once

#include <span>
#include <string>

#include "model/lookups.hpp"
#include "model/metrics.hpp"
#include "model/result.hpp"
#include "model/speedup_text.hpp"

// The words for a result's parts, shared by every way of showing it.
namespace infermeter {

[[nodiscard]] std::string describe_agreement(const Agreement& agreement);
/// Also "unchecked" if some output was not compared, and nothing if there were no outputs.
[[nodiscard]] std::string describe_outputs(const Comparison& comparison);
/// "input 1x3x224x224", or each input by name when there are several.
[[nodiscard]] std::string describe_inputs(const std::vector<TensorInfo>& inputs);
/// The model name of the CPU or GPU that `device` stands for.
[[nodiscard]] std::string describe_device(const std::string& device,
                                          const Environment& environment);
[[nodiscard]] std::string describe_telemetry(const Telemetry& gpu);
// Cells of the tables, which are empty where there is no such figure.
/// The half-width of a level's interval.
[[nodiscard]] std::string describe_margin(const Metric& metric);
[[nodiscard]] std::string describe_gpu_busy(const ContenderResult& row);
[[nodiscard]] std::string describe_ceiling(const Efficiency& efficiency);
/// "3,012 GB/s" or "798 TFLOP/s"; empty without a rate.
[[nodiscard]] std::string describe_rate(const Efficiency& efficiency);
/// A case's parameter as text; empty if it has none of that name.
[[nodiscard]] std::string param_text(const CaseResult& result, const std::string& name);
/// Runs of neighbouring cases that have the same value for a parameter.
[[nodiscard]] std::vector<std::span<const CaseResult>> group_by_param(
    std::span<const CaseResult> cases, const std::string& name);
/// A kernel's name without its return type, namespaces and parameters.
[[nodiscard]] std::string short_kernel_name(std::string name);

/// "vs" and the baseline.
[[nodiscard]] std::string versus_heading(const CaseResult& result);
/// Why a row has no figures.
[[nodiscard]] std::string describe_absence(const ContenderResult& row);

/// "1 case", "1,000 cases".
[[nodiscard]] std::string counted(std::size_t count, std::string_view noun);

/// "latency", measured or not, and then the row's other metrics.
[[nodiscard]] std::vector<std::string> metric_names(const ContenderResult& row);

}  // namespace infermeter
