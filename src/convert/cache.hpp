#pragma once

#include <functional>
#include <string>

#include "model/result.hpp"
#include "sys/descriptor.hpp"

namespace infermeter::convert {

/// This is a model file, with any that lie beside it as its external data.
struct Artefact {
  std::string file;
  Settings digests;  ///< Each file's name maps to its SHA-256.
  Conversion conversion;
};

/// Keeps converted models in a folder each. A folder appears whole or not at all, so runs may share
/// it.
class Cache {
 public:
  /// The cache lies in `INFERMETER_CACHE`, or else in the user's cache folder.
  Cache();

  /// Refuses if there is no folder for the cache.
  [[nodiscard]] const std::string& folder() const;

  /// Writes the model to the path that it is given, and returns the tool that it used.
  using Make = std::function<std::string(const std::string& path)>;

  /// Returns the artefact of `recipe`, which holds all that decides its content. It is made unless
  /// it is there and undamaged. `name` is its file's, before the recipe's digest is worked in.
  [[nodiscard]] Artefact get(const std::string& recipe, const std::string& name,
                             const Make& make) const;

 private:
  std::string folder_;
};

/// Makes another run that locks the same path wait until the descriptor is closed. Where the file
/// system has no locks, both go ahead.
[[nodiscard]] Descriptor lock(const std::string& path);

/// Copies an artefact's files into `folder`, and returns the model's path there.
std::string keep_copy(const Artefact& artefact, const std::string& folder);

}  // namespace infermeter::convert
