#include "support/files.h"

#include <filesystem>
#include <fstream>
#include <glib.h>
#include <sstream>

namespace support {

std::string read_file(const std::string &path) {
    g_autofree char *data = nullptr;
    gsize size = 0;
    g_autoptr(GError) error = nullptr;
    if (!g_file_get_contents(path.c_str(), &data, &size, &error)) {
        throw std::runtime_error(error->message);
    }
    return {data, size};
}

void write_file(const std::string &path, const std::string &content) {
    std::filesystem::create_directories(std::filesystem::absolute(path).parent_path());
    std::ofstream file(path, std::ios::binary);
    if (!(file << content << std::flush)) {
        throw std::runtime_error("cannot write " + path);
    }
}

bool exists(const std::string &path) {
    return g_file_test(path.c_str(), G_FILE_TEST_EXISTS);
}

bool contains(const std::string &text, const std::string &part) {
    return text.find(part) != std::string::npos;
}

std::vector<std::string> split(const std::string &text, char separator) {
    std::vector<std::string> pieces;
    std::istringstream stream(text);
    for (std::string piece; std::getline(stream, piece, separator);) {
        pieces.push_back(piece);
    }
    return pieces;
}

std::string join(const std::vector<std::string> &pieces, const std::string &separator) {
    std::string text;
    for (size_t i = 0; i < pieces.size(); i++) {
        text += (i > 0 ? separator : "") + pieces[i];
    }
    return text;
}

TempDir::TempDir() {
    g_autoptr(GError) error = nullptr;
    g_autofree char *path = g_dir_make_tmp("perfmap-test-XXXXXX", &error);
    if (!path) {
        throw std::runtime_error(error->message);
    }
    path_ = path;
}

TempDir::~TempDir() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::write(const std::string &name, const std::string &content) const {
    write_file(*this / name, content);
    return *this / name;
}

} // namespace support
