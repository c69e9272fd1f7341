// The answer of anything that reads on in an input.
#pragma once

typedef enum {
    PM_READ_RECORD, // there is what was asked for
    PM_READ_END,
    PM_READ_ERROR,
    PM_READ_AGAIN, // only for one who does not wait: there is nothing yet
} pm_read_status;
