#include "app/environment.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"

namespace infermeter {

Subcommand doctor_command() {
  return {"doctor",
          "List the devices and runtimes found, and how to get the missing ones",
          {{"Options", {python_flag()}}},
          R"(Examples:
  infermeter doctor
  infermeter doctor --python ~/envs/serving/bin/python)",
          [](const Arguments& arguments) {
            print_out(examine_machine(arguments.last("--python").value_or(""), output_width()));
            return exit_status::measured;
          }};
}

}  // namespace infermeter
