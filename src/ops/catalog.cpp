#include "ops/catalog.hpp"

#include <array>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter::ops {
namespace {

// The rows stand in the order of `Op`.
constexpr std::array<OpInfo, 11> all_ops{{
    {Op::rand_pinned, "rand_pinned", Resource::host, 0, 1, true},
    {Op::rand_device, "rand_device", Resource::memory, 0, 1, false},
    {Op::alloc_pinned, "alloc_pinned", Resource::host, 0, 1, true},
    {Op::h2d, "h2d", Resource::link, 0, 1, true},
    {Op::silu, "silu", Resource::memory, 1, 2, false},
    {Op::sigmoid, "sigmoid", Resource::memory, 1, 2, false},
    {Op::matmul, "matmul", Resource::compute, 2, 3, false},
    {Op::normalize, "normalize", Resource::memory, 1, 2, false},
    {Op::d2h, "d2h", Resource::link, 1, 1, true},
    {Op::copy, "copy", Resource::memory, 1, 2, false},
    {Op::chain, "chain", Resource::compute, 2, 11, false},
}};

}  // namespace

std::span<const OpInfo> catalog() { return std::span(all_ops).first(all_ops.size() - 1); }

const OpInfo& info(Op op) { return all_ops.at(static_cast<std::size_t>(op)); }

const OpInfo& op_named(std::string_view name) {
  std::vector<std::string> names;
  for (const OpInfo& op : catalog()) {
    if (lower(name) == op.name) return op;
    names.emplace_back(op.name);
  }
  reject("unknown operation '{}'; {}", name, suggest(name, names));
}

}  // namespace infermeter::ops
