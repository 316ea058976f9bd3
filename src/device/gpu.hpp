#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/uncopyable.hpp"
#include "base/units.hpp"
#include "model/result.hpp"

namespace infermeter {

/// This owns device or pinned host memory, which must not outlive its `Gpu`.
using Buffer = std::unique_ptr<void, std::function<void(void*)>>;

/// This is the name under which `Gpu::launch_empty` appears in a trace.
inline constexpr const char* empty_kernel = "infermeter_empty";

/// These are places in a stream at which the GPU reads its clock.
enum class Mark : std::uint8_t { start, copied_in, computed, end };

/// This is work that was recorded once and is launched as a whole. It must not outlive its `Gpu`.
class Graph : public Interface {
 public:
  /// Queues the work on the stream that it was captured from.
  virtual void launch() = 0;
};

/// This is one piece of work that ran on the GPU.
struct Activity {
  /// `other` stands for fills and for copies within the device.
  enum class Kind : std::uint8_t { kernel, transfer, other };

  Kind kind = Kind::kernel;
  std::string name;
  std::uint64_t start = 0;
  Seconds duration{};
};

/// Records what this process runs on the GPU. Tracing slows launches for the rest of the process's
/// life, so nothing is timed after it has started.
class Tracer : public Interface {
 public:
  /// Returns the finished work since the last call, in the order that it started.
  virtual std::vector<Activity> take() = 0;
};

/// This is this process's hold on one GPU: the context that all runtimes share, and one stream.
class Gpu : public Interface {
 public:
  [[nodiscard]] virtual int ordinal() const = 0;
  /// Returns a `cudaStream_t`.
  [[nodiscard]] virtual void* stream() const = 0;
  /// Waits for all streams, since a model may use its own.
  virtual void synchronize() = 0;

  virtual void mark(Mark mark) = 0;
  /// Returns the GPU's time between two marks, once the second is reached.
  virtual Seconds between(Mark from, Mark to) = 0;

  [[nodiscard]] virtual std::int64_t free_memory() const = 0;
  [[nodiscard]] virtual Buffer allocate(std::size_t bytes) = 0;
  [[nodiscard]] virtual Buffer allocate_pinned(std::size_t bytes) = 0;
  /// Queues a copy in any direction.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  /// Queues the setting of every byte of some memory on the device.
  virtual void fill(void* to, std::uint8_t value, std::size_t bytes) = 0;
  /// Queues work that empties the L2 cache, of lines that were pinned there too.
  virtual void empty_cache() = 0;
  /// Queues a kernel of one thread that returns at once; or nothing, if the driver cannot compile
  /// it.
  virtual void launch_empty() = 0;

  /// Records what `work` queues on the stream, without running it. Fails if `work` waits for the
  /// GPU or queues nothing.
  [[nodiscard]] virtual std::unique_ptr<Graph> capture(const std::function<void()>& work) = 0;

  /// `paths` are searched for NVIDIA's Python packages.
  [[nodiscard]] virtual std::unique_ptr<Tracer> trace(std::span<const std::string> paths) = 0;
};

struct GpuSurvey {
  std::vector<GpuInfo> gpus;
  std::string why_none;
};

/// Returns the GPUs that CUDA can see, without creating a context.
[[nodiscard]] const GpuSurvey& survey_gpus();
[[nodiscard]] std::unique_ptr<Gpu> open_gpu(int ordinal);

/// Says whether the library that `Gpu::trace` needs can be loaded.
[[nodiscard]] bool can_trace(std::span<const std::string> paths);

}  // namespace infermeter
