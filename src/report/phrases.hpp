#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>

#include "model/agreement_text.hpp"
#include "model/lookups.hpp"
#include "model/metrics.hpp"
#include "model/result.hpp"
#include "model/speedup_text.hpp"

// Every output shares these words for the parts of a result, and these ways of finding them.
namespace infermeter {

inline constexpr const char* partial_notice = "This result is partial: the run did not finish.";

[[nodiscard]] std::string describe_agreement(const Agreement& agreement);
/// Also gives "unchecked" if some output was not compared, and nothing if there were no outputs.
[[nodiscard]] std::string describe_outputs(const Comparison& comparison);
/// Gives the size of a difference between outputs, or nothing without one.
[[nodiscard]] std::string describe_error(std::optional<double> error);
/// Says whether every pass of a soak gave the result of the first.
[[nodiscard]] std::string describe_changes(const Soak& soak);
[[nodiscard]] std::string describe_failure(const FailureCount& failure);
/// Gives the share of the input tokens that came from a cache, or nothing if that is not known.
[[nodiscard]] std::string describe_cached_share(std::optional<std::int64_t> cached,
                                                std::optional<std::int64_t> input);
/// Gives a percentage that is never rounded up, since it is read against a least one.
[[nodiscard]] std::string describe_share(std::optional<double> share);
/// Says that the answers of servers were not checked, if some were compared by their speed alone.
[[nodiscard]] std::string_view remark_on_unchecked_answers(const CaseResult& one);
/// Gives "input 1x3x224x224", or each input by name when there are several.
[[nodiscard]] std::string describe_inputs(const std::vector<TensorInfo>& inputs);
/// Gives the model name of the CPU or GPU that `device` stands for.
[[nodiscard]] std::string describe_device(const std::string& device,
                                          const Environment& environment);
/// Gives a line for each GPU whose state was read during the case.
[[nodiscard]] std::vector<std::string> describe_telemetry(const CaseResult& one);
/// Gives "3,012 GB/s" or "798 TFLOP/s", or nothing without a rate.
[[nodiscard]] std::string describe_rate(const Efficiency& efficiency);
/// Says why a contender has no figures.
[[nodiscard]] std::string describe_absence(const ContenderResult& row);
/// Returns what the compiler said of a kernel that did not compile, as printable lines.
[[nodiscard]] std::vector<std::string> compiler_message(const ContenderResult& row);
/// Removes a kernel's return type, namespaces and parameters.
[[nodiscard]] std::string short_kernel_name(std::string name);
/// Gives "vs" and the baseline's name.
[[nodiscard]] std::string versus_heading(const CaseResult& one);
/// Gives "1 case" or "1,000 cases".
[[nodiscard]] std::string counted(std::size_t count, std::string_view noun);

/// Returns latency, measured or not, and then the row's other metrics, which may refer to the row.
[[nodiscard]] std::vector<MetricInfo> metrics_of(const ContenderResult& row);
/// Returns the whole number that the row's details hold under that name, if they hold one.
[[nodiscard]] std::optional<std::int64_t> detail_count(const ContenderResult& row,
                                                       const std::string& name);
/// Returns the texts, other than the empty one, that `get` gives for the case's contenders.
[[nodiscard]] std::set<std::string> distinct_values(
    const CaseResult& one, const std::function<std::string(const ContenderResult&)>& get);
/// Splits the cases wherever one does not belong `together` with the one before it.
[[nodiscard]] std::vector<std::span<const CaseResult>> group_neighbours(
    std::span<const CaseResult> cases, bool (*together)(const CaseResult&, const CaseResult&));
/// Tells whether two cases of `ops` have the same `dim`.
[[nodiscard]] bool have_same_size(const CaseResult& a, const CaseResult& b);

}  // namespace infermeter
