#include "device/cuda/tracer.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <mutex>

#include <cupti_activity.h>

#include "base/error.hpp"
#include "device/cuda/driver.hpp"
#include "device/packages.hpp"

namespace infermeter {
namespace cuda {
namespace {

struct Cupti {
  SharedLibrary library;

  INFERMETER_IMPORT(cuptiGetResultString);
  INFERMETER_IMPORT(cuptiActivityEnable);
  INFERMETER_IMPORT(cuptiActivityDisable);
  INFERMETER_IMPORT(cuptiActivityFlushAll);
  INFERMETER_IMPORT(cuptiActivityGetNextRecord);
  INFERMETER_IMPORT(cuptiActivityGetNumDroppedRecords);
  INFERMETER_IMPORT(cuptiActivityRegisterCallbacks);
};

/// CUPTI's callbacks take no context, and may come from its own thread.
struct Inbox {
  std::mutex mutex;
  std::vector<std::pair<std::uint8_t*, std::size_t>> buffers;
};
Inbox& inbox() {
  static Inbox instance;
  return instance;
}

constexpr std::size_t buffer_size = 4U << 20U;
constexpr std::array traced_kinds{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                  CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};

void CUPTIAPI give_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  *buffer = static_cast<std::uint8_t*>(std::calloc(buffer_size, 1));
  *size = *buffer != nullptr ? buffer_size : 0;
  *most_records = 0;
}

void CUPTIAPI receive_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                             std::size_t /*size*/, std::size_t used) {
  const std::scoped_lock lock(inbox().mutex);
  inbox().buffers.emplace_back(buffer, used);
}

std::optional<SharedLibrary> open_cupti(std::span<const std::string> paths) {
  return open_nvidia_library(versioned_names("libcupti"), paths);
}

class CuptiTracer final : public Tracer {
 public:
  explicit CuptiTracer(SharedLibrary library) : api_{std::move(library)} {
    check(api_.cuptiActivityRegisterCallbacks(give_buffer, receive_buffer));
    for (const auto kind : traced_kinds) check(api_.cuptiActivityEnable(kind));
  }
  ~CuptiTracer() override {
    for (const auto kind : traced_kinds) api_.cuptiActivityDisable(kind);
  }

  std::vector<Activity> take() override {
    check(api_.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    std::vector<Activity> activities;
    const std::scoped_lock lock(inbox().mutex);
    for (const auto& [buffer, used] : std::exchange(inbox().buffers, {})) {
      const std::unique_ptr<std::uint8_t, decltype(&std::free)> owner(buffer, &std::free);
      CUpti_Activity* record = nullptr;
      while (used > 0) {
        const CUptiResult status = api_.cuptiActivityGetNextRecord(buffer, used, &record);
        if (status == CUPTI_ERROR_MAX_LIMIT_REACHED) break;
        check(status);
        read_record(*record, activities);
      }
    }
    std::size_t dropped = 0;
    check(api_.cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped));
    if (dropped > 0) fail(Cause::runtime, "CUPTI dropped {} records", dropped);
    std::ranges::sort(activities, {}, &Activity::start);
    return activities;
  }

 private:
  void check(CUptiResult result) const {
    if (result == CUPTI_SUCCESS) return;
    const char* text = nullptr;
    api_.cuptiGetResultString(result, &text);
    fail(Cause::runtime, "CUPTI reports {}", text != nullptr ? text : "an unknown error");
  }

  // Each release adds a record type that extends the last; the fields read here have not moved
  // since CUDA 11.
  void read_record(const CUpti_Activity& record, std::vector<Activity>& activities) {
    const auto add = [&](Activity::Kind kind, std::string name, const auto& timed) {
      if (timed.start == 0 || timed.end < timed.start) {
        fail(Cause::runtime, "CUPTI could not time '{}'", name);
      }
      activities.push_back(
          {kind, std::move(name), timed.start, std::chrono::nanoseconds(timed.end - timed.start)});
    };
    if (record.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      const auto& kernel = reinterpret_cast<const CUpti_ActivityKernel9&>(record);
      add(Activity::Kind::kernel, readable(kernel.name != nullptr ? kernel.name : "?"), kernel);
    } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMSET) {
      add(Activity::Kind::other, "memset", reinterpret_cast<const CUpti_ActivityMemset4&>(record));
    } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
      add(Activity::Kind::other, "copy between GPUs",
          reinterpret_cast<const CUpti_ActivityMemcpyPtoP4&>(record));
    } else if (record.kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
      const auto& copy = reinterpret_cast<const CUpti_ActivityMemcpy5&>(record);
      if (copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD) {
        add(Activity::Kind::transfer, "copy host to device", copy);
      } else if (copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH) {
        add(Activity::Kind::transfer, "copy device to host", copy);
      } else {
        add(Activity::Kind::other, "copy on device", copy);
      }
    }
  }

  const std::string& readable(const std::string& symbol) {
    auto [entry, fresh] = names_.try_emplace(symbol, symbol);
    if (fresh && symbol.starts_with("_Z")) {
      const std::unique_ptr<char, decltype(&std::free)> name(
          abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
      if (name) entry->second = name.get();
    }
    return entry->second;
  }

  Cupti api_;
  std::map<std::string, std::string> names_;
};

}  // namespace

std::unique_ptr<Tracer> start_tracing(std::span<const std::string> paths) {
  auto library = open_cupti(paths);
  if (!library)
    fail(Cause::runtime, "CUPTI was not found; run `pip install {}`",
         nvidia_requirement("nvidia-cuda-cupti"));
  return std::make_unique<CuptiTracer>(std::move(*library));
}

}  // namespace cuda

bool can_trace(std::span<const std::string> paths) { return cuda::open_cupti(paths).has_value(); }

}  // namespace infermeter
