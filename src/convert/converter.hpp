#pragma once

#include <functional>
#include <map>
#include <variant>

#include "backends/python/environment.hpp"
#include "convert/cache.hpp"
#include "convert/calibration.hpp"
#include "convert/route.hpp"
#include "measure/workers/worker_process.hpp"
#include "plan/inputs.hpp"

namespace infermeter::convert {

/// Starts the name of a worker's backend when the rest is a converting adapter's module.
inline constexpr std::string_view adapter_prefix = "convert:";

/// This is what converting needs from the run around it.
struct Context {
  const RunPlan& plan;
  const InputFiles& files;
  std::function<std::unique_ptr<Worker>(const PythonEnvironment&, const BackendSpec&)> start;
  std::function<void(const std::string& activity)> progress;
};

struct Converted {
  std::vector<Artefact> steps;  ///< The last, if there is any, is the one to measure.
  std::optional<ModelInfo>
      source;  ///< This is what PyTorch said of the inputs, such as their examples.
  bool calibrated_on_noise = false;
  Calibration calibration;  ///< It has no rows unless int8 was calibrated on the user's.
};

/// Takes a run's contenders along their routes. What several share is made once.
class Converter {
 public:
  explicit Converter(Context context);

  /// Throws `Error` with the reason for this contender's rows.
  [[nodiscard]] Converted convert(const Route& route, const BackendSpec& spec,
                                  const PythonEnvironment* python);
  /// Lists groups of layers that could stay wide, from the one that narrowing harms most.
  [[nodiscard]] std::vector<std::vector<std::string>> rank_layers(const Route& route,
                                                                  const BackendSpec& spec,
                                                                  const PythonEnvironment& python);
  /// Saves a PyTorch contender as an exported program, in its precision and its layout.
  [[nodiscard]] Artefact save_program(BackendSpec spec, const PythonEnvironment& python);

 private:
  struct Export {
    Artefact artefact;
    ModelInfo model;
  };

  [[nodiscard]] const Export& exported(BackendSpec spec, const PythonEnvironment& python);
  /// The `extension` is ".onnx" or ".pt2".
  [[nodiscard]] Export export_model(const BackendSpec& spec, const PythonEnvironment& python,
                                    const std::string& extension);
  /// `spec` names the adapter and the file that it reads, and `recipe` what else decides the
  /// result.
  [[nodiscard]] Artefact make(const BackendSpec& spec, const PythonEnvironment& python, Task task,
                              const std::string& recipe, const std::string& name);
  /// Returns the inputs of the cases that the model can take.
  [[nodiscard]] std::vector<ResolvedInputs> resolve_cases(const ModelInfo& model) const;
  /// Returns the shapes of those cases, with values for the first.
  [[nodiscard]] Task describe_cases(const ModelInfo& model) const;
  /// Returns the first case's shapes with the values to calibrate on, which it notes in `result`.
  [[nodiscard]] Task describe_calibration(const ModelInfo& model, Converted& result) const;
  [[nodiscard]] Limit limit() const {
    return {context_.plan.schedule.load_timeout, "--load-timeout"};
  }

  Context context_;
  Cache cache_;
  std::vector<ModelInfo> onnx_targets_;  ///< They may fix shapes that another model leaves open.
  std::map<std::string, std::variant<Export, Error>> exports_;
  std::map<std::string, Artefact> made_;
};

}  // namespace infermeter::convert
