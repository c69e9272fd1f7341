// Files, temporary directories and text.
#pragma once

#include <string>
#include <vector>

namespace support {

std::string read_file(const std::string &path);
// Creates the parent directories too.
void write_file(const std::string &path, const std::string &content);
bool exists(const std::string &path);

bool contains(const std::string &text, const std::string &part);
// The pieces between separators. A final separator does not start another piece.
std::vector<std::string> split(const std::string &text, char separator = '\n');
std::string join(const std::vector<std::string> &pieces, const std::string &separator);

// A new directory of mode 0700, removed with its content.
class TempDir {
  public:
    TempDir();
    ~TempDir();
    TempDir(const TempDir &) = delete;
    TempDir &operator=(const TempDir &) = delete;

    const std::string &path() const {
        return path_;
    }
    std::string operator/(const std::string &name) const {
        return path_ + "/" + name;
    }
    // Writes a file in the directory and returns its path.
    std::string write(const std::string &name, const std::string &content) const;

  private:
    std::string path_;
};

} // namespace support
