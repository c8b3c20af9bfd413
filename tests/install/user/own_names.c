/* A user's functions that share their names with Sleet's internal ones. Sleet must call its own. */
#include <stdlib.h>

#define OWN(name) \
    void name(void); \
    void name(void) { \
        abort(); \
    }

OWN(plan_new)
OWN(task_open)
OWN(worker_step)
