// The API for embeddings.
#include <atomic>
#include <cmath>
#include <cstring>

#include "base/text.hpp"
#include "formats/archive.hpp"
#include "load/apis/api.hpp"
#include "load/apis/base64.hpp"
#include "load/apis/reply_json.hpp"

namespace infermeter::load {
namespace {

/// Reads a list of numbers, or base64 of 32-bit ones. Anything else in a list becomes NaN, since
/// servers write null for what JSON cannot hold.
std::vector<float> vector_in(Found embedding) {
  std::vector<float> values;
  if (const auto list = as<simdjson::dom::array>(embedding)) {
    values.reserve(list->size());
    for (Element value : *list)
      values.push_back(static_cast<float>(as<double>(Found(Element{value})).value_or(NAN)));
  } else if (const auto text = as<std::string_view>(embedding)) {
    const std::size_t digits = count_base64_digits(*text);
    const std::string bytes = decode_base64(text->substr(0, digits));
    if (text->find_first_not_of('=', digits) != std::string_view::npos ||
        bytes.size() % sizeof(float) != 0)
      return {};
    values.resize(bytes.size() / sizeof(float));
    std::ranges::copy(std::as_bytes(std::span(bytes)),
                      std::as_writable_bytes(std::span(values)).begin());
  }
  return values;
}

class EmbeddingReply final : public WholeReply {
 public:
  /// `size` is that of every vector. While it is zero, the first reply decides it.
  EmbeddingReply(std::int64_t count, std::shared_ptr<std::atomic<std::int64_t>> size)
      : count_(count), size_(std::move(size)) {}

 private:
  void read(std::string_view body, Reply& reply) override {
    if (parse_reply(body).error() != simdjson::SUCCESS && body.starts_with('{') &&
        (contains(body, "NaN") || contains(body, "Infinity")))
      return reply.fail(cause::bad_reply, not_finite);
    const auto document = parse_or_fail(body, reply);
    if (!document) return;
    const auto data = as<simdjson::dom::array>((*document)["data"]);
    const auto count = static_cast<std::int64_t>(data ? data->size() : 0);
    if (!data || count != count_)
      return reply.fail(cause::bad_reply,
                        fmt::format("the reply holds {} vectors, not {}", count, count_));
    for (const Element entry : *data) check(vector_in(entry["embedding"]), reply);
    reply.input_tokens = token_count((*document)["usage"]["prompt_tokens"]);
  }

  void check(const std::vector<float>& vector, Reply& reply) {
    if (vector.empty())
      return reply.fail(cause::bad_reply, "an entry of the reply holds no vector");
    if (!std::ranges::all_of(vector, [](float value) { return std::isfinite(value); }))
      return reply.fail(cause::bad_reply, not_finite);
    std::int64_t usual = 0;
    if (!size_->compare_exchange_strong(usual, std::ssize(vector)) && usual != std::ssize(vector))
      reply.fail(cause::bad_reply,
                 fmt::format("a vector has {} values, not {}", vector.size(), usual));
  }

  static constexpr const char* not_finite = "a vector holds something that is not a finite number";

  std::int64_t count_;
  std::shared_ptr<std::atomic<std::int64_t>> size_;
};

Answer read_embeddings(std::string_view body, Reply& reply) {
  const auto document = parse_or_fail(body, reply);
  if (!document) return {};
  std::vector<Found> entries = items_of((*document)["data"]);
  std::ranges::stable_sort(entries, {},
                           [](const Found& entry) { return as<std::int64_t>(entry["index"]); });
  Tensor all{{"embedding", DType::fp32, {std::ssize(entries), 0}}};
  for (const Found& entry : entries) {
    const std::vector<float> vector = vector_in(entry["embedding"]);
    if (!all.data.empty() && std::ssize(vector) != all.info.shape[1])
      reply.fail(cause::bad_reply, "the vectors differ in size");
    all.info.shape[1] = std::ssize(vector);
    std::ranges::copy(std::as_bytes(std::span(vector)), std::back_inserter(all.data));
    if (vector.empty()) reply.fail(cause::bad_reply, "an entry of the reply holds no vector");
  }
  if (entries.empty()) reply.fail(cause::bad_reply, "the reply holds no vectors");
  return {.tensors = {std::move(all)}};
}

MakeReader embedding_readers(const Json& body, const LoadPlan& /*plan*/, std::int64_t batch) {
  const Json dimensions = body.value("dimensions", Json());
  const auto size = std::make_shared<std::atomic<std::int64_t>>(
      dimensions.is_number_integer() ? dimensions.get<std::int64_t>() : 0);
  return [batch, size] { return std::make_unique<EmbeddingReply>(batch, size); };
}

}  // namespace

ServerApi embeddings_api() {
  return {.name = "embeddings",
          .path = "/embeddings",
          .usual_body = R"({"input": ["{prompt}"]})",
          .flags = {"--batch", "--input-tokens", "--shared-prefix", "--prefix-groups"},
          .needs_model = true,
          .readers = embedding_readers,
          .read_answer = read_embeddings,
          .usual_rule = "cosine"};
}

}  // namespace infermeter::load
