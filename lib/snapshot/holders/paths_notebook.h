/* IPython and Jupyter keep the result of each cell in the dict Out, and again in a variable such as _12. */
#pragma once

#include "snapshot/holders/paths.h"

/* Makes the path of each result go through Out, unless the user has given it a name too. */
void paths_lead_through_outputs(struct paths *paths);
