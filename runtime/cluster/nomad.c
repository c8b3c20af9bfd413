/* --nomad: a job file, in HCL, with a group for the coordinator and one for the workers. */
#include "runtime/cluster/describe.h"

#include "runtime/log.h"
#include "runtime/storage/epoch.h"
#include "runtime/storage/files.h"
#include <ctype.h>
#include <inttypes.h>
#include <sleet/text.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { JOB_NAME_MAX = 48 };

typedef struct job_file {
    const plan *plan;
    char *const *argv;
    char name[JOB_NAME_MAX + 1], program[PATH_MAX], folder[PATH_MAX];
} job_file;

/* A service's name must be one that DNS allows. */
static void name_job(job_file *job) {
    size_t size = 0;
    for (const char *c = job->plan->name; *c && size < JOB_NAME_MAX; c++)
        if (isascii(*c) && isalnum((unsigned char)*c))
            job->name[size++] = (char)tolower((unsigned char)*c);
        else if (size && job->name[size - 1] != '-')
            job->name[size++] = '-';
    if (size && job->name[size - 1] == '-') job->name[--size] = '\0';
    if (!size) snprintf(job->name, sizeof job->name, "sleet");
}

/* A task's config is read as a template twice: with the file, and again when the task starts. So
 * the file must yield a template that yields the text, and "$${" does not serve after a "$". */
static void print_text(const char *text) {
    putchar('"');
    for (const char *c = text; *c; c++)
        if ((*c == '$' || *c == '%') && c[strspn(c, "$%")] == '{')
            printf("${\"$\"}{\\\"%c\\\"}", *c);
        else if (*c == '"' || *c == '\\')
            printf("\\%c", *c);
        else if ((unsigned char)*c < ' ')
            printf("\\u%04x", *c);
        else
            putchar(*c);
    putchar('"');
}

/* How many arguments from this one on are left out. */
static int omitted(char *const *argument, bool is_worker) {
    if (strcmp(*argument, "--nomad") == 0) return 1;
    if (is_worker && strcmp(*argument, "--monitor") == 0 && argument[1]) return 2;
    return is_worker && strstr(*argument, "--monitor=") == *argument;
}

static void print_arguments(const job_file *job, bool is_worker) {
    const sleet_options *options = &job->plan->options;
    fputs("        args = [", stdout);
    for (char *const *argument = job->argv + 1; *argument;) {
        const int skipped = omitted(argument, is_worker);
        if (!skipped) {
            fputs(argument == job->argv + 1 || (*argument)[0] == '-' ? "\n          " : " ",
                  stdout);
            print_text(*argument);
            putchar(',');
        }
        argument += skipped ? skipped : 1;
    }
    if (!options->state) printf("\n          \"--state\", \"%s.state\",", job->name);
    if (!options->cluster_key_file) printf("\n          \"--cluster-key\", \"%s.key\",", job->name);
    fputs("\n          \"--listen\", \"${NOMAD_ADDR_sleet}\",", stdout);
    if (is_worker)
        fputs("\n          \"--worker-of\", \"@${NOMAD_TASK_DIR}/coordinator\",", stdout);
    puts("\n        ]");
}

static void print_discovery(const job_file *job, bool is_worker) {
    if (is_worker)
        printf("      template {\n"
               "        data        = \"{{range nomadService \\\"%s-coordinator\\\"}}"
               "{{.Address}}:{{.Port}} {{end}}\"\n"
               "        destination = \"local/coordinator\"\n"
               "        change_mode = \"noop\" # a worker reads it again when it needs to\n"
               "      }\n",
               job->name);
    else
        printf("      service {\n"
               "        name     = \"%s-coordinator\"\n"
               "        provider = \"nomad\"\n"
               "        port     = \"sleet\"\n"
               "      }\n",
               job->name);
}

static void print_group(const job_file *job, bool is_worker) {
    const char *role = is_worker ? "worker" : "coordinator";
    printf("\n  group \"%s\" {\n"
           "    count = %" PRIu32 "\n"
           "    network {\n"
           "      port \"sleet\" {}\n"
           "    }\n"
           "    task \"%s\" {\n"
           "      driver       = \"raw_exec\"\n"
           "      kill_timeout = \"30s\"\n"
           "      config {\n"
           "        command  = ",
           role, is_worker ? job->plan->worker_count : 1, role);
    print_text(job->program);
    fputs("\n        work_dir = ", stdout);
    print_text(job->folder);
    putchar('\n');
    print_arguments(job, is_worker);
    puts("      }");
    print_discovery(job, is_worker);
    printf("      resources {\n"
           "        cpu    = var.%s\n"
           "        memory = var.%s\n"
           "      }\n"
           "      restart {\n"
           "        attempts = 5\n"
           "        interval = \"1m\"\n"
           "        delay    = \"1s\"\n"
           "        mode     = \"fail\"\n"
           "      }\n"
           "    }\n"
           "  }\n",
           is_worker ? "worker_cpu" : "coordinator_cpu",
           is_worker ? "worker_memory" : "coordinator_memory");
}

static void print_job(const job_file *job) {
    printf("# Every host needs the program, its folder, the state folder and the key at the same "
           "paths.\n\n"
           "# \"batch\" for input that ends.\n"
           "variable \"type\" { default = \"service\" }\n\n"
           "# In MHz and MB.\n"
           "variable \"coordinator_cpu\" { default = 100 }\n"
           "variable \"coordinator_memory\" { default = 256 }\n"
           "variable \"worker_cpu\" { default = 1000 }\n"
           "variable \"worker_memory\" { default = 1024 }\n\n"
           "job \"%s\" {\n"
           "  type = var.type\n"
           "  reschedule {\n"
           "    unlimited      = true\n"
           "    attempts       = 0\n"
           "    delay          = \"5s\"\n"
           "    delay_function = \"exponential\"\n"
           "    max_delay      = \"5m\"\n"
           "  }\n",
           job->name);
    print_group(job, false);
    print_group(job, true);
    puts("}");
}

static sleet_status check_text(const char *text, sleet_error *err) {
    const sleet_str bytes = {text, strlen(text)};
    if (sleet_utf8_prefix(bytes) == bytes.size) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_INVALID, "--nomad: \"%s\" is not UTF-8, as HCL must be",
                           text);
}

sleet_status nomad_print_job(const plan *p, char *const argv[], sleet_error *err) {
    if (spans_hosts(&p->options))
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "--nomad takes neither --listen nor --worker-of: Nomad gives both");
    job_file job = {.plan = p, .argv = argv};
    name_job(&job);
    if (!realpath("/proc/self/exe", job.program))
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "--nomad needs a program that is a file; use `sleet nomad`");
    if (!getcwd(job.folder, sizeof job.folder)) return file_error(err, "find", "this folder");
    SLEET_TRY(check_text(job.program, err));
    SLEET_TRY(check_text(job.folder, err));
    for (char *const *argument = argv + 1; *argument; argument++)
        SLEET_TRY(check_text(*argument, err));

    print_job(&job);
    if (!p->options.cluster_key_file)
        log_runtime(&p->options, SLEET_LOG_INFO,
                    "the job reads its key from %s.key; `sleet keygen %s.key` makes it", job.name,
                    job.name);
    return fflush(stdout) == 0 ? SLEET_OK : file_error(err, "write to", "standard output");
}
