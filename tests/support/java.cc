#include "support/java.h"

#include <filesystem>
#include <map>
#include <set>
#include <unistd.h>

#include "support/environment.h"

namespace support {
namespace {

// Homes by version.
std::map<int, std::string> found_jdks() {
    std::map<int, std::string> homes;
    for (const std::string &line : split(read_file(build_path("tests/jdks.txt")))) {
        homes[std::stoi(line)] = line.substr(line.find(' ') + 1);
    }
    return homes;
}

Jdk jdk_with_module_sources() {
    Jdk newest;
    for (const auto &[version, home] : found_jdks()) {
        if (exists(home + "/lib/src.zip")) {
            newest = {version, home};
        }
    }
    if (newest.home.empty()) {
        missing("a JDK, 11 or later, with its lib/src.zip");
    }
    return newest;
}

// Unpacked once, then renamed into place, because tests run side by side.
std::string java_xml_sources(const Jdk &jdk) {
    std::string sources = cache_path("java.xml-" + std::to_string(jdk.version));
    if (!exists(sources)) {
        std::string staging = sources + "." + std::to_string(getpid());
        std::filesystem::create_directories(staging);
        run_ok({jdk.tool("jar"), "xf", jdk.home + "/lib/src.zip", "java.xml"},
               {.directory = staging});
        rename((staging + "/java.xml").c_str(), sources.c_str());
        std::filesystem::remove_all(staging);
    }
    return sources;
}

Args with_jars(const Jdk &jdk, const Args &jars, const Args &arguments) {
    std::string path = workload_classes();
    for (const std::string &jar : jars) {
        path += ":" + require_file("/usr/share/java/" + jar);
    }
    return Args{jdk.tool("java"), "-cp", path} + arguments;
}

} // namespace

std::string workload_classes() {
    return build_path("tests/workloads/classes");
}

std::string Jdk::tool(const std::string &name) const {
    return home + "/bin/" + name;
}

Args Jdk::java(const Args &arguments) const {
    return with_jars(*this, {}, arguments);
}

Jdk require_jdk(int version) {
    std::string home = found_jdks()[version];
    if (home.empty()) {
        missing("JDK " + std::to_string(version));
    }
    return {version, home};
}

Jdk default_jdk() {
    return require_jdk(found_jdks().rbegin()->first);
}

std::vector<int> jdk_versions(int oldest) {
    std::set<int> versions{8, 11, 17, 21, 25};
    for (const auto &found : found_jdks()) {
        versions.insert(found.first);
    }
    return {versions.lower_bound(oldest), versions.end()};
}

std::string jdk_test_name(const testing::TestParamInfo<int> &info) {
    return "jdk" + std::to_string(info.param);
}

Args javac_workload(const Args &flags, const std::string &output, const std::string &part) {
    Jdk jdk = jdk_with_module_sources();
    std::string sources = java_xml_sources(jdk);
    std::set<std::string> files;
    for (const auto &entry : std::filesystem::recursive_directory_iterator(sources + "/" + part)) {
        if (entry.path().extension() == ".java" && entry.path().stem() != "module-info") {
            files.insert('"' + entry.path().string() + '"');
        }
    }
    write_file(output + "/sources.txt", join({files.begin(), files.end()}, "\n"));

    Args command{jdk.tool("javac")};
    for (const std::string &flag : flags) {
        command.push_back("-J" + flag);
    }
    return command + Args{"-nowarn",
                          "-proc:none",
                          "-implicit:none",
                          "--patch-module",
                          "java.xml=" + sources,
                          "-d",
                          output,
                          "@" + output + "/sources.txt"};
}

Args h2_workload(const Args &flags, int milliseconds, const Jdk &jdk) {
    return with_jars(jdk, {"h2.jar"}, flags + Args{"H2Load", std::to_string(milliseconds)});
}

Args tomcat_workload(const Args &flags, int milliseconds, const Jdk &jdk) {
    return with_jars(jdk, {"tomcat10-embed-core.jar", "jakarta-annotation-api.jar"},
                     flags + Args{"TomcatLoad", std::to_string(milliseconds)});
}

} // namespace support
