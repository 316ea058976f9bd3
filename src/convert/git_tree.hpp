#pragma once

#include <filesystem>
#include <span>
#include <string>

// These functions read a git repository. They write nothing to it, and nothing to its work tree.
namespace infermeter::convert {

/// Returns the top of the work tree that holds `folder`.
[[nodiscard]] std::filesystem::path find_work_tree(const std::filesystem::path& folder);

/// Returns the full name of the commit that `revision` means.
[[nodiscard]] std::string find_commit(const std::filesystem::path& work_tree,
                                      const std::string& revision);

/// Makes `tree`, with the commit's files and those of its submodules that are checked out.
void copy_commit(const std::filesystem::path& work_tree, const std::string& commit,
                 const std::filesystem::path& tree);

/// Gives `tree` the files of the work tree that git does not track, in place of those that it got
/// earlier. Most are linked. Python files are copied, since they may look beside their real place.
/// So are the `real` paths, which are relative; folders among them are made and then filled.
void add_untracked(const std::filesystem::path& work_tree, const std::filesystem::path& tree,
                   std::span<const std::filesystem::path> real);

[[nodiscard]] bool lies_in(const std::filesystem::path& path, const std::filesystem::path& folder);

}  // namespace infermeter::convert
