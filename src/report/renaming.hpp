#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/result.hpp"

// These functions show a result's contenders under other names than it has for them.
namespace infermeter {

/// Appends the names of the case's contenders that are not yet in `names`.
void gather_names(const CaseResult& one, std::vector<std::string>& names);

/// Changes each name that is a key of `renamed`. A saved message keeps its words, and one that
/// holds an old name is followed by the new one.
void rename_contenders(CaseResult& one, const std::map<std::string, std::string>& renamed);

struct ShortNames {
  std::map<std::string, std::string> by_full_name;
  std::string legend;  ///< This sentence says what was left out.
};

/// Leaves out the start, the end and the longest middle that all names share, at the borders of
/// words. Gives nothing if the names are short, or share too little.
[[nodiscard]] std::optional<ShortNames> shorten_names(std::span<const std::string> names);

}  // namespace infermeter
