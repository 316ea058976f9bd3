#pragma once

#include <cstddef>
#include <cstdint>

namespace infermeter {

/// This is what a launcher's variables say of the ranks that this process was started among.
struct LaunchedRanks {
  int least = 1;
  /// A launcher that speaks only PMIx gives a rank its number, and leaves the count to MPI.
  bool exact = true;
};

/// The count is exactly 1 without a launcher, in an interactive shell of `srun`, and with
/// `INFERMETER_MPI=off`.
[[nodiscard]] LaunchedRanks launched_ranks();

/// Says whether there are other ranks, or only MPI can tell and there is one to ask.
[[nodiscard]] bool may_have_other_ranks();

/// This is the cluster's own MPI, loaded at run time. There are two binary interfaces, Open MPI's
/// and that of MPICH and its relatives; they differ in their handles, which both pass in a
/// register. One thread makes all the calls.
class MpiLibrary {
 public:
  /// This has room for either interface's request.
  using Request = std::uintptr_t;

  MpiLibrary();

  int rank = 0;
  int size = 1;

  [[nodiscard]] Request send(const void* data, std::size_t bytes, int to) const {
    return start(send_, data, bytes, to);
  }
  [[nodiscard]] Request receive(void* data, std::size_t bytes, int from) const {
    return start(receive_, data, bytes, from);
  }
  [[nodiscard]] bool has_finished(Request& request) const;
  /// Waits for all ranks, so it is left out when one is lost.
  void finalize() const { finalize_(); }

 private:
  using Handle = std::uintptr_t;
  using Transfer = int(const void*, int, Handle, int, int, Handle, Request*);

  Request start(Transfer* transfer, const void* data, std::size_t bytes, int peer) const;

  Handle world_ = 0;
  Handle byte_ = 0;
  Transfer* send_ = nullptr;
  Transfer* receive_ = nullptr;
  int (*test_)(Request*, int*, void*) = nullptr;
  int (*finalize_)() = nullptr;
};

}  // namespace infermeter
