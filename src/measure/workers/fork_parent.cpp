#include "measure/workers/fork_parent.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <mutex>

#include "device/cores.hpp"
#include "measure/workers/channel.hpp"

namespace infermeter {
namespace {

/// While this lives, a process whose parent ends becomes this program's child. That is how a forked
/// worker comes to be one, which it must be for `waitid` to tell when it stops and how it ends.
struct Adoption : Uncopyable {
  ~Adoption() { ::prctl(PR_SET_CHILD_SUBREAPER, 0); }

  /// The setting is the whole process's, and ranks may be threads.
  static inline std::mutex mutex;
  std::scoped_lock<std::mutex> lock{mutex};
  bool works = ::prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
};

}  // namespace

Command command_with_channel(std::vector<std::string> arguments, int output, int channel) {
  Command command{std::move(arguments),
                  {{output, STDOUT_FILENO}, {output, STDERR_FILENO}, {channel, worker_channel}}};
  // PyTorch, OpenMP and the BLAS libraries read the first. The second reaches the sessions of ONNX
  // Runtime that Python code opens, such as the quantiser's.
  if (const auto size = limited_pool_size()) {
    for (const char* name : {"OMP_NUM_THREADS", "ORT_INTRA_OP_NUM_THREADS"})
      command.defaults[name] = std::to_string(*size);
  }
  return command;
}

void ForkParent::start() {
  if (command_.empty()) return;
  auto [ours, theirs] = socket_pair();
  socket_ = std::move(ours);
  process_ = std::make_unique<ProcessGroup>(
      command_with_channel(std::exchange(command_, {}), output_.descriptor(), theirs.get()));
}

std::unique_ptr<ProcessGroup> ForkParent::fork(int output, int channel,
                                               const std::function<void()>& on_wait) {
  if (!process_) return nullptr;
  pid_t worker = 0;
  try {
    // It first sends its own number, to say that it is ready.
    ready_ = ready_ || receive(on_wait) > 0;
    const Adoption adoption;
    if (ready_ && adoption.works && send_descriptors(socket_.get(), {output, channel}))
      worker = receive(on_wait);
  } catch (...) {
    process_.reset();
    throw;
  }
  if (worker > 1) return std::make_unique<ProcessGroup>(worker);
  process_.reset();
  return nullptr;
}

/// Returns zero if the parent has ended.
pid_t ForkParent::receive(const std::function<void()>& on_wait) const {
  constexpr int milliseconds = 200;
  pollfd watched{socket_.get(), POLLIN, 0};
  while (::poll(&watched, 1, milliseconds) <= 0) {
    on_wait();
    if (process_->ending()) return 0;
  }
  pid_t number = 0;
  return ::recv(socket_.get(), &number, sizeof number, MSG_WAITALL) == sizeof number ? number : 0;
}

}  // namespace infermeter
