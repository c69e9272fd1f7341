// The JDKs that CMake found, tests that run on each of them, and Java programs to profile.
#pragma once

#include <gtest/gtest.h>

#include "support/files.h"
#include "support/process.h"

namespace support {

// Holds the classes and JNI libraries of tests/workloads.
std::string workload_classes();

struct Jdk {
    int version = 0;
    std::string home;

    // The path of "java", "jcmd" and so on.
    std::string tool(const std::string &name) const;
    // `java` with the workloads on its class path, then `arguments`: JVM flags, a class, its own.
    Args java(const Args &arguments) const;
};

// Ends the test as `missing` if there is none.
Jdk require_jdk(int version);
// The newest, for tests in which the version plays no part.
Jdk default_jdk();
// The supported versions and any other that was found, from `oldest` on.
std::vector<int> jdk_versions(int oldest);

class JdkTest : public testing::TestWithParam<int> {
  protected:
    void SetUp() override {
        jdk = require_jdk(GetParam());
    }

    Jdk jdk;
    TempDir dir;
};

std::string jdk_test_name(const testing::TestParamInfo<int> &info);

// Runs the TEST_Ps of `fixture`, a subclass of JdkTest, on each JDK from `oldest` on.
#define PM_ON_JDKS(fixture, oldest)                                                                \
    INSTANTIATE_TEST_SUITE_P(, fixture, testing::ValuesIn(support::jdk_versions(oldest)),          \
                             support::jdk_test_name)

// Real programs. Each returns a command line, with `flags` passed to the JVM.

// The newest JDK's javac compiling its own java.xml sources into `output`: about 2,000 files and
// 20 CPU seconds, or only those below the folder `part`, such as "javax/xml/xpath".
Args javac_workload(const Args &flags, const std::string &output, const std::string &part = "");
// An in-memory H2 database under inserts, updates and joins. Prints "ready" first.
Args h2_workload(const Args &flags, int milliseconds, const Jdk &jdk = default_jdk());
// Embedded Tomcat with its own clients on loopback (JDK 11 or later). Prints "ready" first.
Args tomcat_workload(const Args &flags, int milliseconds, const Jdk &jdk = default_jdk());

} // namespace support
