#include "unit/sampler/sampling.h"

#include "record/copy.h"

Target::Target(const Args &command) : process_(command, {.directory = dir_.path()}) {
    for (const char *name : {"1.so", "2.so"}) {
        std::filesystem::copy_file(SAMPLED_LIBRARY, dir_ / name);
    }
    tell("call", 0);
}

void Target::tell(const std::string &verb, long number) {
    process_.write(verb + " " + std::to_string(number) + "\n");
    process_.wait_for("done " + std::to_string(++orders_) + "\n");
}

namespace {

pm_sampler *new_sampler(const SamplingOptions &options, pm_recording *recording, GError **error) {
    g_auto(GStrv) events = pm_sampler_split_events(options.events.c_str());
    pm_sampler_settings settings = options.settings;
    settings.events = events;
    pm_scope scope = {.kind = options.cgroup.empty() ? PM_SCOPE_PROCESSES : PM_SCOPE_CGROUP,
                      .cgroup = options.cgroup.c_str()};
    return pm_sampler_new(&settings, &scope, recording, error);
}

void check(const GError *error) {
    if (error != nullptr) {
        throw std::runtime_error(error->message);
    }
}

} // namespace

std::string refusal_of(const SamplingOptions &options) {
    g_autoptr(GError) error = nullptr;
    g_autoptr(pm_recording) recording = pm_recording_new();
    pm_sampler_free(new_sampler(options, recording, &error));
    return error != nullptr ? error->message : "";
}

Sampling::Sampling(const SamplingOptions &options, const std::vector<uint32_t> &pids) {
    g_autoptr(GError) error = nullptr;
    g_autoptr(pm_recording) own_recording = recording;
    g_autoptr(pm_sampler) own_sampler = sampler = new_sampler(options, recording, &error);
    check(error);
    for (uint32_t pid : pids) {
        add(pid);
    }
    started = pm_sampler_start(sampler, &error);
    check(error);
    sampler = g_steal_pointer(&own_sampler);
    recording = g_steal_pointer(&own_recording);
}

Sampling::~Sampling() {
    std::for_each(records.begin(), records.end(), g_free);
    pm_sampler_free(sampler);
    pm_recording_free(recording);
}

void Sampling::add(uint32_t pid) {
    g_autoptr(GError) error = nullptr;
    pm_sampler_add_process(sampler, static_cast<pid_t>(pid), &error);
    check(error);
}

pm_read_status Sampling::read_up_to(uint64_t horizon) {
    pm_record_source *source = pm_sampler_source(sampler);
    pm_record record;
    pm_read_status status = PM_READ_RECORD;
    while ((status = source->next(source, horizon, &record, nullptr)) == PM_READ_RECORD) {
        records.push_back(pm_record_copy(&record, recording, nullptr));
    }
    return status;
}

uint64_t Sampling::cut() {
    uint64_t time = pm_sampler_cut(sampler);
    EXPECT_EQ(read_up_to(time), PM_READ_AGAIN);
    return time;
}

uint64_t Sampling::stop() {
    uint64_t time = pm_sampler_stop(sampler);
    EXPECT_EQ(read_up_to(time), PM_READ_END);
    return time;
}

std::vector<const pm_record *> Sampling::where(pm_record_kind kind, const Predicate &keep) const {
    std::vector<const pm_record *> found;
    std::copy_if(records.begin(), records.end(), std::back_inserter(found),
                 [&](const pm_record *one) { return one->kind == kind && (!keep || keep(*one)); });
    return found;
}

double Sampling::weight(const std::string &event, const Predicate &keep) const {
    uint64_t sum = 0;
    for (const pm_record *record : where(PM_RECORD_SAMPLE, keep)) {
        const auto *own = static_cast<pm_event *>(recording->events->pdata[record->sample.event]);
        sum += own->name == event ? record->sample.period : 0;
    }
    return static_cast<double>(sum);
}

std::string Sampling::warnings() {
    g_auto(GStrv) sentences = pm_sampler_take_warnings(sampler);
    g_autofree char *text = g_strjoinv("\n", sentences);
    return text;
}

void LevelTest::SetUp() {
    require_root();
    g_setenv("PERFMAP_SAMPLER", has_bpf() ? "" : "rings", TRUE);
    g_auto(pm_sampler_ability) ability = {};
    g_autoptr(GError) error = nullptr;
    if (!pm_sampler_probe(&ability, &error)) {
        missing(std::string("perf events: ") + error->message);
    }
    if (ability.level != GetParam()) {
        missing(std::string("this level of the sampler: ") + ability.reason);
    }
}

void LevelTest::TearDown() {
    g_unsetenv("PERFMAP_SAMPLER");
}

std::string level_test_name(const testing::TestParamInfo<pm_sampler_level> &info) {
    return info.param == PM_SAMPLER_BPF ? "bpf" : "rings";
}
