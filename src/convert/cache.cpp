#include "convert/cache.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>
#include <thread>

#include "base/uncopyable.hpp"
#include "formats/archive.hpp"
#include "sys/files.hpp"
#include "sys/interrupt.hpp"
#include "sys/variables.hpp"

namespace infermeter::convert {
namespace {

namespace fs = std::filesystem;

constexpr const char* manifest_name = "manifest.json";

struct Manifest {
  std::string tool;
  Seconds time{};
  Settings digests;
};
INFERMETER_FIELDS(Manifest, tool, time, digests)

Settings digests_in(const fs::path& folder) {
  Settings digests;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().filename() != manifest_name)
      digests[entry.path().filename()] =
          sha256(MappedFile(entry.path(), "the converted model").bytes());
  }
  return digests;
}

std::optional<Manifest> read_if_sound(const fs::path& folder) {
  try {
    Manifest manifest;
    from_document(parse_json(read_or_empty(folder / manifest_name), "the manifest"), manifest);
    return manifest.digests == digests_in(folder) ? std::optional(manifest) : std::nullopt;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

/// This is a folder that is removed with all in it, unless it has been moved away by then.
struct Scratch : Uncopyable {
  explicit Scratch(fs::path where) : path(std::move(where)) {
    fs::remove_all(path);  // A killed run may have left it.
    fs::create_directories(path);
  }
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
  fs::path path;
};

Manifest make_folder(const fs::path& folder, const std::string& file, const Cache::Make& make) {
  const Scratch scratch(folder.string() + ".partial");
  const auto start = std::chrono::steady_clock::now();
  Manifest manifest{make(scratch.path / file)};
  manifest.time = std::chrono::steady_clock::now() - start;
  manifest.digests = digests_in(scratch.path);
  if (!manifest.digests.contains(file)) fail(Cause::runtime, "{} wrote no file", manifest.tool);
  write_atomically(scratch.path / manifest_name, to_text(to_document(manifest)));
  fs::remove_all(folder);
  fs::rename(scratch.path, folder);
  return manifest;
}

}  // namespace

Descriptor lock(const std::string& path) {
  Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  while (file && ::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw_if_interrupted();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return file;
}

Cache::Cache() {
  for (const auto& [name, tail] : {std::pair{"INFERMETER_CACHE", ""},
                                   {"XDG_CACHE_HOME", "/infermeter"},
                                   {"HOME", "/.cache/infermeter"}}) {
    const std::string value = variable(name);
    if (folder_.empty() && !value.empty()) folder_ = fs::absolute(value + tail);
  }
}

const std::string& Cache::folder() const {
  if (folder_.empty()) reject("there is no home folder for converted models; set INFERMETER_CACHE");
  return folder_;
}

Artefact Cache::get(const std::string& recipe, const std::string& name, const Make& make) const {
  const std::string digest = sha256(name + recipe);
  const fs::path folder = fs::path(this->folder()) / digest.substr(0, 32);
  const std::string file = fmt::format("{}-{}{}", fs::path(name).stem().string(),
                                       digest.substr(0, 8), fs::path(name).extension().string());
  const auto as_artefact = [&](const Manifest& manifest, bool cached) {
    return Artefact{
        folder / file, manifest.digests, {{}, manifest.tool, manifest.time, cached, folder / file}};
  };
  try {
    std::error_code ignored;
    fs::create_directories(folder_, ignored);
    const Descriptor held = lock(folder.string() + ".lock");
    if (const auto manifest = read_if_sound(folder)) return as_artefact(*manifest, true);
    return as_artefact(make_folder(folder, file, make), false);
  } catch (const fs::filesystem_error& error) {
    fail(Cause::runtime,
         "cannot write converted models to '{}': {}; INFERMETER_CACHE names another folder",
         folder_, error.code().message());
  }
}

std::string keep_copy(const Artefact& artefact, const std::string& folder) {
  const fs::path source = artefact.file;
  for (const auto& entry : artefact.digests) {
    write_atomically(fs::path(folder) / entry.first,
                     MappedFile(source.parent_path() / entry.first, "the converted model").bytes());
  }
  return fs::path(folder) / source.filename();
}

}  // namespace infermeter::convert
