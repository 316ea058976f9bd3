#include "judge/agreement.hpp"

#include "judge/output_judge.hpp"

namespace infermeter {

double tolerance_for(std::string_view precision) {
  if (precision == "fp64") return 1e-9;
  if (precision == "tf32") return 1e-2;
  if (precision == "fp16") return 2e-2;
  if (precision == "bf16") return 8e-2;
  if (precision == "int8" || precision == "int4" || precision.starts_with("fp8") ||
      precision.starts_with("fp4")) {
    return 0.2;
  }
  return 1e-4;
}

OutputCheck check_outputs(std::span<const Tensor> baseline, std::span<const Tensor> contender,
                          double tolerance) {
  OutputJudge judge({}, tolerance, {});
  judge.add(baseline, contender, {});
  return judge.result();
}

}  // namespace infermeter
