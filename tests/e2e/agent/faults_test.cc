// Whatever happens to its files, the agent gives right names or an honest message.
#include "checks.h"

#include <csignal>
#include <fcntl.h>
#include <filesystem>
#include <sys/stat.h>
#include <unistd.h>

#include "perfmap/journal.h"
#include "perfmap/options.h"

namespace {

Args turmoil(const std::string &options = "", const std::string &rounds = "0") {
    return default_jdk().java(
        {agentpath(options), "-Xbatch", "-XX:-UsePerfData", "Turmoil", rounds});
}

// Runs `command` after a shell's `preparation`, with the same process id.
Args after(const std::string &preparation, const Args &command) {
    return Args{"sh", "-ec", preparation + "; exec \"$@\"", "sh"} + command;
}

// The same, with a /tmp of its own. The build may lie below /tmp, so that is mounted again.
Args with_own_tmp(const std::string &size, const std::string &preparation, const Args &command) {
    require_root();
    return Args{require_tool("unshare"), "--mount", "env", "BUILD=" + build_path(".")} +
           after("cd \"$BUILD\"; mount -t tmpfs -o size=" + size +
                     " tmpfs /tmp; mkdir -p \"$BUILD\"; mount -c --bind . \"$BUILD\"; " +
                     preparation,
                 command);
}

std::string inside(const Process &process, const std::string &path) {
    return "/proc/" + process.pid_text() + "/root" + path;
}

ino_t inode_of(const std::string &path) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

void expect_one_warning(const Result &result, const std::string &cause) {
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(split(result.err),
                testing::ElementsAre(testing::AllOf(HasSubstr("perfmap: cannot write /tmp/perf-"),
                                                    HasSubstr(cause))));
}

// The journal names a method where the map has it.
void expect_names(const std::string &map, const std::string &journal) {
    const std::string name = "TurmoilVersionA;::shift";
    ASSERT_TRUE(gets(map, name));
    EXPECT_TRUE(wait_until([&] {
        for (const MapLine &line : read_map(map)) {
            if (contains(line.name, name) &&
                contains(join(Journal(journal).frames(line.start), ";"), "TurmoilVersionA.shift")) {
                return true;
            }
        }
        return false;
    }));
}

} // namespace

TEST(Faults, Kill9LeavesWholeFiles) {
    Process jvm(turmoil());
    await_rounds(jvm, 3);
    ASSERT_TRUE(gets(map_path(jvm.pid()), "TurmoilVersionA;::shift"));
    jvm.signal(SIGKILL);
    jvm.wait();
    Journal journal(journal_path(jvm.pid()));
    EXPECT_EQ(journal.warnings(), "");
    // Each method of the map is in the journal, though it may have been unloaded since.
    size_t checked = 0;
    for (const MapLine &line : read_map(map_path(jvm.pid()))) {
        if (line.name.rfind("LTurmoil", 0) == 0 || line.name.rfind("LRound", 0) == 0) {
            std::string type = line.name.substr(1, line.name.find_first_of(";$") - 1);
            EXPECT_THAT(journal.methods_ever_at(line.start), testing::Contains(HasSubstr(type)))
                << line.name;
            checked++;
        }
    }
    EXPECT_GT(checked, 0);
}

TEST(Faults, LinksAndLeftoversAreReplacedAndNeverWrittenThrough) {
    TempDir dir;
    std::string victim = dir.write("victim", "precious");
    for (const char *plant : {"ln -s \"$VICTIM\"", "ln \"$VICTIM\"", "mkfifo", "cp \"$VICTIM\""}) {
        std::string both =
            std::string(plant) + " /tmp/perf-$$.map; " + plant + " /tmp/perf-$$.journal";
        Process jvm(after(both, turmoil("", "2")), {.env = {"VICTIM=" + victim}});
        Result result = jvm.wait();
        EXPECT_EQ(result.status, 0);
        EXPECT_EQ(result.err, "");
        EXPECT_EQ(read_file(victim), "precious");
        expect_names(map_path(jvm.pid()), journal_path(jvm.pid()));
    }
}

TEST(Faults, AnotherUsersFilesStayTheirs) {
    // The JVM is root without the capabilities that override a sticky directory.
    Args powerless{require_tool("setpriv"), "--bounding-set=-fowner", "--inh-caps=-fowner"};
    Process jvm(with_own_tmp("16m",
                             "for f in /tmp/perf-$$.map /tmp/perf-$$.journal; do echo theirs >$f; "
                             "chmod 666 $f; chown 12345 $f; done; chown 12346 /tmp",
                             powerless + turmoil()));
    await_rounds(jvm, 3);
    EXPECT_EQ(read_file(inside(jvm, map_path(jvm.pid()))), "theirs\n");
    EXPECT_EQ(read_file(inside(jvm, journal_path(jvm.pid()))), "theirs\n");
    expect_one_warning(jvm.wait(), "not permitted");
}

TEST(Faults, AnUnwritableTmpCostsOneWarning) {
    Process jvm(with_own_tmp("1m", "mount -o remount,ro /tmp", turmoil("", "3")));
    expect_one_warning(jvm.wait(), "Read-only file system");
}

TEST(Faults, AFileSizeLimitCostsOneWarning) {
    Process jvm(after("ulimit -f 200", turmoil("", "3")));
    expect_one_warning(jvm.wait(), "File too large");
}

TEST(Faults, AnAttachThatCannotWriteSaysSo) {
    for (const Args &flags : {Args{}, Args{agentpath()}}) {
        Process jvm(after("ulimit -f 200", default_jdk().java(flags + Args{"Turmoil", "0"})));
        await_rounds(jvm, 2);
        EXPECT_EQ(load_agent(jvm.pid()), PM_ATTACH_NO_FILES);
        EXPECT_EQ(jvm.wait().status, 0);
    }
}

TEST(Faults, AFullDiskEndsTheNamesUntilThereIsRoomAgain) {
    Process jvm(with_own_tmp("8m", "true", turmoil()));
    await_rounds(jvm, 2);
    std::string journal = inside(jvm, journal_path(jvm.pid()));
    std::string filler = inside(jvm, "/tmp/filler");
    ino_t first = inode_of(journal);
    run({"dd", "if=/dev/zero", "of=" + filler, "bs=4k", "count=4k"});
    ASSERT_TRUE(wait_until([&] { return contains(Journal(journal).warnings(), "disk full?"); }));
    await_rounds(jvm, 3);
    unlink(filler.c_str());
    ASSERT_TRUE(wait_until(
        [&] { return inode_of(journal) != first && Journal(journal).warnings().empty(); }));
    expect_names(inside(jvm, map_path(jvm.pid())), journal);
    expect_one_warning(jvm.wait(), "No space left");
}

TEST(Faults, DeletedOrEmptiedFilesComeBack) {
    Process jvm(turmoil());
    await_rounds(jvm, 2);
    std::string map = map_path(jvm.pid());
    std::string journal = journal_path(jvm.pid());
    for (bool deleted : {true, false}) {
        for (const std::string &path : {map, journal}) {
            ASSERT_EQ(deleted ? unlink(path.c_str()) : truncate(path.c_str(), 0), 0);
        }
        ASSERT_TRUE(gets(journal, "PMJ"));
        expect_names(map, journal);
    }
    EXPECT_EQ(jvm.wait().err, "");
}

TEST(Faults, TheMapComesBackAfterTheJvmOverwritesIt) {
    Process jvm(require_jdk(17).java({agentpath(), "-Xbatch", "Turmoil", "0"}));
    await_rounds(jvm, 2);
    run_ok({require_tool("jattach"), jvm.pid_text(), "jcmd", "Compiler.perfmap"});
    EXPECT_TRUE(
        wait_until([&] { return !contains("\n" + read_file(map_path(jvm.pid())), "\n0x"); }));
    expect_names(map_path(jvm.pid()), journal_path(jvm.pid()));
}

TEST(Faults, AJournalOfAReusedPidNamesNothing) {
    Recording recording(turmoil("", "10"));
    ASSERT_GT(recording.resolve().share("Work"), 0);
    // What a later JVM with the same id would leave: the id is the first field after the header.
    Process later(turmoil("", "10"));
    later.wait();
    std::string journal = read_file(journal_path(later.pid()));
    const size_t pid_at = PM_JOURNAL_HEADER_SIZE + 2;
    for (size_t at = pid_at, rest = recording.pid; at == pid_at || journal[at - 1] & 0x80;
         at++, rest >>= 7) {
        journal[at] = static_cast<char>((journal[at] & 0x80) | (rest & 0x7f));
    }
    write_file(journal_path(recording.pid), journal);
    write_file(map_path(recording.pid), read_file(map_path(later.pid())));
    Result result = run_ok({perfmap(), "resolve", "-i", recording.path});
    EXPECT_THAT(result.out, Not(HasSubstr("_[j]")));
    EXPECT_THAT(result.err, HasSubstr("from another process with the same PID"));
}

TEST(Faults, TheJournalIsRenewedAtItsLimitUnderAReader) {
    TempDir dir;
    Process jvm(
        require_jdk(17).java({agentpath("journal_limit=1"), "-Xbatch", "Turmoil", "0", "ballast"}));
    await_rounds(jvm, 1);
    std::string path = journal_path(jvm.pid());
    AttachedPerf perf(jvm, dir / "perf.data", {"-g"});
    Journal live(path);
    int renewals = 0;
    ASSERT_TRUE(wait_until([&] {
        pm_jit_refresh(live.jit.get());
        if (pm_jit_is_superseded(live.jit.get())) {
            EXPECT_TRUE(pm_jit_continue(live.jit.get(), open(path.c_str(), O_RDONLY), nullptr));
            renewals++;
        }
        EXPECT_LT(std::filesystem::file_size(path), 32U << 20);
        return renewals == 3;
    }));
    await_rounds(jvm, 3);
    ASSERT_EQ(jvm.wait().status, 0);
    perf.finish();
    EXPECT_EQ(live.warnings(), "");
    expect_names(map_path(jvm.pid()), path);

    Result result = run_ok({perfmap(), "resolve", "-i", dir / "perf.data", "--threads"});
    Verdict verdict = judge(Folded(result.out), "round-", "Round");
    EXPECT_GT(verdict.total, 0);
    EXPECT_LE(verdict.wrong, verdict.total / 1000);
    EXPECT_THAT(result.err, HasSubstr("older than the history"));
}
