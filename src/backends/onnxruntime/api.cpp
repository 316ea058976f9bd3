#include "backends/onnxruntime/api.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "sys/library.hpp"

namespace infermeter::ort {
namespace {

constexpr int oldest_minor = 16;

}  // namespace

Api::Api(const std::string& library) {
  const OrtApiBase* base = SharedLibrary(library).get<decltype(OrtGetApiBase)>("OrtGetApiBase")();
  version_ = base->GetVersionString();
  // An older library returns null for a newer API, so ask for no more than both sides know.
  const std::vector<std::string> parts = split(version_, '.');
  const auto own = parts.size() > 1 && parts[0] == "1" ? to_integer(parts[1]) : std::nullopt;
  minor_ = static_cast<int>(std::min<std::int64_t>(own.value_or(ORT_API_VERSION), ORT_API_VERSION));
  if (minor_ >= oldest_minor) api_ = base->GetApi(static_cast<std::uint32_t>(minor_));
  if (api_ == nullptr)
    reject("ONNX Runtime {} is too old; install 1.{} or later", version_, oldest_minor);
}

void Api::throw_status(OrtStatus* status) const {
  const Owned<OrtStatus> owner(status, api_->ReleaseStatus);
  const std::string message(trim(api_->GetErrorMessage(status)));
  const OrtErrorCode code = api_->GetErrorCode(status);
  Cause cause = Cause::runtime;
  if (contains(message, "bad_alloc") || contains(message, "Failed to allocate memory") ||
      contains(message, "out of memory") || contains(message, "ALLOC_FAILED")) {
    cause = Cause::memory;
  } else if (code == ORT_INVALID_ARGUMENT || code == ORT_NO_SUCHFILE || code == ORT_NO_MODEL ||
             code == ORT_INVALID_PROTOBUF || code == ORT_INVALID_GRAPH) {
    cause = Cause::input;
  }
  fail(cause, "ONNX Runtime{}: {}", cause == Cause::memory ? " ran out of memory" : "", message);
}

}  // namespace infermeter::ort
