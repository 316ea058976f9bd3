#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "plan/plan.hpp"

namespace infermeter {

/// A key that a target accepts. A name that ends in '.' stands for a family, such as `arg.NAME`,
/// and "*" for any key. The first choice of a key named `backend` is the target's own.
struct Key {
  enum class Type : std::uint8_t { text, count, toggle, choice };

  std::string name;
  Type type = Type::text;
  std::vector<std::string> choices;
  std::vector<std::string> backends;  ///< The key applies to these, or to all if there are none.
};

/// Tells whether `keys` has one of this name that `backend` takes.
[[nodiscard]] bool key_applies(const std::vector<Key>& keys, const std::string& name,
                               const std::string& backend);

struct Target {
  std::string name;
  Settings settings;
};

using NamesFile = std::function<bool(const std::string& target)>;

/// Splits `TARGET@KEY=V,KEY=V` at the last '@' that is followed by `KEY=`. A path may look like
/// that too, so a reading that names a file comes first.
[[nodiscard]] Target parse_target(std::string_view text, const NamesFile& names_file = {});

struct ContenderFlags {
  std::vector<std::string> targets;
  std::vector<std::string> vary;
  std::vector<std::string> set;
  NamesFile names_file;
};

using KeysOf = std::function<std::vector<Key>(const std::string& target)>;

/// Crosses each target with every combination of the varied keys that apply to it, under names that
/// are distinct with their secrets masked. A choice that only other targets offer is passed over.
/// Values are checked, and toggles come back as "on" or "off".
[[nodiscard]] std::vector<ContenderPlan> expand_contenders(const ContenderFlags& flags,
                                                           const KeysOf& keys_of);

/// Returns a target without its folders, such as "resnet18.onnx" or "mlp.py:MLP".
[[nodiscard]] std::string short_name(std::string_view target);

}  // namespace infermeter
