#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <boost/beast/http/basic_parser.hpp>

#include "load/http/keep_alive.hpp"
#include "load/reply.hpp"

namespace infermeter::load {

/// Parses one response and hands its body straight to a reader, storing only the headers that
/// explain a failure.
class ResponseParser {
 public:
  enum class Progress : std::uint8_t { more, done, broken };

  /// Without a reader the response has no body, as after CONNECT.
  void begin(ReplyReader* reader, Reply& reply, std::size_t body_limit);
  Progress feed(std::string_view bytes, Seconds time);
  /// The server closed the connection in good order.
  Progress feed_end();
  /// Judges a response that is done.
  void conclude();

  [[nodiscard]] bool has_begun() const { return has_begun_; }
  [[nodiscard]] bool keeps_alive() const {
    return parser_->is_header_done() && parser_->keep_alive() && !surplus_;
  }
  [[nodiscard]] int status() const { return status_; }
  [[nodiscard]] ReplyForm form() const;
  /// Says whether the response has begun and gives no length, so that a close is its proper end.
  [[nodiscard]] bool ends_with_connection() const {
    return parser_->is_header_done() && parser_->need_eof();
  }

 private:
  using Text = boost::beast::string_view;
  using Failure = boost::beast::error_code;

  class Events final : public boost::beast::http::basic_parser<false> {
   public:
    explicit Events(ResponseParser& owner) : owner_(owner) {}

   private:
    void on_response_impl(int status, Text /*reason*/, int /*version*/,
                          Failure& /*failure*/) override {
      owner_.status_ = status;
    }
    std::size_t on_body_impl(Text body, Failure& /*failure*/) override {
      return owner_.take_body({body.data(), body.size()});
    }
    std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text body, Failure& failure) override {
      return on_body_impl(body, failure);
    }
    void on_request_impl(boost::beast::http::verb /*verb*/, Text /*method*/, Text /*target*/,
                         int /*version*/, Failure& /*failure*/) override {}
    void on_field_impl(boost::beast::http::field field, Text /*name*/, Text value,
                       Failure& /*failure*/) override {
      owner_.take_header(field, {value.data(), value.size()});
    }
    void on_header_impl(Failure& /*failure*/) override {}
    void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/,
                           Failure& /*failure*/) override {}
    void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/,
                              Failure& /*failure*/) override {}
    void on_finish_impl(Failure& /*failure*/) override {}

    ResponseParser& owner_;
  };

  void restart();
  void take_header(boost::beast::http::field field, std::string_view value);
  [[nodiscard]] std::string refusal() const;
  std::size_t take_body(std::string_view body);
  Progress give_up(const Failure& failure);
  [[nodiscard]] bool succeeded() const { return status_ >= 200 && status_ < 300; }

  std::optional<Events> parser_;
  ReplyReader* reader_ = nullptr;
  Reply* reply_ = nullptr;
  std::size_t body_limit_ = 0;
  int status_ = 0;
  Seconds time_{};
  bool has_begun_ = false;
  bool surplus_ = false;  ///< Bytes followed the response, so the connection is out of step.
  std::string pending_;   ///< It holds the start of a header that is not whole yet.
  std::string error_body_;
  std::string location_;
  std::string compression_;
};

}  // namespace infermeter::load
