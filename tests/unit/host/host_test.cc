#include "support/support.h"

#include "host/labels.h"
#include "host/maps.h"
#include "host/saved.h"

#include <fcntl.h>
#include <unistd.h>

namespace {

std::string labels_of(const std::string &cgroups) {
    pm_process_labels labels = pm_process_labels_parse(cgroups.c_str());
    std::string text;
    for (const char *label : {labels.container, labels.pod, labels.unit}) {
        text += std::string(label != nullptr ? label : "-") + " ";
    }
    pm_process_labels_clear(&labels);
    return text;
}

TEST(Labels, ComeFromTheCgroupsOfEachRuntime) {
    const std::string id = std::string(32, 'a') + std::string(32, '7');
    const std::string pod = "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0";
    const std::string escaped = "0f1e2d3c_4b5a_6978_8796_a5b4c3d2e1f0";
    EXPECT_EQ(labels_of("0::/\n"), "- - - ");
    EXPECT_EQ(labels_of("0::/system.slice/podman.service\n"), "- - podman.service ");
    EXPECT_EQ(labels_of("0::/user.slice/user@1000.service/app.slice/shop.service\n"),
              "- - shop.service ");
    EXPECT_EQ(labels_of("4:memory:/docker/" + id + "\n0::/\n"), id + " - - ");
    EXPECT_EQ(labels_of("0::/../../kubepods/burstable/pod" + pod + "/" + id + "\n"),
              id + " " + pod + " - ");
    EXPECT_EQ(labels_of("0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" +
                        escaped + ".slice/cri-containerd-" + id + ".scope\n"),
              id + " " + pod + " cri-containerd-" + id + ".scope ");
    EXPECT_EQ(labels_of("0::/machine.slice/libpod-conmon-" + id + ".scope\n"),
              "- - libpod-conmon-" + id + ".scope ");
}

const std::string MAPS =
    "7f00-8f00 r-xp 00001000 fe:1a 42                 /jail/opt/jdk-é/lib a.so (deleted)\n"
    "9000-a000 rwxp 00000000 00:00 0 \n"
    "b000-c000 r--p 00000000 00:01 7                  /jailer/two\\012lines\n";

TEST(Maps, GiveTheNamesOfTheKernelsRecords) {
    g_autoptr(GArray) mappings = pm_maps_parse(MAPS.c_str(), "/jail");
    ASSERT_EQ(mappings->len, 3U);
    const auto *mapping = reinterpret_cast<const pm_mapping *>(mappings->data);
    EXPECT_STREQ(mapping[0].path, "/opt/jdk-é/lib a.so (deleted)");
    EXPECT_EQ(std::tuple(mapping[0].start, mapping[0].size, mapping[0].offset, mapping[0].major,
                         mapping[0].minor, mapping[0].inode),
              std::tuple(0x7f00U, 0x1000U, 0x1000U, 0xfeU, 0x1aU, 42U));
    EXPECT_STREQ(mapping[1].path, "//anon");
    EXPECT_TRUE(mapping[1].executable);
    EXPECT_STREQ(mapping[2].path, "/jailer/two\nlines");
    EXPECT_FALSE(mapping[2].executable);
}

TEST(Maps, LeaveOutALineThatEndsAmongItsNumbers) {
    for (size_t size = 0; size < MAPS.find("42 ") + 3; size++) {
        g_autoptr(GArray) mappings = pm_maps_parse(MAPS.substr(0, size).c_str(), "/");
        EXPECT_EQ(mappings->len, 0U) << size;
    }
}

TEST(SavedFolder, KeepsBothJournalsAndNeitherMapOfAReusedPid) {
    TempDir dir;
    g_autoptr(pm_saved) saved = pm_saved_new((dir / "saved").c_str(), nullptr);
    for (const char *content : {"earlier", "later"}) {
        int fd = open(dir.write(content, content).c_str(), O_RDONLY);
        EXPECT_TRUE(pm_saved_add_journal(saved, 7, &fd, 1, nullptr));
        EXPECT_TRUE(pm_saved_add_map(saved, 8, fd, nullptr));
        close(fd);
    }
    EXPECT_EQ(read_file(dir / "saved/perf-7.journal"), "earlier");
    EXPECT_EQ(read_file(dir / "saved/perf-7_2.journal"), "later");
    EXPECT_EQ(read_file(dir / "saved/perf-8.map"), "");
}

} // namespace
