// What servers send. Each must read the same however it is cut.
#include "fuzz.hpp"
#include "load/answers/same_text.hpp"
#include "load/apis/api.hpp"
#include "load/apis/base64.hpp"
#include "load/apis/event_stream.hpp"
#include "load/apis/image_header.hpp"
#include "load/apis/kserve.hpp"
#include "load/http/response_parser.hpp"
#include "load/reply.hpp"
#include "load/server_metrics.hpp"

namespace infermeter::fuzz {
namespace {

using namespace std::string_literals;

const std::vector<std::string> streams{
    "\xEF\xBB\xBF: hi\r\nevent: ping\rdata: x\ndata\n\ndata: [DONE]",
    "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n"
    "data: {\"choices\":[{\"text\":\"b\",\"finish_reason\":\"stop\"}],\"usage\":{\"prompt_tokens\":"
    "1,\"completion_tokens\":2},\"timings\":{\"predicted_ms\":3}}\n\ndata: [DONE]\n\n",
    "error: {\"error\":{\"message\":\"oom\"}}\n\n"};
const std::vector<std::string> pictures{
    "\x89PNG\r\n\x1A\n\0\0\0\rIHDR\0\0\0\x10\0\0\0\x20 and so on"s,
    "\xFF\xD8\xFF\xE0\0\x04JF\xFF\xC0\0\x11\x08\0\x20\0\x10 and so on to the end"s,
    "RIFF\0\0\0\0WEBPVP8X\0\0\0\0\0\0\0\0\x0F\0\0\x1F\0\0"s};

std::string image_reply(const std::string& digits) {
  return R"({"inference_time_s":1,"peak_memory_mb":2,"data":[{"b64_json":")" + digits + R"("}]})";
}

load::Reply reply_to(load::ReplyReader& reader, const std::vector<std::string_view>& pieces) {
  load::Reply reply;
  reader.begin();
  for (const std::string_view piece : pieces) reader.feed(piece, Seconds{1}, reply);
  reader.finish(reply);
  return reply;
}

/// One reader takes both, as on a connection that is kept open.
load::Reply require_one_reading(load::ReplyReader& reader, std::string_view body) {
  const auto facts = [](const load::Reply& reply) {
    return std::tuple(reply.cause, reply.message, reply.ttft, reply.tpot, reply.gaps,
                      reply.input_tokens, reply.cached_tokens, reply.output_tokens,
                      reply.server_time, reply.server_memory, reply.image_digest, reply.other_size,
                      reply.images.size());
  };
  load::Reply whole = reply_to(reader, {body});
  require(facts(whole) == facts(reply_to(reader, pieces_of(body))));
  return whole;
}

void read_as(const char* api, std::string_view body) {
  std::ignore = require_one_reading(*load::find_api(api).readers(Json::object(), {}, 1)(), body);
}

const Target embeddings{"embeddings",
                        {R"({"data":[{"embedding":[1,null]}],"usage":{"prompt_tokens":2}})",
                         R"({"data":[{"embedding":"AACAPw=="}]})"},
                        [](std::string_view body) { read_as("embeddings", body); }};

const Target kserve{
    "kserve",
    {R"({"outputs":[{"name":"y","shape":[1,2],"datatype":"FP32","data":[[1,2]]}]})",
     R"({"outputs":[{"shape":[2],"datatype":"INT8","parameters":{"binary_data_size":2}}]}}")",
     R"({"inputs":[{"name":"x","datatype":"FP16","shape":[-1,3]}]})"},
    [](std::string_view body) {
      read_as("kserve", body);
      for (const InputSpec& input : load::parse_kserve_metadata(body).inputs)
        require(input.dtype.has_value());
    }};

const Target answers{
    "answers",
    {R"({"choices":[{"text":"a","logprobs":{"tokens":["a"],"token_logprobs":[-1],"top_logprobs":[{"b":-2}]}}]})",
     R"({"choices":[{"message":{"content":"a"},"logprobs":{"content":[{"token":"a","top_logprobs":[{}]}]}}]})",
     R"({"data":[{"index":0,"embedding":[1,2]},{"embedding":"AACAPwAAgD8="}]})",
     R"({"outputs":[{"name":"y","shape":[1,2],"datatype":"FP32","data":[[1,2]]}]})",
     R"({"outputs":[{"shape":[2],"datatype":"INT8","parameters":{"binary_data_size":2}}]}}")",
     image_reply("AAAA")},
    [](std::string_view body) {
      for (const char* api : {"chat", "embeddings", "kserve", "images", "raw"}) {
        load::Reply reply;
        const load::Answer answer = load::find_api(api).read_answer(body, reply);
        if (!reply.ok()) continue;
        require(load::same_text(answer, answer, 0).agrees);
        for (const Tensor& tensor : answer.tensors) {
          if (tensor.scalars() > 0 && is_float(tensor.info.dtype))
            std::ignore = tensor.get(tensor.scalars() - 1);
        }
      }
    }};

const Target server_metrics{"server-metrics",
                            {"# TYPE x\nvllm:num_preemptions_total{a=\"}\"} 1e3 "
                             "17\r\nllamacpp:n_busy_slots_per_decode 1.5\n"},
                            [](std::string_view text) {
                              for (const auto& [name, value] : load::parse_server_metrics(text))
                                require(value >= 0);
                            }};

const Target events{"events", streams, [](std::string_view text) {
                      const auto read = [](const std::vector<std::string_view>& pieces) {
                        std::vector<std::pair<std::string, std::string>> seen;
                        const auto keep = [&](auto type, auto data) {
                          seen.emplace_back(type, data);
                        };
                        load::EventStream stream;
                        for (const std::string_view piece : pieces) stream.feed(piece, keep);
                        stream.finish(keep);
                        return seen;
                      };
                      require(read({text}) == read(pieces_of(text)));
                    }};

/// The body, if the response succeeds.
std::optional<std::string> body_of(const std::vector<std::string_view>& pieces) {
  using Progress = load::ResponseParser::Progress;
  const auto reader = load::read_raw(true);
  load::Reply reply;
  load::ResponseParser parser;
  parser.begin(reader.get(), reply, 1000);
  Progress progress = Progress::more;
  for (const std::string_view piece : pieces) {
    if (progress == Progress::more) progress = parser.feed(piece, {});
  }
  if (progress == Progress::more) progress = parser.feed_end();
  if (progress == Progress::done) parser.conclude();
  require(progress == Progress::done || !reply.ok());
  return reply.ok() ? std::optional(reply.body) : std::nullopt;
}

const Target responses{
    "responses",
    {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}",
     "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nab\r\n1\r\nc\r\n0\r\nA: "
     "b\r\n\r\n",
     "HTTP/1.0 502 Bad\r\nConnection: close\r\nA: b\r\n c\r\n\r\n<title>no</title>"},
    [](std::string_view text) { require(body_of({text}) == body_of(pieces_of(text))); }};

const Target streamed{"streamed-text", streams, [](std::string_view text) {
                        const load::Reply reply = require_one_reading(*load::read_text(true), text);
                        require(!reply.ok() || reply.ttft.has_value());
                      }};

const Target whole{
    "whole-text",
    {R"({"choices":[{"message":{"tool_calls":[1]}}],"usage":{"prompt_tokens":1}})",
     R"({"object":"error","message":"no","detail":[1]})", "<html><title>502</title>"},
    [](std::string_view text) {
      require_one_reading(*load::read_text(false), text);
      require(!load::server_message(text).empty());
    }};

const Target image_replies{
    "image-replies",
    {image_reply(load::encode_base64(pictures[0])), R"({"data":[{"url":"x"}]})",
     image_reply("data:image\\/jpeg;base64,\\n" + load::encode_base64(pictures[1]) + "\\u003d")},
    [](std::string_view text) {
      const auto read = [&](bool keep) {
        return require_one_reading(*load::read_images({1, Shape{16, 32}, true, keep}), text);
      };
      require(read(false).cause == read(true).cause);
    }};

const Target images{
    "images", pictures, [](std::string_view bytes) {
      const auto header = load::read_image_header([&](std::size_t offset, std::size_t count) {
        return std::string(bytes.substr(std::min(offset, bytes.size()), count));
      });
      const load::Reply reply = require_one_reading(*load::read_images({1, {}, false, true}),
                                                    image_reply(load::encode_base64(bytes)));
      require(reply.ok() == header.has_value());
      require(!reply.ok() || reply.images.at(0).bytes == bytes);
    }};

const Target base64{"base64", {std::string(1300, 'A') + "=="}, [](std::string_view text) {
                      const std::size_t digits = text.find_first_not_of(
                          "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
                      require(load::count_base64_digits(text) == std::min(digits, text.size()));
                      const std::string encoded = load::encode_base64(text);
                      require(load::decode_base64(encoded.substr(0, encoded.find('='))) == text);
                    }};

}  // namespace
}  // namespace infermeter::fuzz
