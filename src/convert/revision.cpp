#include "convert/revision.hpp"

#include <map>

#include "backends/cpp/target.hpp"
#include "backends/onnxruntime/model_file.hpp"
#include "backends/torch/zoos.hpp"
#include "base/text.hpp"
#include "convert/cache.hpp"
#include "convert/git_tree.hpp"
#include "sys/files.hpp"

namespace infermeter::convert {
namespace {

namespace fs = std::filesystem;

/// Returns the start of the target that names a file. A Python module has none.
std::string file_of_target(const std::string& target) {
  if (const auto kernel = cpp::kernel_target(target)) return kernel->file;
  const auto colon = target.rfind(':');
  std::string head = target.substr(0, colon);
  if (head.ends_with(".py")) return head;
  std::error_code ignored;
  const bool is_module =
      colon != std::string::npos && !contains(target, "/") && !fs::exists(target, ignored);
  return is_module ? "" : target;
}

std::set<std::string> external_data_of(const std::string& path) {
  if (!has_extension(path, ".onnx")) return {};
  try {
    return ort::scan_model(MappedFile(path, "model").bytes(), path).external_files;
  } catch (const Error&) {
    return {};  // The check of the target says what is wrong with it.
  }
}

/// A folder appears whole or not at all. Each checkout has its own, since the links lead into it.
/// `file` and `here` are places in the work tree, or empty.
fs::path cached_tree(const fs::path& work_tree, const std::string& commit, const fs::path& file,
                     const fs::path& here) {
  const fs::path folder = fs::weakly_canonical(Cache().folder()) / "revisions" /
                          (commit + "-" + sha256(work_tree.string()).substr(0, 8));
  fs::create_directories(folder.parent_path());
  const Descriptor held = lock(folder.string() + ".lock");
  // The copy has the checkout's name, which may be that of its package.
  fs::path tree = folder / work_tree.filename();
  if (!fs::exists(folder)) {
    const fs::path partial = folder.string() + ".partial";
    fs::remove_all(partial);
    copy_commit(work_tree, commit, partial / work_tree.filename());
    fs::rename(partial, folder);
  }
  // What an earlier target of this run needs must stay.
  static std::map<fs::path, std::vector<fs::path>> needed;
  std::vector<fs::path>& real = needed[tree];
  real.insert(real.end(), {file.parent_path(), here});
  // ONNX Runtime follows no link to a model's external data.
  const fs::path home = fs::weakly_canonical(tree / file.parent_path()).lexically_relative(tree);
  for (const std::string& name : external_data_of(tree / file))
    real.push_back((home / name).lexically_normal());
  add_untracked(work_tree, tree, real);
  return tree;
}

/// Returns a path's place in the work tree. Links within that are kept, since a revision has its
/// own.
fs::path place_in(const fs::path& work_tree, const fs::path& path) {
  fs::path walked;
  for (const fs::path& part : fs::absolute(path).lexically_normal()) {
    if (!lies_in(walked, work_tree)) {
      walked = fs::weakly_canonical(walked / part);
    } else {
      walked /= part;
    }
  }
  return walked.lexically_relative(work_tree);
}

Source take_from_revision(const std::string& target, const std::string& name) {
  const std::string file = file_of_target(target);
  const fs::path here = fs::current_path();
  fs::path home = file.empty() ? here : fs::absolute(file).parent_path();
  while (!fs::exists(home)) home = home.parent_path();
  Revision revision;
  const fs::path work_tree = revision.work_tree = find_work_tree(home);
  static std::map<std::pair<fs::path, std::string>, std::string> commits;
  std::string& commit = commits[{work_tree, name}];
  if (commit.empty()) commit = find_commit(work_tree, name);
  revision.commit = commit;
  const fs::path place = file.empty() ? fs::path() : place_in(work_tree, file);
  const bool is_inside = lies_in(here, work_tree);
  const fs::path folder = is_inside ? here.lexically_relative(work_tree) : fs::path();
  const fs::path tree = revision.tree = cached_tree(work_tree, commit, place, folder);
  revision.folder = is_inside ? (tree / folder).lexically_normal() : here;
  fs::create_directories(revision.folder);
  if (file.empty()) return {target, revision};

  // A script that git does not track may drive the code of any revision. A model file may not.
  const fs::path copy = tree / place;
  const auto kernel = cpp::kernel_target(target);
  const bool is_source = file.ends_with(".py") || (kernel && !kernel->is_library());
  if (!fs::exists(copy) || (!is_source && lies_in(fs::canonical(copy), work_tree) &&
                            !lies_in(fs::canonical(copy), tree)))
    reject_value("rev", name, fmt::format("has no file '{}'", file));
  return {copy.string() + target.substr(file.size()), revision};
}

}  // namespace

bool takes_revision(const std::string& target) { return !torch::zoo_of(target); }

Source source_of(const ContenderPlan& contender) {
  const std::string name(unquote(setting(contender.settings, "rev", ".")));
  if (name == ".") return {contender.target};
  static std::map<std::pair<std::string, std::string>, Source> known;
  const std::pair key{contender.target, name};
  try {
    if (!known.contains(key)) known.emplace(key, take_from_revision(contender.target, name));
  } catch (const fs::filesystem_error& error) {
    fail(Cause::runtime, "cannot copy rev={} to '{}': {}; INFERMETER_CACHE names another folder",
         name, error.path1().string(), error.code().message());
  }
  return known.at(key);
}

void require_from_revision(const Revision& revision, const fs::path& file) {
  const fs::path real = fs::canonical(file);
  if (!lies_in(real, revision.work_tree) || lies_in(real, revision.tree)) return;
  const fs::path place = real.lexically_relative(revision.work_tree);
  std::error_code missing;
  if (fs::equivalent(revision.tree / place, real, missing)) return;
  reject("it reads '{}' from the work tree, and not from its revision; use relative paths in flags",
         place.string());
}

std::string with_git_paths(std::string_view text, const Revision& revision) {
  return replace_all(text, revision.tree + "/", revision.commit.substr(0, 10) + ":");
}

}  // namespace infermeter::convert
