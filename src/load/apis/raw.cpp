// The API for any other endpoint, where a successful status is all that can be asked for.
#include "load/apis/api.hpp"

namespace infermeter::load {
namespace {

class AnyBody final : public ReplyReader {
 public:
  explicit AnyBody(bool keep) : keep_(keep) {}

  void feed(std::string_view bytes, Seconds /*time*/, Reply& reply) override {
    if (keep_) reply.body += bytes;
  }
  void finish(Reply& /*reply*/) override {}
  /// Whoever keeps a body goes on to parse it.
  [[nodiscard]] bool reads_body() const override { return keep_; }

 private:
  bool keep_;
};

}  // namespace

std::unique_ptr<ReplyReader> read_raw(bool keep) { return std::make_unique<AnyBody>(keep); }

ServerApi raw_api() {
  return {.name = "raw",
          .flags = {"--body"},
          .readers = [](const auto&, const auto&, std::int64_t) -> MakeReader {
            return [] { return read_raw(); };
          },
          .read_answer = [](std::string_view body,
                            Reply& /*reply*/) { return Answer{std::string(body)}; }};
}

}  // namespace infermeter::load
