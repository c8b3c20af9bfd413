/* Reads whole files so that nothing in them is late, whatever their order. */
#ifndef FILE_WHOLE_H
#define FILE_WHOLE_H

#include "progress.h"

typedef struct whole_reader whole_reader;

/* Goes on from where the files stand. They and the cursor are borrowed, and can be saved between
 * any two steps. */
sleet_status whole_new(cursor *c, input_file *const *files, size_t count, input_progress *progress,
                       whole_reader **out);
void whole_free(whole_reader *w);

/* Does a little of the work, and may emit nothing. SLEET_END when all is done. */
sleet_status whole_step(whole_reader *w);

/* Writes the watermark into the files, before they are saved. */
void whole_note(const whole_reader *w);

#endif
