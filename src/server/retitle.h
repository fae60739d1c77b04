/* Changing what `ps` shows, as config/title.h says. */
#pragma once

/* At the start, once the arguments have been read for the last time. */
void retitle_init(int argc, char **argv);

/* Behind the exclusive gate, after a change of a setting that the title may show. */
void retitle(void);
