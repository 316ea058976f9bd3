#include "load/journal/journal.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "formats/archive.hpp"
#include "sys/files.hpp"

// After the heading, each line is fields between tabs. Times are in nanoseconds, and an empty field
// is a figure that the reply did not have.
//   L case in_flight blocks trims paired
//   M contender model
//   P preparation
//   S case contender trial
//   X case contender
//   T turn continues, and then the fields of a Q line
//   Q case contender number round repeat steady rated resent unfinished suspended wall span latency
// P and S lines end in JSON; S is a block of a search for capacity. A T line is a turn of a
// conversation. A Q line is a request. Unless they are all empty, it goes on with ttft tpot
// input_tokens cached_tokens output_tokens server_time server_memory image_digest other_size cause
// message, and any number of gaps. Version 1 has R lines instead, which lack rated, unfinished,
// suspended, tpot and cached_tokens.
namespace infermeter::load {
namespace {

constexpr int journal_version = 2;

std::string heading_start(int version) { return fmt::format("infermeter journal {} ", version); }

void put(std::string& line, std::int64_t value) {
  std::array<char, 24> field{'\t'};
  const char* end = std::to_chars(&field[1], field.data() + field.size(), value).ptr;
  line.append(field.data(), static_cast<std::size_t>(end - field.data()));
}
void put(std::string& line, std::size_t value) { put(line, static_cast<std::int64_t>(value)); }
void put(std::string& line, bool value) { line += value ? "\t1" : "\t0"; }
void put(std::string& line, Seconds time) {
  put(line, static_cast<std::int64_t>(std::llround(time.count() * 1e9)));
}
void put(std::string& line, const std::string& text) {
  line += '\t';
  for (const char c : text) line += c == '\t' || c == '\n' ? ' ' : c;
}
template <class T>
void put(std::string& line, const std::optional<T>& value) {
  if (value) return put(line, *value);
  line += '\t';
}

template <class... Values>
std::string line_of(char kind, const Values&... values) {
  std::string line(1, kind);
  (put(line, values), ...);
  return line + '\n';
}

/// Reads the fields of a line, and remembers whether any was malformed.
class Fields {
 public:
  explicit Fields(std::string_view line) : rest_(line.substr(1)) {}

  [[nodiscard]] bool sound() const { return sound_; }
  [[nodiscard]] bool done() const { return rest_.empty(); }

  void get(std::string& text) { text = next(); }
  void get(Seconds& time) { time = std::chrono::nanoseconds(number()); }
  template <std::integral T>
  void get(T& value) {
    value = static_cast<T>(number());
  }
  template <class T>
  void get(std::optional<T>& value) {
    if (rest_.size() > 1 && rest_[1] != '\t') return get(value.emplace());
    next();
  }
  template <class... Values>
  void get_all(Values&... values) {
    (get(values), ...);
  }

 private:
  std::string_view next() {
    sound_ = sound_ && rest_.starts_with('\t');
    if (!sound_) return rest_ = {};
    const std::string_view field = rest_.substr(1, rest_.find('\t', 1) - 1);
    rest_.remove_prefix(field.size() + 1);
    return field;
  }
  std::int64_t number() {
    const auto value = to_integer(next());
    sound_ = sound_ && value >= 0;
    return value.value_or(0);
  }

  std::string_view rest_;
  bool sound_ = true;
};

template <class P, class R, class Visit>
void visit_basics(P& place, R& reply, Visit visit) {
  visit(place.case_index, place.contender, place.number, place.round, place.repeat, place.steady,
        place.rated, place.resent, reply.unfinished, reply.suspended, place.wall, place.span,
        reply.latency);
}

template <class R, class Visit>
void visit_extras(R& reply, Visit visit) {
  visit(reply.ttft, reply.tpot, reply.input_tokens, reply.cached_tokens, reply.output_tokens,
        reply.server_time, reply.server_memory, reply.image_digest, reply.other_size, reply.cause,
        reply.message);
}

/// Reads an R line up to its gaps, and fills in the fields that it lacks as version 1 did.
void read_first_version(Fields& fields, RequestPlace& place, Reply& reply) {
  fields.get_all(place.case_index, place.contender, place.number, place.round, place.repeat,
                 place.steady, place.resent, place.wall, place.span, reply.latency);
  if (!fields.done()) {
    fields.get_all(reply.ttft, reply.input_tokens, reply.output_tokens, reply.server_time,
                   reply.server_memory, reply.image_digest, reply.other_size, reply.cause,
                   reply.message);
  }
  place.rated = place.steady;
  if (reply.ttft && reply.output_tokens >= 2)
    reply.tpot = (reply.latency - *reply.ttft) / (*reply.output_tokens - 1);
}

// No run writes larger numbers than these, which would overflow when they are summed or raised.
bool is_possible(const Layout& layout) {
  constexpr std::int64_t most_blocks_written = std::int64_t{1} << 62U;
  return layout.in_flight >= 1 && std::cmp_less_equal(layout.in_flight, limits::connections) &&
         layout.blocks >= 1 && layout.blocks <= most_blocks_written;
}

bool is_possible(const RequestPlace& place, const Reply& reply) {
  return std::max({place.number, place.round, place.repeat}) <= limits::requests &&
         place.turn < limits::turns &&
         std::max({reply.input_tokens, reply.cached_tokens, reply.output_tokens}) <
             limits::reply_tokens;
}

std::optional<RateTrial> trial_in(const std::string& json) try {
  RateTrial trial;
  from_document(parse_json(json, "a trial"), trial);
  const double rate = trial.rate.value_or(1);
  const bool possible = trial.misses >= 0 && trial.misses <= trial.requests &&
                        trial.requests <= limits::requests && rate >= limits::lowest_rate &&
                        rate <= limits::highest_rate;
  return possible ? std::optional(trial) : std::nullopt;
} catch (const std::exception&) {
  return std::nullopt;
}

bool replay_line(std::string_view line, const Journal::Replay& replay) {
  if (line.starts_with("P\t")) return true;
  if (line.empty() || !contains("LMXQRST", line.substr(0, 1))) return false;
  Fields fields(line);
  const auto get_all = [&](auto&... values) { fields.get_all(values...); };
  if (line[0] == 'L') {
    std::size_t case_index = 0;
    Layout layout;
    get_all(case_index, layout.in_flight, layout.blocks, layout.trims, layout.paired);
    if (!fields.sound() || !is_possible(layout)) return false;
    replay.on_layout(case_index, layout);
    return true;
  }
  RequestPlace place;
  if (line[0] == 'M') {
    std::string model;
    get_all(place.contender, model);
    if (fields.sound()) replay.on_model(place.contender, model);
    return fields.sound();
  }
  if (line[0] == 'S') {
    std::string json;
    get_all(place.case_index, place.contender, json);
    const auto trial = fields.sound() ? trial_in(json) : std::nullopt;
    if (trial) replay.on_trial(place.case_index, place.contender, *trial);
    return trial.has_value();
  }
  if (line[0] == 'X') {
    get_all(place.case_index, place.contender);
    if (fields.sound()) replay.on_retry(place.case_index, place.contender);
    return fields.sound();
  }
  Reply reply;
  if (line[0] == 'R') {
    read_first_version(fields, place, reply);
  } else {
    if (line[0] == 'T') get_all(place.turn.emplace(), place.continues);
    visit_basics(place, reply, get_all);
    if (!fields.done()) visit_extras(reply, get_all);
  }
  while (!fields.done()) fields.get(reply.gaps.emplace_back());
  if (!fields.sound() || !is_possible(place, reply)) return false;
  replay.on_request(place, reply);
  return true;
}

}  // namespace

Descriptor Journal::claim(const std::string& path) {
  for (;;) {
    Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
    if (!file) reject("cannot write '{}': {}", path, explain_errno(errno));
    // A file system without locks gives another error, which is no reason not to measure.
    if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      reject("another run is writing '{}'; wait for it to end, or give this one another --output",
             path);
    }
    // The run that held the lock may have renamed or removed the file in the meantime.
    struct stat locked{};
    struct stat named{};
    if (::fstat(file.get(), &locked) != 0 ||
        (::stat(path.c_str(), &named) == 0 && named.st_ino == locked.st_ino))
      return file;
  }
}

Journal::Journal(std::string path, const std::string& digest)
    : path_(std::move(path)),
      file_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666)) {
  if (!file_ || !write_all(file_, heading_start(journal_version) + digest + '\n'))
    reject("cannot write '{}': {}", path_, explain_errno(errno));
}

Journal::Journal(std::string path, const Replay& replay) : path_(std::move(path)) {
  const MappedFile old(path_, "the journal");
  const std::string_view text = old.bytes();
  std::size_t whole = text.find('\n') + 1;
  for (std::size_t end = 0, number = 2; (end = text.find('\n', whole)) != std::string_view::npos;
       whole = end + 1, ++number) {
    if (!replay_line(text.substr(whole, end - whole), replay)) {
      reject("'{}', line {}, is damaged; delete that line, or run without --resume", path_, number);
    }
  }
  file_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
  if (!file_ || ::ftruncate(file_.get(), static_cast<off_t>(whole)) != 0)
    reject("cannot write '{}': {}", path_, explain_errno(errno));
}

std::string Journal::digest_in(const std::string& path) {
  const MappedFile file(path, "the journal");
  const std::string_view heading = file.bytes().substr(0, file.bytes().find('\n'));
  for (int version = 1; version <= journal_version; ++version) {
    if (const std::string start = heading_start(version);
        heading.starts_with(start) && heading.size() < file.bytes().size())
      return std::string(heading.substr(start.size()));
  }
  return {};
}

std::string Journal::preparation_in(const std::string& path) {
  const MappedFile file(path, "the journal");
  const std::string_view whole_lines = file.bytes().substr(0, file.bytes().rfind('\n') + 1);
  constexpr std::string_view start = "\nP\t";
  const auto at = whole_lines.rfind(start);
  if (at == std::string_view::npos) return {};
  const std::string_view rest = whole_lines.substr(at + start.size());
  return std::string(rest.substr(0, rest.find('\n')));
}

void Journal::add_preparation(const std::string& json) { pending_ += line_of('P', json); }

void Journal::add(std::size_t case_index, const Layout& layout) {
  pending_ +=
      line_of('L', case_index, layout.in_flight, layout.blocks, layout.trims, layout.paired);
}

void Journal::add(std::size_t case_index, std::size_t contender, const RateTrial& trial) {
  pending_ += line_of('S', case_index, contender, to_text(to_document(trial)));
  flush();
}

void Journal::add_models(std::span<const std::string> by_contender) {
  for (std::size_t i = 0; i < by_contender.size(); ++i) {
    if (!by_contender[i].empty()) pending_ += line_of('M', i, by_contender[i]);
  }
}

void Journal::add_retry(std::size_t case_index, std::size_t contender) {
  pending_ += line_of('X', case_index, contender);
}

void Journal::add(const RequestPlace& place, const Reply& reply) {
  const auto put_all = [&](const auto&... values) { (put(pending_, values), ...); };
  pending_ += place.turn ? 'T' : 'Q';
  if (place.turn) put_all(place.turn, place.continues);
  visit_basics(place, reply, put_all);
  const std::size_t basics = pending_.size();
  visit_extras(reply, put_all);
  for (const Seconds gap : reply.gaps) put(pending_, gap);
  if (pending_.find_first_not_of('\t', basics) == std::string::npos) pending_.resize(basics);
  pending_ += '\n';
  since_flush_ += place.wall;
  if (since_flush_ >= std::chrono::milliseconds(5)) flush();
}

void Journal::flush() {
  if (failure_.empty() && !write_all(file_, pending_))
    failure_ = fmt::format("cannot write '{}': {}", path_, explain_errno(errno));
  pending_.clear();
  since_flush_ = {};
}

}  // namespace infermeter::load
