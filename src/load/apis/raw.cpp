// The API for any other endpoint, where a successful status is all that can be asked for.
#include "load/apis/api.hpp"

namespace infermeter::load {
namespace {

class AnyBody final : public ReplyReader {
 public:
  explicit AnyBody(std::string* kept) : kept_(kept) {}

  void feed(std::string_view bytes, Seconds /*time*/, Reply& /*reply*/) override {
    if (kept_ != nullptr) *kept_ += bytes;
  }
  void finish(Reply& /*reply*/) override {}
  /// Whoever keeps a body goes on to parse it.
  [[nodiscard]] bool reads_body() const override { return kept_ != nullptr; }

 private:
  std::string* kept_;
};

}  // namespace

std::unique_ptr<ReplyReader> read_raw(std::string* kept) { return std::make_unique<AnyBody>(kept); }

ServerApi raw_api() {
  return {
      .name = "raw", .flags = {"--body"}, .readers = [](const auto&, const auto&) -> MakeReader {
        return [] { return read_raw(); };
      }};
}

}  // namespace infermeter::load
