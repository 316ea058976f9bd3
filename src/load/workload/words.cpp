#include "load/workload/words.hpp"

#include <cstring>
#include <string_view>

namespace infermeter::load {
namespace {

constexpr std::size_t word_bytes = 5;
/// One byte picks one of these.
constexpr std::string_view words =
    " acid also area army baby back ball band base bath bear beat bell belt best bike"
    " blue boat body bone born both bowl busy call calm camp card case cash cell city"
    " coal coat code come cook cool copy cost crew crop dark date deal deep desk door"
    " down draw drop duty each earn east edge even face fact fall farm fast feel fill"
    " film find fire firm fish five flow food foot form free from fuel full gain game"
    " gate gift give glad goal gold good grow hair half hand hard have head heat help"
    " here hill hold hole home host hour huge idea item join jump just kind know lack"
    " lake last late lead leaf less life lift like link list live load lock long look"
    " love luck made mail make many mark meal meet menu milk mind moon more most move"
    " name near neck need next nice nine note only open over pack pair park part pass"
    " path peak pick plan play plot pool post pull pure push rain rare rate read rent"
    " rest rice rich rise risk road rock roll roof room root safe sale salt same seat"
    " seed sell ship shop show side site size skin slow soft soil some song sort spot"
    " star stay stop such suit sure talk tall task team term test text than them then"
    " they this time tiny tone tour town tree trip turn type unit upon view vote wait"
    " walk want warm wash wave week well west wide will wind wine wish word work yard";
static_assert(words.size() == 256 * word_bytes);

/// Advances `state` and returns its next 64 bits (Steele, Lea and Flood's SplitMix, 2014). It
/// starts in no time, where the usual generator would cost every request microseconds.
std::uint64_t next_bits(std::uint64_t& state) {
  std::uint64_t bits = state += 0x9E3779B97F4A7C15U;
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
  return bits ^ (bits >> 31U);
}

}  // namespace

std::uint64_t scramble(std::initializer_list<std::uint64_t> values) {
  std::uint64_t state = 0;
  for (const std::uint64_t value : values) state = next_bits(state) ^ value;
  return next_bits(state);
}

void append_words(std::string& text, std::int64_t count, std::uint64_t tag, std::uint64_t seed) {
  if (count <= 0) return;
  const std::size_t start = text.size();
  const auto wanted = static_cast<std::size_t>(count);
  constexpr std::size_t at_once = sizeof(std::uint64_t);
  text.resize(start + ((wanted + at_once) * word_bytes));
  char* place = &text[start];
  // An odd factor gives each of 2^32 tags its own spelling.
  std::uint64_t bits = (next_bits(seed) << 32U) | static_cast<std::uint32_t>(tag * 0x9E3779B1U);
  for (std::size_t written = 0; written < wanted; written += at_once, bits = next_bits(seed)) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < at_once; ++i, place += word_bytes)
      std::memcpy(place, &words[((bits >> (8 * i)) & 0xFFU) * word_bytes], word_bytes);
  }
  text.resize(start + (wanted * word_bytes));
}

}  // namespace infermeter::load
