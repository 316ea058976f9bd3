#include "app/run/user_rule.hpp"

#include <algorithm>

#include "app/resolution.hpp"
#include "convert/converter.hpp"

namespace infermeter {
namespace {

/// NumPy lacks the narrowest types, and float32 holds all their values.
Tensor in_numpy_type(const Tensor& output) {
  const DType type = output.info.dtype;
  const bool lacking =
      is_float(type) ? bits_of(type) <= 16 && type != DType::fp16 : bits_of(type) < 8;
  if (!lacking) return output;
  Tensor wide = Tensor::zeros({output.info.name, DType::fp32, output.info.shape});
  wide.path = output.path;
  for (std::size_t i = 0, n = wide.scalars(); i < n; ++i) wide.set(i, output.get(i));
  return wide;
}

/// The adapter answers "+" for rows that agree, and otherwise "-" with the reason.
RowVerdict ask_user_rule(Worker& worker, std::span<const Tensor> baseline,
                         std::span<const Tensor> contender, Limit limit) {
  Task task{.name = "judge"};
  for (const auto side : {baseline, contender}) {
    auto& infos = task.shapes.emplace_back();
    for (const Tensor& output : side)
      infos.push_back(task.inputs.emplace_back(in_numpy_type(output)).info);
  }
  const std::string answer = worker.perform(task, limit);
  return {answer.starts_with('+'), 0, answer.substr(std::min<std::size_t>(answer.size(), 1))};
}

}  // namespace

UserRule start_user_rule(const WorkerPlan& plan, std::function<void(const std::string&)> on_output,
                         std::function<void()> on_wait) {
  const std::string& rule = plan.judging.agree;
  if (!file_of_rule(rule)) return {};
  const PythonEnvironment* python = find_python(plan.python);
  if (python == nullptr)
    reject_at({"--agree"}, "--agree {} needs Python 3.10 or later; name one with --python", rule);
  std::shared_ptr<Worker> worker;
  try {
    const BackendSpec spec{std::string(convert::adapter_prefix) + "user_rule", rule};
    worker = start_worker({worker_command(python->executable), spec}, std::move(on_output),
                          std::move(on_wait));
    const Limit loading{plan.schedule.load_timeout, "--load-timeout"};
    worker->await_start(loading);
    std::ignore = worker->load(loading);
  } catch (const Error& error) {
    reject_at({"--agree"}, "--agree {}: {}", rule, error.what());
  }
  return [worker, limit = Limit{plan.schedule.timeout}](auto baseline, auto contender) {
    return ask_user_rule(*worker, baseline, contender, limit);
  };
}

}  // namespace infermeter
