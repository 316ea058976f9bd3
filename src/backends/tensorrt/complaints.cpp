#include "backends/tensorrt/complaints.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace infermeter::trt {
namespace {

struct Diagnosis {
  std::string_view signs;  ///< These are in lower case, with '|' between them.
  Cause cause;
  std::string_view words;
};

// The more specific come first, since TensorRT ends most failures with a general line about
// serialisation.
constexpr std::array<Diagnosis, 7> diagnoses{{
    {"out of memory|outofmemory", Cause::memory, "the engine does not fit in the GPU's memory"},
    {"hostcodeallowed|host code", Cause::input,
     "the engine carries code that would run on the host. If you trust it, set host_code=on"},
    {"cannot find plugin|could not find plugin|not found in plugin registry", Cause::input,
     "the engine needs a plugin that is not loaded. Name its library with plugins=PATH"},
    {"incompatible device|compute capability", Cause::input,
     "the engine was built for another GPU, or this TensorRT does not support this one"},
    {"version tag|this version of tensorrt|library version|newer version", Cause::input,
     "the engine was built by another version of TensorRT. Build it again, or name that version's "
     "environment with python=PATH"},
    {"magictag|magic tag", Cause::input,
     "the engine is corrupt, or was built by another version or edition of TensorRT"},
    {"serialization|plan size|blob", Cause::input,
     "the engine is corrupt or truncated. Copy or build it again"},
}};

}  // namespace

Error explain_load_failure(std::span<const std::string> errors, const std::string& runtime) {
  for (const Diagnosis& diagnosis : diagnoses) {
    const std::vector<std::string> signs = split(diagnosis.signs, '|');
    const auto telling = std::ranges::find_if(errors, [&](const std::string& error) {
      return std::ranges::any_of(signs, [&](auto& sign) { return contains(lower(error), sign); });
    });
    if (telling == errors.end()) continue;
    return {diagnosis.cause, fmt::format("{}. {} says: {}", diagnosis.words, runtime, *telling)};
  }
  return {Cause::input, fmt::format("{} cannot load the engine, which may be corrupt: {}", runtime,
                                    errors.empty() ? "it gives no reason" : errors.front())};
}

}  // namespace infermeter::trt
