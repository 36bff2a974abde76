#include "absent.stan" // error: cannot read the included file 'absent.stan'
// hint: Its path starts from the folder of this file, or from one in --include-paths.
