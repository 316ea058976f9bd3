#include "load/http/response_parser.hpp"

#include <fmt/core.h>

#include "base/limits.hpp"
#include "base/text.hpp"

namespace infermeter::load {

namespace http = boost::beast::http;

void ResponseParser::begin(ReplyReader* reader, Reply& reply, std::size_t body_limit) {
  reader_ = reader;
  reply_ = &reply;
  body_limit_ = body_limit;
  has_begun_ = surplus_ = false;
  pending_.clear();
  error_body_.clear();
  if (reader_ != nullptr) reader_->begin();
  restart();
}

void ResponseParser::restart() {
  parser_.emplace(*this);
  parser_->eager(true);
  parser_->skip(reader_ == nullptr);
  parser_->header_limit(limits::reply_header_bytes);
  parser_->body_limit(body_limit_);
  status_ = 0;
  location_.clear();
  compression_.clear();
}

ResponseParser::Progress ResponseParser::feed(std::string_view bytes, Seconds time) {
  time_ = time;
  has_begun_ = true;
  if (!pending_.empty()) bytes = pending_.append(bytes);
  while (!bytes.empty()) {
    Failure failure;
    bytes.remove_prefix(
        parser_->put(boost::asio::const_buffer(bytes.data(), bytes.size()), failure));
    if (failure == http::error::need_more) break;
    if (failure) return give_up(failure);
    if (!parser_->is_done()) continue;
    if (status_ >= 200) {
      surplus_ = !bytes.empty();
      return Progress::done;
    }
    restart();  // 100 Continue and its like come before the real response
  }
  if (bytes.size() > limits::reply_header_bytes) return give_up(http::error::header_limit);
  if (!bytes.empty() || !pending_.empty()) pending_ = std::string(bytes);
  return Progress::more;
}

ResponseParser::Progress ResponseParser::feed_end() {
  if (ends_with_connection()) return Progress::done;
  reply_->fail(cause::cut_off, "the server closed the connection in the middle of its reply");
  return Progress::broken;
}

ResponseParser::Progress ResponseParser::give_up(const Failure& failure) {
  if (failure == http::error::body_limit) {
    reply_->fail(cause::too_large, fmt::format("the reply is larger than {} (--max-reply-size)",
                                               format_bytes(static_cast<double>(body_limit_))));
  } else {
    reply_->fail(cause::protocol, "the reply is not valid HTTP/1.1: " + failure.message());
  }
  return Progress::broken;
}

void ResponseParser::take_header(http::field field, std::string_view value) {
  // A query may hold a signature, which must not be shown.
  if (field == http::field::location) location_ = value.substr(0, value.find('?'));
  if (field == http::field::content_encoding && lower(value) != "identity") compression_ = value;
}

std::size_t ResponseParser::take_body(std::string_view body) {
  constexpr std::size_t kept = 16U << 10U;
  if (!succeeded()) {
    error_body_ += body.substr(0, kept - error_body_.size());
  } else if (compression_.empty()) {
    reader_->feed(body, time_, *reply_);
  }
  return body.size();
}

ReplyForm ResponseParser::form() const {
  if (!succeeded()) return status_ >= 500 ? ReplyForm::fault : ReplyForm::refusal;
  return parser_->is_header_done() && parser_->chunked() ? ReplyForm::stream : ReplyForm::whole;
}

std::string ResponseParser::refusal() const {
  if (status_ / 100 == 3 && !location_.empty()) {
    return fmt::format("the server redirects to {}, and redirects are not followed; name that URL",
                       location_);
  }
  return compression_.empty() ? server_message(error_body_)
                              : "a message that is compressed with " + compression_;
}

void ResponseParser::conclude() {
  if (!succeeded())
    return reply_->fail(cause_of_refusal(error_body_, fmt::format("http-{}", status_)), refusal());
  if (reader_ == nullptr) return;
  if (!compression_.empty() && reader_->reads_body()) {
    return reply_->fail(
        cause::bad_reply,
        fmt::format("the reply is compressed with {}, which is not unpacked; leave out any "
                    "Accept-Encoding header, or turn compression off in the server or its proxy",
                    compression_));
  }
  reader_->finish(*reply_);
}

}  // namespace infermeter::load
