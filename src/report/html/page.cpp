#include <array>

#include <openssl/evp.h>

#include "base/text.hpp"
#include "report/answer.hpp"
#include "report/gate_summary.hpp"
#include "report/html/assets.hpp"
#include "report/html/page_data.hpp"
#include "report/phrases.hpp"
#include "report/render/markup.hpp"
#include "report/render/terminal.hpp"

namespace infermeter {
namespace {

/// Returns the hash by which a Content-Security-Policy allows one script or style.
std::string policy_hash(std::string_view text) {
  std::array<unsigned char, 32> digest{};
  if (EVP_Digest(text.data(), text.size(), digest.data(), nullptr, EVP_sha256(), nullptr) != 1)
    fail(Cause::runtime, "OpenSSL could not compute a SHA-256 digest");
  std::array<unsigned char, 45> encoded{};
  EVP_EncodeBlock(encoded.data(), digest.data(), digest.size());
  return fmt::format("'sha256-{}'", reinterpret_cast<const char*>(encoded.data()));
}

/// Writes JSON without a `<`, so that no text in it can end its element.
std::string inert_json(const Json& json) { return replace_all(to_text(json), "<", "\\u003c"); }

/// A preview that runs no scripts gets the terminal's tables, unless they would be very long.
std::string scriptless_text(Sources sources) {
  std::string text;
  for (const Source& source : sources) {
    const Result& result = *source.result;
    text += source_heading(sources, source);
    if (sources.size() > 1) text += state_answer(result) + '\n';
    for (const std::string& caveat : state_caveats(result)) text += caveat + '\n';
    text += GateSummary(result).sentence() + '\n';
    if (result.cases.size() <= 100) text += render_tables(result) + render_warnings(result);
  }
  std::string escaped;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    escaped += escape_xml(line) + '\n';
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
  }
  return escaped;
}

}  // namespace

/// Writes one HTML page that needs no other file and may load none.
std::string render_page(Sources sources) {
  const std::string answer = sources.size() == 1 ? state_answer(*sources[0].result)
                                                 : fmt::format("{}, each measured on its own.",
                                                               counted(sources.size(), "result"));
  const std::string script = fmt::format("\"use strict\";\n{}", page_scripts());
  return fmt::format(
      R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src {script_hash}; style-src {style_hash}; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>{answer}</title>
<style>{style}</style>
</head>
<body>
<header><p class="eyebrow"><b>infermeter</b></p><h1>{answer}</h1></header>
<main data-metrics="{metrics}"></main>
<noscript><p>The charts need JavaScript.</p><pre>{scriptless}</pre></noscript>
<script type="application/json" id="data">{data}</script>
<script>{script}</script>
</body>
</html>
)",
      fmt::arg("script_hash", policy_hash(script)),
      fmt::arg("style_hash", policy_hash(page_styles())), fmt::arg("answer", escape_xml(answer)),
      fmt::arg("style", page_styles()), fmt::arg("scriptless", scriptless_text(sources)),
      fmt::arg("data", inert_json(page_data(sources))),
      fmt::arg("metrics", escape_xml(to_text(metrics_data(metric_table)))),
      fmt::arg("script", script));
}

}  // namespace infermeter
