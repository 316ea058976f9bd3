// Kernels that double their input, each with a fault of its own or a feature of the header.
#include <cstdlib>
#include <vector>

#include <infermeter/kernel.hpp>

namespace {

void twice(const infermeter::Call& call, std::int64_t first = 0, std::int64_t beyond = 0) {
  const float* x = call.input(0).as<float>();
  auto* y = call.output(0).as<float>();
  for (std::int64_t i = first; i < call.input(0).size() + beyond; ++i) y[i] = 2 * x[i];
}

}  // namespace

INFERMETER_KERNEL(right)(const infermeter::Call& call) { twice(call); }
INFERMETER_KERNEL(skips_one)(const infermeter::Call& call) { twice(call, 1); }
INFERMETER_KERNEL(past_end)(const infermeter::Call& call) { twice(call, 0, 3); }
INFERMETER_KERNEL(before_start)(const infermeter::Call& call) { twice(call, -1); }
INFERMETER_KERNEL(crashes)(const infermeter::Call& /*call*/) { std::abort(); }
INFERMETER_KERNEL(other_type)(const infermeter::Call& call) { *call.output(0).as<int>() = 0; }

INFERMETER_KERNEL(only_once)(const infermeter::Call& call) {
  static int calls = 0;
  if (++calls == 1) twice(call);
}

INFERMETER_KERNEL(in_place)(const infermeter::Call& call) {
  twice(call);
  *call.input(0).as<float>() += 1;
}

/// Writes the sum of each row of the first input, times the second input's first element.
INFERMETER_KERNEL(row_sums)(const infermeter::Call& call) {
  const auto x = call.input(0);
  for (std::int64_t row = 0; row < x.shape(0); ++row) {
    float sum = 0;
    for (std::int64_t i = 0; i < x.shape(1); ++i) sum += x.as<float>()[(row * x.shape(1)) + i];
    call.output(0).as<float>()[row] = sum * *call.input(1).as<float>();
  }
}

INFERMETER_SETUP(declared)(infermeter::Setup& setup) {
  const std::int64_t size = setup.input(0).size();
  setup.add_output(infermeter::Type::fp32, {size / 2, 2});
  setup.workspace(sizeof(float));
  setup.make_state<std::vector<float>>(1, 2.0F);
  setup.bytes(8 * size);
}

INFERMETER_KERNEL(declared)(const infermeter::Call& call) {
  *call.workspace<float>() = call.state<std::vector<float>>().at(0);
  for (std::int64_t i = 0; i < call.output(0).size(); ++i)
    call.output(0).as<float>()[i] = *call.workspace<float>() * call.input(0).as<float>()[i];
}
