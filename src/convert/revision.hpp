#pragma once

#include <filesystem>

#include "measure/backend.hpp"
#include "plan/plan.hpp"

namespace infermeter::convert {

/// This says where a contender's target really lies.
struct Source {
  std::string target;
  std::optional<Revision> revision;
};

/// Says whether the key `rev` applies: the target is a file, or a Python module.
[[nodiscard]] bool takes_revision(const std::string& target);

/// Follows the key `rev`, and copies the commit into the cache if it is not there. Within one
/// process, a revision's name always means the same commit.
[[nodiscard]] Source source_of(const ContenderPlan& contender);

/// Refuses a file of the work tree that has been read in place of the revision's own.
void require_from_revision(const Revision& revision, const std::filesystem::path& file);

/// Returns `text` with the revision's paths written as git writes them, such as "3f2a1c9:net.py".
[[nodiscard]] std::string with_git_paths(std::string_view text, const Revision& revision);

}  // namespace infermeter::convert
