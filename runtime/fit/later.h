/* A second run of a model goes to NAME-2.fit, and it is easy to go on reading NAME.fit. */
#pragma once

#include "base/document.h"

/* Given a folder with a default name and the settings of its record, returns the path of the latest
 * such folder beside it that was begun later from a model file of the same name, or NULL. */
const char *later_find_fit(job *job, const char *folder, json_object *settings);
