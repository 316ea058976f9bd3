#include "ops/chain.hpp"

#include <utility>

namespace infermeter::ops {

Chain::Chain(const Parts& parts, Workspace& workspace, const BlasLookup& blas) : parts_(parts) {
  const auto [data, type, dim] = parts.out;
  for (Matrix* matrix : {&first_step_, &second_step_, &first_out_})
    *matrix = workspace.on_device(type, dim);
  if (parts.gpu != nullptr) {
    fetched_ = workspace.pinned(type, dim, 1);
    first_fetched_ = workspace.pinned(type, dim, 2);
  }
  multiply_ = parts.device.plan_matmul(blas, parts.a, second_step_, first_step_);
}

void Chain::transfer(Matrix from, Matrix to) const {
  if (parts_.gpu != nullptr) parts_.gpu->copy(to.data, from.data, to.bytes());
}

void Chain::pass() {
  transfer(parts_.sent, parts_.a);
  parts_.device.silu(parts_.b, first_step_);
  parts_.device.sigmoid(first_step_, second_step_);
  multiply_();
  parts_.device.normalize(first_step_, parts_.out);
  transfer(parts_.out, fetched_);
  compared_ = false;
}

void Chain::keep_as_first() {
  parts_.device.copy(parts_.out, first_out_);
  transfer(parts_.out, first_fetched_);
}

void Chain::compare_on_device() {
  if (std::exchange(compared_, true)) return;
  changed_ = parts_.device.differ(parts_.out, first_out_);
  changes_ += changed_ ? 1 : 0;
}

std::int64_t Chain::count_changes() {
  compare_on_device();
  if (parts_.gpu != nullptr && !changed_ && parts_.host.differ(fetched_, first_fetched_)) {
    changed_ = true;
    ++changes_;
  }
  return changes_;
}

}  // namespace infermeter::ops
