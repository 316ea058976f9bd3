#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace infermeter::ops {

/// This is the target of every `ops` contender.
inline constexpr std::string_view target = "ops";

enum class Op : std::uint8_t {
  rand_pinned,
  rand_device,
  alloc_pinned,
  h2d,
  silu,
  sigmoid,
  matmul,
  normalize,
  d2h,
  copy,
  chain
};

/// This is what an operation leans on, and so which ceiling it is held against.
enum class Resource : std::uint8_t { host, memory, compute, link };

struct OpInfo {
  Op op;
  const char* name;
  Resource resource;
  int inputs;        ///< It reads this many matrices on the device.
  int passes;        ///< A matrix's bytes must move this many times.
  bool uses_pinned;  ///< Such an operation has no meaning without a GPU.
};

/// Returns the operations that users can name, in their default order. `chain`, a soak's pass, is
/// not one.
[[nodiscard]] std::span<const OpInfo> catalog();
[[nodiscard]] const OpInfo& info(Op op);
/// Refuses an unknown name.
[[nodiscard]] const OpInfo& op_named(std::string_view name);

}  // namespace infermeter::ops
