// Fuzzes the files that a measurement reads.
#include <array>

#include "backends/onnxruntime/fusions.hpp"
#include "backends/onnxruntime/model_file.hpp"
#include "backends/tensorrt/engine_file.hpp"
#include "base/text.hpp"
#include "device/contention.hpp"
#include "formats/archive.hpp"
#include "formats/npy.hpp"
#include "formats/prompts.hpp"
#include "formats/suite_file.hpp"
#include "formats/text_file.hpp"
#include "formats/trace_file.hpp"
#include "fuzz.hpp"
#include "load/apis/body_template.hpp"
#include "load/journal/load_state.hpp"
#include "load/request_stats.hpp"
#include "report/render/terminal.hpp"

namespace infermeter::fuzz {
namespace {

using namespace std::string_literals;

std::string npy_with(const std::string& header) {
  return "\x93NUMPY\x01\0"s + static_cast<char>(header.size()) + '\0' + header +
         std::string(96, '\x01');
}

const Target npy{"npy",
                 {npy_with("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }\n"),
                  npy_with("{'descr': '>c8', 'fortran_order': True, 'shape': (2L, 3L)}")},
                 [](std::string_view bytes) {
                   const Tensor tensor = parse_npy(bytes, "x.npy");
                   require(static_cast<double>(tensor.data.size()) == tensor.info.bytes());
                   if (tensor.scalars() > 0) std::ignore = tensor.get(tensor.scalars() - 1);
                 }};

void check_prompts(std::string_view bytes, const char* name) {
  for (const std::string& prompt : parse_prompts(bytes, {name}).texts) {
    require(!prompt.empty() && strip(prompt) == prompt);
    std::ignore = Json(prompt).dump();  // throws unless it is UTF-8
  }
}

const Target prompt_lines{"prompt-lines",
                          {"\xEF\xBB\xBF"
                           "a cat\r\n\r\n b\x1A",
                           "\xFF\xFE"
                           "a\0\n\0b\0"s,
                           "\xD6\xD0\xCE\xC4\n"},
                          [](std::string_view bytes) { check_prompts(bytes, "p.txt"); }};
const Target prompt_csv{"prompt-csv",
                        {"title\nid,Prompt\n1,\"a, \"\"b\"\"\nc\"\n2,d,\n", "prompt;n\na;1\n"},
                        [](std::string_view bytes) { check_prompts(bytes, "p.csv"); }};
const Target prompt_json{"prompt-json",
                         {"{\"prompt\":\"a\\u4e2d\"}\n\n\"b\"\n", R"([{"Prompt":"a"},"b"])"},
                         [](std::string_view bytes) { check_prompts(bytes, "p.jsonl"); }};

/// Whatever is accepted must make requests that are JSON.
void check_conversations(std::string_view bytes) {
  const load::BodyTemplate body(load::find_api("chat"), {}, {}, {});
  for (const auto turns : {std::optional<std::int64_t>(), std::optional(limits::turns)}) {
    for (const PromptRow& row : parse_prompts(bytes, {.file = "c.jsonl", .turns = turns}).rows) {
      require(!row.turns.empty() && row.turns.back().messages == row.messages.size());
      std::string request;
      body.append({{"tag "}, row.messages, "image", &row.fields}, request);
      require(is_valid_json(request));
    }
  }
}

const Target conversations{
    "conversations",
    {R"([{"conversations":[]}, {"conversations":[{"from":"gpt","value":"x"},{"from":"human","value":"a\\"},{"from":"gpt","value":"b"},]}] // end)",
     R"({"turns":["a","b"]} {"messages":[{"role":"user","name":"n","content":[]},{"role":"assistant"},{"role":"tool","content":""}],"max_tokens":4.0})",
     R"({"url":"/v1/chat/completions","body":{"messages":[{"role":"user","content":"a"}],"k\"":NaN,"n":1}})"},
    check_conversations};

const Target traces{"traces",
                    {R"({"timestamp":5,"input_length":600,"output_length":2,"hash_ids":[0,-1]})",
                     "TIMESTAMP;ContextTokens;GeneratedTokens\n2023-11-16 18:15:46,68+01:00;3;4\n",
                     "2,1,1\n0.5,3,0\n1,2,3"},
                    [](std::string_view bytes) {
                      const std::vector<TracedRequest> requests =
                          parse_trace(bytes, "t", "").requests;
                      require(requests.at(0).time == Seconds{} &&
                              std::ranges::is_sorted(requests, {}, &TracedRequest::time));
                      for (const TracedRequest& one : requests)
                        require(one.input_tokens > 0 && one.output_tokens > 0);
                    }};

const Target data_rows{
    "data-rows",
    {"title\nlabel,a,b\n1,\"x,\ny\",z\n2,w,v,\n", "{\"a\":\"x\",\"b\":\"y\",\"label\":1.0}\n"},
    [](std::string_view bytes) {
      for (const Example& row : parse_examples(bytes, {"d", {"a", "b"}, "label"}).rows)
        require(row.values.size() == 2 && !row.values[1].empty() && !row.truth.empty());
    }};

const Target prompt_pipe{"prompt-pipe",
                         {"id\tprompt\n1\t\"a\" b\n", "// c\n[{\"prompt\":\"a\",\"b\":NaN},]",
                          "```\nprompt\na, b\n```\n"},
                         [](std::string_view bytes) { check_prompts(bytes, "stdin"); }};
const Target gzip{"gzip",
                  {"\x1F\x8B\x08\0\0\0\0\0\x02\x03\x4B\x04\0\x43\xBE\xB7\xE8\x01\0\0\0"s},
                  [](std::string_view bytes) {
                    constexpr std::size_t limit = 100'000;
                    require(unpack_gzip(bytes, limit, "p.gz").size() <= limit);
                  }};

const Target journal{
    "journal",
    {"heading\nL\t0\t1\t4\t0\t1\nM\t0\tm\nR\t0\t0\t0\t0\t0\t1\t0\t9\t9\t9\n"
     "R\t0\t1\t0\t0\t0\t1\t0\t9\t9\t8\t2\t3\t4\t5\t6\t7\t\t\t\t1\t2\n"
     "R\t0\t0\t1\t1\t0\t1\t0\t9\t9\t7\nR\t0\t1\t1\t1\t0\t1\t0\t9\t9\t6\n"
     "R\t0\t1\t2\t2\t0\t1\t0\t9\t9\t9\t\t\t\t\t\t\t\ttimeout\tslow\nX\t0\t1\n",
     "heading\nL\t0\t1\t4\t0\t1\nQ\t0\t0\t0\t0\t0\t1\t1\t0\t0\t0\t9\t9\t9\t2\t1\t5\t3\t4\t\t\t\t\t"
     "\t\t1\n"
     "Q\t0\t0\t1\t1\t0\t1\t1\t0\t1\t0\t9\t9\t9\nQ\t0\t1\t0\t0\t0\t0\t0\t0\t0\t1\t9\t9\t9\n",
     "heading\nS\t0\t1\t{\"rate\":2,\"requests\":9,\"misses\":1}\n",
     "heading\nP\t{}"
     "\nT\t0\t1\t0\t0\t0\t0\t0\t1\t1\t0\t0\t0\t9\t9\t9\nT\t1\t0\t0\t0\t0\t0\t0\t1\t1\t0\t0\t0\t9\t9"
     "\t9\n"},
    [](std::string_view bytes) {
      LoadPlan plan;
      plan.cases = {{1, 10.0}};
      plan.requests = 100;
      load::LoadState state(plan, std::vector<ContenderResult>(2));
      state.resume(as_file(bytes), std::array{"m"s, ""s});
      Result result;
      result.cases = {load::case_result(plan, plan.cases[0], state.cases[0], 1)};
      std::ignore = render_tables(result);
    }};

const Target suite{
    "suite",
    {"version = 1\noutput = 'a.json'\n[defaults]\nmax_time = 1.5\n[[run]]\ntargets = ['a', 'b']\n"
     "vary = { a.b = [1, 'x,y'] }\n[load]\nset.c = [{ d = true }]\n"},
    [](std::string_view bytes) { require(!parse_suite(bytes, "s.toml").entries.empty()); }};

const Target core_times{"core-times",
                        {"cpu  1 0 1 9 0 0 0 1\ncpu0 1 0 1 9 0 0 0 1\nintr 1\n"},
                        [](std::string_view bytes) {
                          const auto times = parse_core_times(bytes, std::array{0});
                          require(!times || times->cores == 1);
                        }};

const Target engine{"engine", {"\x0B\0\0\0{\"batch\":1}ftrt\0\0\0\0"s}, [](std::string_view bytes) {
                      require(bytes.ends_with(trt::engine_within(bytes, "m.engine")));
                    }};

/// Encodes a field of a protocol buffer, of under 128 bytes.
std::string field(int number, const std::string& content) {
  return std::string{static_cast<char>((number << 3) | 2), static_cast<char>(content.size())} +
         content;
}

const Target onnx{
    "onnx",
    {"\x08\x0A" +
     field(7, field(1, field(1, "w") + field(1, "i") + field(2, "y") + field(4, "Gather") +
                           field(5, field(1, "axis") + "\x18\x01" + field(6, field(1, "")))) +
                  field(5, "\x08\x04\x08\x02\x10\x01" + field(8, "w") +
                               field(13, field(1, "location") + field(2, "w.bin")))) +
     field(8, "\x10\x15")},
    [](std::string_view bytes) {
      const std::array<std::string, 1> outputs{"y"};
      std::ignore =
          ort::trace_fusions(ort::read_graph_nodes(bytes),
                             ort::read_graph_nodes(ort::with_names_and_outputs(bytes, outputs)));
      std::ignore = ort::scan_model(bytes, "m.onnx");
    }};

}  // namespace
}  // namespace infermeter::fuzz
