#include "backends/cpp/guarded_buffer.hpp"

#include <algorithm>
#include <cstring>
#include <new>

#include "base/error.hpp"

namespace infermeter::cpp {
namespace {

constexpr std::size_t guard_bytes = 64U << 10U;
constexpr std::align_val_t buffer_alignment{256};

Buffer allocate_on_host(std::size_t bytes) {
  return {::operator new(bytes, buffer_alignment),
          [](void* memory) { ::operator delete(memory, buffer_alignment); }};
}

}  // namespace

// The patterns are huge numbers in every floating-point type, so a read of them shows in the
// answer.
GuardedBuffer::GuardedBuffer(std::string title, std::size_t size, std::size_t number, Gpu* gpu)
    : title_(std::move(title)),
      size_(size),
      pattern_(static_cast<std::uint8_t>(0x7B - (number % 32))),
      gpu_(gpu),
      memory_(gpu != nullptr ? gpu->allocate(size + (2 * guard_bytes))
                             : allocate_on_host(size + (2 * guard_bytes))),
      data_(static_cast<std::byte*>(memory_.get()) + guard_bytes) {
  fill(data_ - guard_bytes, pattern_, guard_bytes);
  fill(data_ + size_, pattern_, guard_bytes);
  poison();
}

void GuardedBuffer::write(std::span<const std::byte> values) {
  if (gpu_ == nullptr) {
    std::ranges::copy(values, data_);
    return;
  }
  gpu_->copy(data_, values.data(), values.size());
  gpu_->synchronize();
}

Bytes GuardedBuffer::read(const std::byte* from, std::size_t count) const {
  if (gpu_ == nullptr) return {from, from + count};
  Bytes values(count);
  gpu_->copy(values.data(), from, count);
  gpu_->synchronize();
  return values;
}

void GuardedBuffer::fill(std::byte* to, std::uint8_t value, std::size_t count) {
  if (gpu_ == nullptr) {
    std::memset(to, value, count);
    return;
  }
  gpu_->fill(to, value, count);
  gpu_->synchronize();
}

void GuardedBuffer::require_intact() const {
  for (const bool after : {true, false}) {
    Bytes guard = read(after ? data_ + size_ : data_ - guard_bytes, guard_bytes);
    // The byte that lies furthest from the data comes first.
    if (after) std::ranges::reverse(guard);
    const auto changed =
        std::ranges::find_if(guard, [&](std::byte one) { return one != std::byte{pattern_}; });
    if (changed == guard.end()) continue;
    fail(Cause::runtime, "it writes out of bounds, as far as {} bytes {} {}", guard.end() - changed,
         after ? "past the end of" : "before the start of", title_);
  }
}

}  // namespace infermeter::cpp
