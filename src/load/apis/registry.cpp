#include "base/text.hpp"
#include "load/apis/api.hpp"

// Each name is a function in this folder that describes one API. The help lists them in this order.
#define INFERMETER_SERVER_APIS \
  images_api(), chat_api(), completions_api(), embeddings_api(), kserve_api(), raw_api()

namespace infermeter::load {

ServerApi INFERMETER_SERVER_APIS;  // The same list declares the functions and, below, calls them.

std::span<const ServerApi> server_apis() {
  static const std::vector<ServerApi> apis{INFERMETER_SERVER_APIS};
  return apis;
}

std::vector<std::string> api_names() {
  std::vector<std::string> names;
  for (const ServerApi& api : server_apis()) names.push_back(api.name);
  return names;
}

const ServerApi& find_api(std::string_view name) {
  for (const ServerApi& api : server_apis()) {
    if (api.name == lower(name)) return api;
  }
  reject_choice("--api", name, api_names());
}

}  // namespace infermeter::load
