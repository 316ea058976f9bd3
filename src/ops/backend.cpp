#include "ops/backend.hpp"

#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <utility>

#include "backends/python/adapter.hpp"
#include "base/error.hpp"
#include "device/cores.hpp"
#include "device/host.hpp"
#include "ops/libraries.hpp"
#include "ops/reference.hpp"
#include "ops/workspace.hpp"

namespace infermeter::ops {
namespace {

/// Runs a soak's pass, out = normalize(a sigmoid(silu(b))), and watches its result. On a GPU, every
/// pass also sends `a` and fetches `out`.
class Chain {
 public:
  /// A chain needs this many matrices beyond the operands and `out`.
  static constexpr int device_matrices = 3;
  /// This count includes `sent`.
  static constexpr int pinned_matrices = 3;

  struct Parts {
    Gpu* gpu;
    Kernels& device;
    Kernels& host;
    Matrix a, b, out;
    Matrix sent;  ///< It is pinned, and has the values of `a`.
  };

  Chain(const Parts& parts, Workspace& workspace, const BlasLookup& blas) : parts_(parts) {
    const auto [data, type, dim] = parts.out;
    for (Matrix* matrix : {&first_step_, &second_step_, &first_out_})
      *matrix = workspace.on_device(type, dim);
    if (parts.gpu != nullptr) {
      fetched_ = workspace.pinned(type, dim, 1);
      first_fetched_ = workspace.pinned(type, dim, 2);
    }
    multiply_ = parts.device.plan_matmul(blas, parts.a, second_step_, first_step_);
  }

  void pass() {
    transfer(parts_.sent, parts_.a);
    parts_.device.silu(parts_.b, first_step_);
    parts_.device.sigmoid(first_step_, second_step_);
    multiply_();
    parts_.device.normalize(first_step_, parts_.out);
    transfer(parts_.out, fetched_);
    compared_ = false;
  }

  /// Makes the last pass the one that later ones must equal.
  void keep_as_first() {
    parts_.device.copy(parts_.out, first_out_);
    transfer(parts_.out, first_fetched_);
  }

  /// Compares the last pass on the device, which is quick enough to do every time.
  void compare_on_device() {
    if (std::exchange(compared_, true)) return;
    changed_ = parts_.device.differ(parts_.out, first_out_);
    changes_ += changed_ ? 1 : 0;
  }

  /// Also compares the last copy that came back to the host.
  [[nodiscard]] std::int64_t count_changes() {
    compare_on_device();
    if (parts_.gpu != nullptr && !changed_ && parts_.host.differ(fetched_, first_fetched_)) {
      changed_ = true;
      ++changes_;
    }
    return changes_;
  }

 private:
  void transfer(Matrix from, Matrix to) const {
    if (parts_.gpu != nullptr) parts_.gpu->copy(to.data, from.data, to.bytes());
  }

  Parts parts_;
  Matrix first_step_, second_step_, first_out_;
  Matrix fetched_, first_fetched_;
  std::function<void()> multiply_;
  bool compared_ = false;
  bool changed_ = false;
  std::int64_t changes_ = 0;
};

class OpBackend final : public Backend {
 public:
  explicit OpBackend(BackendSpec spec)
      : spec_(std::move(spec)),
        type_(parse_dtype(spec_.settings.at("dtype"))),
        cold_(setting(spec_.settings, "cache") == "cold"),
        keys_{static_cast<std::uint32_t>((2 * spec_.seed) + 1),
              static_cast<std::uint32_t>((2 * spec_.seed) + 2)} {
    if (spec_.backend == "torch") framework_ = make_python_backend("torch_ops", spec_);
  }

  void use_gpu(Gpu& gpu) override {
    gpu_ = &gpu;
    workspace_ = Workspace(gpu_);
    if (framework_) framework_->use_gpu(gpu);
  }

  ModelInfo load() override {
    KernelOptions options;
    const auto asked = to_integer(setting(spec_.settings, "threads"));
    const std::int64_t usable = usable_threads();
    options.threads = static_cast<int>(asked.value_or(usable));
    options.blas_threads = static_cast<int>(asked.value_or(
        std::min(usable, threads_named_by("OPENBLAS_NUM_THREADS").value_or(usable))));
    host_ = load_kernels(false, options);
    if (gpu_ != nullptr) device_ = load_kernels(true, {gpu_->ordinal(), gpu_->stream(), 0});
    return framework_ ? framework_->load() : ModelInfo{};
  }

  void unbind() override {
    if (framework_) framework_->unbind();
    call_ = nullptr;
    chain_.reset();
    fresh_.reset();
    check_.reset();
    a_ = b_ = out_ = pinned_ = {};
    workspace_.release();
  }

  void bind(Workload workload) override {
    const auto& name = std::get<std::string>(workload.params.at("op"));
    op_ = name == info(Op::chain).name ? &info(Op::chain) : &op_named(name);
    dim_ = static_cast<std::size_t>(std::get<std::int64_t>(workload.params.at("dim")));
    allocate();
    if (!framework_) {
      call_ = plan_native();
      return;
    }
    const auto address = [](Matrix matrix) { return std::bit_cast<std::int64_t>(matrix.data); };
    workload.params.insert({{"a", address(a_)},
                            {"b", address(b_)},
                            {"out", address(out_)},
                            {"pinned", address(pinned_)}});
    framework_->bind(std::move(workload));
    call_ = [this] { framework_->call(); };
  }

  void first_call() override {
    if (framework_) return framework_->first_call();
    call();
    if (chain_) chain_->keep_as_first();
  }

  void call() override {
    kernels().begin_range(op_->name);
    call_();
    kernels().end_range();
  }

  [[nodiscard]] bool has_untimed_step() const override {
    return cold_ || op_->op == Op::alloc_pinned || op_->op == Op::chain;
  }

  void untimed_step() override {
    fresh_.reset();
    if (chain_) chain_->compare_on_device();
    if (cold_) kernels().evict(scratch_);
  }

  BackendStatus status() override {
    BackendStatus status = framework_ ? framework_->status() : BackendStatus{};
    status.precision = name_of(type_);
    if (!check_ && op_->op != Op::alloc_pinned) check_ = check();
    status.check = check_;
    if (blas_ && op_->resource == Resource::compute) status.details["library"] = blas_->description;
    if (gpu_ != nullptr) {
      const std::size_t own =
          op_->op == Op::alloc_pinned ? Matrix{nullptr, type_, dim_}.bytes() : 0;
      status.details["pinned_bytes"] = static_cast<std::int64_t>(workspace_.pinned_bytes() + own);
    }
    if (chain_) status.details["changed_passes"] = chain_->count_changes();
    return status;
  }

 private:
  [[nodiscard]] Kernels& kernels() const { return device_ ? *device_ : *host_; }
  [[nodiscard]] bool writes_pinned() const {
    return op_->op == Op::rand_pinned || op_->op == Op::d2h;
  }

  /// Returns the side of an fp32 matrix of twice the cache's size.
  [[nodiscard]] std::size_t scratch_dim() const {
    const std::int64_t cache =
        gpu_ != nullptr ? survey_gpus().gpus.at(static_cast<std::size_t>(gpu_->ordinal())).l2_bytes
                        : describe_cpu().cache_bytes;
    return static_cast<std::size_t>(std::sqrt(std::max(static_cast<double>(cache), 8e6) / 2));
  }

  void require_memory(bool has_out) const {
    const double bytes = std::pow(static_cast<double>(dim_), 2) * bits_of(type_) / 8;
    double matrices = op_->inputs + (has_out ? 1 : 0);
    if (framework_ && has_out && op_->op != Op::copy) matrices += 1;  // It allocates its result.
    if (op_->op == Op::chain) matrices += Chain::device_matrices;
    if (gpu_ == nullptr && op_->resource == Resource::compute && type_ != DType::fp32)
      matrices += 6;
    const double scratch = cold_ ? 4 * std::pow(static_cast<double>(scratch_dim()), 2) : 0;
    const double pinned =
        op_->op == Op::chain ? Chain::pinned_matrices : static_cast<double>(op_->uses_pinned);
    workspace_.require((matrices * bytes) + scratch, pinned * bytes);
  }

  void allocate() {
    const bool has_out = !writes_pinned() && op_->op != Op::alloc_pinned;
    require_memory(has_out);
    if (op_->inputs > 0) kernels().fill_operand(a_ = workspace_.on_device(type_, dim_), keys_.a);
    if (op_->inputs > 1) kernels().fill_operand(b_ = workspace_.on_device(type_, dim_), keys_.b);
    if (has_out) out_ = workspace_.on_device(type_, dim_);
    if (cold_) kernels().poison(scratch_ = workspace_.on_device(DType::fp32, scratch_dim()));
    const bool sends = op_->op == Op::h2d || (op_->op == Op::chain && gpu_ != nullptr);
    if (sends || writes_pinned()) pinned_ = workspace_.pinned(type_, dim_);
    if (sends) {
      kernels().fill_operand(out_, keys_.a);
      transfer(out_, pinned_);
    }
  }

  void transfer(Matrix from, Matrix to) { gpu_->copy(to.data, from.data, to.bytes()); }

  const BlasLookup& blas() {
    if (!blas_) blas_ = load_blas(gpu_ != nullptr, spec_.paths);
    return blas_->lookup;
  }

  std::function<void()> plan_native() {
    switch (op_->op) {
      case Op::rand_pinned:
        return [this] { host_->fill_uniform(pinned_, ++draws_); };
      case Op::rand_device:
        return [this] { kernels().fill_uniform(out_, ++draws_); };
      case Op::alloc_pinned:
        return [this] { fresh_ = gpu_->allocate_pinned(Matrix{nullptr, type_, dim_}.bytes()); };
      case Op::h2d:
        return [this] { transfer(pinned_, out_); };
      case Op::d2h:
        return [this] { transfer(a_, pinned_); };
      case Op::silu:
        return [this] { kernels().silu(a_, out_); };
      case Op::sigmoid:
        return [this] { kernels().sigmoid(a_, out_); };
      case Op::normalize:
        return [this] { kernels().normalize(a_, out_); };
      case Op::matmul:
        return kernels().plan_matmul(blas(), a_, b_, out_);
      case Op::chain:
        chain_.emplace(Chain::Parts{gpu_, kernels(), *host_, a_, b_, out_, pinned_}, workspace_,
                       blas());
        return [this] { chain_->pass(); };
      default:
        return [this] { kernels().copy(a_, out_); };
    }
  }

  /// Poisons the output first, so that an element which the operation skips cannot pass.
  Agreement check() {
    const Matrix result = writes_pinned() ? pinned_ : out_;
    (writes_pinned() ? *host_ : kernels()).poison(result);
    if (framework_) {
      std::ignore = framework_->outputs();
    } else {
      call();
    }
    const Agreement agreement = check_result(op_->op, type_, dim_, keys_, [&](std::size_t row) {
      return workspace_.read_row(result, row);
    });
    if (!agreement.agree) fail(Cause::runtime, "wrong result: {}", agreement.reason.value_or(""));
    return agreement;
  }

  BackendSpec spec_;
  DType type_;
  bool cold_;
  OperandKeys keys_;
  Gpu* gpu_ = nullptr;
  Workspace workspace_{nullptr};
  std::unique_ptr<Backend> framework_;
  std::unique_ptr<Kernels> host_;
  std::unique_ptr<Kernels> device_;
  std::optional<Blas> blas_;

  const OpInfo* op_ = &info(Op::copy);
  std::size_t dim_ = 0;
  Matrix a_, b_, out_, pinned_, scratch_;
  Buffer fresh_;
  std::uint32_t draws_ = 0;
  std::function<void()> call_;
  std::optional<Agreement> check_;
  std::optional<Chain> chain_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const BackendSpec& spec) {
  return std::make_unique<OpBackend>(spec);
}

}  // namespace infermeter::ops
