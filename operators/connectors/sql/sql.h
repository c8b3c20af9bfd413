/* What SQLite and PostgreSQL have in common: writing SQL, and finding columns by name. */
#ifndef SQL_H
#define SQL_H

#include <sleet/database.h>

enum { SQL_KEY_FIELDS_MAX = 8 };

/* Text that is built in steps, with one check for memory at the end. All zeros is empty. */
typedef struct sql_text {
    sleet_buffer bytes; /* with a NUL after them */
    bool exhausted;
} sql_text;

void sql_add(sql_text *sql, const char *format, ...) SLEET_PRINTF(2, 3);
void sql_add_bytes(sql_text *sql, const char *data, size_t size);

/* Adds `before`, and then the name in double quotes. */
void sql_add_name(sql_text *sql, const char *before, const char *name);

/* The same for a table. With `schemas`, a dot parts a schema from the table. A `sibling` takes the
 * place of the table, in the same schema. */
void sql_add_table(sql_text *sql, const char *before, const char *table, bool schemas,
                   const char *sibling);

/* The text, or NULL if memory ran out. It is lent until the next addition, which starts anew. */
const char *sql_finish(sql_text *sql);
void sql_release(sql_text *sql);

/* The column with this name, or else the only one that differs from it in case alone. */
sleet_status sql_find_column(const sleet_fields *columns, const char *name, size_t *index,
                             sleet_error *err);

/* Stores */

#define SQL_NO_PARAMETERS \
    "`query` takes no parameters: select the key column too, and it is joined to the keys"

void sql_store_keep_config(void *config, sleet_arena *arena);
sleet_status sql_store_check(const sleet_store_call *call);

/* Adds `before`, and the table or the query as `t`. */
void sql_add_source(sql_text *sql, const char *before, const sleet_database_store_config *config,
                    bool schemas);

/* A source's columns, and which of them hold the key. */
typedef struct sql_source {
    sleet_arena arena;
    const char **names;
    sleet_fields columns;
    size_t key[SQL_KEY_FIELDS_MAX];
} sql_source;

/* Makes room for `count` names, which the caller copies into the arena. */
sleet_status sql_source_init(sql_source *source, size_t count);

/* Finds the key's columns, and adds the wanted ones to `list`, each after a comma. */
sleet_status sql_source_resolve(sql_source *source, const sleet_store_call *call, sql_text *list);

sleet_status sql_source_describe(const sql_source *source, const sleet_store_call *call,
                                 sleet_arena *arena, const sleet_fields **columns);

/* Whether `spelling` is how some number is spelt: 7 and 7.5 are, 007 and 7.50 are not. */
bool sql_spells_number(sleet_str spelling, sleet_value *number);

#endif
