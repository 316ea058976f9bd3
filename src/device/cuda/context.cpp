#include <algorithm>
#include <array>
#include <bit>
#include <exception>
#include <optional>
#include <tuple>

#include "base/error.hpp"
#include "device/cuda/driver.hpp"
#include "device/cuda/tracer.hpp"
#include "device/gpu.hpp"

namespace infermeter {
namespace cuda {
namespace {

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

class CapturedGraph final : public Graph {
 public:
  CapturedGraph(CUstream stream, const std::function<void()>& work) : stream_(stream) {
    const Owned<CUgraph> graph = record(work);
    std::size_t nodes = 0;
    check(api_.cuGraphGetNodes(graph.get(), nullptr, &nodes), "read the graph");
    if (nodes == 0) fail(Cause::runtime, "the call put no work on its stream");
    CUgraphExec executable = nullptr;
    check(api_.cuGraphInstantiateWithFlags(&executable, graph.get(), 0), "prepare the graph");
    executable_ = {executable, api_.cuGraphExecDestroy};
  }

  void launch() override {
    check(api_.cuGraphLaunch(executable_.get(), stream_), "launch the graph");
  }

 private:
  [[nodiscard]] Owned<CUgraph> record(const std::function<void()>& work) const {
    check(api_.cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
          "start a capture");
    // The capture is ended even when the work fails, or the stream would stay unusable.
    std::exception_ptr failure;
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    CUgraph graph = nullptr;
    const CUresult ended = api_.cuStreamEndCapture(stream_, &graph);
    Owned<CUgraph> owner{graph, api_.cuGraphDestroy};
    if (failure) std::rethrow_exception(failure);
    check(ended, "finish the capture");
    return owner;
  }

  const Driver& api_ = driver();
  CUstream stream_;
  Owned<CUgraphExec> executable_;
};

/// The driver compiles this kernel from PTX, so that it needs no nvcc and suits any GPU.
class EmptyKernel {
 public:
  EmptyKernel() {
    const std::string source = fmt::format(
        ".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry {}() {{ ret; }}\n",
        empty_kernel);
    CUmodule module = nullptr;
    if (api_.cuModuleLoadData(&module, source.c_str()) != CUDA_SUCCESS) return;
    module_ = {module, api_.cuModuleUnload};
    check(api_.cuModuleGetFunction(&function_, module, empty_kernel), "find the empty kernel");
  }

  void launch(CUstream stream) const {
    if (function_ == nullptr) return;
    check(api_.cuLaunchKernel(function_, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr),
          "launch the empty kernel");
  }

 private:
  const Driver& api_ = driver();
  Owned<CUmodule> module_;
  CUfunction function_ = nullptr;
};

/// Reads twice as much as the L2 cache holds. Writing would leave the next kernel to pay for the
/// write-back.
class L2Sweeper {
 public:
  explicit L2Sweeper(Gpu& gpu) : stream_(static_cast<CUstream>(gpu.stream())) {
    static constexpr const char* source = R"(.version 6.0
.target sm_50
.address_size 64
.visible .entry infermeter_sweep(.param .u64 scratch) {
  .reg .b32 %r<8>;
  .reg .b64 %rd<3>;
  ld.param.u64 %rd0, [scratch];
  cvta.to.global.u64 %rd1, %rd0;
  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %ntid.x;
  mov.u32 %r2, %tid.x;
  mad.lo.u32 %r3, %r0, %r1, %r2;
  mad.wide.u32 %rd2, %r3, 16, %rd1;
  ld.volatile.global.v4.u32 {%r4, %r5, %r6, %r7}, [%rd2];
  ret;
}
)";
    CUmodule module = nullptr;
    check(api_.cuModuleLoadData(&module, source), "compile the kernel that empties the cache");
    module_ = {module, api_.cuModuleUnload};
    check(api_.cuModuleGetFunction(&function_, module, "infermeter_sweep"), "find that kernel");
    const auto cache = static_cast<std::size_t>(
        survey_gpus().gpus.at(static_cast<std::size_t>(gpu.ordinal())).l2_bytes);
    blocks_ = static_cast<unsigned>((2 * cache / block_bytes) + 1);
    scratch_ = gpu.allocate(blocks_ * block_bytes);
  }

  void launch() const {
    // GPUs that cannot pin lines may refuse this.
    std::ignore = api_.cuCtxResetPersistingL2Cache();
    void* address = scratch_.get();
    void* parameter = static_cast<void*>(&address);
    check(api_.cuLaunchKernel(function_, blocks_, 1, 1, threads, 1, 1, 0, stream_, &parameter,
                              nullptr),
          "empty the cache");
  }

 private:
  static constexpr unsigned threads = 256;
  static constexpr std::size_t block_bytes = std::size_t{threads} * 16;

  const Driver& api_ = driver();
  CUstream stream_;
  Owned<CUmodule> module_;
  CUfunction function_ = nullptr;
  unsigned blocks_ = 0;
  Buffer scratch_;
};

class Context final : public Gpu {
 public:
  explicit Context(int ordinal) : ordinal_(ordinal) {
    CUdevice device = 0;
    check(api_.cuDeviceGet(&device, ordinal), "find the GPU");
    CUcontext context = nullptr;
    check(api_.cuDevicePrimaryCtxRetain(&context, device), "open the GPU");
    context_ = {context, [this, device](CUcontext) { api_.cuDevicePrimaryCtxRelease(device); }};
    check(api_.cuCtxSetCurrent(context), "open the GPU");
    // The stream is a blocking one, so that work which a model puts on the default stream stays in
    // order.
    CUstream stream = nullptr;
    check(api_.cuStreamCreate(&stream, CU_STREAM_DEFAULT), "create a stream");
    stream_ = {stream, api_.cuStreamDestroy};
    for (Owned<CUevent>& event : events_) event = make_event();
  }

  [[nodiscard]] int ordinal() const override { return ordinal_; }
  [[nodiscard]] void* stream() const override { return stream_.get(); }
  void synchronize() override { check(api_.cuCtxSynchronize(), "finish the work on the GPU"); }

  void mark(Mark mark) override {
    check(api_.cuEventRecord(event_at(mark), stream_.get()), "record an event");
  }
  Seconds between(Mark from, Mark to) override {
    float milliseconds = 0;
    check(api_.cuEventSynchronize(event_at(to)), "finish the work on the GPU");
    check(api_.elapsed_time(&milliseconds, event_at(from), event_at(to)), "read the GPU's clock");
    return Seconds{milliseconds / 1e3};
  }

  [[nodiscard]] std::int64_t free_memory() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    check(api_.cuMemGetInfo(&free, &total), "read the GPU's free memory");
    return static_cast<std::int64_t>(free);
  }

  Buffer allocate(std::size_t bytes) override {
    CUdeviceptr address = 0;
    check(api_.cuMemAlloc(&address, std::max<std::size_t>(bytes, 1)), "allocate GPU memory");
    return {std::bit_cast<void*>(address), [this, address](void*) { api_.cuMemFree(address); }};
  }

  Buffer allocate_pinned(std::size_t bytes) override {
    void* address = nullptr;
    check(api_.cuMemHostAlloc(&address, std::max<std::size_t>(bytes, 1), 0), "pin host memory");
    return {address, api_.cuMemFreeHost};
  }

  void copy(void* to, const void* from, std::size_t bytes) override {
    if (bytes == 0) return;
    check(api_.cuMemcpyAsync(std::bit_cast<CUdeviceptr>(to), std::bit_cast<CUdeviceptr>(from),
                             bytes, stream_.get()),
          "copy memory");
  }

  void fill(void* to, std::uint8_t value, std::size_t bytes) override {
    if (bytes == 0) return;
    check(api_.cuMemsetD8Async(std::bit_cast<CUdeviceptr>(to), value, bytes, stream_.get()),
          "fill memory");
  }

  void empty_cache() override {
    if (!sweeper_) sweeper_.emplace(*this);
    sweeper_->launch();
  }

  void launch_empty() override {
    if (!empty_) empty_.emplace();
    empty_->launch(stream_.get());
  }

  std::unique_ptr<Graph> capture(const std::function<void()>& work) override {
    return std::make_unique<CapturedGraph>(stream_.get(), work);
  }

  std::unique_ptr<Tracer> trace(std::span<const std::string> paths) override {
    return start_tracing(paths);
  }

 private:
  [[nodiscard]] Owned<CUevent> make_event() const {
    CUevent event = nullptr;
    check(api_.cuEventCreate(&event, CU_EVENT_DEFAULT), "create an event");
    return {event, api_.cuEventDestroy};
  }

  [[nodiscard]] CUevent event_at(Mark mark) const {
    return events_.at(static_cast<std::size_t>(mark)).get();
  }

  const Driver& api_ = driver();
  int ordinal_;
  Owned<CUcontext> context_;
  Owned<CUstream> stream_;
  std::array<Owned<CUevent>, static_cast<std::size_t>(Mark::end) + 1> events_;
  std::optional<EmptyKernel> empty_;
  std::optional<L2Sweeper> sweeper_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Gpu> open_gpu(int ordinal) { return std::make_unique<cuda::Context>(ordinal); }

}  // namespace infermeter
