#include "cluster/mpi_library.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "base/units.hpp"
#include "sys/variables.hpp"

namespace infermeter {
namespace {

// The MPICH ABI Compatibility Initiative fixes these handles.
constexpr std::uintptr_t mpich_world = 0x44000000;
constexpr std::uintptr_t mpich_byte = 0x4c00010d;
constexpr std::uintptr_t mpich_errors_return = 0x54000001;
constexpr int thread_funneled = 1;

std::vector<std::string> library_names() {
  if (const std::string named = variable("INFERMETER_MPI"); !named.empty()) return {named};
  std::vector<std::string> names{"libmpi.so.40", "libmpi.so.12", "libmpich.so.12",
                                 "libmpi_cray.so.12"};
  // MPICH's launcher, and Slurm with PMI-2, cannot start Open MPI.
  if (variable("OMPI_COMM_WORLD_SIZE").empty() && variable("PMIX_RANK").empty())
    std::rotate(names.begin(), names.begin() + 1, names.end());
  return names;
}

void* find_mpi() {
  for (const std::string& name : library_names()) {
    // The symbols are made global, since Open MPI's components look theirs up there.
    if (void* library = ::dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL)) return library;
  }
  return nullptr;
}

std::string describe_count(LaunchedRanks ranks) {
  return fmt::format("{}{} ranks", ranks.exact ? "" : "at least ", ranks.least);
}

void check_mpi(int code, const char* doing) {
  if (code != 0) fail(Cause::runtime, "MPI could not {} (error {})", doing, code);
}

std::optional<int> launcher_number(const char* name) {
  const auto number = to_integer(variable(name));
  if (!number || *number < 0 || *number >= std::numeric_limits<int>::max()) return std::nullopt;
  return static_cast<int>(*number);
}

/// A command that is typed into `srun --pty bash` inherits the variables of all the step's tasks,
/// but the others will never join it. A shell gives such a command a process group of its own,
/// whereas a task and what its script starts share one.
bool typed_into_srun_shell() {
  if (variable("SLURM_PTY_PORT").empty()) return false;
  const auto task = launcher_number("SLURM_TASK_PID");
  return !task || ::getpgid(*task) != ::getpgrp();
}

}  // namespace

LaunchedRanks launched_ranks() {
  if (variable("INFERMETER_MPI") == "off") return {};
  const auto exactly = [](int count) { return LaunchedRanks{std::max(count, 1), true}; };
  if (const auto count = launcher_number("OMPI_COMM_WORLD_SIZE")) return exactly(*count);
  // A launcher that is started within a step of Slurm's leaves that step's variables in place.
  const std::string job = variable("PMIX_NAMESPACE");
  const bool own_pmix = !job.empty() && !job.starts_with("slurm.");
  const bool own_pmi = !variable("MPI_LOCALNRANKS").empty();
  const bool in_shell = typed_into_srun_shell();
  if (in_shell && !own_pmix && !own_pmi) return {};
  if (const auto count = launcher_number("PMI_SIZE"); count && (own_pmi || !in_shell))
    return exactly(*count);
  if (const auto count = launcher_number("SLURM_STEP_NUM_TASKS"); count && !own_pmix && !own_pmi)
    return exactly(*count);
  for (const char* name : {"PMIX_RANK", "PMI_RANK"}) {
    if (const auto rank = launcher_number(name)) return {*rank + 1, false};
  }
  return {};
}

bool may_have_other_ranks() {
  const LaunchedRanks ranks = launched_ranks();
  return ranks.least > 1 || (!ranks.exact && find_mpi() != nullptr);
}

MpiLibrary::MpiLibrary() {
  void* library = find_mpi();
  if (library == nullptr) {
    reject(
        "this is one of {}, but there is no MPI library ({}); put it on LD_LIBRARY_PATH or "
        "name it in INFERMETER_MPI, or set that to off for separate runs",
        describe_count(launched_ranks()), library_names()[0]);
  }
  const auto function = [&]<class Function>(const char* name, Function*& pointer) {
    pointer = reinterpret_cast<Function*>(::dlsym(library, name));
    if (pointer == nullptr) reject("the MPI library has no {}", name);
    return pointer;
  };
  const auto handle = [&](const char* open_mpi_name, Handle mpich_value) {
    const void* object = ::dlsym(library, open_mpi_name);
    return object != nullptr ? std::bit_cast<Handle>(object) : mpich_value;
  };
  world_ = handle("ompi_mpi_comm_world", mpich_world);
  byte_ = handle("ompi_mpi_byte", mpich_byte);
  function("MPI_Isend", send_);
  function("MPI_Irecv", receive_);
  function("MPI_Test", test_);
  function("MPI_Finalize", finalize_);

  int (*initialize)(int*, char***, int, int*) = nullptr;
  int (*set_handler)(Handle, Handle) = nullptr;
  int (*ask)(Handle, int*) = nullptr;
  int provided = 0;
  check_mpi(function("MPI_Init_thread", initialize)(nullptr, nullptr, thread_funneled, &provided),
            "start");
  // By default an error ends the process, before its results are saved.
  check_mpi(function("MPI_Comm_set_errhandler", set_handler)(
                world_, handle("ompi_mpi_errors_return", mpich_errors_return)),
            "return errors");
  check_mpi(function("MPI_Comm_rank", ask)(world_, &rank), "tell the rank");
  check_mpi(function("MPI_Comm_size", ask)(world_, &size), "count the ranks");
  const LaunchedRanks launched = launched_ranks();
  if (launched.exact ? size == launched.least : size >= launched.least) return;
  finalize();
  reject(
      "{} were started, but MPI sees {}: the launcher and the library do not match. Try "
      "srun --mpi=pmix or --mpi=pmi2, or name the library in INFERMETER_MPI",
      describe_count(launched), size);
}

MpiLibrary::Request MpiLibrary::start(Transfer* transfer, const void* data, std::size_t bytes,
                                      int peer) const {
  if (bytes > std::numeric_limits<int>::max())
    fail(Cause::runtime, "a message between ranks is over 2 GiB");
  Request request = 0;
  check_mpi(transfer(data, static_cast<int>(bytes), byte_, peer, 0, world_, &request),
            "reach a rank");
  return request;
}

bool MpiLibrary::has_finished(Request& request) const {
  std::array<std::uint64_t, 8> status{};  // This is larger than either interface's status.
  int finished = 0;
  check_mpi(test_(&request, &finished, status.data()), "reach a rank");
  return finished != 0;
}

}  // namespace infermeter
