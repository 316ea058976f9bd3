#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/kind.hpp"
#include "backends/python/environment.hpp"
#include "base/error.hpp"
#include "convert/route.hpp"
#include "measure/workers/worker_process.hpp"
#include "model/result.hpp"
#include "plan/contenders.hpp"

namespace infermeter {

/// Holds a contender with its runtime and device decided, or the reason why it cannot start.
struct ResolvedContender {
  Launch launch;
  std::optional<Error> obstacle;
  const PythonEnvironment* python = nullptr;
  convert::Route route;
  std::optional<std::vector<Conversion>> conversions;
};

/// Makes the launches of Python's workers. Those that need the same imports share one parent.
class PythonLaunches {
 public:
  explicit PythonLaunches(bool fork) : fork_(fork) {}
  /// The worker runs `spec` with the runtime of `kind`, which is null for one that has no parent.
  [[nodiscard]] Launch make(const PythonEnvironment& python, BackendSpec spec,
                            const BackendKind* kind);

 private:
  bool fork_;
  std::map<std::vector<std::string>, std::shared_ptr<ForkParent>> parents_;
};

struct Resolution {
  PythonLaunches launches;
  std::vector<ResolvedContender> contenders;
  std::vector<Warning> warnings;
};

/// Lists the keys that a target of `infermeter run` accepts.
[[nodiscard]] std::vector<Key> model_keys(const std::string& target);

/// Returns `model_keys` for these flags. An ONNX file takes `dtype=bf16` only where they name
/// OpenVINO, since elsewhere that choice is meant for another target and is passed over.
[[nodiscard]] KeysOf model_keys_for(const ContenderFlags& flags);

/// Tells whether a target without keys, such as `a.onnx` or `a.py:NAME`, names a file that exists.
[[nodiscard]] bool names_model_file(const std::string& target);

/// The first target that is a bare Python file is a problem in KernelBench's form. This gives the
/// later ones, which are its solutions, the key `problem`.
void name_kernelbench_problem(std::vector<ContenderPlan>& contenders);

/// Leaves out the contenders that `--vary` made and that cannot exist on any machine, unless no
/// other is left. One that was asked for by itself stays, and fails with its reason.
void skip_impossible(RunPlan& plan);

/// Maps the name of each file that the models are made of to its path. Refuses those that are not
/// models.
[[nodiscard]] std::map<std::string, std::string> model_files(const RunPlan& plan);

/// Decides each contender's runtime and device. An absent runtime costs only those that need it.
/// With `launches`, the parents that those have started serve again.
[[nodiscard]] Resolution resolve_contenders(const RunPlan& plan,
                                            const PythonLaunches* launches = nullptr);

/// Returns the command that starts a worker: this program, or `python` with our library.
[[nodiscard]] std::vector<std::string> worker_command(const std::optional<std::string>& python);

}  // namespace infermeter
