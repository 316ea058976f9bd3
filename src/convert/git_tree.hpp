#pragma once

#include <filesystem>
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

/// Gives `tree` a link to each file of the work tree that git does not track, in place of earlier
/// such links. The folders down to `real_folder`, a relative path, are made and not linked.
void link_untracked(const std::filesystem::path& work_tree, const std::filesystem::path& tree,
                    const std::filesystem::path& real_folder);

[[nodiscard]] bool lies_in(const std::filesystem::path& path, const std::filesystem::path& folder);

}  // namespace infermeter::convert
