// An emulated machine that runs shell commands as root until it is destroyed.
#pragma once

#include "support/support.h"

class Guest {
  public:
    // Boots `arch`, as tests/guests/boot describes.
    explicit Guest(const std::string &arch);
    ~Guest();
    Guest(const Guest &) = delete;
    Guest &operator=(const Guest &) = delete;

    // Runs a script in the shared directory. It can use `$perfmap`, `$agent` and `$classes`.
    Result run(const std::string &script);
    // The same, but throws unless the status is 0.
    Result run_ok(const std::string &script);
    // Starts a command, waits until it prints "ready", and returns its process id.
    std::string start(const std::string &command);
    // Runs `perfmap record` with `arguments`, as `user` if that is a command such as setpriv.
    Result record(const std::string &arguments, const std::string &user = "");

    TempDir shared;
    const std::string root; // Debian's files

  private:
    std::string variables_;
    Process machine_;
    int jobs_ = 0;
};
