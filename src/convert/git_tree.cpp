#include "convert/git_tree.hpp"

#include <algorithm>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "sys/files.hpp"
#include "sys/process.hpp"

namespace infermeter::convert {
namespace {

namespace fs = std::filesystem;

/// Git LFS may download files during a checkout.
constexpr Seconds git_timeout{1800};

/// With `index`, git uses that file in place of the user's. A git hook that starts infermeter sets
/// variables which would lead back to the user's, so those are removed.
Finished git(const fs::path& folder, std::initializer_list<std::string> arguments,
             const std::string& index = {}) {
  std::vector<std::string> command{"env"};
  for (const char* name : {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"})
    command.insert(command.end(), {"-u", name});
  if (!index.empty()) command.push_back("GIT_INDEX_FILE=" + index);
  command.insert(command.end(), {"git", "--no-optional-locks", "-C", folder});
  for (const char* option : {"core.hooksPath=/dev/null", "core.fsmonitor=false",
                             "core.splitIndex=false", "core.sparseCheckout=false"})
    command.insert(command.end(), {"-c", option});
  command.insert(command.end(), arguments);
  return run_to_end(std::move(command), git_timeout);
}

/// Returns the entries that git has printed with `-z`.
std::vector<std::string> entries_of(const Finished& run) {
  if (!run.succeeded) fail(Cause::runtime, "git failed: {}", trim(run.errors));
  std::vector<std::string> entries;
  std::istringstream output(run.output);
  for (std::string entry; std::getline(output, entry, '\0');) entries.push_back(entry);
  return entries;
}

bool is_real_folder(const fs::path& path) { return fs::is_directory(fs::symlink_status(path)); }

/// Finds the untracked files and folders that belong in the copy.
class UntrackedFiles {
 public:
  UntrackedFiles(const fs::path& work_tree, const fs::path& tree, std::span<const fs::path> real)
      : work_tree_(work_tree), tree_(tree), real_(real) {
    add_repository({});
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(tree)) {
      const fs::path place = entry.path().lexically_relative(tree);
      if (place.filename() == ".git" && place.has_parent_path() && fs::exists(work_tree / place))
        add_repository(place.parent_path());
    }
  }

  std::set<fs::path> places;

 private:
  void add_repository(const fs::path& place) {
    for (std::string& entry :
         entries_of(git(work_tree_ / place, {"ls-files", "-z", "--others", "--directory"}))) {
      if (entry.ends_with('/')) entry.pop_back();
      add(place / entry);
    }
  }

  void add(const fs::path& place) {
    // Python would write its bytecode through such a link, and a copy may lie in the work tree.
    if (place.filename() == "__pycache__" || place.filename() == ".git" ||
        lies_in(tree_, work_tree_ / place))
      return;
    // A new package would hide the commit's module of the same name.
    std::error_code ignored;
    const fs::path module = (tree_ / place).concat(".py");
    if (fs::exists(work_tree_ / place / "__init__.py", ignored) && fs::exists(module, ignored))
      return;
    const auto leads_through = [&](const fs::path& path) { return lies_in(path, place); };
    if (fs::is_directory(work_tree_ / place, ignored) &&
        (std::ranges::any_of(real_, leads_through) || is_real_folder(tree_ / place))) {
      for (const fs::directory_entry& entry : fs::directory_iterator(work_tree_ / place))
        add(place / entry.path().filename());
    } else {
      places.insert(place);
    }
  }

  const fs::path& work_tree_;
  const fs::path& tree_;
  std::span<const fs::path> real_;
};

}  // namespace

bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(path, folder).in2 == folder.end();
}

fs::path find_work_tree(const fs::path& folder) {
  const Finished run = git(folder, {"rev-parse", "--show-toplevel"});
  if (!run.succeeded)
    reject("rev needs git, and a repository around '{}': {}", folder.string(), trim(run.errors));
  return fs::canonical(run.output.substr(0, run.output.size() - 1));
}

std::string find_commit(const fs::path& work_tree, const std::string& revision) {
  const auto look_up = [&](const std::string& name) {
    return git(work_tree, {"rev-parse", "--quiet", "--verify", name + "^{commit}"});
  };
  if (revision.empty() || revision.starts_with('-'))
    reject_value("rev", revision, "is no revision");
  if (const Finished found = look_up(revision); found.succeeded)
    return std::string(trim(found.output));
  if (look_up("origin/" + revision).succeeded)
    reject_value("rev", revision,
                 fmt::format("is no local branch; did you mean origin/{}?", revision));
  if (git(work_tree, {"rev-parse", "--is-shallow-repository"}).output.starts_with("true")) {
    reject_value("rev", revision,
                 "is not in this shallow clone; run `git fetch --unshallow`, or fetch that branch "
                 "(in GitHub Actions, set fetch-depth: 0)");
  }
  reject_value("rev", revision, fmt::format("is no revision of '{}'", work_tree.string()));
}

void copy_commit(const fs::path& work_tree, const std::string& commit, const fs::path& tree) {
  const TemporaryFolder scratch("an index of git's");
  const std::string index = fs::absolute(scratch.path() + "/index");
  // An empty .git marks the top for imports, and git itself passes it over.
  fs::create_directories(tree / ".git");
  std::ignore = entries_of(git(work_tree, {"read-tree", commit}, index));
  std::ignore = entries_of(
      git(work_tree, {"checkout-index", "--all", "--prefix=" + tree.string() + "/"}, index));
  // A submodule's entry reads "160000 COMMIT STAGE", a tab, and its path.
  for (const std::string& entry :
       entries_of(git(work_tree, {"ls-files", "-z", "--stage"}, index))) {
    const std::string place = entry.substr(entry.find('\t') + 1);
    if (entry.starts_with("160000 ") && fs::exists(work_tree / place / ".git"))
      copy_commit(work_tree / place, find_commit(work_tree / place, split(entry, ' ').at(1)),
                  tree / place);
  }
}

void add_untracked(const fs::path& work_tree, const fs::path& tree,
                   std::span<const fs::path> real) {
  const std::set<fs::path> due = UntrackedFiles(work_tree, tree, real).places;
  // This list tells what earlier runs have added from what the commit has.
  const fs::path list = tree / ".git/untracked";
  std::set<fs::path> added;
  for (const std::string& place : entries_of({true, read_or_empty(list)})) {
    if (due.contains(place)) {
      added.insert(place);
    } else {
      fs::remove(tree / place);
    }
  }
  std::string listed;
  for (const fs::path& place : due) {
    // Where the commit has a file or a link in the way, that stays.
    std::error_code in_the_way;
    if (!lies_in(fs::weakly_canonical(tree / place.parent_path(), in_the_way), tree)) continue;
    fs::create_directories(tree / place.parent_path(), in_the_way);
    if (!in_the_way && !fs::exists(fs::symlink_status(tree / place))) added.insert(place);
    if (added.contains(place)) listed += place.string() + '\0';
  }
  write_atomically(list, listed);
  // Another run may be using the copy, so each is replaced in one step.
  const fs::path fresh = tree / ".git/fresh";
  for (const fs::path& place : added) {
    fs::remove(fresh);
    std::error_code ignored;
    if ((place.extension() == ".py" || std::ranges::count(real, place) > 0) &&
        fs::is_regular_file(work_tree / place, ignored)) {
      fs::copy_file(work_tree / place, fresh);
    } else {
      fs::create_symlink(work_tree / place, fresh);
    }
    fs::rename(fresh, tree / place);
  }
}

}  // namespace infermeter::convert
