#include "cli/entry_points.hpp"

#include "app/worker_main.hpp"
#include "base/error.hpp"
#include "base/secrets.hpp"
#include "cli/command.hpp"
#include "cli/console.hpp"
#include "report/render/terminal_text.hpp"
#include "sys/files.hpp"
#include "sys/interrupt.hpp"
#include "sys/server_process.hpp"

int infermeter_main(int argc, char** argv) {
  using namespace infermeter;
  std::vector<std::string> command_line{"infermeter"};
  if (argc > 1) command_line.insert(command_line.end(), argv + 1, argv + argc);
  survive_file_size_limit();
  try {
    // The program starts its own workers and reapers in this way, which is not for users.
    if (argc == 2 && command_line[1] == "__worker") return worker_main();
    if (argc == 3 && command_line[1] == "__reap")
      return reap_when_orphaned(static_cast<pid_t>(parse_count(command_line[2], "group")));
    if (argc == 3 && command_line[1] == "__reap_marked")
      return reap_marked_when_orphaned(command_line[2]);
    const int status = run_command_line(command_line);
    if (output_failure() == 0) return status;
    print_err(fmt::format("error: cannot write to standard output: {}\n",
                          explain_errno(output_failure())));
    return status == exit_status::measured ? exit_status::not_measured : status;
  } catch (const Interrupted&) {
    return exit_status::interrupted;
  } catch (const std::exception& error) {
    print_err(fmt::format("error: {}\n", printable(Secrets(command_line).scrub(error.what()))));
    return cause_of(error) == Cause::input ? exit_status::bad_input : exit_status::not_measured;
  }
}

int infermeter_serve() { return infermeter::worker_main(); }
