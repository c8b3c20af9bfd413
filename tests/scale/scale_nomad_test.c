/* Job files on a real Nomad: one agent in dev mode, in a network namespace with loopback alone. */
#include "fleet.h"
#include "supply.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* Nomad always probes Consul and Docker, so both are pointed at its own port. */
static const char agent_config[] =
    "disable_update_check = true\n"
    "consul {\n"
    "  address          = \"127.0.0.1:4646\"\n"
    "  auto_advertise   = false\n"
    "  server_auto_join = false\n"
    "  client_auto_join = false\n"
    "}\n"
    "client {\n"
    "  options = {\n"
    "    \"fingerprint.denylist\" = \"env_aws,env_gce,env_azure,env_digitalocean,consul,vault\"\n"
    "    \"driver.allowlist\"     = \"raw_exec\"\n"
    "  }\n"
    "}\n"
    "plugin \"docker\" {\n"
    "  config { endpoint = \"tcp://127.0.0.1:4646\" }\n"
    "}\n";

typedef struct nomad {
    const char *program;
    const host *host;
} nomad;

#define NOMAD(n, ...) \
    process_run( \
        &(process_config){.argv = ARGS("nsenter", (n)->host->entrance, (n)->program, __VA_ARGS__), \
                          .env = ARGS("NOMAD_ADDR=http://127.0.0.1:4646")})

/* It runs as another user, so that it leaves the machine's cgroups alone, and as the first process
 * of a namespace, so that its tasks end with it. */
static nomad start_nomad(void) {
    static const char installed[] = SOURCE_DIR "/build/nomad/bin/nomad";
    nomad n = {.program = access(installed, X_OK) == 0 ? installed : "nomad"};
    if (RUN(n.program, "version")->status != 0) skip_test("Nomad is not installed");
    n.host = host_new();
    process *agent = process_start(
        &(process_config){.argv = ARGS("nsenter", n.host->entrance, "unshare", "--map-user=65534",
                                       "--map-group=65534", "--pid", "--kill-child", "--mount-proc",
                                       n.program, "agent", "-dev", "-bind", "127.0.0.1", "-config",
                                       scratch_file("agent.hcl", agent_config)),
                          .env = ARGS(scratch_printf("TMPDIR=%s", scratch_path(".")),
                                      scratch_printf("SLEET_JOBS_DIR=%s", scratch_path("jobs")))});
    WAIT_UNTIL(strstr(process_out(agent), "node registration complete") || !process_running(agent),
               PATIENCE);
    CHECK_CONTAINS(process_out(agent), "node registration complete");
    return n;
}

static void submit(const nomad *n, const process *writer, const char *type) {
    CHECK_EXIT(writer, 0);
    CHECK_EXIT(NOMAD(n, "job", "run", "-detach", "-var", scratch_printf("type=%s", type), "-var",
                     "worker_cpu=100", "-var", "worker_memory=256", writer->out_path),
               0);
}

/* What the template gives for each of the job's allocations. */
static const char *list(const nomad *n, const char *job, const char *template) {
    return process_out(
        NOMAD(n, "job", "allocs", "-t", scratch_printf("{{range .}}%s{{end}}", template), job));
}

/* The id of one that runs. */
static const char *allocation(const nomad *n, const char *group) {
    const char *template =
        scratch_printf("{{if and (eq .TaskGroup \"%s\") (eq .ClientStatus "
                       "\"running\") (eq .DesiredStatus \"run\")}}{{.ID}} {{end}}",
                       group);
    const char *ids = "";
    WAIT_UNTIL(strchr(ids = list(n, "ingest", template), ' '), PATIENCE);
    return scratch_printf("%.*s", (int)strcspn(ids, " "), ids);
}

static void await_completion(const nomad *n, const char *job) {
    const char *unfinished = "{{if ne .ClientStatus \"complete\"}}-{{else}}+{{end}}";
    for (const char *marks = ""; !strchr(marks, '+') || strchr(marks, '-');)
        WAIT_UNTIL(!strchr(marks = list(n, job, unfinished), '-'), SLEET_MINUTES(2));
}

/* The first checkpoint of a later epoch shows that the job has been through a recovery. */
static void await_recovery(int epoch_before) {
    WAIT_UNTIL(file_is_nameless(epoch_before), PATIENCE);
    fleet_await_checkpoint();
}

static void the_reference_workload_stays_exact(const nomad *n) {
    supply s = supply_make(5);
    const char *job = SUPPLIED_JOB " --workers 2 --nomad";
    const fleet ending = fleet_with(fleet_of(job), "--hang-timeout", "10s");
    const fleet following = {ending.program, scratch_printf(FOLLOWING "%s", ending.job), false};
    process *writer = fleet_start(&following, NULL, "");
    process_wait(writer, PATIENCE);
    CHECK(!strstr(process_out(writer),
                  scratch_printf("%.40s", strstr(contents("job.key"), "secret ") + 7)));
    submit(n, writer, "service");

    supply_give_and_await(&s);
    int epoch = file_hold("state/epoch-*");
    CHECK_EXIT(NOMAD(n, "alloc", "stop", "-detach", allocation(n, "worker")), 0);
    supply_give(&s);
    await_recovery(epoch);

    epoch = file_hold("state/epoch-*");
    CHECK_EXIT(NOMAD(n, "alloc", "signal", "-s", "SIGKILL", allocation(n, "coordinator")), 0);
    supply_give(&s);
    await_recovery(epoch);

    /* The coordinator's next allocation has another port. */
    epoch = file_hold("state/epoch-*");
    CHECK_EXIT(NOMAD(n, "alloc", "stop", "-detach", allocation(n, "coordinator")), 0);
    supply_give(&s);
    await_recovery(epoch);

    CHECK_EXIT(NOMAD(n, "job", "stop", "-detach", "ingest"), 0);
    await_completion(n, "ingest");
    CHECK_EXIT(NOMAD(n, "job", "stop", "-detach", "-purge", "ingest"), 0);
    supply_finish(&s);
    writer = fleet_start(&ending, NULL, "");
    process_wait(writer, PATIENCE);
    submit(n, writer, "batch");
    await_completion(n, "ingest");
    supply_check_exact(&s);
}

static void a_users_text_stays_text(const nomad *n) {
    static const char state[] = "${node.dc} $${x} %{if y} %%{z} ${NOMAD_JOB_NAME} $ \"\\\n{{é}}";
    const char *folder = scratch_path("${NOMAD_DC} %{x}");
    CHECK_EXIT(RUN("mkdir", folder), 0);
    const char *const *const calls[] = {ARGS(SLEET, "new", "My_job.c"),
                                        ARGS(SLEET, "keygen", "my-job.key"),
                                        ARGS(SLEET, "nomad", "My_job.c", "--state", state)};
    const process *last = NULL;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        CHECK_EXIT(last = process_run(&(process_config){.argv = calls[i], .folder = folder}), 0);
    submit(n, last, "batch");
    await_completion(n, "my-job");
    CHECK(access(scratch_printf("%s/%s/checkpoint", folder, state), F_OK) == 0);
}

static void jobs_run_on_nomad(void) {
    const nomad n = start_nomad();
    a_users_text_stays_text(&n);
    the_reference_workload_stays_exact(&n);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST(jobs_run_on_nomad)};
    return RUN_SUITE("scale_nomad", cases, argc, argv);
}
