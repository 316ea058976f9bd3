// Replies of any other endpoint, where a successful status is all that can be asked for.
#include "load/reply.hpp"

namespace infermeter::load {
namespace {

class AnyBody final : public ReplyReader {
 public:
  explicit AnyBody(std::string* kept) : kept_(kept) {}

  void begin() override {}
  void feed(std::string_view bytes, Seconds /*time*/, Reply& /*reply*/) override {
    if (kept_ != nullptr) *kept_ += bytes;
  }
  void finish(Reply& /*reply*/) override {}
  /// A body that is kept is then parsed.
  [[nodiscard]] bool reads_body() const override { return kept_ != nullptr; }

 private:
  std::string* kept_;
};

}  // namespace

std::unique_ptr<ReplyReader> read_raw(std::string* kept) { return std::make_unique<AnyBody>(kept); }

}  // namespace infermeter::load
