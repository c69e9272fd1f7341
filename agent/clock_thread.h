// The thread whose name tells the time (perfmap/clock.h). One thread at a time may call these.
#pragma once

void pm_clock_thread_start(void);
// Returns when the thread has ended.
void pm_clock_thread_stop(void);
